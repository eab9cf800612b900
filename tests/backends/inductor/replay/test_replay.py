"""Graphs that torch recorded are cases. torch 2.11 wrote those in `recordings/`, on a virtual H100."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from backends.inductor.replay.fidelity import differences
from codegen_diff import working_tree
from codegen_diff.settings.options import Options, Progress
from projects import PYTHON

pytestmark = pytest.mark.compiler

HERE = Path(__file__).parent
DYNAMIC, CUSTOM, BRANCHES = (
    (HERE / f"recordings/{name}.txt").read_text() for name in ("dynamic", "custom_operator", "branches")
)
OPERATORS = """
import torch

@torch.library.custom_op("acme::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2

twice.register_fake(torch.empty_like)
"""
OF_ANOTHER_MACHINE = """
import acme.passes
torch._inductor.config.fx_graph_cache = True
torch._inductor.config.trace.enabled = True
torch._inductor.config.cuda.arch = '80'
torch._inductor.config.cutlass.cutlass_dir = '/home/ada/cutlass'
torch._inductor.config.an_option_of_the_future = 3
torch._inductor.config.inductor_choices_class = acme.passes.Choices
torch._inductor.config.post_grad_fusion_options = <acme.passes.Options object at 0x7f00>
torch._dynamo.config.repro_after = 'aot'
"""


def with_settings(graph, lines):
    return graph.replace("torch._inductor.config.compile_threads", f"{lines}\ntorch._inductor.config.compile_threads")


def options(project):
    return Options(repo=project.root, cache_dir=project.cache, head_python=PYTHON)


def recorded(project, device, *names):
    script = [PYTHON, HERE / "record.py", project.root / "fixtures" / device, device, HERE / "workloads.py", *names]
    subprocess.run(script, check=True, timeout=900)
    project.write({"fixtures/__init__.py": OPERATORS})


@pytest.fixture(scope="module")
def seen(module_project):
    elsewhere = with_settings(DYNAMIC, OF_ANOTHER_MACHINE).replace("index=0", "index=5") + "\n    raise SystemExit\n"
    module_project.commit(
        {
            "fixtures/plain.py": DYNAMIC,
            "fixtures/elsewhere.txt": b"\xef\xbb\xbf" + elsewhere.replace("\n", "\r\n").encode(),
            "fixtures/configured.py": with_settings(DYNAMIC, "torch._inductor.config.size_asserts = False"),
            "fixtures/registered/__init__.py": OPERATORS,
            "fixtures/registered/a/fx_graph_runnable.py": CUSTOM,
            "fixtures/unknown.py": CUSTOM,
            "fixtures/branches.py": BRANCHES,
            "fixtures/cut/fx_graph_runnable.py": DYNAMIC.partition("def load_args")[0],
        }
    )
    observed = working_tree.observations(options(module_project), Progress(), strict=True)
    return {each.assertions.case.id.partition("::")[0]: each for each in observed}


def test_a_graph_is_compiled_as_its_kind_for_its_device_with_symbolic_sizes(seen):
    listing = seen["plain"].listing

    assert seen["plain"].assertions.case.id == "plain::backward@inductor:cuda"
    assert listing.metrics["estimated_ns"] > 0
    assert "(backward)" in listing.text
    assert "empty_strided_cuda((s77, s27, s53), (s27*s53, s53, 1)" in listing.text


def test_its_options_apply_to_it_alone(seen):
    assert "assert_size_stride" not in seen["configured"].listing.text
    assert "assert_size_stride" in seen["plain"].listing.text


def test_the_machine_and_editor_that_it_came_from_change_nothing(seen):
    assert seen["elsewhere"].listing.text == seen["plain"].listing.text
    named = re.findall(r"option `(\w+)`", " ".join(seen["elsewhere"].capture.notes))
    assert named == ["an_option_of_the_future", "inductor_choices_class", "post_grad_fusion_options"]


def test_a_custom_operator_is_registered_by_the_package_above(seen):
    assert "torch.ops.acme.twice.default(" in seen["registered/a"].listing.text
    assert re.match(r".*acme.twice.default is not registered.*`__init__.py`", seen["unknown"].error)


def test_a_recording_with_a_gap_says_what_it_lacks(seen):
    assert "left the subgraph true_graph_0 out" in seen["branches"].skipped
    assert "holds no whole graph" in seen["cut"].error


@pytest.mark.long
def test_a_recorded_variable_takes_effect_and_a_sides_option_wins_over_the_recordings(project):
    line = "import os\nos.environ['TORCHINDUCTOR_SIZE_ASSERTS'] = '0'\n"
    project.commit(
        {
            "fixtures/by_variable.py": DYNAMIC.replace("import os\n", line),
            "fixtures/by_option.py": with_settings(DYNAMIC, "torch._inductor.config.size_asserts = False"),
            "fixtures/plain.py": DYNAMIC,
        }
    )

    run = project.run("compare", "HEAD", "HEAD", "--head-option", "size_asserts=True")

    cases = {case["id"].partition("::")[0]: case for case in run.report["cases"]}
    statuses = {name: case["status"] for name, case in cases.items()}
    assert statuses == {"by_variable": "changed", "by_option": "changed", "plain": "unchanged"}
    assert cases["by_option"]["head"]["verified"] == "matched"


@pytest.mark.long
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_replay_generates_the_code_that_the_recorded_compile_did(project, device):
    recorded(project, device)

    found = differences(options(project))

    unequal = {case.split("/")[1]: lines for case, lines in found.items() if lines}
    without_subgraphs = {name for name, lines in unequal.items() if "left the subgraph" in lines[0]}
    assert len(found) > 20
    # The manual lists what a recording lacks for these: values, a size's bounds, packed weights, a kernel's name.
    expected = {"constants", "selected", "frozen" if device == "cpu" else "hand_written"}
    # A torch that records no subgraphs also records only the value of an integer that is a product of sizes.
    assert unequal.keys() - without_subgraphs == expected | ({"pooling"} if without_subgraphs else set())
    assert [lines for lines in unequal.values() if not lines[0].startswith(("+", "-", "torch "))] == []


@pytest.mark.long
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_made_up_inputs_raise_no_false_alarm(project, device):
    project.commit()
    recorded(project, device, "training", "mutation", "autocast", "pooling", "aliased")
    project.commit()

    run = project.run("compare", "HEAD~", "HEAD")

    verified = {
        case["id"].split("/", 1)[1].partition("::")[0]: case["head"]["verified"] for case in run.report["cases"]
    }
    assert run.status == 0, run.stdout
    assert {name.partition("/")[0] for name, how in verified.items() if how != "matched"} == {"mutation"}
    unverified = [case for case in run.report["cases"] if case["head"]["verified"] is None]
    assert unverified
    assert all("Its results were not checked: " in " ".join(case["notes"]) for case in unverified)


@pytest.mark.long
def test_an_edit_to_the_compiler_changes_a_replay_and_its_wrong_result_is_caught(project):
    locate = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    installed = subprocess.check_output([PYTHON, "-c", locate], text=True).strip()
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(f"{installed}/_inductor", project.root / "torch/_inductor", ignore=ignored)
    project.commit({"codegen-diff.toml": 'overlay = ["torch._inductor"]', "fixtures/graph.py": DYNAMIC})
    generator = project.root / "torch/_inductor/codegen/triton.py"
    generator.write_text(generator.read_text().replace("tl_math.cos({x})", "tl_math.sin({x})"))
    project.commit()

    case = project.run("compare", "HEAD~", "HEAD").case("graph")

    assert (case["status"], case["head"]["verified"]) == ("broken", "mismatch")
