"""A virtual card refuses the types of operands that a real H100 refused under torch 2.11."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.compiler

HERE = Path(__file__).parent
FIXTURES = """
import json, torch
from codegen_diff import fixture
import operand_types

@fixture(devices=["cuda"], backends=["custom"], params={"size": [8, 1024]})
def accepted(size):
    return (lambda: {"types.json": json.dumps(operand_types.accepted(size))}), ()

@fixture(devices=["cuda"], compile=False)
def dropped_cast():
    layer, gate = torch.nn.Linear(1024, 1024, device="cuda", dtype=torch.bfloat16), torch.compile(torch.sigmoid)
    return (lambda x: gate(layer(<<x.bfloat16()|x>>))), (torch.ones(1024, 1024, device="cuda"),)

@fixture(devices=["cpu", "cuda"])
def cast_by_the_compiler(device):
    rows, narrow = torch.arange(2, device=device), torch.ones(2, 4, device=device, dtype=torch.bfloat16)
    return (lambda x: x.index_put((rows,), narrow).index_add(0, rows, narrow)), (torch.ones(4, 4, device=device),)
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.write({"operand_types.py": (HERE / "operand_types.py").read_bytes()})
    module_project.commit_sides({"fixtures/a.py": FIXTURES})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100")


@pytest.mark.parametrize("size", [8, 1024])
def test_small_and_large_operands_are_accepted_as_on_the_card(run, size):
    recorded = json.loads((HERE / "operand_types.json").read_text())
    recorded["grid_sample"] = "bf16 bf16"  # For float32 it calls cuDNN directly, which needs a real card.
    (source,) = run.case(f"size={size}")["head"]["sources"]
    assert json.loads((run.out / source).read_text()) == recorded


def test_a_dropped_cast_breaks_eager_code(run):
    case = run.case("dropped_cast")
    assert case["status"] == "broken"
    assert "needs operands of one dtype" in case["head"]["error"]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_types_that_only_compiled_code_accepts_break_nothing(run, device):
    assert run.case(f"cast_by_the_compiler@inductor:{device}")["status"] == "unchanged"
