"""Stand for values that a virtual card has not computed. Whatever is computed from one is unknown too."""

import numbers
import operator
import sys
from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import Any, ClassVar, Protocol

import torch
from torch.utils import _pytree as pytree

from codegen_diff.devices import stream

TINY = 1e-12
"""This placeholder passes for a small error, and unlike zero it has a logarithm and a reciprocal."""
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_ARITHMETIC = (*_BINARY, *(f"r{name}" for name in _BINARY), "neg", "pos", "abs", "round")
# These give the host something of a tensor's values, in place of another tensor.
_READS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"} | {
    f"__{name}__" for name in ("bool", "int", "float", "index", "complex", "contains", "array")
}


class ValueReader(Protocol):
    def decide(self, value: "Unknown", frame: FrameType) -> bool:
        """Answer the code in `frame`, which asks whether `value` is true."""

    def read(self, reason: str) -> None:
        """Learn that a placeholder is given in place of an unknown value."""

    def converted(self, reason: str, frame: FrameType) -> float:
        """Give a plain number to the code in `frame`, which has called `float` or `int`."""


class Unknown:
    reader: ClassVar[ValueReader]
    reason: str = ""
    """What the value depends on, such as `the Triton kernel add`."""
    likely: bool = False
    """The answer that a branch on it gets."""
    is_equality: bool = False
    answer: bool | None = None
    """The answer that it has given, and must give again."""

    def __bool__(self) -> bool:
        return Unknown.reader.decide(self, sys._getframe(1))

    def __float__(self) -> float:
        return Unknown.reader.converted(self.reason, sys._getframe(1))

    def __int__(self) -> int:
        return int(Unknown.reader.converted(self.reason, sys._getframe(1)))


class UnknownFloat(Unknown, float):
    """It is a float, so that any code takes it. Native code sees `TINY`."""

    __hash__ = float.__hash__

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        reason = next(each.reason for each in pytree.tree_leaves((args, kwargs)) if isinstance(each, cls))
        args, kwargs = pytree.tree_map_only(cls, lambda _: TINY, (args, kwargs))
        result = function(*args, **kwargs or {})
        marked(args[0] if getattr(function, "__name__", "") == "__setitem__" else result, reason)
        return result


class UnknownInteger(Unknown):
    """It is no `int`, so that code which takes it for a size or a count must ask for its value."""

    def __index__(self) -> int:
        Unknown.reader.read(self.reason)
        return int(self.likely)

    def __hash__(self) -> int:
        return self.__index__()

    def __format__(self, specification: str) -> str:
        return format(0, specification)

    def __repr__(self) -> str:
        return "0"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int


numbers.Integral.register(UnknownInteger)


def number(reason: str, is_float: bool = False, likely: bool = False) -> Unknown:
    value = UnknownFloat(TINY) if is_float else UnknownInteger()
    value.reason, value.likely = reason, likely
    return value


def _operator(name: str) -> Callable[..., Any]:
    def apply(self: Unknown, *others: Any) -> Any:
        if tensors := [other for other in others if isinstance(other, torch.Tensor)]:
            return marked(getattr(tensors[0], _mirrored(name))(TINY if isinstance(self, float) else 0), self.reason)
        if not all(isinstance(other, numbers.Real) for other in others):
            return NotImplemented
        if name in _COMPARISONS:  # A branch is answered as if the value were zero.
            zeros = (0 if isinstance(each, Unknown) else each for each in (self, *others))
            result = number(self.reason, likely=bool(getattr(operator, name)(*zeros)))
            result.is_equality = name == "eq"
            return result
        is_float = "truediv" in name or any(isinstance(each, float) for each in (self, *others))
        return number(self.reason, is_float and (name != "round" or bool(others)))

    return apply


def _mirrored(name: str) -> str:
    opposite = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
    return f"__{opposite.get(name) or (f'r{name}' if name in _BINARY else name[1:])}__"


for _name in (*_COMPARISONS, *_ARITHMETIC):
    for _kind in (UnknownFloat, UnknownInteger):
        setattr(_kind, f"__{_name}__", _operator(_name))


class UnknownTensor(torch.Tensor):  # type: ignore[misc]
    """A tensor on the CPU gets this class when unknown values are copied into it. It then holds zeros."""

    reason: str = "a tensor that was copied from the card"

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        given = (each for each in pytree.tree_leaves((args, kwargs)) if isinstance(each, UnknownTensor))
        reason, name = next((each.reason for each in given), cls.reason), getattr(function, "__name__", "")
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **kwargs or {})
        if name in _READS and not (name == "equal" and args[0].shape != args[1].shape):
            Unknown.reader.read(reason)
        elif function != torch.Tensor._base.__get__:
            marked(args[0] if name == "__setitem__" else result, reason)
        return result


def marked(values: Any, reason: str) -> Any:
    """Make the tensors in `values` unknown, in place."""
    for tensor in stream.tensors_in(values):
        if tensor.is_cuda:
            stream.taint(tensor, reason)
        elif type(tensor) is torch.Tensor:
            marked(tensor._base, reason)
            tensor.__class__, tensor.reason = UnknownTensor, reason
        elif not isinstance(tensor, UnknownTensor):  # A parameter must stay one.
            Unknown.reader.read(reason)
    return values


def array(placeholder: Any, reason: str) -> Any:
    value = placeholder.view(_array_class())
    value.reason = reason
    return value


@cache
def _array_class() -> type:
    import numpy as np

    class UnknownArray(Unknown, np.ndarray):
        def __array_finalize__(self, source: Any) -> None:
            self.reason = getattr(source, "reason", "")

        def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
            if function in (np.allclose, np.array_equal) and np.shape(args[0]) == np.shape(args[1]):
                return number(self.reason, likely=True)
            result = super().__array_function__(function, types, args, kwargs)
            is_plain = isinstance(result, (bool, np.generic, np.ndarray)) and not isinstance(result, Unknown)
            return array(np.asarray(result), self.reason) if is_plain else result

        def __getitem__(self, index: Any) -> Any:
            return array(np.asarray(super().__getitem__(index)), self.reason)

        def item(self, *index: Any) -> Any:
            return number(self.reason, isinstance(super().item(*index), float))

    return UnknownArray
