"""Kernels of the kinds that people write, each with settings that are good and bad for it."""

import torch
import triton
import triton.language as tl

from codegen_diff import fixture

ON_A_CARD = {"backends": ["triton"], "devices": ["cuda"], "verify": False}


def ones(*shape, dtype=torch.bfloat16):
    return torch.ones(*shape, dtype=dtype, device="cuda")


def launching(launches):
    def run():
        for launch in launches:
            launch()

    return run, ()


def bound(kernel, grid, *args, **settings):
    return lambda: kernel[grid](*args, **settings)


@triton.jit(do_not_specialize=["shift"])
def gated(x, y, out, shift, STEP: tl.constexpr, BLOCK: tl.constexpr, SHIFTED: tl.constexpr, WIDE: tl.constexpr):
    at = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * STEP
    if SHIFTED:
        at += shift
    gate = tl.load(x + at).to(tl.float64 if WIDE else tl.float32)
    tl.store(out + at, gate / (1 + tl.exp(-gate)) * tl.load(y + at))


@fixture(**ON_A_CARD, params={"size": [1 << 20, 1 << 26]})
def pointwise(size):
    tensors = [ones(size) for _ in range(3)]
    settings = [(1, block, False, False, warps) for block, warps in [(128, 4), (1024, 4), (16384, 32), (16384, 2)]]
    settings += [(1, 1024, True, False, 4), (1, 1024, False, True, 4), (4, 1024, False, False, 4)]
    settings += [(64, 256, False, False, 4)]
    return launching(
        [bound(gated, (size // own[0] // own[1],), *tensors, 0, *own, num_warps=warps) for *own, warps in settings]
    )


@triton.jit(do_not_specialize=["step"])
def transposed(source, target, side, step, TILE: tl.constexpr, STEPPED: tl.constexpr):
    down = tl.program_id(0) * TILE + tl.arange(0, TILE)
    across = tl.program_id(1) * TILE + tl.arange(0, TILE)
    tile = tl.load(source + down[:, None] * side + across[None, :])
    tl.store(target + across[:, None] * side + down[None, :] * (step if STEPPED else 1), tl.trans(tile))


@fixture(**ON_A_CARD, params={"side": [2048, 8192], "dtype": [torch.int8, torch.float32]})
def transposes(side, dtype):
    tensors = [ones(side, side, dtype=dtype) for _ in range(2)]
    settings = [(tile, stepped) for tile in (16, 64) for stepped in (False, True)]
    return launching([bound(transposed, (side // own[0],) * 2, *tensors, side, 1, *own) for own in settings])


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + lanes
    row = tl.load(x + at, lanes < width, -float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), lanes < width)


@fixture(**ON_A_CARD, params={"shape": [(65536, 128), (8192, 4096), (2048, 5001), (1024, 32768)]})
def rows(shape):
    tensors, block = [ones(shape), ones(shape)], triton.next_power_of_2(shape[1])
    return launching([bound(softmax, shape[:1], *tensors, shape[1], block, num_warps=warps) for warps in (2, 8, 32)])


@triton.jit
def column_sums(x, out, width, rows, BLOCK: tl.constexpr, ATOMIC: tl.constexpr):
    lanes = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0) * rows, (tl.program_id(0) + 1) * rows):
        total += tl.load(x + row * width + lanes)
    if ATOMIC == 1:
        tl.atomic_add(out + lanes, total)
    elif ATOMIC == 2:
        tl.atomic_add(out + lanes, total, sem="relaxed")
    else:
        tl.store(out + tl.program_id(0) * width + lanes, total)


@fixture(**ON_A_CARD, params={"shape": [(8192, 4096), (32768, 256)]})
def columns(shape):
    height, width = shape
    tensors = ones(shape), ones(shape, dtype=torch.float32)
    settings = [(rows, block, atomic) for rows in (2, 64) for block in (128, width) for atomic in (0, 1, 2)]
    settings += [(height, 128, 0), (1024, width, 0)]
    grids = [(height // rows, width // block) for rows, block, _ in settings]
    launches = zip(grids, settings, strict=True)
    return launching([bound(column_sums, grid, *tensors, width, *own) for grid, own in launches])


@triton.jit
def product(a, b, out, depth, width, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, EXACT: tl.constexpr):
    down, across = tl.program_id(0) * M + tl.arange(0, M), tl.program_id(1) * N + tl.arange(0, N)
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, depth, K):
        inner = start + tl.arange(0, K)
        left = tl.load(a + down[:, None] * depth + inner[None, :])
        right = tl.load(b + inner[:, None] * width + across[None, :])
        total = tl.dot(left, right, total, input_precision="ieee" if EXACT else "tf32")
    tl.store(out + down[:, None] * width + across[None, :], total)


@fixture(**ON_A_CARD, params={"side": [1024, 4096], "dtype": [torch.bfloat16, torch.float32]})
def products(side, dtype):
    tensors = [ones(side, side, dtype=dtype) for _ in range(3)]
    settings = [(32, 32, 32, False, 2, 3), (64, 64, 32, False, 4, 1), (64, 64, 32, False, 4, 4)]
    settings += [(128, 128, 64, False, 8, 1), (128, 128, 64, False, 8, 3), (128, 256, 32, False, 8, 3)]
    settings += [(64, 64, 16, True, 4, 3)] if dtype == torch.float32 else [(128, 256, 32, False, 4, 3)]
    return launching(
        [
            bound(product, (side // own[0], side // own[1]), *tensors, side, side, *own, num_warps=w, num_stages=s)
            for *own, w, s in settings
        ]
    )


@triton.jit
def attend(q, k, v, out, length, D: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    start = tl.program_id(1) * length * D + tl.arange(0, D)[None, :]
    down = tl.program_id(0) * M + tl.arange(0, M)
    query = tl.load(q + start + down[:, None] * D)
    top, weight, total = tl.full((M,), -1e30, tl.float32), tl.zeros((M,), tl.float32), tl.zeros((M, D), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * M, N):
        across = first + tl.arange(0, N)
        scores = tl.dot(query, tl.trans(tl.load(k + start + across[:, None] * D)))
        scores = tl.where(down[:, None] >= across[None, :], scores, -1e30)
        higher = tl.maximum(top, tl.max(scores, 1))
        powers, fading = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        values = tl.load(v + start + across[:, None] * D)
        total = tl.dot(powers.to(values.dtype), values, total * fading[:, None])
        top, weight = higher, weight * fading + tl.sum(powers, 1)
    tl.store(out + start + down[:, None] * D, total / weight[:, None])


@fixture(**ON_A_CARD, params={"width": [64, 128]})
def attention(width):
    tensors = [ones(32, 4096, width) for _ in range(4)]
    settings = [(32, 32, 2, 2), (64, 64, 4, 1), (64, 64, 4, 3), (128, 64, 8, 3), (128, 128, 4, 2)]
    return launching(
        [
            bound(attend, (4096 // own[0], 32), *tensors, 4096, width, *own, num_warps=warps, num_stages=stages)
            for *own, warps, stages in settings
        ]
    )
