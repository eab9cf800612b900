"""One real comparison that takes every backend through a refactor, a real change and its ways of failing."""

import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from projects import PYTHON

pytestmark = pytest.mark.compiler

TRITON = """
import torch, triton, triton.language as tl
from codegen_diff import fixture

@triton.jit
def {name}({x}, out, BLOCK: tl.constexpr):{comment}
    {at} = tl.arange(0, BLOCK)
    tl.store(out + {at}, tl.load({x} + {at}) * 2)

@triton.jit
def shifted(x, out):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(x + at) * 3{inserted})

@triton.autotune([triton.Config({{"BLOCK": size}}) for size in {sizes}], key=[])
@triton.jit
def tuned(x, out, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 8)
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at))

def launch(kernel, grid=1, **constants):
    return (lambda x: kernel[(grid,)](x, torch.empty_like(x), **constants)), (torch.ones(512),)

@fixture(backends=["triton"])
def triton_renamed():
    return launch({name}, BLOCK=128)

@fixture(backends=["triton"])
def triton_inserted():
    return launch(shifted)

@fixture(backends=["triton"])
def triton_grid():
    return launch({name}, {grid}, BLOCK=128)

@fixture(backends=["triton"])
def triton_tuned():
    return launch(tuned)

@fixture(backends=["triton"])
def triton_nothing():
    return {launcher}
"""
FUSERS = """
import torch
from codegen_diff import fixture

def _renamed({a}, {b}):
    return torch.relu({a} * {b}).cumsum(0) * 2 + 1

def _inserted(x, y):
    return torch.relu(x * y{inserted})

def _operands(x, y):
    return torch.relu({difference})

def _order(x, y):
    return ((x * y).{first}().cumsum(0) * y).{second}()

def _unfused(x, y):
    return {fused}

def _single(x, y):
    return x * y

@fixture(backends=["jit-fuser", "nnc"], params={{"f": [_renamed, _inserted, _operands, _order, _unfused, _single]}})
def fused(f):
    return f, (torch.ones(2, 3), torch.ones(2, 3))
"""
OPERATORS = '''
from codegen_diff import fixture

ONE = "- func: one(Tensor self) -> Tensor\\n  variants: method\\n  dispatch: {{CPU: one}}\\n"
TWO = "- func: two(Tensor self) -> Tensor\\n  dispatch: {{CPU: two}}\\n"
SPECIALISED = """
    - func: demo::scale.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
      type_alias: {{T0: [{dtype}]}}
      dim_order_alias: {{D0: [0, 1]}}
      kernels: [{{arg_meta: {{self: [T0, D0], out: [T0, D0]}}, kernel_name: "demo::scale_out"}}]
"""
FLOAT = """
    operators: {{"demo::scale.out": {{is_root_operator: true}}}}
    et_kernel_metadata: {{"demo::scale.out": ["v1/6;0,1|6;0,1"]}}
"""

@fixture(backends=["torchgen"])
def torchgen_reordered():
    return {both}

@fixture(backends=["torchgen"])
def torchgen_generator():
    return "ops/native/native_functions.yaml"

@fixture(backends=["executorch"], options={{"use_aten_lib": True}})
def executorch_generator():
    return ONE + TWO

@fixture(backends=["executorch"], options={{"source_path": "own"}})
def executorch_templates():
    return TWO

@fixture(backends=["executorch"], options={{"op_selection_yaml_path": FLOAT}})
def executorch_key():
    return SPECIALISED

@fixture(backends=["executorch"], options={{"custom_ops_yaml_path": "{path}"}})
def executorch_missing():
    return TWO

@fixture(backends=["executorch"], options={{"op_registration_whitelist": ["aten::one"]}})
def executorch_unselected():
    return TWO

@fixture(backends=["torchgen"], options={{"{flag}": True}})
def torchgen_flag():
    return TWO
'''
AOTI = """
import torch
from codegen_diff import fixture

@torch.library.custom_op("demo::scale", mutates_args=())
def scale(x: torch.Tensor, factor: float) -> torch.Tensor:
    return x * factor

scale.register_fake(lambda x, factor: torch.empty_like(x))

@fixture(backends=["aoti"])
def aoti_renamed():
    model = torch.nn.Module()
    model.{layer} = torch.nn.Linear(32, 32)
    model.forward = lambda {x}: model.{layer}({x}).relu()
    return model, (torch.ones(4, 32),)

@fixture(backends=["aoti"])
def aoti_constant():
    return (lambda x: scale(x + 1, {factor})), (torch.ones(4),)
"""
NATIVE_FUNCTIONS = """
- func: plain(Tensor self) -> Tensor
- func: as_method(Tensor self) -> Tensor
  variants: method
"""
BASE = {
    "fixtures/kernels.py": TRITON.format(
        name="double", x="x", at="at", comment="", inserted="", sizes=[128, 256, 8], grid=1, launcher="launch(shifted)"
    ),
    "fixtures/fusers.py": FUSERS.format(
        a="x", b="y", inserted="", difference="x - y", first="sin", second="cos", fused="x * y + 1"
    ),
    "fixtures/operators.py": OPERATORS.format(both="ONE + TWO", dtype="Float", path="empty.yaml", flag="rocm"),
    "fixtures/exported.py": AOTI.format(layer="layer", x="x", factor=2.0),
    "ops/native/native_functions.yaml": NATIVE_FUNCTIONS,
    "empty.yaml": "",
    "codegen-diff.toml": 'overlay = ["torchgen"]\n',
}
HEAD = {
    "fixtures/kernels.py": TRITON.format(
        name="twice",
        x="source",
        at="offsets",
        comment="\n    # Moves every line.",
        inserted=" + 1",
        sizes=[512, 128, 8],
        grid=2,
        launcher="(lambda x: x + 1), (torch.ones(4),)",
    ),
    "fixtures/fusers.py": FUSERS.format(
        a="left",
        b="right",
        inserted=" * 3",
        difference="y - x",
        first="cos",
        second="sin",
        fused="x.cumsum(0).cumprod(0)",
    ),
    "fixtures/operators.py": OPERATORS.format(both="TWO + ONE", dtype="Double", path="gone.yaml", flag="rokm"),
    "fixtures/exported.py": AOTI.format(layer="projection", x="hidden", factor=3.0),
}


def _edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def run(module_project):
    """The checkout holds both generators, laid out as in their own repositories."""
    root = module_project.root
    # torch imports torchgen, so the copy must be of the release that the worker runs.
    torchgen = subprocess.check_output([PYTHON, "-c", "import torchgen; print(*torchgen.__path__)"], text=True).strip()
    codegen = Path(find_spec("executorch.codegen").origin).parent
    skipped = shutil.ignore_patterns("__pycache__", "packaged", "tools")
    shutil.copytree(torchgen, root / "torchgen", ignore=skipped)
    shutil.copytree(codegen, root / "executorch/codegen", ignore=skipped)
    shutil.copytree(Path(find_spec("codegen_diff").origin).parent / "backends/executorch", root / "own")
    module_project.commit(BASE)
    _edit(root / "torchgen/gen.py", "inline {sig.defn(prefix=", "constexpr {sig.defn(prefix=")
    _edit(
        root / "executorch/codegen/gen.py", "return {sig.arguments()[0].name}.", "return (+{sig.arguments()[0].name})."
    )
    _edit(root / "own/templates/Functions.h", "#pragma once", "#pragma once\n#include <extra.h>")
    module_project.commit(HEAD)
    return module_project.run("compare", "HEAD~", "HEAD", "--verify", "none", "--gpu", "h100")


def changed(case):
    return [line[0] + line[1:].strip() for line in case["diff"].splitlines() if line[0] in "+-"]


def changed_sections(case):
    return [section["head"] for section in case["sections"] if section.get("edit")]


@pytest.mark.parametrize(
    "name",
    ["triton_renamed", "_renamed]@jit-fuser", "_renamed]@nnc", "_single]@jit-fuser", "_single]@nnc", "aoti_renamed"],
)
def test_a_refactor_is_no_change(run, name):
    case = run.case(name)
    assert (case["status"], case["diff"]) == ("unchanged", "")
    assert case["head"]["metrics"]["kernels"] > 0


@pytest.mark.parametrize(
    ("name", "text", "most"),
    [("triton_inserted", "arith.addf", 10), ("_inserted]@jit-fuser", "= 3;", 4), ("_inserted]@nnc", "3.f", 2)],
)
def test_an_inserted_operation_is_a_few_lines(run, name, text, most):
    lines = changed(run.case(name))
    assert any(line[0] == "+" and text in line for line in lines)
    assert len(lines) <= most


@pytest.mark.parametrize("backend", ["jit-fuser", "nnc"])
@pytest.mark.parametrize("function", ["_operands", "_order"])
def test_the_same_kernels_wired_otherwise_are_a_change(run, backend, function):
    assert run.case(f"{function}]@{backend}")["status"] == "changed"


def test_a_grid_is_compared(run):
    assert changed(run.case("triton_grid")) == ["-launches: 1 with grid (1,)", "+launches: 1 with grid (2,)"]


def test_autotune_candidates_are_compared_and_one_that_does_not_compile_is_left_out(run):
    case = run.case("triton_tuned")
    (tuning,) = case["tunings"]
    assert (tuning["removed"], tuning["added"]) == (
        ["BLOCK=256 num_stages=3 num_warps=4"],
        ["BLOCK=512 num_stages=3 num_warps=4"],
    )
    assert changed_sections(case) == ["kernel tuned ttgir"]
    assert case["head"]["metrics"]["registers"] > 0


def test_a_custom_operators_constant_is_compared_though_it_is_in_no_cpp(run):
    assert changed(run.case("aoti_constant")) == ["-demo::scale(factor=2.0)", "+demo::scale(factor=3.0)"]


def test_the_checkouts_generators_run_and_change_only_the_operators_that_use_the_edit(run):
    assert changed_sections(run.case("torchgen_generator")) == ["aten::as_method"]
    assert changed(run.case("executorch_generator")) == ["-return self.one();", "+return (+self).one();"]
    # Nor does the order of the YAML show.
    assert changed_sections(run.case("torchgen_reordered")) == ["aten::one"]


def test_an_unselected_operator_yields_no_kernel(run):
    assert run.case("executorch_unselected")["head"]["metrics"] == {"kernels": 0}


def test_a_repositorys_own_templates_are_compared(run):
    assert changed(run.case("executorch_templates")) == ["+#include <extra.h>"]


@pytest.mark.parametrize(
    ("name", "cost"), [("triton_nothing", [("cost", "neutral")]), ("_unfused]@jit-fuser", []), ("_unfused]@nnc", [])]
)
def test_code_that_is_no_longer_generated_is_worse(run, name, cost):
    case = run.case(name)
    assert case["status"] == "changed"
    assert [(finding["kind"], finding["effect"]) for finding in case["findings"]] == [*cost, ("not-compiled", "worse")]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("executorch_key", "Missing kernel for the model"),
        ("executorch_missing", "gone.yaml, which does not exist"),
        ("torchgen_flag", "unrecognized arguments: --rokm"),
    ],
)
def test_broken_with_its_cause(run, name, error):
    case = run.case(name)
    assert case["status"] == "broken"
    assert error in case["head"]["error"].splitlines()[0]
