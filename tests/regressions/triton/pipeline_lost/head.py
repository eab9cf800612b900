import torch
import triton
import triton.language as tl


@triton.jit
def product(left, right, out, depth, width, hop, TILE: tl.constexpr, SLAB: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)
    inner = tl.arange(0, SLAB)
    lefts = left + rows[:, None] * depth + inner[None, :]
    rights = right + inner[:, None] * width + cols[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for turn in range(depth // SLAB):
        total = tl.dot(tl.load(lefts), tl.load(rights), total)
        if turn % 4 == 3:
            lefts += hop
        else:
            lefts += SLAB
        rights += SLAB * width
    tl.store(out + rows[:, None] * width + cols[None, :], total.to(tl.float16))


def multiply(a, b):
    out = torch.empty(a.shape[0], b.shape[1], device=a.device, dtype=a.dtype)
    product[(a.shape[0] // 128, b.shape[1] // 128)](
        a, b, out, a.shape[1], b.shape[1], 64, 128, 64, num_warps=8, num_stages=4
    )
    return out


def build(device):
    return multiply, tuple(torch.randn(1024, 1024, device=device, dtype=torch.float16) for _ in range(2))
