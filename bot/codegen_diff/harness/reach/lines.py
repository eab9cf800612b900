"""Note the watched statements that Python executes, or that a compiler reads.

No code is rewritten, so a compiler sees what it would see anyway. Before Python 3.12 the only way to observe lines is
`sys.settrace`, which slows all Python code. So it is on only while a loaded file has a statement still to be reached.
"""

import copy
import json
import sys
import threading
from collections.abc import Callable
from inspect import CO_OPTIMIZED
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from codegen_diff.harness.reach import files
from codegen_diff.records.reach import WATCHED, Watched

_monitoring: Any = getattr(sys, "monitoring", None)
_TOOL = 4  # Python reserves 0, 1, 2 and 5 for debuggers, coverage, profilers and optimisers.
# In Python 3.10 a traced frame keeps a copy of its locals. Once tracing stops, that copy would keep dead tensors alive.
_CAN_STOP_EARLY = sys.version_info >= (3, 11)

_watched: Watched = {}
_pending: dict[str, dict[int, tuple[str, int, int]]] = {}
"""By the path that Python knows a file under, and by line: the file's name and the span of a statement to reach."""
_code_lines: dict[int, tuple[CodeType, set[int | None]]] = {}
"""By a code object's id, since hashing one is slow. Holding the object keeps its id from being used again."""
_listening = False
sought: dict[str, list[int]] = {}
reached: dict[str, list[int]] = {}
at_start: dict[str, list[int]] = {}
_may_recur: list[tuple[str, tuple[str, int, int]]] = []
"""The reached statements that stand in functions, each after its file's path."""


def watch(folder: str) -> None:
    """Look out for the statements that the controller has listed in `folder`, in each file that is loaded from now."""
    global _listening
    if (listed := Path(folder, WATCHED)).exists():
        _watched.update(json.loads(listed.read_bytes()))
    if not _listening:
        _listening = True
        sys.addaudithook(_audit)


def note(path: str, line: int, in_function: bool = True) -> None:
    """Count a line as reached. A compiler's hook calls this for each line that the compiler reads."""
    lines = _pending.get(path)
    if lines and (statement := lines.get(line)):
        name, first, last = statement
        reached.setdefault(name, []).append(first)
        _may_recur.extend([(path, statement)] * in_function)
        for covered in range(first, last + 1):
            lines.pop(covered, None)
        if _CAN_STOP_EARLY and not lines:
            _pending.pop(path, None)
            if not _pending:
                _stop_tracing()


def started() -> None:
    """Set apart what the compiler's import and warm-up reached, and watch its functions again for each case."""
    at_start.update(reached)
    reached.clear()
    for path, (name, first, last) in _may_recur:
        _pending.setdefault(path, {}).update(dict.fromkeys(range(first, last + 1), (name, first, last)))
    if _may_recur:
        _resume()


def saved() -> Callable[[], None]:
    """Return a function that forgets what has been reached since now, for a process that runs another case."""
    state: tuple[Any, ...] = (_watched, _pending, sought, reached)
    copies = copy.deepcopy(state)

    def restore() -> None:
        for each, before in zip(state, copy.deepcopy(copies), strict=True):
            each.clear()
            each.update(before)
        if _pending:
            _resume()

    return restore


def watch_this_thread() -> None:
    """Trace a thread that native code started, which `threading.settrace` does not cover."""
    if _pending and not _monitoring and sys.gettrace() is None:
        sys.settrace(_on_call)


def stop() -> None:
    """Watch nothing more. Files that are loaded later are still listed in `sought`, with no statements."""
    _watched.clear()
    _pending.clear()
    sought.update({name: [] for name in sought})
    _stop_tracing()


def callbacks() -> list[Callable[..., Any]]:
    """Return the functions that run in the midst of the project's code, which no compiler may take for part of it."""
    return [_audit, _on_call, _on_event, _on_start, _on_line, _lines_of]


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and isinstance(code := arguments[0], CodeType) and (name := files.name(code.co_filename)):
        spans = _watched.get(name, [])
        sought.setdefault(name, [first for first, _ in spans])
        left = [(first, last) for first, last in spans if first not in reached.get(name, ())]
        if left:
            lines = {line: (name, first, last) for first, last in left for line in range(first, last + 1)}
            _pending[code.co_filename] = lines
            _start_tracing()


def _start_tracing() -> None:
    if not _monitoring:
        threading.settrace(_on_call)
        sys.settrace(_on_call)
        return
    if not _monitoring.get_tool(_TOOL):
        _monitoring.use_tool_id(_TOOL, "codegen-diff")
        _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, _on_start)
        _monitoring.register_callback(_TOOL, _monitoring.events.LINE, _on_line)
        _monitoring.set_events(_TOOL, _monitoring.events.PY_START)


def _resume() -> None:
    _start_tracing()
    if _monitoring:
        _monitoring.restart_events()


def _stop_tracing() -> None:
    """Undo `sys.settrace`. The events of `sys.monitoring` cost nothing once each has fired."""
    if threading.gettrace() is _on_call:
        threading.settrace(None)
    if sys.gettrace() is _on_call:
        sys.settrace(None)


def _on_call(frame: FrameType, _event: str, _value: object) -> Any:
    # This runs for every call. Reading `f_code` would raise an audit event, and so run every audit hook.
    lines = _pending.get(frame.f_globals.get("__file__", ""))
    return _on_event if lines and not lines.keys().isdisjoint(_lines_of(frame.f_code)) else None


def _lines_of(code: CodeType) -> set[int | None]:
    if id(code) not in _code_lines:
        _code_lines[id(code)] = code, {line for _, _, line in code.co_lines()}
    return _code_lines[id(code)][1]


def _on_event(frame: FrameType, event: str, _value: object) -> Any:
    if event == "line":
        code = frame.f_code
        note(code.co_filename, frame.f_lineno, bool(code.co_flags & CO_OPTIMIZED))
    return _on_event


def _on_start(code: CodeType, _offset: int) -> Any:
    if code.co_filename in _pending:
        _monitoring.set_local_events(_TOOL, code, _monitoring.events.LINE)
    return _monitoring.DISABLE


def _on_line(code: CodeType, line: int) -> Any:
    note(code.co_filename, line, bool(code.co_flags & CO_OPTIMIZED))
    return _monitoring.DISABLE
