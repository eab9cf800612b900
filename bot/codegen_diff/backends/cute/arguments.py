"""Read a kernel's arguments from memory by their types in LLVM, and find the tensors that they point into."""

import ctypes
import gc
import re
import struct
import weakref
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import torch

from codegen_diff.harness.timeline import memory

_TOKEN = re.compile(r"(?:struct|array|vector)<|ptr(?:<\d+>)?|\d+ ?x|[a-z]\w*|>")
_FLOATS = {"f16": "e", "f32": "f", "f64": "d"}
_LOWEST_ADDRESS = 1 << 32
_TMA_DESCRIPTOR = "array<16 x i64>", "struct<(array<8 x i64>, array<8 x unset64>)>"
"""The host's code fills in the first half of one, and the rest holds whatever was on the stack."""


class Member(NamedTuple):
    """This is one number or pointer of an argument. A tensor is its address, then its sizes that are not static."""

    type: str
    value: int | float

    @property
    def may_be_address(self) -> bool:
        """A TMA descriptor holds its tensor's address as an integer."""
        return self.type in ("ptr", "i64") and self.value >= _LOWEST_ADDRESS


class _Layout(NamedTuple):
    size: int
    alignment: int
    members: list[tuple[int, str]]
    """Each is an offset and a type."""


def read(llvm_type: str, address: int) -> list[Member]:
    members = _layout_of(llvm_type).members
    return [Member(kind, _value(kind, ctypes.string_at(address + at, _size(kind)))) for at, kind in members]


@cache
def _layout_of(llvm_type: str) -> _Layout:
    tokens = _TOKEN.findall(llvm_type.replace("!llvm.", "").replace(*_TMA_DESCRIPTOR))
    layout = _joined(list(_layouts(iter(tokens))))
    return layout._replace(members=[(at, kind) for at, kind in layout.members if kind != "unset64"])


def _layouts(tokens: Iterator[str]) -> Iterator[_Layout]:
    """Lay out each type up to the closing bracket. `struct<(i32, ptr)>` has members at 0 and 8."""
    times = 1
    for token in tokens:
        if token == ">":
            return
        if token[0].isdigit():
            times = int(token[:-1])
        elif token.endswith("<"):
            inner = _joined(list(_layouts(tokens)))
            alignment = 1 << (inner.size - 1).bit_length() if token == "vector<" else inner.alignment
            yield from [_joined([inner._replace(alignment=alignment)])] * times
        else:
            kind = token.partition("<")[0]
            yield from [_Layout(_size(kind), _size(kind), [(0, kind)])] * times


def _joined(parts: list[_Layout]) -> _Layout:
    size, members = 0, []
    for part in parts:
        size += -size % part.alignment
        members += [(size + at, kind) for at, kind in part.members]
        size += part.size
    alignment = max((part.alignment for part in parts), default=1)
    return _Layout(size + -size % alignment, alignment, members)


def _size(kind: str) -> int:
    bits = re.search(r"\d+", kind)
    return -(-int(bits[0]) // 8) if bits else ctypes.sizeof(ctypes.c_void_p)


def _value(kind: str, data: bytes) -> int | float:
    if kind == "bf16":
        kind, data = "f32", bytes(2) + data
    if kind in _FLOATS:  # Nine digits tell any two values of float32 apart.
        value: float = struct.unpack(f"<{_FLOATS[kind]}", data)[0]
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10) if abs(value) < 1e4)
        return next((each for each in shorter if struct.pack(f"<{_FLOATS[kind]}", each) == data), value)
    return data[0] & 1 if kind == "i1" else int.from_bytes(data, "little", signed=True)


class StorageFinder:
    """A kernel gets only addresses, which may come from `data_ptr()`. So all live tensors are searched."""

    def __init__(self) -> None:
        self._known: weakref.WeakSet[Any] = weakref.WeakSet()

    def tensor_at(self, address: int) -> torch.Tensor | None:
        """Return the bytes of a storage from `address` on."""
        if (storage := self._holder(address)) is None:
            tensors = (each for each in gc.get_objects() if issubclass(type(each), torch.Tensor))
            self._known.update(each.untyped_storage() for each in tensors if memory.is_dense(each))
            if (storage := self._holder(address)) is None:
                return None
        offset = address - storage.data_ptr()
        return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage, offset, (len(storage) - offset,))

    def _holder(self, address: int) -> Any:
        holders = [each for each in self._known if 0 <= address - each.data_ptr() < each.nbytes()]
        # A virtual card's memory is the host's, so a CPU tensor may be a view of it.
        return max(holders, key=lambda each: each.device.type != "cpu", default=None)
