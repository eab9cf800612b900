"""A repository that holds a copy of `torch/_inductor`, so that the compiler is what the commits change."""

import re
import shutil
import subprocess

import pytest

from projects import PYTHON

pytestmark = pytest.mark.compiler

CPP, WRAPPER = "torch/_inductor/codegen/cpp.py", "torch/_inductor/codegen/wrapper.py"
FIXTURES = """
import subprocess, sys
import torch
from codegen_diff import fixture

@fixture(params={"size": [64, 256]})
def sine(size): return (lambda x: x.sin() * 3), (torch.randn(size),)
@fixture
def sine_of_sum(): return (lambda x, y: (x + y).sin()), (torch.randn(8, 64), torch.randn(64))
@fixture
def cosine(): return (lambda x: x.cos() * 3), (torch.randn(64),)
@fixture
def tangent(): return (lambda x: x.tan() * 3), (torch.rand(64),)
@fixture
def matmul(): return (lambda x: x @ x), (torch.randn(8, 8),)
@fixture(devices=["cuda"])
def softmax(): return (lambda x: (x.softmax(-1), x[0] + 1)), (torch.empty(1024, 8192, device="cuda"),)
@fixture(backends=["custom"])
def helper_process():
    code = "import importlib.util as u, os; folder = os.path.dirname(u.find_spec('torch').origin); "
    code += "print(os.listdir(folder + '/_inductor').count('marker.py'))"
    return (lambda: {"marker": subprocess.check_output([sys.executable, "-c", code], text=True)}), ()
"""


@pytest.fixture(scope="module")
def compiler(module_project):
    locate = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    installed = subprocess.check_output([PYTHON, "-c", locate], text=True).strip()
    shutil.copytree(
        f"{installed}/_inductor", module_project.root / "torch/_inductor", ignore=shutil.ignore_patterns("__pycache__")
    )
    module_project.commit(
        {
            "codegen-diff.toml": 'overlay = ["torch._inductor"]',
            "torch/__init__.py": "raise ImportError('the checkout is not built')",
            "fixtures/ops.py": FIXTURES,
        }
    )
    return module_project


@pytest.fixture
def edit(compiler):
    def apply(path, pattern, replacement):
        text, count = re.subn(pattern, replacement, (compiler.root / path).read_text())
        assert count, pattern
        (compiler.root / path).write_text(text)

    yield apply
    compiler.git("checkout", "-q", ".")
    compiler.git("clean", "-fdq")


@pytest.mark.long
def test_an_edit_to_one_operator_changes_the_cases_that_use_it_in_one_way(compiler, edit):
    edit(CPP, r'f"\{x\}\.sin\(\)"', 'f"{x}.neg().sin().neg()"')
    compiler.write({"torch/_inductor/marker.py": "", "torch/csrc/init.cpp": "// native"})

    run = compiler.run("compare", "--verify", "none")

    changed = [case for case in run.report["cases"] if case["status"] != "unchanged"]
    assert [case["fixture"] for case in changed] == ["helper_process", "sine", "sine", "sine_of_sum"]
    assert changed[0]["diff"].splitlines()[1:] == ["-0", "+1"]
    assert len({section["edit"] for case in changed[1:] for section in case["sections"]} - {None}) == 1
    assert "The same edit in 3 kernels" in (run.out / "comment.md").read_text()
    assert "`torch/csrc/init.cpp`" in run.report["warnings"][0]
    (block,) = run.report["changed_lines"]
    assert (block["file"], block["name"], block["reached"]) == (CPP, "CppVecOverrides.sin", block["lines"])


@pytest.mark.slow
def test_code_that_does_not_build_is_wrong_or_lacks_an_import_is_broken(compiler, edit):
    edit(CPP, r'f"\{x\}\.cos\(\)"', 'f"{x}.no_such_method()"')
    edit(CPP, r'f"\{a\}\.tan\(\)"|f"\{x\}\.tan\(\)"', lambda found: found[0].replace("tan", "sin"))
    edit(WRAPPER, r'\n *"?from torch\._inductor\.select_algorithm import extern_kernels(",)?', "")

    run = compiler.run("compare", "-k", "cosine or tangent or matmul or sine_of")

    assert run.statuses == {"cosine": "broken", "tangent": "broken", "matmul": "broken", "sine_of_sum": "unchanged"}
    causes = {name: run.case(name)["head"]["error"].splitlines()[0] for name in ("cosine", "tangent", "matmul")}
    assert "no_such_method" in causes["cosine"]
    assert "The compiled code and eager disagree on output 0" in causes["tangent"]
    assert "name 'extern_kernels' is not defined" in causes["matmul"]
    assert run.case("tangent")["base"]["verified"] == "matched"


@pytest.mark.long
def test_what_kernels_are_built_with_is_compared_and_shown_once(compiler, edit):
    runtime = "torch/_inductor/runtime"
    edit(f"{runtime}/triton_helpers.py", r"lhs_scale \+ rhs_scale\n", "lhs_scale - rhs_scale\n")
    edit(f"{runtime}/triton_helpers.py", r"(def welford_reduce\(.*\n)", r"\1    mean = -mean\n")
    edit(f"{runtime}/triton_heuristics.py", r'"-\(\(\{numel\}\) // -\(', '"(({numel}) // (')
    edit("torch/_inductor/cpp_builder.py", '"O3"', '"O0"')

    run = compiler.run("compare", "-k", "softmax or cosine or tangent or matmul", "--gpu", "h100", "--verify", "none")

    assert run.statuses == {"softmax": "changed", "cosine": "changed", "tangent": "changed", "matmul": "unchanged"}
    diff = run.case("softmax")["diff"]
    assert "+    out_sum = lhs_sum * lhs_scale - rhs_scale" in diff
    assert "grid" in diff
    assert "welford" not in diff
    comment = (run.out / "comment.md").read_text()
    assert comment.count("\n+-O0\n") == 1
    assert "| An edit to `C++ compiler flags`: `-O3` → `-O0` | `cosine`, `tangent` |" in comment


@pytest.mark.long
def test_a_block_size_that_spills_only_in_large_reductions_is_worse_in_the_built_in_suite(compiler, edit):
    heuristics = "torch/_inductor/runtime/triton_heuristics.py"
    rows = r'(?s)(def triton_config_reduction\(.*?\n    x = )(min\(x, size_hints\["x"\]\))'
    edit(heuristics, rows, r'\1 64 if size_hints["x"] >= 4096 else \2')
    selection = ["--builtin", "--device", "cuda", "--gpu", "h100", "-k", "residual_layer_norm or width=768"]

    run = compiler.run("compare", *selection, "--verify", "none")

    assert run.statuses == {"residual_layer_norm": "unchanged", "layer_norm": "changed"}
    large = run.case("layer_norm")
    assert large["base"]["metrics"]["spills"] == 0
    assert large["head"]["metrics"]["spills"] > 100
    assert ("spills", "worse") in [(finding["kind"], finding["effect"]) for finding in large["findings"]]
    assert run.status == 1


@pytest.mark.slow
def test_the_cache_follows_the_compilers_own_files(compiler, edit):
    """Only the server reads this file, as it starts."""
    assert compiler.run("compare", "-k", "cosine", "--verify", "none").statuses == {"cosine": "unchanged"}
    edit(CPP, r'f"\{x\}\.cos\(\)"', 'f"{x}.neg().cos()"')
    assert compiler.run("compare", "-k", "cosine", "--verify", "none").statuses == {"cosine": "changed"}


def test_a_compiler_that_does_not_load_breaks_its_cases(compiler, edit):
    edit("torch/_inductor/config.py", r"\Z", "\nraise RuntimeError('half a refactor')\n")
    run = compiler.run("compare", "-k", "cosine", "--verify", "none")
    assert run.statuses == {"cosine": "broken"}
    assert "half a refactor" in run.case("cosine")["head"]["error"].splitlines()[0]


@pytest.mark.long
def test_the_reached_lines_single_out_the_edit_that_matters(compiler, edit):
    """The compiler's warm-up runs the harmless edit, and each case must still be seen to run it."""
    edit(CPP, r'f"\{x\}\.sin\(\)"', 'f"{x}.neg().sin().neg()"')
    edit("torch/_inductor/scheduler.py", r"( +)(metrics\.ir_nodes_pre_fusion \+= )", r"\1\g<2>0 + ")

    run = compiler.run("compare", "-k", "sine or tangent", "--verify", "none")

    blocks = {block["file"]: block["lines"][0] for block in run.report["changed_lines"]}
    cause = {"file": CPP, "line": blocks[CPP]}
    changed = [case for case in run.report["cases"] if case["status"] == "changed"]
    assert [(case["stage"], case["cause"]) for case in changed] == [("codegen", cause)] * 3
    comment = (run.out / "comment.md").read_text()
    assert "| `CppVecOverrides.sin` | 3 cases, of which 3 changed |" in comment
    assert "| `Scheduler._init` | 5 cases, of which 3 changed |" in comment


@pytest.mark.long
def test_after_an_update_a_new_default_passes_the_gate(compiler, edit):
    edit("torch/_inductor/config.py", r"(\nmax_fusion_size.* = )64", r"\g<1>1")
    chosen = ["--builtin", "-k", "residual_layer_norm or masked_softmax", "--device", "cuda", "--gpu", "h100"]

    run = compiler.run("compare", "--verify", "none", *chosen)
    assert (run.report["failed_on"], run.report["failed_imports"]) == (["checks"], [])
    (block,) = run.report["changed_lines"]
    fusions = [each for case in run.report["cases"] for each in case["findings"] if each["kind"] == "fusion"]
    assert {(each["file"], each["line"]) for each in fusions} == {(block["file"], block["lines"][0])}

    assert compiler.run("check", "--update", *chosen).status == 0
    assert compiler.run("compare", "--verify", "none", *chosen).report["verdict"] == "changed"


@pytest.mark.long
def test_a_slower_compiler_is_found_though_its_code_is_the_same(compiler, edit):
    edit(CPP, r'( +)(return f"\{x\}\.cos\(\)")', r'\1__import__("time").sleep(1)\n\1\2')

    run = compiler.run("compare", "-k", "cosine", "--verify", "none", "--time")

    (found,) = run.case("cosine")["findings"]
    assert (found["kind"], found["effect"]) == ("compile-time", "worse")
    assert re.fullmatch(r"It compiles more slowly: [\d.]+× the time \([\d.]+–[\d.]+\), .* → .*s", found["text"])
    assert (run.statuses, run.report["verdict"]) == ({"cosine": "unchanged"}, "changed")
    assert "the same code in 1 case; 1 case compiles more slowly" in run.stdout
