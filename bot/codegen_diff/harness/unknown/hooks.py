"""Wrap the methods and functions that turn a tensor into a plain number, so that they can give an unknown one."""

import cmath
import functools
import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from codegen_diff.devices import approximation, stream
from codegen_diff.harness.unknown import values
from codegen_diff.harness.unknown.reads import COMPARING, CardReads
from codegen_diff.harness.unknown.values import Unknown
from codegen_diff.probing import find, get

_Call = Callable[[], Any]


def install() -> None:
    """Call this before the tests are imported, since they may bind these names."""
    for name in ("item", "tolist", "numpy", "__bool__", "__float__", "__int__", *COMPARING):
        _wrap(torch.Tensor, name, functools.partial(_read, name))
    for name in COMPARING:
        _wrap(torch, name, functools.partial(_read, name))
    _wrap(torch.Tensor, "__repr__", _represent)
    for module in (math, cmath):
        _wrap(module, "isclose", _is_close)
    _wrap(*find("torch.testing._comparison:NumberPair._process_inputs"), _two_numbers)
    _wrap(*find("torch.testing._comparison:NumberPair.__init__"), _with_our_types)


def _wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Dynamo sees the original: it neither traces `hook`, nor compiles the wrapper as a frame of its own."""
    original, hidden = getattr(owner, name), torch._disable_dynamo(hook)

    def call(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or not stream.supervisors:
            return original(*args, **kwargs)
        return hidden(Unknown.reader, functools.partial(original, *args, **kwargs), args, sys._getframe(1))

    get("torch._dynamo.eval_frame:skip_code")(call.__code__)
    setattr(owner, name, functools.wraps(original)(call))


def _read(name: str, reads: CardReads, call: _Call, args: tuple[Any, ...], frame: FrameType) -> Any:
    return reads.call(name, call, args[0] if args else None, frame)


def _represent(reads: CardReads, call: _Call, args: tuple[Any, ...], frame: FrameType) -> Any:
    """Printing a tensor is no use of its values."""
    with reads.collected(), approximation.unobserved():
        return call()


def _is_close(reads: CardReads, call: _Call, args: tuple[Any, ...], frame: FrameType) -> Any:
    reason = next(filter(None, map(reads.why_unknown, args)), None)
    return values.number(reason, likely=True) if reason else call()


def _two_numbers(reads: CardReads, call: _Call, args: tuple[Any, ...], frame: FrameType) -> Any:
    """`assert_close` compares the exact types of two numbers, so it is given two that are equal."""
    pair = call()
    if reason := next(filter(None, map(reads.why_unknown, pair)), None):
        reads.read(reason)
        return 0, 0
    return pair


def _with_our_types(reads: CardReads, call: _Call, args: tuple[Any, ...], frame: FrameType) -> Any:
    """The pair of torch's own `TestCase` reads its tensors itself, and looks up the numbers' types in a table."""
    dtypes = args[0]._TYPE_TO_DTYPE
    dtypes |= {values.UnknownFloat: dtypes[float], values.UnknownInteger: dtypes[int]}
    return call()
