"""Run hand-written kernels in the interpreter, and compare each with torch. test_interpreter.py runs this script.

It prints a JSON object with each check's name, and its error or null.
"""

import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "bot"))
from codegen_diff.devices import gpu

gpu.before_torch("h100", Path(tempfile.mkdtemp()))

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from triton.language.extra import libdevice  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

from codegen_diff.devices.emulation.emulator import emulating  # noqa: E402

gpu.after_torch()


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


@triton.jit
def unsigned_kernel(a, b, out, N: tl.constexpr):
    lanes = tl.arange(0, N)
    x, y = tl.load(a + lanes), tl.load(b + lanes)
    tl.store(out + lanes, x // y)
    tl.store(out + N + lanes, x % y)
    tl.store(out + 2 * N + lanes, x >> (y % 31))
    tl.store(out + 3 * N + lanes, tl.maximum(x, y))
    tl.store(out + 4 * N + lanes, (x < y).to(x.dtype))


def check_unsigned_integers():
    for dtype, width in ((torch.uint32, 32), (torch.uint64, 64)):
        top = 2**width
        a, b = [top - 1, top - 1, top // 2, 7, top - 5, 0, 9, top // 2 + 3], [1, 10, 3, top - 2, top - 9, 4, 9, top - 1]
        out = empty(5, 8, dtype=dtype)
        unsigned_kernel[(1,)](*(torch.tensor(each, dtype=dtype).cuda() for each in (a, b)), out, 8)
        rows = [[x // y, x % y, x >> y % 31, max(x, y), x < y] for x, y in zip(a, b, strict=True)]
        assert out.cpu().T.tolist() == rows


@triton.jit
def division_kernel(a, b, out):
    lanes = tl.arange(0, 8)
    x, y = tl.load(a + lanes, lanes < 5), tl.load(b + lanes, lanes < 5)
    tl.store(out + lanes, x // y * 100 + x % y, lanes < 5)


def check_division_truncates_and_never_traps():
    a, b = torch.tensor([[-7, 7, -7, 5, -(2**31)], [2, -2, -2, -1, -1]], dtype=torch.int32).cuda()
    division_kernel[(1,)](a, b, out := empty(5, dtype=torch.int32))
    assert out.tolist()[:4] == [-301, -299, 299, -500]


@triton.jit
def narrow_kernel(x, bf16, fp8, toward_zero, N: tl.constexpr):
    lanes = tl.arange(0, N)
    value = tl.load(x + lanes)
    tl.store(bf16 + lanes, value.to(tl.bfloat16) * value.to(tl.bfloat16))
    tl.store(fp8 + lanes, value.to(tl.float8e4nv))
    tl.store(toward_zero + lanes, value.to(tl.float16, fp_downcast_rounding="rtz"))


def check_narrow_floats_round_as_on_the_card():
    x = torch.randn(256) * 300
    outs = [empty(256, dtype=dtype) for dtype in (torch.bfloat16, torch.float8_e4m3fn, torch.float16)]
    narrow_kernel[(1,)](x.cuda(), *outs, 256)
    assert torch.equal(outs[0].cpu(), x.bfloat16() * x.bfloat16())
    assert torch.equal(outs[1].cpu().float(), x.clamp(-448, 448).to(torch.float8_e4m3fn).float())
    assert torch.equal(outs[2].cpu(), (x.view(torch.int32) & -(1 << 13)).view(torch.float32).half())


@triton.jit
def libdevice_kernel(x, out):
    lanes = tl.arange(0, 64)
    value = tl.load(x + lanes)
    tl.store(out + lanes, libdevice.erf(value) + libdevice.pow(tl.abs(value), value) + libdevice.isinf(1 / value))


def check_libdevice_in_both_widths():
    for dtype in (torch.float32, torch.float64):
        x = torch.randn(64, dtype=dtype).index_fill(0, torch.tensor(3), 0)
        libdevice_kernel[(1,)](x.cuda(), out := empty(64, dtype=dtype))
        assert_close(out.cpu(), x.erf() + x.abs() ** x + (x == 0))


@triton.jit
def collatz_kernel(starts, out, count):
    block = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)
    if block >= count:
        return
    value, steps, total = tl.load(starts + block), 0, tl.zeros([4], tl.int32)
    while value != 1:
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        steps += 1
    for step in range(block, steps, 3):
        total += step * tl.arange(0, 4)
    tl.store(out + block * 4 + tl.arange(0, 4), total)


def check_blocks_that_take_different_paths():
    def steps(value):
        return 0 if value == 1 else 1 + steps(3 * value + 1 if value % 2 else value // 2)

    collatz_kernel[(5, 6)](torch.arange(1, 28).cuda(), out := empty(27, 4, dtype=torch.int32), 27)
    assert out.tolist() == [[sum(range(at, steps(at + 1), 3)) * lane for lane in range(4)] for at in range(27)]


@triton.jit
def affine(a, b, c, d):
    return a * c, b * c + d


@triton.jit
def recurrence_kernel(a, b, out, REVERSE: tl.constexpr):
    lanes = tl.program_id(0) * 64 + tl.arange(0, 16)[:, None] * 4 + tl.arange(0, 4)
    _, states = tl.associative_scan((tl.load(a + lanes), tl.load(b + lanes)), 0, affine, reverse=REVERSE)
    tl.store(out + lanes, states)


def check_a_scan_that_does_not_commute():
    a, b = torch.randn(2, 3, 16, 4)
    for reverse in (False, True):
        recurrence_kernel[(3,)](a.cuda(), b.cuda(), out := empty(3, 16, 4), reverse)
        state, expected = 0, torch.zeros_like(a)
        for step in sorted(range(16), reverse=reverse):
            expected[:, step] = state = a[:, step] * state + b[:, step]
        assert_close(out.cpu(), expected)


@triton.jit
def tiles_kernel(x, out, counts):
    lanes = tl.arange(0, 32)
    value = tl.load(x + lanes)
    even, odd = tl.split(tl.reshape(tl.sort(value), [16, 2]))
    swapped = tl.reshape(tl.join(odd, even), [32])
    tl.store(out + lanes, tl.gather(swapped, 31 - lanes, 0) + tl.argmax(value, 0))
    tl.store(counts + tl.arange(0, 32), tl.histogram(value, 32))


def check_operations_on_tiles():
    x = torch.randint(32, (32,), dtype=torch.int32)
    tiles_kernel[(1,)](x.cuda(), out := empty(32, dtype=torch.int32), counts := empty(32, dtype=torch.int32))
    assert out.tolist() == (x.sort().values.view(16, 2).flip(0).flatten() + x.argmax()).tolist()
    assert counts.tolist() == x.bincount(minlength=32).tolist()


@triton.jit
def atomics_kernel(x, tickets, counter, largest, lock, total):
    lanes = tl.program_id(0) * 8 + tl.arange(0, 8)
    tl.store(tickets + lanes, tl.atomic_add(counter + lanes % 2, 1))
    tl.atomic_max(largest + lanes % 2, tl.load(x + lanes))
    if lock is not None:
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total, tl.load(total) + tl.sum(tl.load(x + lanes)))
        tl.atomic_xchg(lock, 0)


def check_atomics_and_a_lock():
    x = torch.randn(40) - 1
    for lock in (None, torch.zeros(1, dtype=torch.int32).cuda()):
        tickets, counter = empty(40, dtype=torch.int32), torch.zeros(2, dtype=torch.int32).cuda()
        largest, total = torch.full((2,), -torch.inf).cuda(), torch.zeros(()).cuda()
        atomics_kernel[(5,)](x.cuda(), tickets, counter, largest, lock, total)
        assert tickets.cpu().view(20, 2).T.sort().values.tolist() == [list(range(20))] * 2
        assert torch.equal(largest.cpu(), x.view(20, 2).amax(0))
    assert_close(total.cpu(), x.sum())


@triton.jit
def descriptors_kernel(a, b, out, K):
    right = tl.make_tensor_descriptor(b, [K, 32], [32, 1], [16, 32])
    total = tl.zeros([16, 32], tl.float32)
    for k in range(0, K, 16):
        total = tl.dot(a.load([tl.program_id(0) * 16, k]), right.load([k, 0]), total)
    out.store([tl.program_id(0) * 16, 0], total)


def check_a_matmul_through_tensor_descriptors():
    triton.set_allocator(lambda size, *_: empty(size, dtype=torch.int8))
    a, b, out = torch.randn(37, 40).bfloat16(), torch.randn(40, 32).bfloat16(), empty(37, 32)
    left, result = TensorDescriptor.from_tensor(a.cuda(), [16, 16]), TensorDescriptor.from_tensor(out, [16, 32])
    descriptors_kernel[(3,)](left, b.cuda(), result, 40)
    assert_close(out.cpu(), a.float() @ b.float())


@triton.jit
def either_kernel(a, b, out, shift):
    source = a if tl.program_id(0) % 2 == 0 else b
    tl.store(out + tl.program_id(0), tl.load(source + shift))


def check_a_pointer_keeps_to_its_own_buffer():
    a, b = torch.arange(4.0).cuda(), torch.arange(10.0, 13.0).cuda()
    either_kernel[(3,)](a, b, out := empty(3), 2)
    assert out.tolist() == [2, 12, 2]
    with emulating() as inner:
        either_kernel[(3,)](a, b, empty(3), 3)
    assert "reads out of bounds, at element 3 of `b`, which has 3, in `tl.store(out" in inner.fault


@triton.jit
def spinning_kernel(flag):
    while tl.load(flag + tl.sum(tl.load(flag + tl.arange(0, 8192))), volatile=True) == 0:
        pass


def check_a_kernel_that_never_ends_is_given_up():
    with emulating() as inner:
        spinning_kernel[(1,)](torch.zeros(8192, dtype=torch.int32).cuda())
    assert (inner.fault, inner.unchecked) == (None, "it is too large to run without a GPU")


def attention(backend, device, query, key, value, bias):
    leaves = [each.detach().to(device, torch.half if device == "cuda" else None) for each in (query, key, value)]
    mask = None if bias is None else bias.to(leaves[0])
    with torch.nn.attention.sdpa_kernel(backend):
        out = torch.nn.functional.scaled_dot_product_attention(
            *(each.requires_grad_() for each in leaves), mask, is_causal=bias is None, enable_gqa=bias is None
        )
    return [each.cpu().float() for each in (out, *torch.autograd.grad(out.sin().sum(), leaves))]


def check_fused_attention_against_the_plain_formula():
    kinds = torch.nn.attention.SDPBackend
    for backend, bias in ((kinds.FLASH_ATTENTION, None), (kinds.EFFICIENT_ATTENTION, torch.randn(2, 4, 40, 40))):
        inputs = torch.randn(2, 4, 40, 16), *torch.randn(2, 2, 2 if bias is None else 4, 40, 16), bias
        assert_close(attention(backend, "cuda", *inputs), attention(kinds.MATH, "cpu", *inputs), atol=0.02, rtol=0.02)


def outcome(check):
    torch.manual_seed(0)
    try:
        with emulating() as emulator:
            check()
        assert not emulator.unchecked, emulator.fault or emulator.unchecked
    except Exception:
        return traceback.format_exc()
    return None


if __name__ == "__main__":
    results = {}
    for name in [name for name in globals() if name.startswith("check_")]:
        # A kernel that was given up on leaves the card without values, so each check has a process of its own.
        reading, writing = os.pipe()
        if os.fork() == 0:
            os.write(writing, json.dumps(outcome(globals()[name])).encode())
            os._exit(0)
        os.close(writing)
        results[name] = json.loads(os.fdopen(reading).read() or '"It crashed."')
        os.wait()
    print(json.dumps(results))
