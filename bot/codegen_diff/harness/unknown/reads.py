"""Follow what an existing test reads from a virtual card.

A check of an unknown value gets the answer that lets it hold, and is counted. Any other use of one is a guess, which
makes the capture approximate.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.devices import approximation
from codegen_diff.devices.emulation.emulator import supervising
from codegen_diff.devices.emulation.partial import PartialEmulator
from codegen_diff.errors import SkipCase
from codegen_diff.harness.places import Places
from codegen_diff.harness.unknown import frames, values
from codegen_diff.harness.unknown.outcomes import End, after_comparing, after_identity, ends
from codegen_diff.harness.unknown.values import Unknown, UnknownTensor
from codegen_diff.probing import all_wrapped, probe

COMPARING = ("equal", "allclose")
_MOST_GUESSES = 10_000
_HUGE = 1e12
_NOT_INTERPRETED = "code that was not interpreted"
# These run on a virtual card, and show nothing of it.
_INERT = {
    "torch.autograd.profiler:profile._start_trace": "the profiler",
    "torch._C:_cuda_set_sync_debug_mode": "`set_sync_debug_mode`",
    "torch._inductor.output_code:cudagraph_post_compile": "CUDA graphs",
    "multiprocessing.process:BaseProcess.start": "another process",
}


class _Collecting(threading.local):
    reasons: list[str] | None = None


class CardReads:
    def __init__(self, places: Places) -> None:
        self.emulator = PartialEmulator(self)
        self.known = 0
        """How often the test's own code read values that were computed."""
        self.unchecked: dict[str, None] = {}
        """What the values depend on whose checks did not run."""
        self.answered: dict[str, None] = {}
        """A clause for each function in which such a check was made to hold."""
        self.placeholders: dict[str, None] = {}
        """A clause for each function that was given anything else in place of what a real card gives."""
        self._guesses = 0
        self._places = places
        self._collecting = _Collecting()

    @contextmanager
    def collected(self) -> Iterator[list[str]]:
        """Yield a list that takes the reason for each unknown value that this thread reads, in place of a guess."""
        reasons: list[str] = []
        outer, self._collecting.reasons = self._collecting.reasons, reasons
        try:
            yield reasons
        finally:
            self._collecting.reasons = outer

    def why_unknown(self, value: object) -> str | None:
        return value.reason if isinstance(value, (Unknown, UnknownTensor)) else None

    def copied(self, tensor: torch.Tensor, reason: str) -> None:
        if self._collecting.reasons is not None:
            self._collecting.reasons.append(reason)
        else:
            values.marked(tensor, reason)
            self._handed_out(sys._getframe())

    def read(self, reason: str) -> None:
        if self._collecting.reasons is not None:
            self._collecting.reasons.append(reason)
        elif frames.is_checking(sys._getframe()):
            self._skip_check(reason, sys._getframe())
        else:
            self._guess("reads", reason, sys._getframe())

    def reading(self, tensors: list[torch.Tensor]) -> AbstractContextManager[None]:
        """The floats that a test's own code reads are taken to serve its checks, and not to steer what is compiled."""
        frame = frames.caller(sys._getframe())
        is_own = frames.is_testing(frame)
        self.known += is_own
        may_be_sizes = any(not tensor.is_floating_point() and tensor.dtype != torch.bool for tensor in tensors)
        return (
            approximation.unobserved() if (is_own and not may_be_sizes) or frames.is_checking(frame) else nullcontext()
        )

    def call(self, name: str, method: Callable[[], Any], given: Any, frame: FrameType) -> Any:
        """Return the result of a tensor's method that gives a number or the like, or else what stands for it."""
        if self._collecting.reasons is not None:
            return method()
        # The card's random numbers and its rounding make no capture approximate where they only decide a check.
        is_check = name == "__bool__" and given.is_cuda and len(_passing(_after(frame, given))) == 1
        with self.collected() as reasons, approximation.unobserved() if is_check else nullcontext():
            result = method()
        if not reasons:
            return result
        if name == "__bool__":
            return self.decide(values.number(reasons[0]), frame, given)
        if name in ("__float__", "__int__"):
            return type(result)(self.converted(reasons[0], frame))
        if name in COMPARING or (name == "item" and given.dtype == torch.bool):
            value = values.number(reasons[0], likely=name in COMPARING)
            # `is True` does not ask the value, so only a real bool can pass it.
            return self._answer(value, after, frame) if (after := after_identity(frame)) else value
        if not frames.is_testing(frames.caller(frame)):
            self.read(reasons[0])
            return result
        self._handed_out(frame)
        if name == "numpy":
            return values.array(result, reasons[0])
        return pytree.tree_map(lambda _: values.number(reasons[0], given.is_floating_point()), result)

    def decide(self, value: Unknown, frame: FrameType, tested: object = None) -> bool:
        """`tested` is what `frame` holds in place of `value`, if that is another object."""
        if value.answer is None:
            after = _after(frame, value if tested is None else tested, value.is_equality)
            value.answer = self._answer(value, after, frame)
        return value.answer

    def converted(self, reason: str, frame: FrameType) -> float:
        """A plain number cannot answer later. So look ahead for a check, which is taken to have it on the left."""
        comparison, after = after_comparing(frame)
        if len(passing := _passing(after)) != 1:
            self.read(reason)
            return values.TINY
        self._skip_check(reason, frame)
        self._handed_out(frame)
        return _HUGE if comparison.startswith((">", "!=") if passing[0] else ("<", "==")) else values.TINY

    def uses(self, feature: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.placeholders[f"it uses {feature}"] = None
        return original(*args, **kwargs)

    def _answer(self, value: Unknown, after: dict[bool, End], frame: FrameType) -> bool:
        passing, is_checking = _passing(after), frames.is_checking(frame)
        if is_checking and len(passing) == 2:
            passing = [truth for truth, end in after.items() if End.FAILS not in end]
        if len(passing) == 1 and frames.must_fail(frame):
            passing = [not passing[0]]
        if len(passing) == 1 or is_checking:
            self._skip_check(value.reason, frame)
        else:
            self._guess("branches on", value.reason, frame)
        return passing[0] if len(passing) == 1 else value.likely

    def _skip_check(self, reason: str, frame: FrameType) -> None:
        self.unchecked[reason] = None
        self.answered[f"`{frames.own(frame).f_code.co_name}` checks an unknown value"] = None

    def _handed_out(self, frame: FrameType) -> None:
        """Native code may use an unknown value unnoticed, as `math.sqrt` does."""
        if not frames.is_checking(frame):
            self.placeholders[f"`{frames.own(frame).f_code.co_name}` reads an unknown value"] = None

    def _guess(self, verb: str, reason: str, frame: FrameType) -> None:
        frame = frames.own(frame)
        place = self._places.location(frame.f_code.co_filename, frame.f_lineno)
        clause = f"`{place.file}:{place.line}` {verb} a value that depends on {reason}"
        approximation.note(f"{clause}, which a virtual GPU has not computed.")
        self.placeholders[f"`{frame.f_code.co_name}` {verb} an unknown value"] = None
        self.emulator.forget_floats(reason)
        self._guesses += 1
        if self._guesses > _MOST_GUESSES:
            raise SkipCase(f"it needs a real GPU: {clause}, over and over")


@contextmanager
def following(places: Places, with_values: bool) -> Iterator[CardReads]:
    """Compute the card's cheap values within the block. Without `with_values`, only its integers are computed."""
    Unknown.reader = reads = CardReads(places)
    if not with_values:
        reads.emulator.forget_floats(_NOT_INTERPRETED)
    approximation.clear()  # What one file read as it was imported would count against the tests of all.
    reads.emulator.take_over_the_queue()
    inert = ((target, partial(reads.uses, feature)) for name, feature in _INERT.items() if (target := probe(name)))
    with supervising(reads.emulator), all_wrapped(inert):
        yield reads


def _after(frame: FrameType, tested: object, is_equality: bool = False) -> dict[bool, End]:
    return {truth: ends(frame, tested, truth, is_equality) for truth in (True, False)}


def _passing(after: dict[bool, End]) -> list[bool]:
    return [truth for truth, end in after.items() if end != End.FAILS]
