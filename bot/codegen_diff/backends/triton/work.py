"""Turn a sample of a launch's blocks into the instructions, the traffic and the arithmetic that price it."""

from collections import Counter
from math import ceil, log2, prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from codegen_diff.backends.triton.compiled import CompiledConfig
from codegen_diff.devices.budget import CannotEmulateError
from codegen_diff.devices.interpreter import arithmetic
from codegen_diff.devices.interpreter.ir import MASKS, Instruction
from codegen_diff.devices.interpreter.sampling import Reach, Sampler, Tally
from codegen_diff.records.hand_written import KernelOperation, KernelWork, Stack
from codegen_diff.records.machine_code import Instructions

_SECTOR, _LINE, _WARP = 32, 128, 32
_RATES = {"float16": "half", "bfloat16": "half", "tf32x3": "tf32"}
_RATES |= {kind: kind for kind in ("tf32", "float32", "float64", "int8")}
_FREE = ("arith.constant", "arith.bitcast", "tt.bitcast", "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape")
# Beside its one special instruction, each of these takes so many ordinary ones.
_SPECIAL = {"math.exp2": 0, "math.rsqrt": 0, "math.sqrt": 0, "math.exp": 1, "arith.divf": 2, "tt.precise_divf": 6}
_LIBRARY_CALL, _DIVISION = 16, 16
_REQUESTS = ("lines", "loads", "stores", "updates")


class PassedTensor(NamedTuple):
    """This is what a launch's work depends on of a tensor that it is given."""

    reach: Reach
    span: int
    """The bytes from its first element to its last."""


def passed(tensor: Tensor) -> PassedTensor:
    start = tensor.storage_offset() * tensor.itemsize
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return PassedTensor(Reach(start, tensor.untyped_storage().nbytes() - start), (last + 1) * tensor.itemsize)


def measure(
    config: CompiledConfig, grid: tuple[int, ...], arguments: tuple[Any, ...]
) -> tuple[KernelWork | None, Stack | None]:
    """Return a launch's work, if it can be counted, and the place at which an offset overflows, if one does."""
    if config.ir is None or not all(grid):
        return None, None
    given = dict(zip(config.parameters, arguments, strict=True))
    tensors = {name: value for name, value in given.items() if isinstance(value, PassedTensor)}

    def reach(op: Instruction) -> Reach | None:
        tensor = tensors.get(config.operations[id(op)].parameter)
        return tensor.reach if tensor else None

    sampler = Sampler(config.ir, (*grid, 1, 1)[:3], lambda *seen: _meter(config, *seen), reach)
    try:
        with torch.device("cpu"):
            tally = sampler.average([0 if name in tensors else value for name, value in given.items()])
    except (CannotEmulateError, TypeError, ValueError):  # It has an argument that the IR does not take as a number.
        return None, None
    overflow = config.stack(sampler.overflow) if sampler.overflow else None
    return (None if tally is None else _work(config, prod(grid), tally, tensors)), overflow


def _work(config: CompiledConfig, blocks: int, tally: Tally, tensors: dict[str, PassedTensor]) -> KernelWork:
    named = {key: amount for key, amount in tally.items() if isinstance(key, tuple)}
    # What several blocks read, or one reads twice, is taken to come from the L2 cache.
    moved = sum(
        min(blocks * amount, tensors[key[1]].span if key[1] in tensors else blocks * amount)
        for key, amount in named.items()
        if key[0] in ("read", "written")
    )
    return KernelWork(
        blocks,
        config.threads,
        config.resources.occupancy or 0,
        config.resources.spills,
        Instructions(**{name: round(tally[name]) for name in vars(Instructions())}),
        round(moved),
        {name: round(tally["requests", name]) for name in _REQUESTS},
        {key[1]: round(amount) for key, amount in named.items() if key[0] == "flops"},
        round(max((amount for key, amount in tally.items() if isinstance(key, int)), default=1)),
        round(1 - tally["requests", "ahead"] / max(1, tally["requests", "lines"]), 2),
    )


def _meter(config: CompiledConfig, op: Instruction, lanes: Tensor | None, mask: Tensor | None) -> dict[Any, float]:
    """Say what one run of an instruction takes. Instructions are counted for one thread, and all else for the block."""
    if op.name in MASKS:
        return _access(config, op, lanes, mask)
    if op.name in _FREE or not op.types:
        return {}
    if (operation := config.operations.get(id(op))) and operation.kind == "dot":
        return _dot(op, operation, config.threads)
    kind = op.operand_types[0] if op.operand_types else op.types[0]
    # An index is computed once for all the lanes that share it, and then once for each vector.
    each = lanes.numel() / config.threads / 4 if lanes is not None else ceil(prod(kind.shape) / config.threads)
    unit = "float64" if kind.element == "f64" else "float32" if "f" in kind.element else "integer"
    if op.regions:
        steps = log2(min(_WARP, kind.shape[op.integer("axis")])) if "axis" in op.attributes else 0
        results = ceil(prod(op.types[0].shape) / config.threads) * len(op.types)
        combining = sum(1 for _ in op.walk()) - 2
        return {unit: combining * (each + steps * results), "shared": (steps + 2) * results, "barriers": 2}
    if op.name in _SPECIAL or op.name.startswith(("math.log", "math.sin", "math.cos", "math.erf", "tt.extern")):
        return {
            "special": each,
            unit: each * (_LIBRARY_CALL if unit == "float64" else _SPECIAL.get(op.name, _LIBRARY_CALL)),
        }
    return {unit: each * (_DIVISION if op.name.startswith(("arith.div", "arith.rem")) and lanes is None else 1)}


def _dot(op: Instruction, operation: KernelOperation, threads: int) -> dict[Any, float]:
    products = prod(op.types[0].shape) * op.operand_types[0].shape[-1]
    if operation.tensor_cores:
        passes = 3 if operation.dtype == "tf32x3" else 1
        return {("flops", _RATES.get(operation.dtype, "float8")): 2 * products * passes, "barriers": 2}
    # Each thread reads its operands from shared memory, as vectors of four that serve a few products each.
    unit = "float64" if operation.dtype == "float64" else "float32"
    return {unit: products / threads, "shared": products / threads / 8, "barriers": 2}


def _access(config: CompiledConfig, op: Instruction, addresses: Tensor | None, mask: Tensor | None) -> dict[Any, float]:
    operation, kind = config.operations[id(op)], op.operand_types[0]
    size = arithmetic.element_size(kind)
    if addresses is None:
        useful = size * operation.elements * (1 if mask is None else float(mask.float().mean()))
        lines, sectors = ceil(useful / _LINE), ceil(useful / _SECTOR)
    else:
        whole = torch.broadcast_tensors(addresses, *([] if mask is None else [mask]))
        flat = [each[0].permute(config.order(op)[::-1]).reshape(-1) for each in whole]
        active = flat[0][flat[1]] if mask is not None else flat[0]
        # Neighbouring threads share a request for as long as they stay within one line.
        lines, sectors = (len(torch.unique_consecutive(active // unit)) for unit in (_LINE, _SECTOR))
        useful = size * len(active)
    instructions = max(1.0, 8 * size * operation.elements / config.threads / operation.bits) if operation.bits else 1
    found: Counter[Any] = Counter({("requests", "lines"): lines})
    if operation.kind == "load":
        found.update({("read", operation.parameter): sectors * _SECTOR, ("requests", "loads"): sectors})
        # Loads are issued together, so a wait is shared by about two.
        waits = {("requests", "ahead"): lines} if operation.pipelined else {"waits": 1 if addresses is None else 0.5}
        return {**found, **waits, "loads": instructions, "integer": instructions}
    found["written", operation.parameter] = sectors * _SECTOR
    if operation.kind == "store":  # The cache must merge a store into a sector that it fills only in part.
        found["requests", "stores" if 2 * useful >= sectors * _SECTOR else "updates"] = sectors
        return {**found, "stores": instructions, "integer": instructions}
    found.update({("read", operation.parameter): sectors * _SECTOR, ("requests", "updates"): sectors})
    return {**found, "atomics": instructions, "integer": instructions, "waits": 1}
