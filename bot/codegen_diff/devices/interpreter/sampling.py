"""Count what a launch does, by running the index arithmetic of a few blocks and of a few turns of each loop.

Nothing is read from memory. So a mask that depends on a loaded value is taken to be on, such a branch to go its
costlier way, and a gather to take whole rows. A loop whose length depends on one cannot be counted.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from codegen_diff.devices.budget import CannotEmulateError, WorkBudget
from codegen_diff.devices.interpreter import arithmetic, shapes
from codegen_diff.devices.interpreter.dataflow import BOUNDING
from codegen_diff.devices.interpreter.ir import ENTRY, MASKS, POINTER, Instruction, KernelIR, Region

_BLOCKS = 4
_TURNS = 4
_MOST_INSTRUCTIONS = 40_000
_WRAPPING = {"arith.muli": torch.mul, "arith.addi": torch.add, "arith.subi": torch.sub}
_REACH = 1 << 32


class Value(NamedTuple):
    lanes: Tensor | None = None
    """It is None if it is not known. A pointer is an offset in bytes from the parameter that it comes from."""
    wrapped: Instruction | None = None
    """The instruction at which a 32-bit integer that it depends on overflowed."""


class Reach(NamedTuple):
    """A pointer may go this many bytes back, and this many on, within its tensor's storage."""

    back: int
    on: int


Tally = Counter[Any]
Meter = Callable[[Instruction, Tensor | None, Tensor | None], Mapping[Any, float]]
"""It says what one run of an access takes, given its addresses and its mask."""


@dataclass
class Sampler:
    kernel: KernelIR
    grid: tuple[int, ...]
    meter: Meter
    reach: Callable[[Instruction], Reach | None]
    overflow: Instruction | None = None
    _block: tuple[int, ...] = ()
    _values: dict[str, Value] = field(default_factory=dict)
    _budget: WorkBudget = field(default_factory=lambda: WorkBudget(_MOST_INSTRUCTIONS))
    _counted: bool = True

    def average(self, arguments: Sequence[int | float]) -> Tally | None:
        """Return what an average block takes, or None if that is unknown.

        Under the `id` of each instruction stands how often it runs, and under that of a loop's regions its turns.
        """
        kinds = self.kernel.entry.regions[0][ENTRY].parameters.values()
        given = [Value(arithmetic.scalar(value, kind)) for value, kind in zip(arguments, kinds, strict=True)]
        blocks = [_spread(self.grid, number) for number in range(min(_BLOCKS, prod(self.grid)))]
        tally: Tally = Counter()
        # The last block has the largest offsets, but it is often part empty.
        last = tuple(size - 1 for size in self.grid)
        for block, weight in [(last, 0.0), *((each, 1 / len(blocks)) for each in blocks)]:
            self._block = block
            try:
                self._region(self.kernel.entry.regions[0], given, tally, weight)
            except CannotEmulateError:
                return None
        return tally if self._counted else None

    def _region(
        self, region: Region, arguments: Sequence[Value], tally: Tally, weight: float, label: str = ENTRY
    ) -> list[Value]:
        if not region:
            return []
        self._values.update(zip(region[label].parameters, arguments, strict=True))
        *body, last = region[label].instructions
        for op in body:
            self._budget.spend(1)
            results = self._run(op, [self._values[name] for name in op.operands], tally, weight)
            self._values.update(zip(op.results, results or [Value()] * len(op.results), strict=True))
        given = [self._values[name] for name in last.operands]
        if last.name == "cf.br":
            return self._region(region, given, tally, weight, last.successors[0])
        if last.name == "cf.cond_br":
            middle = 1 + last.integers("operandSegmentSizes")[1]
            sides = zip((given[1:middle], given[middle:]), last.successors, strict=True)
            ways = [partial(self._region, region, passed, weight=weight, label=to) for passed, to in sides]
            return _branch(given[0], ways, tally)
        return given

    def _run(self, op: Instruction, given: list[Value], tally: Tally, weight: float) -> list[Value]:
        _add(tally, {id(op): 1}, weight)
        if op.name == "scf.for":
            return self._for(op, given, tally, weight)
        if op.name == "scf.while":
            return self._while(op, given, tally, weight)
        if op.name == "scf.if":
            return _branch(given[0], [partial(self._region, side, [], weight=weight) for side in op.regions], tally)
        if op.name == "tt.call":
            function, outer = self.kernel.functions[op.attributes["callee"].lstrip("@").strip('"')], dict(self._values)
            results = self._region(function.regions[0], given, tally, weight)
            self._values = outer
            return results
        if op.name not in MASKS:
            return [self._computed(op, given)] if len(op.results) == 1 else []
        mask = given[MASKS[op.name]].lanes if len(given) > MASKS[op.name] else None
        self._look_for_overflow(op, given[0], mask)
        _add(tally, self.meter(op, given[0].lanes, mask) if weight else {}, weight)
        return []

    def _computed(self, op: Instruction, given: list[Value]) -> Value:
        if op.name in ("tt.get_program_id", "tt.get_num_programs"):
            numbers = self._block if op.name == "tt.get_program_id" else self.grid
            return Value(torch.tensor([numbers[op.integer("axis")]], dtype=torch.int32))
        kind, lanes = op.types[0], [each.lanes for each in given if each.lanes is not None]
        if len(lanes) < len(given) or op.regions or (kind.shape and kind.element != POINTER and kind.element[0] != "i"):
            return Value()
        try:
            if op.name == "tt.addptr":
                result = torch.add(lanes[0], lanes[1], alpha=arithmetic.element_size(kind))
            elif op.name in shapes.OPERATIONS:
                result = shapes.OPERATIONS[op.name](op, *lanes)
            else:
                result = arithmetic.compute(op, lanes)
        except CannotEmulateError:
            return Value()
        assert isinstance(result, Tensor)
        wrapped = next((each.wrapped for each in given if each.wrapped), None)
        if not wrapped and op.name in _WRAPPING and kind.element == "i32":
            wrapped = op if (_WRAPPING[op.name](lanes[0].long(), lanes[1]) != result).any() else None
        return Value(result, None if op.name in BOUNDING else wrapped)

    def _look_for_overflow(self, op: Instruction, pointer: Value, mask: Tensor | None) -> None:
        """Lanes that the mask turns off may overflow freely, so an overflow counts if another lane goes astray."""
        if pointer.wrapped and pointer.lanes is not None and (reach := self.reach(op)):
            astray = (pointer.lanes < -reach.back) | (pointer.lanes >= reach.on) | (reach.on > _REACH)
            if (astray if mask is None else astray & mask).any():
                self.overflow = self.overflow or pointer.wrapped

    def _for(self, op: Instruction, given: list[Value], tally: Tally, weight: float) -> list[Value]:
        """Run the first two turns, the middle one and the last. What grows evenly is carried forward to those."""
        bounds, carried = [each.lanes for each in given[:3] if each.lanes is not None], given[3:]
        if len(bounds) < 3 or not bounds[2]:
            self._counted = False
            return []
        turns = len(range(*map(int, bounds)))
        _add(tally, {id(op.regions): turns}, weight)
        shares = (
            dict.fromkeys(range(turns), 1) if turns <= _TURNS else {0: 1, 1: 1, turns // 2: turns - 3, turns - 1: 1}
        )
        starts: list[list[Value]] = []
        for turn, share in shares.items():
            if turns > _TURNS and turn > 1:
                starts += [carried] if len(starts) == 2 else []
                carried = [_carried_to(turn, *each) for each in zip(*starts, strict=True)]
            else:
                starts.append(carried)
            counter = Value(bounds[0] + turn * bounds[2])
            carried = self._region(op.regions[0], [counter, *carried], tally, weight * share)
        return carried

    def _while(self, op: Instruction, carried: list[Value], tally: Tally, weight: float) -> list[Value]:
        while True:
            self._budget.spend(1)
            condition, *carried = self._region(op.regions[0], carried, tally, weight)
            self._counted &= condition.lanes is not None
            if not condition.lanes:
                return carried
            _add(tally, {id(op.regions): 1}, weight)
            carried = self._region(op.regions[1], carried, tally, weight)


def _add(tally: Tally, amounts: Mapping[Any, float], weight: float) -> None:
    tally.update({key: weight * amount for key, amount in amounts.items()})


def _spread(grid: tuple[int, ...], number: int) -> tuple[int, ...]:
    """Place one of a few blocks, so that together they take the middle of each part of every axis."""
    if prod(grid) <= _BLOCKS:
        return tuple(number // prod(grid[:axis]) % size for axis, size in enumerate(grid))
    return tuple(size * (2 * ((number + axis) % _BLOCKS) + 1) // (2 * _BLOCKS) for axis, size in enumerate(grid))


def _carried_to(turn: int, *starts: Value) -> Value:
    """Return a carried value at the start of a turn, given those of the first three turns."""
    first, second, third = (each.lanes for each in starts)
    if first is None or second is None or third is None or first.dtype == torch.bool:
        return starts[-1]
    step = second - first
    return starts[-1]._replace(lanes=first + turn * step) if (third - second == step).all() else starts[-1]


def _branch(condition: Value, ways: Sequence[Callable[..., list[Value]]], tally: Tally) -> list[Value]:
    if condition.lanes is not None:
        return ways[not condition.lanes](tally=tally)
    tallies: list[Tally] = [Counter(), Counter()]
    results = [way(tally=own) for way, own in zip(ways, tallies, strict=True)]
    costlier = tallies[1].total() > tallies[0].total()
    tally.update(tallies[costlier])
    return results[costlier]
