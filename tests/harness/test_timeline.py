"""What the worker records of a case, with the real compiler."""

from pathlib import Path

import pytest

from codegen_diff import working_tree
from codegen_diff.backends.parsing import parse
from codegen_diff.settings.options import Options
from projects import PYTHON, has_torch

pytestmark = pytest.mark.compiler
MB = 1 << 20
FIXTURES = """
from concurrent.futures import ThreadPoolExecutor
from functools import partial
import torch
import torch.nn.functional as F
from torch import nn
from codegen_diff import fixture

class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(512, 2048, bias=False), nn.Linear(2048, 512, bias=False)

    def forward(self, x):
        return self.down(self.up(x).relu())

@fixture(devices=["cuda"], train=True)
def trained(device):
    return Layers().to(device), (torch.randn(1024, 512, device=device),)

@fixture(devices=["cpu", "cuda"], compile=False)
def mixed(device):
    wave = torch.compile(lambda x: x.sin())
    def step(x):
        with torch.inference_mode():
            return F.linear(wave(x * 2).t(), x).sum().item()
    return step, (torch.ones(512, 512).to(device),)

class Doubled(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, gradient: gradient + gradient)

@fixture(compile=False)
def threaded():
    wave = torch.compile(lambda x: x.sin())
    def step(x):
        wave(x)
        with ThreadPoolExecutor(3, initializer=torch.set_grad_enabled, initargs=(False,)) as pool:
            list(pool.map(wave, [x] * 30))
        with torch.enable_grad():
            Doubled.apply(x.detach().requires_grad_()).backward(x)
    return step, (torch.ones(256, 256),)

class Tagged(torch.Tensor):
    pass

@fixture(compile=False)
def subclassed():
    wave, lazy = torch.compile(lambda x: x.sin()), nn.LazyLinear(4, bias=False)
    def step(x, nested):
        lazy(wave(x)).as_subclass(Tagged).data.cos()
        with torch.inference_mode():
            return F.linear(nested, x)
    with torch.inference_mode():
        nested = torch.nested.nested_tensor([torch.ones(2, 8), torch.ones(3, 8)])
    return partial(step, nested=nested), (torch.ones(8, 8),)

@fixture(devices=["cuda"], dynamic=True)
def sized(device):
    return lambda x: x.cos(), [(torch.ones(rows, 64, device=device),) for rows in (8, 4096)]

@fixture(devices=["cuda"], mode="reduce-overhead")
def branched(device):
    branch = lambda flag, x: torch.cond(flag, lambda x: x @ x, lambda x: x.cos(), (x,)) + 1
    return branch, (torch.tensor(True, device=device), torch.ones(8, 8, device=device))

@fixture(devices=["cuda"], train=True, compile=False, world_size=4, limits={"collectives": (1, 1)})
def replicated(device):
    model = nn.parallel.DistributedDataParallel(torch.compile(Layers().to(device)))
    return model, (torch.randn(1024, 512, device=device),)

@fixture(devices=["cuda"], train=True, compile=False, world_size=2)
def twice(device):
    model = nn.parallel.DistributedDataParallel(nn.Linear(8, 8).to(device))
    return (lambda x: model(torch.compile(torch.sin)(x))), [(torch.ones(8, 8, device=device),)] * 2
"""


@pytest.fixture(scope="module")
def cases(module_project):
    module_project.commit({"fixtures/a.py": FIXTURES})
    options = Options(
        repo=module_project.root, cache_dir=Path(module_project.cache), head_python=PYTHON, overrides={"gpu": "h100"}
    )
    return {
        name.removeprefix("a::").replace("@inductor", ""): parse(each)
        for name, each in working_tree.dump(options).items()
    }


def names(listing):
    return [step.kind if step.kind == "kernel" else step.name for step in listing.capture.timeline.run]


def test_a_training_step_holds_what_it_saves_and_its_gradients(cases):
    trained = cases["trained:cuda"]
    middle = ["kernel", "aten.mm"] if has_torch("2.9") else ["aten.mm", "kernel"]
    assert names(trained) == ["aten.mm", "kernel", "aten.mm", "aten.mm", *middle, "aten.mm"]
    assert [step.backward for step in trained.capture.timeline.run] == [False] * 3 + [True] * 4
    assert trained.metrics["flops"] == 5 * 2 * 1024 * 512 * 2048
    assert (trained.metrics["saved_bytes"], trained.metrics["eager_ops"]) == (8 * MB, 0)
    # The result, the saved activation and its gradient, and one weight's gradient.
    assert trained.metrics["peak_bytes"] == (2 + 8 + 8 + 4) * MB


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_eager_work_stands_between_the_graphs_without_views(cases, device):
    mixed = cases[f"mixed:{device}"]
    waits = ["aten._local_scalar_dense"] * (device == "cuda")
    assert names(mixed) == ["aten.mul", "kernel", "aten.mm", "aten.sum", *waits]
    assert (mixed.metrics["eager_ops"], mixed.metrics["syncs"]) == (3, len(waits))
    assert mixed.metrics["peak_bytes"] == 2 * MB
    first = mixed.capture.timeline.run[0]
    assert first.arguments["other"] == 2
    assert "wave(x * 2)" in FIXTURES.lstrip().splitlines()[first.origin.stacks[0][0].line - 1]


def test_graphs_that_threads_call_at_once_are_all_recorded(cases):
    assert names(cases["threaded:cpu"]) == ["kernel"] * 31 + ["aten.mul", "aten.add"]


def test_a_step_of_a_hand_written_backward_has_its_own_line(cases):
    last = cases["threaded:cpu"].capture.timeline.run[-1]
    assert last.backward
    assert "gradient + gradient" in FIXTURES.lstrip().splitlines()[last.origin.stacks[0][0].line - 1]


def test_lazy_modules_plain_subclasses_and_nested_tensors_run(cases):
    assert names(cases["subclassed:cpu"]) == ["kernel", "aten.uniform_", "aten.mm", "aten.cos", "aten.linear"]


def test_each_call_has_its_own_sizes(cases):
    timeline = cases["sized:cuda"].capture.timeline
    assert [step.loops.sizes for step in timeline.run] == [{"x": 8 * 64}, {"x": 4096 * 64}]
    assert [call.graph for call in timeline.calls] == ["graph 0"] * 2
    assert timeline.run[0].loops.code.registers > 0


def test_a_branch_is_partial_and_waits_and_partitions_its_cuda_graph(cases):
    branched = cases["branched:cuda"]
    assert [step.kind for step in branched.estimate.unpriced] == ["control"]
    assert "aten.mm" in names(branched) and branched.metrics["syncs"] == 1
    assert branched.capture.timeline.calls[0].reason


def test_world_size_gives_a_process_group(cases):
    replicated = cases["replicated:cuda"]
    assert "collective.all_reduce" in names(replicated)
    assert replicated.metrics["collective_bytes"] == 2 * 8 * MB * 3 // 4


def test_ddp_takes_a_second_step_on_a_virtual_card(cases):
    assert names(cases["twice:cuda"]).count("collective.all_reduce") == 2


def test_show_prints_the_timeline(cases, module_project):
    shown = module_project.run("show", "trained", "--timeline", "--gpu", "h100").stdout
    assert "== graph 1 (backward) ==" in shown
    assert "aten.mm(float32[1024, 512], float32[512, 2048] with strides (1, 512))" in shown
    assert "peak_bytes: 23.1 MB" in shown
