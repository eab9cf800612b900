"""Bind a launch's arguments to a kernel's IR, and run its grid."""

import linecache
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import torch

from codegen_diff.devices.budget import CannotEmulateError, WorkBudget
from codegen_diff.devices.interpreter import dataflow, frontend
from codegen_diff.devices.interpreter.arithmetic import scalar
from codegen_diff.devices.interpreter.execution import Execution, Lanes
from codegen_diff.devices.interpreter.ir import ENTRY, POINTER, Instruction, KernelIR
from codegen_diff.devices.interpreter.memory import KernelBuffer, KernelFaultError, KernelMemory

_WRITES = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas")
_LANES_IN_A_BATCH = 1 << 17
_MOST_COOPERATING_LANES = 1 << 22


class InterpretedKernel:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.name: str = metadata.name
        self._source, self._metadata = source, metadata

    @cached_property
    def _ir(self) -> KernelIR:
        return frontend.lower(self._source, self._metadata)

    def arguments(self, given: Sequence[Any]) -> dict[str, Any]:
        """Return the tensors and numbers that the IR takes, by name, from the arguments of a launch."""
        flat: dict[str, Any] = {}
        for (name, kind), value in zip(self._source.signature.items(), given, strict=True):
            flat |= _flattened(name, kind, value)
        return flat

    def run(
        self, grid: tuple[int, ...], arguments: dict[str, Any], bytes_of: Callable[[Any], Any], budget: WorkBudget
    ) -> KernelMemory:
        """Run every block. `bytes_of` gives the memory of a tensor's whole storage."""
        memory, count = KernelMemory(), math.prod(grid)
        values = self._bound(arguments, memory, bytes_of)
        execution = Execution(self._ir, grid, memory, budget, bounds_only=False)
        step, before = self._batch_size(count), budget.left
        for start in range(0, count, step):
            execution.run(torch.arange(start, min(start + step, count)), values)
            if not start:  # Give up at once if the rest is likely to be too much.
                budget.require((before - budget.left) * ((count - 1) // step) // 2)
        return memory

    def check_bounds(self, grid: tuple[int, ...], arguments: dict[str, Any], budget: WorkBudget) -> None:
        """Check the accesses of the first and the last block, as far as no loaded value decides them."""
        memory = KernelMemory()
        values = self._bound(arguments, memory, _no_bytes)
        ends = torch.tensor(sorted({0, math.prod(grid) - 1}))
        Execution(self._ir, grid, memory, budget, bounds_only=True).run(ends, values)

    def may_write(self, arguments: dict[str, Any]) -> list[Any]:
        """Return the arguments that a launch may store to: all of them, unless the IR shows otherwise."""
        values = list(arguments.values())
        return values if self._written is None else [values[at] for at in self._written if at < len(values)]

    @cached_property
    def _written(self) -> set[int] | None:
        try:
            uses = [use for use in dataflow.uses(self._ir) if use.instruction.name in _WRITES]
        except CannotEmulateError:
            return None
        positions = {use.first.parameter for use in uses}
        return None if None in positions else {at for at in positions if at is not None}

    def describe(self, clause: str, instruction: Instruction | None) -> str:
        """Return a sentence that quotes an instruction's line, with its file unless that is generated."""
        stack = self._ir.stack(instruction.location) if instruction else []
        if not stack:
            return f"The kernel {self.name} {clause}."
        file, line = next(place for place in stack if place[0] == stack[-1][0])
        place = "" if file.startswith(f"{tempfile.gettempdir()}/") else f" at {file}:{line}"
        return f"The kernel {self.name} {clause}, in `{linecache.getline(file, line).strip()}`{place}."

    def _batch_size(self, count: int) -> int:
        instructions = [each for function in self._ir.functions.values() for each in function.walk()]
        lanes = max((math.prod(kind.shape) for each in instructions for kind in each.types), default=1)
        if getattr(self._metadata, "launch_cooperative_grid", False):  # Its blocks meet at barriers.
            WorkBudget(_MOST_COOPERATING_LANES).require(count * lanes)
            return count
        # A block that polls memory waits for an earlier one, which must then have finished.
        loops = (each for each in instructions if each.name == "scf.while")
        polls = (each for loop in loops for each in loop.walk())
        if any(each.name.startswith("tt.atomic") or each.attributes.get("isVolatile") == "true" for each in polls):
            return 1
        return max(1, _LANES_IN_A_BATCH // lanes)

    def _bound(self, arguments: dict[str, Any], memory: KernelMemory, bytes_of: Callable[[Any], Any]) -> list[Lanes]:
        entry = self._ir.entry
        kinds = entry.regions[0][ENTRY].parameters.values()
        if len(kinds) != len(arguments):
            raise CannotEmulateError(f"it gives {self.name} arguments that the interpreter cannot bind")
        promises = re.findall(r"\{(.*?)\}", entry.attributes.get("arg_attrs", "")) or [""] * len(kinds)
        values: list[Lanes] = []
        for (name, value), kind, promise in zip(arguments.items(), kinds, promises, strict=True):
            if kind.element == POINTER:
                if not (isinstance(value, torch.Tensor) and value.is_cuda):
                    raise CannotEmulateError(f"it gives {self.name} a pointer that is not a tensor on the card")
                offset = value.storage_offset() * value.itemsize
                value = memory.pointer(KernelBuffer(name, bytes_of(value)), offset)
            divisor = re.search(r"tt\.divisibility = (\d+)", promise)
            if divisor and value % int(divisor[1]):
                raise KernelFaultError(f"is compiled for `{name}` being a multiple of {divisor[1]}, and it is not")
            values.append(scalar(value, kind))
        return values


def _flattened(name: str, kind: Any, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(kind, tuple):
        for index, pair in enumerate(zip(kind, value, strict=True)):
            yield from _flattened(f"{name}[{index}]", *pair)
    elif kind.startswith("tensordesc"):
        # Triton's pass that removes descriptors takes these in this order.
        rounds = [value.round_f32_to_tf32] if hasattr(value, "round_f32_to_tf32") else []
        numbers = [*value.shape, *value.strides, value.padding == "nan", *rounds, *value.shape, *value.strides]
        yield name, value.base
        yield from ((f"{name}.{index}", number) for index, number in enumerate(numbers))
    elif kind != "constexpr":
        yield name, value if isinstance(value, torch.Tensor) else getattr(value, "base", value)


def _no_bytes(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.untyped_storage().nbytes(), dtype=torch.uint8, device="meta")
