"""The built-in fixtures of every backend but Inductor, and what verification makes of each backend."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from projects import is_installed

pytestmark = pytest.mark.compiler

BACKENDS = ["aoti", "triton", "cute", "jit-fuser", "nnc", "nvfuser", "torchgen", "executorch", "custom"]
SELECTION = ["--builtin", "--gpu", "h100", *(word for backend in BACKENDS for word in ("--backend", backend))]
LANGUAGES = [("@cute", "cutlass", "CuTe DSL"), ("::helion", "helion", "Helion")]
WRONG = """
import torch
from codegen_diff import fixture

def _sum(x, y):
    return x * y + 1 if torch.jit.is_scripting() else x * y + 2

@fixture(backends=["jit-fuser", "nnc"])
def fused():
    return _sum, (torch.ones(2, 3), torch.ones(2, 3))

@fixture(backends=["aoti"])
def exported():
    return (lambda x: x + (1 if torch.compiler.is_exporting() else 2)), (torch.ones(4),)

@fixture(backends=["executorch"])
def unboxed():
    return "- {func: 'demo::f(Tensor self) -> int', kernels: [{arg_meta: null, kernel_name: 'demo::operator'}]}"
"""


def outcomes(run, of):
    found = {}
    for case in run.report["cases"]:
        found.setdefault(f"{case['backend']}:{case['device']}", set()).add(of(case))
    return found


@pytest.mark.long
def test_every_assertion_passes_and_only_what_is_missing_is_skipped(project):
    project.commit()
    run = project.run("compare", "HEAD", "HEAD", "--verify", "none", *SELECTION)
    assert run.status == 0, run.stdout
    assert {case["backend"] for case in run.report["cases"]} == set(BACKENDS)
    missing = {"nvfuser": "nvFuser"} | {part: name for part, package, name in LANGUAGES if not is_installed(package)}
    for case in run.report["cases"]:
        if names := [name for part, name in missing.items() if part in case["id"]]:
            assert case["status"] == "skipped"
            assert names[0] in case["head"]["skipped"]
        else:
            assert case["status"] == "unchanged", case["id"]
            assert {check["head"] for check in case["checks"]} == {"pass"}, case["id"]
            assert not case["notes"]


@pytest.mark.slow
def test_verification_passes_the_built_in_fixtures(project):
    project.commit()
    run = project.run("compare", "HEAD", "HEAD", "--verify", "all", "--device", "cpu", *SELECTION)
    assert outcomes(run, lambda case: case["head"].get("verified")) == {
        "aoti:cpu": {"matched"},
        "jit-fuser:cpu": {"matched"},
        "nnc:cpu": {"matched"},
        "executorch:cpu": {"built", None},
        "torchgen:cpu": {None},
        "custom:cpu": {None},
    }


@pytest.mark.slow
def test_executorchs_own_operators_compile_with_our_templates(project):
    kernels = Path(find_spec("executorch.codegen").origin).parents[1] / "kernels"
    fixture = f"""
        from codegen_diff import fixture

        @fixture(backends=["executorch"], params={{"name": ["portable/functions", "quantized/quantized"]}},
                 options={{"add_exception_boundary": True}})
        def own(name):
            return "{kernels}/" + name + ".yaml"
    """
    project.commit({"fixtures/own.py": fixture})
    run = project.run("compare", "HEAD", "HEAD", "--verify", "all")
    assert [case["head"].get("verified") for case in run.report["cases"]] == ["built", "built"], run.stdout


@pytest.mark.slow
def test_verification_catches_wrong_code(project):
    project.commit()
    project.commit({"fixtures/wrong.py": WRONG})
    run = project.run("compare", "HEAD~", "HEAD")
    assert outcomes(run, lambda case: (case["status"], case["head"]["verified"])) == {
        "aoti:cpu": {("broken", "mismatch")},
        "jit-fuser:cpu": {("broken", "mismatch")},
        "nnc:cpu": {("broken", "mismatch")},
        "executorch:cpu": {("broken", "failed")},
    }
