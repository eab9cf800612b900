"""Follow what an existing test reads from a virtual card.

A check of an unknown value gets the answer that lets it hold, and is counted. Any other use of one is a guess, which
makes the capture approximate.
"""

import cmath
import functools
import math
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.devices import approximation, stream
from codegen_diff.devices.emulation.emulator import supervising
from codegen_diff.devices.emulation.partial import PartialEmulator
from codegen_diff.errors import SkipCase
from codegen_diff.harness.places import Places, is_installed
from codegen_diff.harness.unknown import values
from codegen_diff.harness.unknown.outcomes import End, ends
from codegen_diff.harness.unknown.values import Unknown, UnknownTensor
from codegen_diff.probing import get

_TESTING = re.compile(r"(^|[._])(py|unit|conf)?test")
"""This matches the name of a module of tests or of their helpers."""
_COMPARING = ("equal", "allclose")
_MOST_GUESSES = 10_000
_NOT_INTERPRETED = "code that was not interpreted"


class _Collecting(threading.local):
    reasons: list[str] | None = None
    """While a method that `install` has wrapped runs, this takes the reasons why its result is unknown."""


_collecting = _Collecting()


class Reads:
    def __init__(self, places: Places) -> None:
        self.emulator = PartialEmulator(self)
        self.known = 0
        """How often the host read values that were computed."""
        self.unchecked: dict[str, None] = {}
        """What the values depend on whose checks did not run."""
        self.guess: str | None = None
        """A clause on the first guess."""
        self._guesses = 0
        self._places = places

    def why_unknown(self, tensor: torch.Tensor) -> str | None:
        return tensor.reason if isinstance(tensor, UnknownTensor) else None

    def copied(self, tensor: torch.Tensor, reason: str) -> None:
        if _collecting.reasons is not None:
            _collecting.reasons.append(reason)
        else:
            values.marked(tensor, reason)

    def read(self, reason: str) -> None:
        if _collecting.reasons is not None:
            _collecting.reasons.append(reason)
        elif _is_checking(sys._getframe()):
            self.unchecked[reason] = None
        else:
            self.guessed("reads", reason, sys._getframe())

    def reading(self, tensors: list[torch.Tensor]) -> AbstractContextManager[None]:
        """The floats that a test's own code reads are taken to serve its checks, and not to steer what is compiled."""
        self.known += 1
        sizes = any(not tensor.is_floating_point() and tensor.dtype != torch.bool for tensor in tensors)
        frame = _caller(sys._getframe())
        return (
            approximation.unobserved() if _is_checking(frame) or (_is_testing(frame) and not sizes) else nullcontext()
        )

    def decide(self, value: Unknown, frame: FrameType, tested: object = None) -> bool:
        """`tested` is what `frame` holds in place of `value`, if that is another object."""
        if value.answer is None:
            after = _after(frame, value if tested is None else tested, value.is_equality)
            passing = _passing(after)
            if _is_checking(frame) and len(passing) == 2:
                passing = [truth for truth, end in after.items() if End.FAILS not in end]
            if len(passing) == 1 or _is_checking(frame):
                self.unchecked[value.reason] = None
            else:
                self.guessed("branches on", value.reason, frame)
            value.answer = passing[0] if len(passing) == 1 else value.likely
        return value.answer

    def guessed(self, verb: str, reason: str, frame: FrameType) -> None:
        place = self._places.location((frame := _own(frame)).f_code.co_filename, frame.f_lineno)
        clause = f"`{place.file}:{place.line}` {verb} a value that depends on {reason}"
        self.guess = self.guess or clause
        approximation.note(f"{clause}, which a virtual GPU has not computed.")
        self.emulator.forget_floats(reason)
        self._guesses += 1
        if self._guesses > _MOST_GUESSES:
            raise SkipCase(f"it needs a real GPU: {clause}, over and over")

    def result(self, name: str, placeholder: Any, reason: str, given: Any, frame: FrameType) -> Any:
        """Return what stands for the unknown result of a tensor's method."""
        if name == "__bool__":
            return self.decide(values.number(reason), frame, given)
        if name in _COMPARING or (name == "item" and given.dtype == torch.bool):
            return values.number(reason, likely=name in _COMPARING)
        if not _is_testing(_caller(frame)):
            self.read(reason)
            return placeholder
        self.emulator.forget_floats(reason)  # The test may compute with it.
        if name == "numpy":
            return values.array(placeholder, reason)
        return pytree.tree_map(lambda _: values.number(reason, given.is_floating_point()), placeholder)


@contextmanager
def following(places: Places, with_values: bool) -> Iterator[Reads]:
    """Compute the card's cheap values within the block. Without `with_values`, only its integers are computed."""
    Unknown.reader = reads = Reads(places)
    if not with_values:
        reads.emulator.forget_floats(_NOT_INTERPRETED)
    reads.emulator.take_over_the_queue()
    with supervising(reads.emulator):
        yield reads


def install() -> None:
    """Wrap what turns a tensor into a number. Call this before the tests are imported, which may bind these names."""
    for name in ("item", "tolist", "numpy", "__bool__", *_COMPARING):
        _wrap(torch.Tensor, name, functools.partial(_read, name))
    for name in _COMPARING:
        _wrap(torch, name, functools.partial(_read, name))
    _wrap(torch.Tensor, "__repr__", _represent)
    for module in (math, cmath):
        _wrap(module, "isclose", _is_close)


def _wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    """Dynamo sees the original: it neither traces `hook`, nor compiles the wrapper as a frame of its own."""
    original, hidden = getattr(owner, name), torch._disable_dynamo(hook)

    def call(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() or not stream.supervisors:
            return original(*args, **kwargs)
        return hidden(original, sys._getframe(1), args, kwargs)

    get("torch._dynamo.eval_frame:skip_code")(call.__code__)
    setattr(owner, name, functools.wraps(original)(call))


@contextmanager
def _collected() -> Iterator[list[str]]:
    reasons: list[str] = []
    outer, _collecting.reasons = _collecting.reasons, reasons
    try:
        yield reasons
    finally:
        _collecting.reasons = outer


def _read(name: str, original: Callable[..., Any], frame: FrameType, args: Any, kwargs: dict[str, Any]) -> Any:
    if _collecting.reasons is not None:
        return original(*args, **kwargs)
    # The card's random numbers and its rounding make no capture approximate where they only decide a check.
    is_check = name == "__bool__" and args[0].is_cuda and len(_passing(_after(frame, args[0]))) == 1
    with _collected() as reasons, approximation.unobserved() if is_check else nullcontext():
        result = original(*args, **kwargs)
    reads = Unknown.reader
    assert isinstance(reads, Reads)
    return reads.result(name, result, reasons[0], args[0] if args else None, frame) if reasons else result


def _represent(original: Callable[..., Any], frame: FrameType, args: Any, kwargs: dict[str, Any]) -> Any:
    """Printing a tensor is no use of its values."""
    with _collected(), approximation.unobserved():
        return original(*args, **kwargs)


def _is_close(original: Callable[..., Any], frame: FrameType, args: Any, kwargs: dict[str, Any]) -> Any:
    unknown = next((each for each in args if isinstance(each, Unknown)), None)
    return original(*args, **kwargs) if unknown is None else values.number(unknown.reason, likely=True)


def _after(frame: FrameType, tested: object, is_equality: bool = False) -> dict[bool, End]:
    return {truth: ends(frame, tested, truth, is_equality) for truth in (True, False)}


def _passing(after: dict[bool, End]) -> list[bool]:
    return [truth for truth, end in after.items() if end != End.FAILS]


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]


def _is_testing(frame: FrameType) -> bool:
    return bool(_TESTING.search(_module(frame)))


def _is_checking(frame: FrameType) -> bool:
    """Tell whether `frame` runs on behalf of a function such as `assert_close`, and not of code that one calls back."""
    for each in _frames(_caller(frame)):
        if not _is_testing(each) and _package(each) not in ("torch", "numpy"):
            return False
        if each.f_code.co_name.lstrip("_").startswith("assert") or _is_approx(each):
            return "Raises" not in each.f_code.co_name
    return False


def _is_approx(frame: FrameType) -> bool:
    return frame.f_code.co_name == "__eq__" and _module(frame).startswith("_pytest.")


def _caller(frame: FrameType) -> FrameType:
    """Skip the frames through which a read passes."""
    ours = ("torch", "codegen_diff", "contextlib")
    found = (each for each in _frames(frame) if _package(each) not in ours or _module(each).startswith("torch.testing"))
    return next(found, frame)


def _own(frame: FrameType) -> FrameType:
    """Return the innermost frame of the project."""
    files = ((each, each.f_code.co_filename) for each in _frames(frame) if _package(each) != "codegen_diff")
    return next((each for each, file in files if not (is_installed(file) or file.startswith("<"))), frame)
