"""Load and store for a kernel, and check each access against the buffer that its pointer came from.

A pointer holds its buffer's number in its top bits and an offset in bytes below them. So an access that strays into
a neighbouring buffer is still out of bounds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from codegen_diff.devices.budget import CannotEmulateError, WorkBudget
from codegen_diff.devices.interpreter.arithmetic import bits, dtype_of, element_size, unsigned_order
from codegen_diff.devices.interpreter.ir import Instruction

POISON = 0xFF
"""A float that nothing has written has this in every byte, which makes it a NaN."""
_OFFSET_BITS = 48
_WORK_OF_A_TURN = 50_000
_ADDITIONS = (4, 5)
# The keys are the values of Triton's RMWOp.
_ATOMICS: dict[int, Callable[[Tensor, Tensor], Tensor]] = {
    1: torch.bitwise_and,
    2: torch.bitwise_or,
    3: torch.bitwise_xor,
    **dict.fromkeys(_ADDITIONS, torch.add),
    6: torch.maximum,
    7: torch.minimum,
    8: lambda old, new: torch.where(unsigned_order(old) > unsigned_order(new), old, new),
    9: lambda old, new: torch.where(unsigned_order(old) < unsigned_order(new), old, new),
    10: lambda old, new: new,
}


class KernelFaultError(Exception):
    """A kernel does what is wrong on any card. The message is a clause about the kernel."""

    def __init__(self, message: str, instruction: Instruction | None = None) -> None:
        super().__init__(message)
        self.instruction = instruction


@dataclass(frozen=True)
class KernelBuffer:
    name: str
    data: Tensor
    """It holds all the bytes of the argument's storage."""

    def view(self, dtype: torch.dtype) -> Tensor:
        return self.data[: len(self.data) // dtype.itemsize * dtype.itemsize].view(dtype)


class KernelMemory:
    def __init__(self) -> None:
        self._buffers: dict[int, KernelBuffer] = {}
        self.written: set[str] = set()
        self.poisoned_load: Instruction | None = None

    def pointer(self, buffer: KernelBuffer, offset: int) -> int:
        number = len(self._buffers) + 1
        self._buffers[number] = buffer
        return (number << _OFFSET_BITS) + offset

    def check(self, instruction: Instruction, pointer: Tensor, mask: Tensor | None) -> None:
        for _ in self._elements(instruction, pointer, mask):
            pass

    def load(self, instruction: Instruction, pointer: Tensor, mask: Tensor | None, other: Tensor | None) -> Tensor:
        dtype = dtype_of(instruction.types[0])
        # The card gives zero where the mask is off and there is no `other`.
        result = torch.zeros([1] * pointer.dim(), dtype=dtype) if other is None else other
        for buffer, index, active in self._elements(instruction, pointer, mask):
            loaded = buffer.view(dtype).index_select(0, index.reshape(-1)).reshape(index.shape)
            result = loaded if active is None else torch.where(active, loaded, result)
        if dtype.is_floating_point and not self.poisoned_load and (bits(result) == -1).any():
            self.poisoned_load = instruction
        return result

    def store(self, instruction: Instruction, pointer: Tensor, value: Tensor, mask: Tensor | None) -> None:
        value = bits(value) if value.is_floating_point() else value  # With 16-bit floats, `scatter_` copies it all.
        for buffer, index, active in self._elements(instruction, pointer, mask):
            self.written.add(buffer.name)
            buffer.view(value.dtype).scatter_(0, *_active(active, index, value))

    def update(
        self, instruction: Instruction, pointer: Tensor, operands: list[Tensor], mask: Tensor | None, budget: WorkBudget
    ) -> Tensor:
        """Do an atomic operation in every lane, in the order of the lanes. Return what each found in memory."""
        before = torch.zeros(pointer.shape, dtype=operands[0].dtype)
        kind = int(instruction.attributes.get("atomic_rmw_op", 0))
        operation: Callable[..., Tensor] = _ATOMICS[kind] if kind else _compare_and_swap
        for buffer, places, active in self._elements(instruction, pointer, mask):
            self.written.add(buffer.name)
            data = buffer.view(before.dtype)
            if kind in _ADDITIONS and instruction.results[0] in instruction.dead:
                _add(data, *_active(active, places, operands[0]))
                continue
            lanes, index, *values = _active(active, torch.arange(before.numel()).view(before.shape), places, *operands)
            for turn in _turns(index, budget):
                old = before.view(-1)[lanes[turn]] = data[index[turn]]
                data[index[turn]] = operation(old, *(value[turn] for value in values))
        return before

    def _elements(
        self, instruction: Instruction, pointer: Tensor, mask: Tensor | None
    ) -> Iterator[tuple[KernelBuffer, Tensor, Tensor | None]]:
        """Yield each buffer that is accessed, an index into it for every lane, and the lanes that do access it."""
        if mask is not None and not mask.any():
            return
        mask = None if mask is None or mask.all() else mask
        low, high = map(int, torch.aminmax(pointer))
        if _number(low) == _number(high):
            groups = [(_number(low), mask)]
        else:
            numbers = _number(pointer)
            used = _active(mask, numbers)[0].unique()[: len(self._buffers) + 1].tolist()
            groups = [(number, (numbers == number) & (True if mask is None else mask)) for number in used]
        size = element_size(instruction.operand_types[0])
        verb = "reads" if instruction.name == "tt.load" else "writes"
        for number, active in groups:
            if number not in self._buffers:
                raise KernelFaultError(f"{verb} out of bounds, far from any of its buffers", instruction)
            buffer, base = self._buffers[number], number << _OFFSET_BITS
            offsets, first, last = pointer - base, low - base, high - base
            if active is not None and (first < 0 or last + size > len(buffer.data)):
                offsets = torch.where(active, offsets, 0)
                first, last = map(int, torch.aminmax(offsets))
            if first < 0 or last + size > len(buffer.data):
                element, count = (first if first < 0 else last) // size, len(buffer.data) // size
                where = f"element {element:,} of `{buffer.name}`, which has {count:,}"
                raise KernelFaultError(f"{verb} out of bounds, at {where}", instruction)
            if (first | last) % size:
                raise CannotEmulateError("it accesses memory at an address that is not aligned")
            yield buffer, offsets >> (size.bit_length() - 1), active


def _number(pointer: Tensor) -> Tensor:
    return (pointer + (1 << (_OFFSET_BITS - 1))) >> _OFFSET_BITS


def _active(mask: Tensor | None, *values: Tensor) -> list[Tensor]:
    """Return each value as a flat list of the lanes in which the mask is on."""
    flat = [value.reshape(-1) for value in torch.broadcast_tensors(*values, *([] if mask is None else [mask]))]
    if mask is None:
        return flat
    lanes = flat.pop().nonzero().view(-1)
    return [value.index_select(0, lanes) for value in flat]


def _add(data: Tensor, index: Tensor, values: Tensor) -> None:
    if data.dtype in (torch.float16, torch.bfloat16):  # Sum in float32, as the reference does.
        places, index = index.unique(return_inverse=True)
        data[places] = data[places].float().index_add_(0, index, values.float()).to(data.dtype)
    else:
        data.index_add_(0, index, values)


def _compare_and_swap(old: Tensor, expected: Tensor, new: Tensor) -> Tensor:
    return torch.where(bits(old) == bits(expected), new, old)


def _turns(index: Tensor, budget: WorkBudget) -> list[Tensor]:
    """Split lanes into turns, so that no two lanes of one turn have the same address: [7, 3, 7] gives [0, 1], [2]."""
    ordered, lanes = index.sort(stable=True)
    ranks = torch.arange(len(index)) - torch.searchsorted(ordered, ordered)
    budget.spend(_WORK_OF_A_TURN * (int(ranks.max()) + 1) + 200 * len(index))
    return list(lanes[ranks.argsort(stable=True)].split(ranks.bincount().tolist()))
