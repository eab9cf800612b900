"""Turn a sample of a launch's blocks into the instructions, the traffic and the arithmetic that price it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import ceil, prod, sqrt
from typing import Any, NamedTuple

import torch
from torch import Tensor

from codegen_diff.backends.triton.compiled import CompiledConfig
from codegen_diff.devices.assembly import InstructionClass
from codegen_diff.devices.budget import CannotEmulateError
from codegen_diff.devices.interpreter import arithmetic
from codegen_diff.devices.interpreter.ir import Instruction
from codegen_diff.devices.interpreter.sampling import Reach, Sampler, Tally
from codegen_diff.records.hand_written import KernelWork, Stack
from codegen_diff.records.machine_code import Instructions

_SECTOR, _LINE = 32, 128
_RATES = {"float16": "half", "bfloat16": "half", "tf32x3": "tf32"}
_RATES |= {kind: kind for kind in ("tf32", "float32", "float64", "int8")}
_UNITS: dict[InstructionClass, str] = {
    "floating point": "float32",
    "integer and control": "integer",
    "float64": "float64",
    "special function": "special",
    "shared memory": "shared",
    "shuffle": "shared",
    "barrier": "barriers",
    "global load": "loads",
    "global store": "stores",
    "atomic": "atomics",
}
_BROADCAST = 2
"""Off the tensor cores a dot's threads read the same operands, so that this many reads cost as one does."""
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
    if config.ir is None:
        return None, None
    given = dict(zip(config.parameters, arguments, strict=True))
    tensors = {name: value for name, value in given.items() if isinstance(value, PassedTensor)}

    def reach(op: Instruction) -> Reach | None:
        tensor = tensors.get(config.operations[id(op)].parameter)
        return tensor.reach if tensor else None

    updated: dict[str, list[int]] = defaultdict(list)

    def meter(op: Instruction, addresses: Tensor | None, mask: Tensor | None) -> dict[Any, float]:
        if op.name.startswith("tt.atomic") and addresses is not None:
            updated[config.operations[id(op)].parameter] += map(int, addresses.aminmax())
        return _access(config, op, addresses, mask)

    sampler = Sampler(config.ir, (*grid, 1, 1)[:3], meter, reach)
    try:
        with torch.device("cpu"):
            tally = sampler.average([0 if name in tensors else value for name, value in given.items()])
    except (CannotEmulateError, TypeError, ValueError):  # It has an argument that the IR does not take as a number.
        return None, None
    overflow = config.stack(sampler.overflow) if sampler.overflow else None
    spans = {name: tensor.span for name, tensor in tensors.items()}
    spans |= {name: max(ends) - min(ends) + _SECTOR for name, ends in updated.items()}
    return (None if tally is None else _work(config, prod(grid), tally, spans)), overflow


def _work(config: CompiledConfig, blocks: int, tally: Tally, spans: dict[str, int]) -> KernelWork:
    def through(*ways: str) -> Iterator[tuple[float, float]]:
        """Yield the bytes that all blocks ask of each parameter, and the bytes that those lie in."""
        for key, amount in tally.items():
            if isinstance(key, tuple) and key[0] in ways:
                yield blocks * amount, spans.get(key[1], blocks * amount)

    run = Counter({"waits": tally["waits"]})
    for kind, times in config.runs(tally).items():
        run.update({_UNITS[kind]: times} if kind in _UNITS else {})
    if any(each.kind == "dot" and not each.tensor_cores for each in config.operations.values()):
        run["shared"] //= _BROADCAST
    loops = {id(loop.regions) for use in config.traced for loop in use.loops}
    return KernelWork(
        blocks,
        config.threads,
        config.resources.occupancy or 0,
        config.resources.spills,
        Instructions(**{unit: round(times) for unit, times in run.items()}),
        # What several blocks read, or one reads twice, is taken to come from the L2 cache.
        round(sum(map(min, through("read", "written")))),
        {name: round(tally["requests", name]) for name in _REQUESTS},
        _flops(config, tally),
        round(max([1, *(tally[loop] for loop in loops)])),
        round(1 - tally["requests", "ahead"] / max(1, tally["requests", "lines"]), 2),
        round(sum(asked / _SECTOR / sqrt(max(1, span / _LINE)) for asked, span in through("updated"))),
    )


def _flops(config: CompiledConfig, tally: Tally) -> dict[str, int]:
    found: Counter[str] = Counter()
    for op in (use.instruction for use in config.traced):
        if (dot := config.operations.get(id(op))) and dot.tensor_cores:
            products = prod(op.types[0].shape) * op.operand_types[0].shape[-1] * (3 if dot.dtype == "tf32x3" else 1)
            found[_RATES.get(dot.dtype, "float8")] += round(2 * products * tally[id(op)])
    return dict(found)


def _access(config: CompiledConfig, op: Instruction, addresses: Tensor | None, mask: Tensor | None) -> dict[Any, float]:
    """Say what one run of an access asks of the caches, for the whole block."""
    operation, size = config.operations[id(op)], arithmetic.element_size(op.operand_types[0])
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
    ways = {"load": ["read"], "store": ["written"]}.get(operation.kind, ["read", "written", "updated"])
    found: dict[Any, float] = {("requests", "lines"): lines} | {
        (way, operation.parameter): sectors * _SECTOR for way in ways
    }
    if operation.kind == "load":
        # Loads are issued together, so a wait is shared by about two.
        waits = {("requests", "ahead"): lines} if operation.pipelined else {"waits": 1 if addresses is None else 0.5}
        return found | {("requests", "loads"): sectors} | waits
    if operation.kind == "store":  # The cache must merge a store into a sector that it fills only in part.
        return found | {("requests", "stores" if 2 * useful >= sectors * _SECTOR else "updates"): sectors}
    return found | {("requests", "updates"): sectors, "waits": 1}
