"""Working code that generates nothing, on one side or on both, is never broken and never passes in silence."""

import pytest

pytestmark = pytest.mark.compiler

FIXTURES = """
import torch, triton, triton.language as tl
from codegen_diff import fixture

def looped(x):
    for _ in range(2):
        x = x.sin()
        <<pass|print("step")>>
    return x

def always_looped(x):
    for _ in range(2):
        x = x.<<sin|cos>>()
        print("step")
    return x

def wave(x): return x.sin()

def update(x): return (x * 0.9 + 1).sqrt() / 3

@triton.jit
def fill(out): tl.store(out + tl.arange(0, 64), 1)

@fixture(limits={"graphs": 1})
def break_in_a_loop(): return looped, (torch.randn(8),)
@fixture
def never(): return always_looped, (torch.randn(8),)
@fixture(compile=False)
def no_longer(): return <<torch.compile(wave)|wave>>, (torch.randn(8),)
@fixture(compile=False)
def newly(): return <<wave|torch.compile(wave)>>, (torch.randn(8),)
@fixture(backends=["triton"], devices=["cuda"])
def no_launch(): return (lambda x: <<fill[(1,)](x)|x.fill_(1)>>), (torch.empty(64, device="cuda"),)
@fixture(compile=False, devices=["cuda"], params={"beside": {"eager": wave, "graph": torch.compile(wave)}})
def fused(beside):
    step = <<update|torch.compile(update, dynamic=False)>>
    weights = [torch.ones(size * 2**20, device="cuda") for size in (8, 16, 32)]
    return (lambda x, *weights: [beside(x), *map(step, weights)]), (torch.ones(8, device="cuda"), *weights)
@fixture(compile=False, devices=["cuda"])
def fused_beside_a_static_model():
    class Model(torch.nn.Module):
        def forward(self, x): return x.cos()
    step, model = <<update|torch.compile(update, dynamic=False)>>, torch.compile(Model(), dynamic=<<True|False>>)
    weights = [torch.ones(size * 2**20, device="cuda") for size in (8, 16, 32)]
    return (lambda *weights: [*map(step, weights), *map(model, weights)]), tuple(weights)
@fixture
def joins():
    rank = <<torch.compiler.disable(torch.sort)|torch.sort>>
    return (lambda x: rank(x.sin())[0].cos()), (torch.randn(4096),)
@fixture(compile=False)
def mistaken(): return wave, (torch.randn(8),)
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"fixtures/a.py": FIXTURES})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--fail-on", "broken,incomplete")


@pytest.mark.parametrize(
    ("name", "effect"),
    [("break_in_a_loop", "worse"), ("no_longer", "worse"), ("no_launch", "worse"), ("newly", "better")],
)
def test_code_that_one_side_compiles_is_a_finding(run, name, effect):
    case = run.case(name)
    assert case["status"] == "changed"
    assert ("not-compiled", effect) in [(finding["kind"], finding["effect"]) for finding in case["findings"]]
    assert {finding["effect"] for finding in case["findings"]} == {effect}


@pytest.mark.parametrize("beside", ["eager", "graph"])
def test_code_that_is_newly_compiled_for_each_shape_is_priced_and_no_regression(run, beside):
    case = run.case(f"beside={beside}")
    effects = {finding["kind"]: finding["effect"] for finding in case["findings"]}
    assert (effects["cost"], "worse" in effects.values()) == ("better", False)
    assert case["cost"]["ratio"] == pytest.approx(1 / 4, rel=0.2), "four passes over memory became one"


def test_newly_compiled_code_excuses_no_recompile_of_other_code(run):
    (finding,) = [each for each in run.case("fused_beside_a_static_model")["findings"] if each["kind"] == "recompile"]
    assert finding["effect"] == "worse"
    assert "forward` is recompiled more often" in finding["text"]


def test_an_operator_that_moves_into_a_graph_is_no_new_fallback(run):
    case = run.case("joins")
    assert case["head"]["metrics"]["fallback_calls"] == 1
    assert "fallback" not in [finding["kind"] for finding in case["findings"]]


def test_the_break_that_ends_compilation_is_blamed(run):
    line = FIXTURES.lstrip().splitlines().index('        <<pass|print("step")>>') + 1
    assert {finding["line"] for finding in run.case("break_in_a_loop")["findings"]} == {line}


def test_code_that_neither_side_compiles_is_incomplete(run):
    assert run.report["failed_on"] == ["incomplete"]
    assert "+eager: aten.cos(float32[8])" in run.case("never")["diff"]
    assert not run.case("never")["facts"]["head"]["compiled"]
    assert "1 not compiled" in (run.out / "comment.md").read_text().splitlines()[0]


def test_a_fixture_that_never_reaches_the_compiler_is_told_so(run):
    assert run.case("mistaken")["status"] == "still-broken"
    assert "must call something that torch.compile made" in run.case("mistaken")["head"]["error"]
