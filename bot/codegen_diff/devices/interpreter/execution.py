"""Execute a kernel's IR for a batch of blocks at once. Where the blocks take different paths, the batch is split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from codegen_diff.devices.budget import CannotEmulateError, WorkBudget
from codegen_diff.devices.interpreter import arithmetic, shapes
from codegen_diff.devices.interpreter.ir import ENTRY, MASKS, Instruction, KernelIR, Region
from codegen_diff.devices.interpreter.memory import KernelFaultError, KernelMemory

Lanes: TypeAlias = Tensor | None
"""A value is None if it is unknown, as is all that depends on a load while only bounds are checked."""
_WORK_OF_AN_INSTRUCTION = 8_000
_WORK_OF_AN_ACCESS = 60_000
_WORK_OF_AN_ACCESSED_ELEMENT = 12
_PRODUCTS_IN_A_UNIT = 10
_IGNORED = {"gpu.barrier", "ttg.barrier", "ttg.local_barrier", "llvm.intr.assume", "tt.print"}
_FREE = {"tt.broadcast", "tt.splat", "tt.expand_dims", "tt.trans"}


class Batch(dict[str, Lanes]):
    """Holds the values of some blocks of the grid. What it lacks, it takes from the batch that it was split from."""

    def __init__(self, size: int, parent: "Batch | None" = None, rows: Tensor | None = None) -> None:
        self.size, self._parent, self._rows = size, parent, rows

    def __missing__(self, name: str) -> Lanes:
        assert self._parent is not None
        self[name] = value = _rows_of(self._parent[name], self._rows)
        return value

    def part(self, rows: Tensor) -> "Batch":
        return Batch(len(rows), self, rows)


@dataclass(frozen=True)
class Execution:
    kernel: KernelIR
    grid: tuple[int, ...]
    memory: KernelMemory
    budget: WorkBudget
    bounds_only: bool

    def run(self, blocks: Tensor, arguments: list[Lanes]) -> None:
        """Run the blocks with these numbers, which count along the first axis of the grid first."""
        batch = Batch(len(blocks))
        for axis, size in enumerate(self.grid):
            batch[f"program_id {axis}"] = (blocks % size if size > 1 else blocks[:1] * 0).int()
            blocks = blocks // size
        self._region(self.kernel.entry.regions[0], batch, arguments)

    def _region(self, region: Region, batch: Batch, arguments: Sequence[Lanes], label: str = ENTRY) -> list[Lanes]:
        if not region:
            return []
        block = region[label]
        batch.update(zip(block.parameters, arguments, strict=True))
        *body, last = block.instructions
        for instruction in body:
            results = self._instruction(instruction, batch, [batch[name] for name in instruction.operands])
            batch.update(zip(instruction.results, results or [None] * len(instruction.results), strict=True))
            for name in instruction.dead:
                del batch[name]
        operands = [batch[name] for name in last.operands]
        if last.name == "cf.br":
            return self._region(region, batch, operands, last.successors[0])
        if last.name == "cf.cond_br":
            middle = 1 + last.integers("operandSegmentSizes")[1]
            names = last.operands[1:middle], last.operands[middle:]

            def follow(part: Batch, side: int) -> list[Lanes]:
                return self._region(region, part, [part[name] for name in names[side]], last.successors[side])

            return _branch(batch, operands[0], follow)
        return operands

    def _instruction(self, op: Instruction, batch: Batch, operands: list[Any]) -> Sequence[Lanes]:
        """Return an instruction's results, or nothing if they are unknown."""
        self.budget.spend(_WORK_OF_AN_INSTRUCTION)
        if op.name in MASKS:
            return self._access(op, batch, operands)
        if control := _CONTROL.get(op.name):
            return control(self, op, batch, operands)
        if op.name in _IGNORED or any(operand is None for operand in operands):
            return []
        try:
            return self._compute(op, batch, operands)
        except CannotEmulateError:
            if self.bounds_only:
                return []
            raise

    def _compute(self, op: Instruction, batch: Batch, operands: list[Tensor]) -> Sequence[Lanes]:
        if op.name == "tt.get_program_id":
            return [batch[f"program_id {op.integer('axis')}"]]
        if op.name == "tt.get_num_programs":
            return [torch.tensor([self.grid[op.integer("axis")]], dtype=torch.int32)]
        if op.name == "tt.assert":
            if not operands[0].all():
                raise KernelFaultError(f"fails its assertion `{op.attributes['message']}`", op)
            return []
        if op.name in ("tt.reduce", "tt.scan"):
            return self._combine(op, batch, shapes.expanded(op, *operands))
        if op.name == "tt.addptr":
            result = torch.add(operands[0], operands[1], alpha=arithmetic.element_size(op.types[0]))
        elif op.name in shapes.OPERATIONS:
            result = shapes.OPERATIONS[op.name](op, *operands)
        else:
            result = arithmetic.compute(op, operands)
        results = result if isinstance(result, tuple) else [result]
        if op.name not in _FREE:
            depth = op.operand_types[0].shape[-1] if op.name == "tt.dot" else 0
            self.budget.spend(results[0].numel() * (2 + depth // _PRODUCTS_IN_A_UNIT))
        return results

    def _access(self, op: Instruction, batch: Batch, operands: list[Any]) -> list[Lanes]:
        position = MASKS[op.name]
        pointer, mask = operands[0], operands[position] if len(operands) > position else None
        if pointer is None or (mask is None and len(operands) > position):
            return []
        if op.name.startswith("tt.atomic"):  # Every lane counts, also where all have one address.
            pointer = pointer.expand(batch.size, *op.operand_types[0].shape)
        lanes = max(operand.numel() for operand in (pointer, *operands) if operand is not None)
        self.budget.spend(_WORK_OF_AN_ACCESS + _WORK_OF_AN_ACCESSED_ELEMENT * lanes)
        if self.bounds_only:
            self.memory.check(op, pointer, mask)
        elif op.name == "tt.load":
            return [self.memory.load(op, pointer, mask, operands[2] if len(operands) > 2 else None)]
        elif op.name == "tt.store":
            self.memory.store(op, pointer, operands[1], mask)
        else:
            return [self.memory.update(op, pointer, operands[1:position], mask, self.budget)]
        return []

    def _if(self, op: Instruction, batch: Batch, operands: list[Lanes]) -> list[Lanes]:
        return _branch(batch, operands[0], lambda part, side: self._region(op.regions[side], part, []))

    def _for(self, op: Instruction, batch: Batch, operands: list[Lanes]) -> list[Lanes]:
        if any(bound is None for bound in operands[:3]):
            return []

        def test(part: Batch, state: list[Any]) -> list[Lanes]:
            return [state[0] < part[op.operands[1]], *state]

        def body(part: Batch, state: list[Any]) -> list[Lanes]:
            carried = self._region(op.regions[0], part, state) or [None] * len(op.results)
            return [state[0] + part[op.operands[2]], *carried]

        return self._loop(batch, [operands[0], *operands[3:]], test, body)[1:]

    def _while(self, op: Instruction, batch: Batch, operands: list[Lanes]) -> list[Lanes]:
        return self._loop(
            batch,
            operands,
            lambda part, state: self._region(op.regions[0], part, state),
            lambda part, state: self._region(op.regions[1], part, state),
        )

    def _loop(
        self, batch: Batch, state: list[Lanes], test: Callable[..., list[Lanes]], body: Callable[..., list[Lanes]]
    ) -> list[Lanes]:
        """Loop until every block has left. `test` gives the condition and then the values for `body` or the result."""
        part, rows = batch, torch.arange(batch.size)
        finished: list[tuple[Tensor, list[Lanes]]] = []
        while True:
            self.budget.spend(_WORK_OF_AN_INSTRUCTION)
            condition, *state = test(part, state)
            if condition is None:
                return []
            if not condition.any():
                return _merged(batch.size, [*finished, (rows, state)]) if finished else state
            if not condition.all():
                staying, leaving = _split(condition)
                finished.append((rows[leaving], [_rows_of(value, leaving) for value in state]))
                rows, state = rows[staying], [_rows_of(value, staying) for value in state]
                part = batch.part(rows)
            state = body(part, state)

    def _call(self, op: Instruction, batch: Batch, operands: list[Lanes]) -> list[Lanes]:
        function = self.kernel.functions[op.attributes["callee"].lstrip("@").strip('"')]
        return self._region(function.regions[0], Batch(batch.size, batch), operands)

    def _combine(self, op: Instruction, batch: Batch, operands: list[Tensor]) -> list[Lanes]:
        """Reduce or scan. The combining function gets whole slices, each element of them as a block of its own."""
        self.budget.spend(2 * sum(operand.numel() for operand in operands))
        axis, reverse = op.integer("axis") + 1, op.attributes.get("reverse") == "true"
        names = [instruction.name for instruction in op.regions[0][ENTRY].instructions[:-1]]
        (left, right, *_), first = op.regions[0][ENTRY].parameters, op.regions[0][ENTRY].instructions[0]
        if op.name == "tt.reduce" and names == ["arith.addf"] and first.operands == [left, right]:
            return [operands[0].sum(axis)]

        def combine(earlier: list[Tensor], later: list[Tensor]) -> list[Tensor]:
            count, flat = earlier[0].numel(), [value.reshape(-1) for value in (*earlier, *later)]
            results: list[Any] = self._region(op.regions[0], Batch(count, batch), flat)
            if not results or any(result is None for result in results):
                raise CannotEmulateError("it has a combining function whose result is unknown")
            return [result.expand(count).reshape(earlier[0].shape) for result in results]

        values = [(value.flip(axis) if reverse else value).movedim(axis, 0).contiguous() for value in operands]
        if op.name == "tt.reduce":
            while (half := len(values[0]) // 2) > 0:
                values = combine([value[:half] for value in values], [value[half:] for value in values])
            return [value[0] for value in values]
        for step in (1 << power for power in range(len(values[0]).bit_length() - 1)):
            sums = combine([value[:-step] for value in values], [value[step:] for value in values])
            values = [torch.cat([value[:step], rest]) for value, rest in zip(values, sums, strict=True)]
        return [(value.flip(0) if reverse else value).movedim(0, axis) for value in values]


_CONTROL = {
    "scf.if": Execution._if,
    "scf.for": Execution._for,
    "scf.while": Execution._while,
    "tt.call": Execution._call,
}


def _branch(batch: Batch, condition: Lanes, follow: Callable[[Batch, int], list[Lanes]]) -> list[Lanes]:
    """Follow side 0 with the blocks for which the condition holds, and side 1 with the others."""
    if condition is None:
        return []
    if condition.all() or not condition.any():
        return follow(batch, int(not condition[0]))
    sides = [(rows, follow(batch.part(rows), side)) for side, rows in enumerate(_split(condition))]
    return _merged(batch.size, sides)


def _split(condition: Tensor) -> tuple[Tensor, Tensor]:
    return condition.nonzero().view(-1), (~condition).nonzero().view(-1)


def _rows_of(value: Lanes, rows: Tensor | None) -> Lanes:
    return value if value is None or rows is None or len(value) == 1 else value[rows]


def _merged(size: int, parts: list[tuple[Tensor, list[Any]]]) -> list[Lanes]:
    """Join the values that the parts of a batch ended with."""
    merged: list[Lanes] = []
    for values in zip(*(values for _, values in parts), strict=False):
        whole = None
        if all(value is not None for value in values):
            shape = map(max, zip(*(value.shape[1:] for value in values), strict=True))
            whole = torch.empty(size, *shape, dtype=values[0].dtype)
            for (rows, _), value in zip(parts, values, strict=True):
                whole[rows] = value
        merged.append(whole)
    return merged
