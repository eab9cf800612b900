"""These programs give a graph of each kind that a recording can hold."""

import torch
import torch.distributed._functional_collectives as collectives
import triton
import triton.language as tl
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from codegen_diff import fixture

BOTH = ["cpu", "cuda"]


@fixture(devices=BOTH, train=True)
def training(device):
    model = nn.Sequential(nn.Embedding(50, 32), nn.LayerNorm(32), nn.Linear(32, 50), nn.GELU()).to(device)
    tokens = torch.randint(50, (24,), device=device)
    return (lambda x, y: nn.functional.cross_entropy(model(x), y)), (tokens, tokens.flip(0))


@fixture(devices=BOTH, train=True, dynamic=True)
def dynamic(device):
    x = torch.randn(6, 10, 14, device=device, requires_grad=True)
    return (lambda x, n: (torch.cat([x, x.sin()]).flatten(0, 1).softmax(-1) * n).cos()), (x, 3)


@fixture(devices=BOTH, dynamic=True)
def strided(device):
    x = torch.randn(9, 40, device=device)
    return (lambda a, b: a.t().sum(1) + b.sum()), (x[1:, 3:20], torch.randn(5, 7, device=device).t())


@fixture(devices=BOTH)
def mutation(device):
    def write(cache, positions, new, count):
        cache[:, positions] = new * 2
        count.add_(1)
        return cache.sum(1) // count

    cache, new = torch.randn(4, 16, 8, device=device), torch.randn(4, 3, 8, device=device)
    return write, (cache, torch.tensor([2, 5, 7], device=device), new, torch.ones((), dtype=torch.int32, device=device))


@fixture(devices=BOTH)
def aliased(device):
    x = torch.randn(64, 16, device=device)
    return (lambda a, b: a * b.sin()), (x.view(-1)[1:513], x.view(-1)[512:])


@fixture(devices=BOTH)
def constants(device):
    def scale(x):
        return x * torch.tensor([0.1234567, 2.0], device=device).sum() + torch.tensor([*range(8)], device=device)

    return scale, (torch.randn(4, 8, device=device),)


@fixture(devices=BOTH)
def branches(device):
    return (lambda x: torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos() * 2, (x,))), (
        torch.randn(8, 8, device=device),
    )


@fixture(devices=BOTH)
def regions(device):
    block = torch.compiler.nested_compile_region(lambda x: (x * 2).softmax(-1))
    return (lambda x: block(block(x))), (torch.randn(8, 32, device=device),)


@fixture(devices=BOTH)
def data_dependent(device):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        yield (lambda x: x[x > 0].sin() * 2), (torch.randn(64, device=device),)


@fixture(devices=BOTH, options={"cpp_wrapper": True, "unroll_reductions_threshold": 2})
def configured(device):
    return (lambda x: x.sum(1).exp()), (torch.randn(64, 4, device=device),)


@fixture(devices=BOTH, world_size=4)
def collective(device):
    def reduce(x):
        pair = collectives.all_reduce(x.sin(), "sum", group)
        return collectives.all_gather_tensor(pair * 2, 0, torch.distributed.group.WORLD) + 1

    group = torch.distributed.new_group([0, 1])
    return reduce, (torch.randn(8, 8, device=device),)


@torch.library.custom_op("acme::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


@fixture(devices=BOTH)
def custom_operator(device):
    return (lambda x: twice(x.sin()).cos()), (torch.randn(8, device=device),)


@triton.jit
def doubled(x):
    return x * 2


@triton.jit
def double(source, target, count, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + offsets, doubled(tl.load(source + offsets, offsets < count)), offsets < count)


@fixture(devices=["cuda"])
def hand_written(device):
    def launch(x):
        y = torch.empty_like(x)
        double[(triton.cdiv(x.numel(), 128),)](x.sin(), y, x.numel(), 128)
        return y + 1

    return launch, (torch.randn(1000, device=device),)


@fixture(devices=["cuda"], train=True)
def flex(device):
    mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, 256, 256, device=device)
    inputs = tuple(torch.randn(2, 4, 256, 64, device=device, dtype=torch.bfloat16, requires_grad=True) for _ in "qkv")
    return (lambda q, k, v: flex_attention(q, k, v, lambda score, b, h, q, k: score * 2, mask)), inputs


@fixture(devices=["cuda"], train=True)
def large(device):
    with torch.device(device):
        model = nn.Sequential(nn.RMSNorm(8192), nn.Linear(8192, 28672), nn.SiLU(), nn.Linear(28672, 8192))
        return model.bfloat16(), (torch.randn(8, 8192, 8192, dtype=torch.bfloat16),)


@fixture(devices=BOTH, train=True, dynamic=True)
def pooling(device):
    model = nn.Sequential(nn.Conv2d(8, 16, 3, 2), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)).to(device)
    return model, (torch.randn(4, 8, 21, 25, device=device),)


@fixture(devices=BOTH, train=True)
def selected(device):
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        yield (lambda x: x[x.sum(1) > 0].sin().sum(0)), (torch.randn(32, 8, device=device, requires_grad=True),)


@fixture(devices=BOTH)
def autocast(device):
    model = nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 64), nn.SiLU()).to(device)
    with torch.autocast(device, torch.bfloat16):
        yield (lambda x: (model(x) * 3).exp().float()), (torch.randn(16, 64, device=device),)


@fixture(options={"freezing": True})
def frozen(device):
    model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten(), nn.Linear(576, 8))
    return model.eval(), (torch.randn(4, 8, 8, 8),)


@fixture(devices=BOTH)
def loop(device):
    def repeat(count, x):
        return torch._higher_order_ops.while_loop(lambda n, y: n < 3, lambda n, y: (n + 1, y.sin()), (count, x))

    return repeat, (torch.tensor(0, device=device), torch.randn(8, device=device))
