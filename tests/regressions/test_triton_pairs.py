"""The pairs in `triton/`, through the real compiler on a virtual H100."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.compiler

FOLDER = Path(__file__).with_name("triton")
NAMES = sorted(file.parent.name for file in FOLDER.glob("*/base.py"))
# A finding's kind and effect, words of its text, and a piece of the line that is blamed.
FINDINGS = {
    "atomics_added": ("atomics", None, "now adds to memory atomically", "atomic_add"),
    "autotune_key": ("autotune", "neutral", "`key` from `n` to nothing", None),
    "fewer_warps": ("occupancy", "neutral", "50% became 12%", "num_warps=8"),
    "grid_flattened": ("launch-config", "neutral", "`grid` from `(8, 8)` to `(64,)`", "grid = "),
    "half_sum": ("dtype", "neutral", "float32 became float16", "first + second"),
    "offset_overflow": ("index-width", "worse", "overflows at these sizes", "row = "),
    "pipeline_lost": ("pipelining", "worse", "for `left`", "if turn % 4"),
    "scalar_argument": ("launch-config", "neutral", "`factor` from `0.5` to `2.0`", "// 2"),
    "spills_mended": ("spills", "better", "became 0", "num_warps=8"),
    "stride_annotated": ("vectorization", "worse", "128 bits became 8 bits for `target`", "step: tl.int32"),
    "tensor_cores": ("tensor-cores", "worse", "left the tensor cores", "ieee"),
}
# The cause that an error leads with, and a piece of its line.
ERRORS = {
    "compile_error": ("scale does not compile: Cannot access global variable GAIN", "* GAIN"),
    "cpu_pointer": ("the card would refuse to launch scale: `y_ptr` is a tensor on the CPU", "scale[("),
    "grid_over_limit": ("the card would refuse to launch double: its grid (1, 70000) has 70,000 blocks", "double[("),
}
# Head's time over base's on a real H100 with torch 2.11, where the kernels take more than their launch.
MEASURED = {"fewer_warps": 0.97, "pipeline_lost": 2.27, "spills_mended": 0.34, "tensor_cores": 7.0}
UNDER_INDUCTOR = ("autotune_key", "compile_error", "half_sum", "offset_overflow", "other_kernel", "pipeline_lost")
FIXTURE = """
@fixture(backends={backends}, devices=["cuda"])
def {name}(device):
    from pairs.{name} import build

    return build(device)
"""


def backends(name):
    return ["triton", "inductor"] if name in UNDER_INDUCTOR else ["triton"]


def under_each_backend(names):
    return pytest.mark.parametrize(("name", "backend"), [(name, each) for name in names for each in backends(name)])


@pytest.fixture(scope="module")
def run(module_project):
    fixtures = "".join(FIXTURE.format(name=name, backends=backends(name)) for name in NAMES)
    module_project.write({"fixtures/cases.py": f"from codegen_diff import fixture\n{fixtures}"})
    for side in ("base", "head"):
        module_project.commit({f"pairs/{name}.py": (FOLDER / name / f"{side}.py").read_text() for name in NAMES})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--verify", "none")


def line_of(name, number):
    return (FOLDER / name / "head.py").read_text().splitlines()[number - 1]


def test_every_pair_has_an_expectation():
    assert sorted([*FINDINGS, *ERRORS, "beside_raw_cuda", "other_kernel"]) == NAMES


@under_each_backend(FINDINGS)
def test_an_edit_is_named_and_blamed(run, name, backend):
    (kind, effect, words, culprit), case = FINDINGS[name], run.case(f"{name}@{backend}")
    assert case["status"] == "changed", case["head"]["error"]
    (finding,) = [each for each in case["findings"] if each["kind"] == kind]
    assert words in finding["text"]
    assert {each["effect"] for each in case["findings"]} <= {"neutral", effect or "worse"}
    assert effect in (None, finding["effect"])
    assert culprit is None or culprit in line_of(name, finding["line"])


@under_each_backend(ERRORS)
def test_what_a_card_refuses_leads_with_its_line_and_cause(run, name, backend):
    (cause, culprit), case = ERRORS[name], run.case(f"{name}@{backend}")
    file, line, rest = case["head"]["error"].split(":", 2)
    assert (case["status"], file) == ("broken", f"pairs/{name}.py")
    assert rest.startswith(f" {cause}") and culprit in line_of(name, int(line))


@under_each_backend(MEASURED)
def test_the_estimate_is_near_the_real_cards_ratio(run, name, backend):
    assert 1 / 1.6 < run.case(f"{name}@{backend}")["cost"]["ratio"] / MEASURED[name] < 1.6


def test_a_launch_that_is_not_captured_is_noted(run):
    assert "launches a CUDA kernel that is not captured" in run.case("beside_raw_cuda")["notes"][0]


@under_each_backend(["other_kernel"])
def test_an_unrelated_kernel_is_added_and_the_other_removed(run, name, backend):
    case = run.case(f"{name}@{backend}")
    assert {each["head"] for each in case["sections"] if "double" in (each["base"] or "")} == {None}
    assert any(each["base"] is None and "softmax" in each["head"] for each in case["sections"])
    assert [finding["text"] for finding in case["findings"]] == ["Other kernels are launched: removed `double`"]


def test_the_machine_code_is_compared_by_class_and_by_line(run):
    (kernel,) = run.case("tensor_cores")["machine_code"]
    assert kernel["base"]["tensor core"] > 0 == kernel["head"].get("tensor core", 0)
    (dot,) = [line for line in kernel["lines"] if "tl.dot" in line["text"]]
    assert "tl.dot" in line_of("tensor_cores", dot["line"])
    assert any("mma" in opcode for opcode in dot["base"]) and dot["head"]["fma.rn.f32"] > 100


def test_a_fall_in_occupancy_that_costs_nothing_says_so(run):
    (finding,) = [each for each in run.case("fewer_warps@triton")["findings"] if each["kind"] == "occupancy"]
    assert finding["text"].endswith("; the estimated time allows for that")
