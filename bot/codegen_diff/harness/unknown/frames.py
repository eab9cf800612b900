"""Tell from the stack who reads a value: a check, a test, or the code under test."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import PurePath
from types import FrameType

from codegen_diff.harness.places import is_installed

_TESTING = re.compile(r"(^|[._])(py|unit|conf)?test")
"""This matches the name of a module of tests or of their helpers, or of a folder that holds those."""
_NEAR = 12


def is_testing(frame: FrameType) -> bool:
    return _is_for_testing(_module(frame), frame.f_code.co_filename)


@cache
def _is_for_testing(module: str, file: str) -> bool:
    """A helper beside the tests may have any name, since pytest puts its folder on the path."""
    return bool(_TESTING.search(module)) or PurePath(file).parent.name in ("test", "tests", "testing")


def is_checking(frame: FrameType) -> bool:
    """Tell whether `frame` runs on behalf of a function such as `assert_close`, and not of code that one calls back."""
    for each in _outwards(caller(frame)):
        name = each.f_code.co_name
        if not is_testing(each) and _package(each) not in ("torch", "numpy", "codegen_diff"):
            return False
        if name.lstrip("_").startswith("assert") or (name, _package(each)) == ("__eq__", "_pytest"):
            return "Raises" not in name
    return False


def must_fail(frame: FrameType) -> bool:
    """Tell whether torch's `assertNotEqual` runs this check, which it expects to fail."""
    callers = islice(_outwards(frame.f_back), _NEAR)
    return any(each.f_code.co_name == "assertNotEqual" and _package(each) == "torch" for each in callers)


def caller(frame: FrameType) -> FrameType:
    """Skip the frames through which a read only passes."""

    def reads(each: FrameType) -> bool:
        return _package(each) not in ("torch", "codegen_diff", "contextlib") or _module(each).startswith(
            "torch.testing"
        )

    return next(filter(reads, _outwards(frame)), frame)


def own(frame: FrameType) -> FrameType:
    """Return the innermost frame of the project."""
    files = ((each, each.f_code.co_filename) for each in _outwards(frame) if _package(each) != "codegen_diff")
    return next((each for each, file in files if not (is_installed(file) or file.startswith("<"))), frame)


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]
