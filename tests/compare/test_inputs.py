"""A name is ignored only where what it is bound to is the same."""

import pytest

from codegen_diff.compare.inputs import counterparts
from codegen_diff.records.captures import NamedTensor
from projects import has_torch

OTHER_MEANING = """
import torch, triton, triton.language as tl
from torch import nn
from triton.language import <<exp|exp2>> as op
from codegen_diff import fixture

def squares(count, **settings): return tuple(torch.randn(8, 8, **settings) for _ in range(count))

class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(8, 8, bias=False), nn.Linear(8, 8, bias=False)
    def forward(self, x): return self.<<a|b>>(self.<<b|a>>(x).relu())

class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.randn(16))
    def forward(self, x): return x * self.w.<<exp|sin>>()

def shuffle(x): return x[:, [<<0, 2|2, 0>>, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15]]
FIRST, SECOND = squares(2)

@fixture(backends=["inductor", "aoti"])
def weights(): return Two(), squares(1)
@fixture(train=True)
def trained_weights(): return Two(), squares(1)
@fixture(options={"cpp_wrapper": True})
def arguments(): return (lambda a, b: <<a @ b|b @ a>>), squares(2)
@fixture
def global_tensors(): return (lambda x: x * <<FIRST - SECOND|SECOND - FIRST>>), squares(1)
@fixture
def closure():
    u, v = squares(2)
    return (lambda x: x * <<u - v|v - u>>), squares(1)
@fixture
def results():
    def run(x):
        u, v = x.sin(), x.cos()
        return <<u, v|v, u>>
    return run, squares(1)
@fixture
def across_a_break():
    def run(x):
        u, v = x.sin(), x.cos()
        torch._dynamo.graph_break()
        return <<u - v|v - u>>
    return run, squares(1)
@fixture
def stored():
    def run(x, cache):
        cache["<<k|v>>"], cache["<<v|k>>"] = x.sin(), x.cos()
    return run, (*squares(1), {})
@fixture(compile=False)
def made_when_called(): return (lambda x: torch.compile(Two())(x)), squares(1)
@fixture(backends=["nnc"])
def traced():
    scale = torch.arange(8.0) * <<1|2>>
    return torch.jit.trace(lambda x: (x * scale).sin(), squares(1)), squares(1)
@fixture(dynamic=True)
def numbers(): return (lambda x, m, n: x * <<m - n|n - m>>), (*squares(1), 3, 5)
@fixture(backends=["inductor", "aoti"])
def table(): return shuffle, (torch.randn(4, 16),)
@fixture(options={"freezing": True})
def frozen(): return Scale().eval(), (torch.randn(16),)

@triton.jit
def subtract(x, y, out):
    at = tl.arange(0, 64)
    tl.store(out + at, tl.load(x + at) - tl.load(y + at))

@triton.jit
def apply(x, y, out):
    at = tl.arange(0, 64)
    tl.store(out + at, op(tl.load(x + at)))

def launch(kernel, x, y):
    out = torch.empty_like(x)
    kernel[(1,)](x, y, out)
    return out

@fixture(backends=["triton", "inductor"], devices=["cuda"])
def pointers(): return (lambda a, b: launch(subtract, <<a, b|b, a>>)), squares(2, device="cuda")
@fixture(backends=["triton", "inductor"], devices=["cuda"])
def imported(): return (lambda a, b: launch(apply, a, b)), squares(2, device="cuda")

@fixture(backends=["custom"], params={"files": {
    "extern": {"a.c": "float buf<<0|1>> = 1;\\nfloat buf<<1|0>> = 2;\\n", "b.c": "extern float buf0;\\n"},
    "keyword": {"k.py": "def k(in_ptr<<0|1>>, in_ptr<<1|0>>):\\n return in_ptr<<0|1>>\\nk(in_ptr0=5, in_ptr1=3)\\n"},
    "macro": {"k.c": "#define R tmp0\\nint f() {\\n int tmp<<0|1>> = 1;\\n int tmp<<1|0>> = 2;\\n return R;\\n}\\n"},
}})
def visible_name(files): return (lambda: files), ()
"""

SAME_MEANING = """
import torch, triton, triton.language as tl
from torch import nn
from codegen_diff import fixture

class Two(nn.Module):
    def __init__(self):
        super().__init__()
        self.<<a|up>>, self.<<b|down>> = nn.Linear(8, 8), nn.Linear(8, 8)
    def forward(self, <<x|hidden>>): return self.<<b|down>>(self.<<a|up>>(<<x|hidden>>).relu())

@fixture(backends=["inductor", "aoti"])
def attributes(): return Two(), (torch.randn(8, 8),)
@fixture(train=True)
def trained_attributes(): return Two(), (torch.randn(8, 8),)
@fixture(options={"freezing": True})
def frozen_attributes(): return Two().eval(), (torch.randn(8, 8),)
@fixture
def stored_names():
    def run(x, cache):
        cache["<<k|keys>>"], cache["<<v|values>>"] = x.sin(), x.cos()
    return run, (torch.randn(8), {})
@fixture
def closure_names():
    <<u|z>>, <<v|y>> = torch.randn(8), torch.randn(8)
    return (lambda x: x * <<u - v|z - y>>), (torch.randn(8),)

@triton.autotune([triton.Config({"<<BLOCK|WIDTH>>": size}) for size in (32, 64)], key=[])
@triton.jit
def tuned(<<x|source>>, out, <<FACTOR|SCALE>>: tl.constexpr, <<BLOCK|WIDTH>>: tl.constexpr):
    at = tl.arange(0, <<BLOCK|WIDTH>>)
    tl.store(out + at, tl.load(<<x|source>> + at) * <<FACTOR|SCALE>>)

@fixture(backends=["triton", "inductor"], devices=["cuda"])
def constexprs():
    def run(x):
        out = torch.empty_like(x)
        tuned[(1,)](x, out, <<FACTOR|SCALE>>=2)
        return out
    return run, (torch.ones(64, device="cuda"),)

@fixture(backends=["custom"])
def private_name(): return (lambda: {"k.c": "int f() {\\n int tmp<<0|7>> = 1;\\n return tmp<<0|7>>;\\n}\\n"}), ()
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"fixtures/other.py": OTHER_MEANING, "fixtures/same.py": SAME_MEANING})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--verify", "none")


@pytest.mark.compiler
@pytest.mark.parametrize(("file", "count", "status"), [("other", 22, "changed"), ("same", 9, "unchanged")])
def test_only_another_meaning_is_a_change(run, file, count, status):
    statuses = {case["id"]: case["status"] for case in run.report["cases"] if case["id"].startswith(f"{file}::")}
    assert statuses == dict.fromkeys(statuses, status)
    assert len(statuses) == count


@pytest.mark.compiler
def test_the_diff_names_the_weights_that_swapped(run):
    changed = [line for line in run.case("::weights@inductor")["diff"].splitlines() if line[0] in "+-"]
    expected = {f"{sign}self.{name}.weight" for sign in "+-" for name in "ab"}
    if has_torch("2.9"):  # Its wrapper is aligned by one of the weights, so the other shows as moved.
        expected = {"+", "-", "+self.a.weight", "-self.a.weight"}
    assert {line[0] + line.partition(" is ")[2] for line in changed} == expected


@pytest.mark.compiler
def test_a_pass_that_swaps_operands_is_verified_and_broken(project):
    project.commit_sides(
        {
            "fixtures/a.py": """
                import torch
                from codegen_diff import fixture

                def rewrite(graph):
                    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.mm.default):
                        node.args = node.args[::<<1|-1>>]

                @fixture(options={"post_grad_custom_post_pass": rewrite})
                def product(): return (lambda a, b: a @ b), (torch.randn(8, 8), torch.randn(8, 8))
                """
        }
    )
    run = project.run("compare", "HEAD~", "HEAD")
    assert (run.status, run.statuses) == (1, {"product": "broken"})
    assert run.case("product")["head"]["verified"] == "mismatch"


def tensors(text):
    """`a b:4` is a tensor `a` of 8 elements and a tensor `b` of 4. A digit in a name is a position."""
    named = [word.partition(":") for word in text.split()]
    return [NamedTensor(name, name.rstrip("0123456789"), f"float32[{size or 8}]") for name, _, size in named]


@pytest.mark.parametrize(
    ("base", "head", "used", "expected"),
    [
        ("a b", "b a", "a b", {"a": "a", "b": "b"}),
        ("a b", "y x", "a b x y", {"a": "y", "b": "x"}),
        ("s.a.w s.b.w", "s.m.b.w s.m.a.w", "", {"s.a.w": "s.m.a.w", "s.b.w": "s.m.b.w"}),
        ("s.m.a.w s.m.t", "s.t s.x.w", "", {"s.m.a.w": "s.x.w", "s.m.t": "s.t"}),
        ("a b", "x a", "a b x", {"a": "a", "b": "x"}),
        ("arg0 arg1:4", "arg0:4 arg1", "arg0 arg1", {"arg0": "arg1", "arg1": "arg0"}),
        ("layer0 layer1", "layer0 layer2", "layer0 layer1 layer2", {"layer0": "layer0", "layer1": "layer2"}),
        ("a", "spare x", "a x", {"a": "x"}),
        ("a", "x:4", "a x", {}),
    ],
)
def test_counterparts(base, head, used, expected):
    assert counterparts(tensors(base), tensors(head), used.split(), used.split()) == expected
