"""Edits that leave a kernel's code as it is, and change what its launches do."""

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.long]

KERNELS = """
import torch, triton, triton.language as tl
from codegen_diff import fixture

TRITON, INDUCTOR = (fixture(backends=[name], devices=["cuda"]) for name in ("triton", "inductor"))

@triton.jit
def add(x, out, amount, n, BLOCK: tl.constexpr = 1024):
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + amount, at < n)

@triton.jit
def copy(pair):
    tl.store(pair[1] + tl.arange(0, 128), tl.load(pair[0] + tl.arange(0, 128)))

@triton.jit
def <<old_name|new_name>>(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), <<1.0|1.0 + (BLOCK == 64)>>)

def tuned(kernel, *sizes, **keywords):
    return triton.autotune([triton.Config({"BLOCK": size}, **keywords) for size in sizes], key=[])(kernel)

def on_tensors(run, size=4096):
    return run, tuple(torch.zeros(size, device="cuda") for _ in range(2))

def launch(x, out, amount=2.0, blocks=4, **settings):
    add[(1, blocks)](x, out, amount, x.numel(), **settings)

@TRITON
def tuple_swapped():
    return on_tensors(lambda x, y: copy[(1,)]((<<x, y|y, x>>)))

@TRITON
def grids_swapped():
    return on_tensors(lambda x, y: (launch(x, x, blocks=<<2|4>>), launch(y, y, blocks=<<4|2>>)))

@TRITON
def other_launch_repeated():
    return on_tensors(lambda x, y: [launch(x, x, amount) for amount in (2.0, <<2.0|3.0>>, 3.0)])

@TRITON
def dependent_launches_swapped():
    return on_tensors(lambda x, y: [each() for each in [lambda: launch(x, y), lambda: copy[(1,)]((y, x))][::<<1|-1>>]])

@TRITON
def zeroed_afterwards():
    return on_tensors(lambda x, y: [each() for each in [y.zero_, lambda: launch(x, y)][::<<1|-1>>]])

@TRITON
def independent_launches_swapped():
    return on_tensors(lambda x, y: [each() for each in [lambda: launch(x, x), lambda: copy[(1,)]((y, y))][::<<1|-1>>]])

@TRITON
def renamed_and_edited():
    return on_tensors(lambda x, y: tuned(<<old_name|new_name>>, 128, 64)[(1,)](x))

@TRITON
def grid_of_another_config():
    grid = lambda config: (1, 4096 // <<config["BLOCK"]|1024>>)
    return on_tensors(lambda x, y: tuned(add, 1024, 512)[grid](x, y, 2.0, 4096))

@TRITON
def hook_dropped():
    hook = <<lambda given: given["out"].zero_()|None>>
    return on_tensors(lambda x, y: tuned(add, 1024, 512, pre_hook=hook)[(1, 8)](x, y, 2.0, 4096))

@TRITON
def config_past_the_grids_limit():
    grid = lambda config: (1, 2**25 // config["BLOCK"])
    return on_tensors(lambda x, y: tuned(add, <<1024|1024, 512>>)[grid](x, y, 2.0, 2**25), 2**25)

@TRITON
def float_grid():
    return on_tensors(lambda x, y: launch(x, y, blocks=4096 <<//|/>> 1024))

@TRITON
def empty_launch_removed():
    return on_tensors(lambda x, y: [launch(x, y, blocks=n) for n in (2**14, <<0|>>)], 2**24)

@fixture(devices=["cuda"], dynamic=<<False|True>>)
def made_dynamic():
    return on_tensors(lambda x, y: launch(x, y, BLOCK=1024))

@triton.jit
def staged(x, out, STAGES: tl.constexpr):
    at = tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    for step in tl.range(16, num_stages=STAGES):
        total = tl.dot(tl.load(x + step * 16384 + at), tl.load(x + (step + 1) * 16384 + at), total)
    tl.store(out + at, total)

@INDUCTOR
def outgrown_in_a_graph():
    x = torch.zeros(2**19, device="cuda", dtype=torch.float16)
    return lambda x, y: staged[(1,)](x, y, <<2|5>>, num_warps=8), (x, x.clone())
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"fixtures/k.py": KERNELS})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--verify", "none")


def said(run, name):
    return [finding["text"] for finding in run.case(name)["findings"]]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("tuple_swapped", "argument 0 is"),
        ("grids_swapped", "the grid is"),
        ("other_launch_repeated", "2.0, then 3.0, then 3.0"),
        ("dependent_launches_swapped", "earlier writes"),
        ("zeroed_afterwards", "after a hand-written kernel"),
    ],
)
def test_a_launch_that_does_something_else_is_a_change(run, name, shown):
    assert run.statuses[name] == "changed" and shown in run.case(name)["diff"]


def test_independent_launches_may_change_places(run):
    assert run.statuses["independent_launches_swapped"] == "unchanged"


@pytest.mark.parametrize(
    ("name", "count"), [("renamed_and_edited", 1), ("grid_of_another_config", 1), ("hook_dropped", 2)]
)
def test_configs_that_are_not_listed_are_compared(run, name, count):
    assert said(run, name)[-1].endswith(f"differ: {count} with other code or arguments")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("config_past_the_grids_limit", "add: its grid (1, 65536) has 65,536 blocks on axis 1"),
        ("float_grid", "add: its grid (1, 4.0) is not made of integers"),
        ("outgrown_in_a_graph", "staged: it needs 327,680 bytes of shared memory"),
    ],
)
def test_a_refused_launch_is_broken(run, name, cause):
    first = run.case(name)["head"]["error"].splitlines()[0]
    assert run.statuses[name] == "broken"
    assert first.startswith("fixtures/k.py:") and f"the card would refuse to launch {cause}" in first


def test_a_launch_with_no_blocks_costs_nothing(run):
    assert run.case("empty_launch_removed")["cost"]["ratio"] == 1


def test_a_kernel_in_a_graph_is_judged_as_inductor_specialises_it(run):
    assert any("`n` from a multiple of 16 to any value" in text for text in said(run, "made_dynamic"))
