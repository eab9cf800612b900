"""Recorded on real cards. An edit here makes recordings.json stale: see docs/gpu.md."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from codegen_diff import fixture

CUDA = ["cuda"]
HALF = torch.bfloat16
DTYPES = {"dtype": [torch.float32, torch.bfloat16]}
HOPPER = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)


def rand(*shape, dtype=torch.float32, **options):
    return torch.randn(shape, device="cuda", dtype=dtype, **options)


@fixture(devices=CUDA, params=DTYPES)
def gated_activation(dtype):
    return (lambda x, y: F.silu(x) * y + x.sin()), (rand(256, 1024, dtype=dtype), rand(256, 1024, dtype=dtype))


@fixture(devices=CUDA, params={"shape": {"short": (4096, 128), "long": (8, 50257), "one": (1, 1 << 22)}})
def softmax(shape):
    return (lambda x: x.softmax(-1)), (rand(*shape),)


@fixture(devices=CUDA, params={"axis": [0, 1]})
def variance(axis):
    return (lambda x: torch.var_mean(x, axis)), (rand(8192, 768),)


@fixture(devices=CUDA)
def scan_and_sort():
    return (lambda x, y: (x.cumsum(0), y.sort(-1), y.topk(4))), (rand(1 << 20), rand(64, 128))


@fixture(devices=CUDA)
def transposed_sum():
    return (lambda x, y: torch.cat([x + y.T, x])), (rand(512, 384), rand(384, 512))


@fixture(devices=CUDA)
def wide_indices():
    return (lambda x: x + 1), (torch.empty(1 << 31, 2, device="cuda", dtype=torch.int8),)


@fixture(devices=CUDA, train=True)
def embedding_loss():
    table, labels = nn.Embedding(1000, 256).cuda(), torch.randint(256, (512,), device="cuda")
    return (lambda ids: F.cross_entropy(table(ids), labels)), (torch.randint(1000, (512,), device="cuda"),)


@fixture(devices=CUDA, train=True, params={"norm": {"layer": nn.LayerNorm, "rms": nn.RMSNorm}, **DTYPES})
def norm(norm, dtype):
    return norm(1024).to("cuda", dtype), (rand(8192, 1024, dtype=dtype, requires_grad=True),)


@fixture(devices=CUDA, train=True, params={"causal": [False, True], **DTYPES})
def attention(causal, dtype):
    inputs = tuple(rand(2, 8, 256, 64, dtype=dtype, requires_grad=True) for _ in range(3))
    return (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=causal).tanh()), inputs


@fixture(devices=CUDA)
def masked_grouped_attention():
    def attend(q, k, mask):
        return F.scaled_dot_product_attention(q, k, k, mask > 0, enable_gqa=True)

    return attend, (rand(2, 8, 100, 64, dtype=HALF), rand(2, 2, 100, 64, dtype=HALF), rand(100, 100))


@fixture(devices=CUDA)
def spelt_out_attention():
    inputs = tuple(rand(2, 4, 128, 64, dtype=torch.float16) for _ in range(3))
    return (lambda q, k, v: (q @ k.transpose(-2, -1) / 8.0).softmax(-1) @ v), inputs


@fixture(devices=CUDA, train=True)
def flexible_attention():
    mask = create_block_mask(lambda batch, head, q, k: q >= k, None, None, 256, 256, device="cuda")
    inputs = tuple(rand(2, 4, 256, 64, dtype=HALF, requires_grad=True) for _ in range(3))
    return (lambda q, k, v: flex_attention(q, k, v, block_mask=mask)), inputs


@fixture(devices=CUDA)
def eight_bit_matmul():
    one, eight = torch.ones((), device="cuda"), torch.float8_e4m3fn

    def multiply(x, weight):
        return torch._scaled_mm(x.to(eight), weight.T, one, one, out_dtype=HALF) if HOPPER else x

    return multiply, (rand(128, 256), rand(512, 256).to(eight))


@fixture(devices=CUDA, params={"size": [125, 509, 4093], **DTYPES})
def unaligned_matmul(size, dtype):
    return (lambda x, y: (x @ y).relu()), (rand(size, size, dtype=dtype), rand(size, size, dtype=dtype))


@fixture(
    devices=CUDA,
    mode="max-autotune",
    params={"shapes": {"square": [(1024, 1024)] * 2, "deep": [(16, 32768), (32768, 32)], "batched": [(8, 64, 64)] * 2}},
)
def tuned_matmul(shapes):
    return (lambda x, y: F.gelu(x @ y)), tuple(rand(*shape, dtype=HALF) for shape in shapes)


@fixture(devices=CUDA, mode="max-autotune")
def tuned_convolution():
    return nn.Sequential(nn.Conv2d(16, 32, 3), nn.ReLU()).cuda().half(), (rand(4, 16, 32, 32, dtype=torch.half),)


@fixture(devices=CUDA, dynamic=True)
def dynamic_shapes():
    return (lambda x, y: (x @ y).log_softmax(-1)), (rand(48, 96), rand(96, 200))


@fixture(devices=CUDA)
def recompiled():
    return (lambda x: F.layer_norm(x, x.shape[-1:]).amax(0)), [(rand(rows, 256),) for rows in (16, 24, 40)]


@fixture(devices=CUDA, params={"sign": [1, -1]})
def branch_on_a_value(sign):
    def choose(x):
        y = x @ x
        return y.exp() if y.diagonal().min() * sign > 0 else y.tanh()

    return choose, (torch.eye(1024, device="cuda"),)


@fixture(devices=CUDA)
def shape_from_values():
    return (lambda x: x[(x * 2 > 7).nonzero()[:, 0]].exp()), (torch.arange(100.0, device="cuda"),)


@fixture(devices=CUDA)
def eager_between_graphs():
    convolution, norm = nn.Conv2d(8, 8, 3).cuda(), nn.BatchNorm2d(8).cuda()

    @torch.compiler.disable
    def eager(x):
        y = norm(convolution(x))
        return y, F.scaled_dot_product_attention(*[y[..., :8].half()] * 3), F.max_pool2d(y, 2), y.flatten(2).sort()[1]

    x = rand(2, 8, 18, 18).contiguous(memory_format=torch.channels_last)
    return (lambda x: [y * 2 for y in eager(x + 1)]), (x,)


@fixture(devices=CUDA)
def control_flow():
    return (lambda x: torch.cond(x.sum() > 0, lambda y: y.exp(), lambda y: y.tanh(), (x,))), (rand(64, 64),)


@triton.autotune([triton.Config({"BLOCK": block}) for block in (128, 256)], key=["size"])
@triton.jit
def increment(source, target, size, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, tl.load(source + index, index < size) + 1, index < size)


@fixture(devices=CUDA, backends=["inductor", "triton"])
def own_kernel():
    def launch(x):
        y = torch.empty_like(x)
        increment[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](x, y, 1000)
        return y.exp()

    return launch, (rand(1000),)
