"""Which types of operands does a card accept? On a real one, `python operand_types.py` prints operand_types.json."""

import json

import torch
from torch.nn import functional as nn

TYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.float16, "i64": torch.int64}
PAIRS = ("f32 f32", "bf16 bf16", "i64 i64", "f32 bf16", "bf16 f32", "bf16 f16", "f32 f64", "f32 i64")
# `a` and `b` make tensors of a pair's two types, `i` makes indices, and `n` is a size.
CALLS = {
    "mm": lambda a, b, i, n: a(n, n) @ b(n, n),
    "bmm": lambda a, b, i, n: a(2, n, n) @ b(2, n, n),
    "mv": lambda a, b, i, n: a(n, n) @ b(n),
    "dot": lambda a, b, i, n: a(n * n) @ b(n * n),
    "vdot": lambda a, b, i, n: torch.vdot(a(n * n), b(n * n)),
    "outer": lambda a, b, i, n: torch.outer(a(n), b(n)),
    "einsum": lambda a, b, i, n: torch.einsum("bij,bjk->bik", a(2, n, n), b(2, n, n)),
    "linear": lambda a, b, i, n: nn.linear(a(2, n, n), b(n, n), b(n)),
    "linear's bias": lambda a, b, i, n: nn.linear(a(n, n), a(n, n), b(n)),
    "addmm_": lambda a, b, i, n: a(n, n).addmm_(b(n, n), b(n, n)),
    "mm's out": lambda a, b, i, n: torch.mm(a(n, n), a(n, n), out=b(n, n)),
    "baddbmm": lambda a, b, i, n: torch.baddbmm(a(2, n, n), b(2, n, n), b(2, n, n)),
    "addbmm": lambda a, b, i, n: torch.addbmm(a(n, n), a(2, n, n), b(2, n, n)),
    "conv": lambda a, b, i, n: nn.conv2d(a(1, 4, n, n), b(4, 4, 3, 3)),
    "conv's bias": lambda a, b, i, n: nn.conv2d(a(1, 4, n, n), a(4, 4, 3, 3), b(4)),
    "attention": lambda a, b, i, n: nn.scaled_dot_product_attention(a(1, 8, n, 64), b(1, 8, n, 64), b(1, 8, n, 64)),
    "layer_norm": lambda a, b, i, n: nn.layer_norm(a(n, n), (n,), b(n), b(n)),
    "rms_norm": lambda a, b, i, n: nn.rms_norm(a(n, n), (n,), b(n)),
    "group_norm": lambda a, b, i, n: nn.group_norm(a(n, n), 2, b(n), b(n)),
    "batch_norm": lambda a, b, i, n: nn.batch_norm(a(n, n), b(n), b(n), b(n), b(n), training=True),
    "softmax": lambda a, b, i, n: a(n, n).softmax(-1),
    "mean": lambda a, b, i, n: a(n, n).mean(-1),
    "gelu": lambda a, b, i, n: nn.gelu(a(n, n)),
    "add_": lambda a, b, i, n: b(n, n).add_(a(n, n)),
    "addcmul_": lambda a, b, i, n: a(n, n).addcmul_(b(n, n), b(n, n)),
    "lerp_": lambda a, b, i, n: a(n, n).lerp_(b(n, n), 0.5),
    "foreach": lambda a, b, i, n: torch._foreach_add_([a(n, n)], [b(n, n)]),
    "where": lambda a, b, i, n: torch.where(i(n, n) > 0, a(n, n), b(n, n)),
    "cat": lambda a, b, i, n: torch.cat([a(n, n), b(n, n)]),
    "mse_loss": lambda a, b, i, n: nn.mse_loss(a(n, n), b(n, n)),
    "class weights": lambda a, b, i, n: nn.cross_entropy(a(n, n), i(n), b(n)),
    "binary_cross_entropy": lambda a, b, i, n: nn.binary_cross_entropy(a(n, n), b(n, n)),
    "grid_sample": lambda a, b, i, n: nn.grid_sample(a(1, 1, n, n), b(1, n, n, 2), align_corners=True),
    "embedding": lambda a, b, i, n: nn.embedding(b(n), a(n, n)),
    "index_put_": lambda a, b, i, n: a(n, n).index_put_((i(n),), b(n, n)),
    "accumulate": lambda a, b, i, n: a(n, n).index_put_((i(n),), b(n, n), accumulate=True),
    "masked assignment": lambda a, b, i, n: a(n, n).index_put_((i(n, n) > 0,), b().cpu()),
    "index_add_": lambda a, b, i, n: a(n, n).index_add_(0, i(n), b(n, n)),
    "index_copy_": lambda a, b, i, n: a(n, n).index_copy_(0, i(n), b(n, n)),
    "scatter_": lambda a, b, i, n: a(n, n).scatter_(0, i(n, n), b(n, n)),
    "scatter_add_": lambda a, b, i, n: a(n, n).scatter_add_(0, i(n, n), b(n, n)),
    "scatter_reduce": lambda a, b, i, n: a(n, n).scatter_reduce(0, i(n, n), b(n, n), "amax"),
    "masked_scatter_": lambda a, b, i, n: a(n, n).masked_scatter_(i(n, n) > 0, b(n, n)),
    "gather": lambda a, b, i, n: a(n, n).gather(0, b(n, n)),
    "index_select": lambda a, b, i, n: a(n, n).index_select(0, b(n)),
}


def accepted(size):
    return {name: ", ".join(pair for pair in PAIRS if _runs(call, pair, size)) for name, call in CALLS.items()}


def _runs(call, pair, size):
    def maker(kind):
        return lambda *shape: torch.zeros(shape, dtype=TYPES[kind], device="cuda")

    try:
        call(*map(maker, [*pair.split(), "i64"]), size)
    except (RuntimeError, IndexError, ValueError, TypeError, AssertionError):
        return False
    return True


if __name__ == "__main__":
    found = accepted(8)
    assert found == accepted(1024)
    print(json.dumps(found, indent=1))
