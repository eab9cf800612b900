"""Tell a read of a module's text that may reach generated code from one that only words a traceback or a warning.

Dynamo quotes a line for every operator that it traces. If that counted, a case would depend on every comment.
"""

import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from codegen_diff.harness.places import is_installed
from codegen_diff.harness.usage import functions
from codegen_diff.records.modules import UNTRACED

_MESSAGES = frozenset({"warnings", "_py_warnings", "logging"})
_original, _original_check = linecache.getlines, linecache.checkcache
_deferred: list[list[str]] = []


def watch() -> None:
    """`inspect`, `traceback` and `warnings` all get their lines here. Any other read is seen by the tracer."""
    linecache.getlines = _lines
    linecache.checkcache = _check


@contextmanager
def deferring() -> Iterator[list[str]]:
    """Yield a list of the files read within the block. The reader is to depend on them once it uses the text."""
    _deferred.append([])
    try:
        yield _deferred[-1]
    finally:
        _deferred.pop()


def callbacks() -> list[Callable[..., Any]]:
    return [_lines, _check]


def _lines(filename: str, module_globals: dict[str, Any] | None = None) -> list[str]:
    if not functions.is_loaded(filename):
        return _original(filename, module_globals)
    if _deferred:
        _deferred[-1].append(filename)
    elif not _is_for_a_message(sys._getframe(1)):
        functions.depend_on_bytes(filename)
    return _original(UNTRACED + filename)


def _check(filename: str | None = None) -> None:
    """Take an installed file to be unchanged. Every traceback would ask about each, and wait for the tracer."""
    if not (filename and is_installed(filename)):
        _original_check(filename)


def _is_for_a_message(frame: FrameType | None) -> bool:
    """Judge by the first caller outside the standard library, and by the way that it took from there."""
    route: set[str] = set()
    while frame and (package := str(frame.f_globals.get("__name__")).partition(".")[0]) in sys.stdlib_module_names:
        route |= {package, frame.f_code.co_name}
        frame = frame.f_back
    if not frame or not route.isdisjoint(_MESSAGES):
        return bool(frame)
    return "getsourcelines" not in route if package == "torch" else package == "codegen_diff" and "traceback" in route
