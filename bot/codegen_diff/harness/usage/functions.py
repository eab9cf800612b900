"""Tell which functions of a side's modules have been run or traced, at no cost while they run.

CPython writes to a code object's header the first time that it runs the code, and the first time that anything reads
the bytecode, as Dynamo does. So a function is unused for as long as its header is what it was when it was loaded.
No release promises that. `start` tries it out, and where it does not hold every function counts as used.
"""

import ctypes
import hashlib
import marshal
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from inspect import CO_OPTIMIZED
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from codegen_diff.harness.reach import files
from codegen_diff.records.modules import UNTRACED, UsedModule
from codegen_diff.records.reach import INSTALLED

_Header = ctypes.c_char * (CodeType.__basicsize__ - object.__basicsize__)
"""It starts after the reference count and the type."""
_SMALLEST_ADDRESS = 1 << 16
# Code that has one of these names may learn where a statement stands, or how long a file is.
_SEES_THE_LAYOUT = frozenset(
    {"f_lineno", "tb_lineno", "co_firstlineno", "co_lines", "co_positions", "st_size", "getsize"}
)


class LoadedCode:
    """This is the code of a function, a class or a module, from before anything has used it."""

    __slots__ = ("_header", "code")

    def __init__(self, code: CodeType) -> None:
        self.code, self._header = code, _header(code)

    def is_used(self) -> bool:
        return not _headers_tell or id(self.code) in _noted or _header(self.code) != self._header


@dataclass
class _Module:
    name: str
    digest: str
    is_compiler: bool
    unused: list[LoadedCode] = field(default_factory=list)
    used: set[int] = field(default_factory=set)
    sees_the_layout: bool = False
    is_whole: bool = False


_modules: dict[str, _Module] = {}
_noted: set[int] = set()
"""The ids of code that counts as used, whatever its header says."""
_headers_tell = False
_caches: list[int] = []
"""From Python 3.12, this word of a header points to the cached bytecode, which the cached names follow."""
_overlay: tuple[str, ...] = ()


def start(overlay: Iterable[str]) -> None:
    """`overlay` holds the paths from which the side's own compiler is loaded."""
    global _headers_tell, _overlay
    _overlay = tuple(overlay)
    if monitoring := getattr(sys, "monitoring", None):
        monitoring.restart_events()  # From now on, each code object takes a new version number as it first runs.
    _caches[:] = [at for at, word in _written_by(lambda code: code.co_varnames).items() if word > _SMALLEST_ADDRESS]
    _headers_tell = all(map(_written_by, [lambda code: FunctionType(code, {})(0), lambda code: code.co_code]))
    sys.addaudithook(_audit)


def is_followed(path: str) -> bool:
    """Tell whether a file is the side's own, so that a job may depend on just a part of it."""
    name = files.name(path)
    return bool(name and path.startswith("/") and not name.startswith(INSTALLED))


def is_loaded(path: str) -> bool:
    return path in _modules


def read_untraced(path: str | Path) -> bytes:
    """Read a file without making the job depend on its bytes."""
    return Path(f"{UNTRACED}{path}").read_bytes()


def depend_on_bytes(path: str) -> None:
    """Make the job depend on all of a module's file, by letting the tracer see it opened."""
    if (module := _modules.get(path)) and not module.is_whole:
        module.is_whole = True
        Path(path).open("rb").close()


def loaded(path: str, source: bytes, code: CodeType) -> None:
    """Follow a module's code, which must come straight from `marshal.loads`."""
    digest = hashlib.sha256(source).hexdigest()
    module = _modules.setdefault(path, _Module(files.name(path) or path, digest, path.startswith(_overlay)))
    if module.digest != digest:
        depend_on_bytes(path)
    module.unused += map(LoadedCode, nested(code))


def note(code: CodeType) -> None:
    _noted.add(id(code))


def so_far() -> list[UsedModule]:
    for module in _modules.values():
        if found := set(filter(LoadedCode.is_used, module.unused)):
            used = [each.code for each in found]
            module.unused = [each for each in module.unused if each not in found]
            module.used.update(code.co_firstlineno for code in used if code.co_flags & CO_OPTIMIZED)
            module.sees_the_layout |= any(not _SEES_THE_LAYOUT.isdisjoint(code.co_names) for code in used)
    exact = any(module.sees_the_layout and not module.is_compiler for module in _modules.values())
    return [UsedModule(each.name, each.digest, sorted(each.used), exact) for each in _modules.values()]


def callbacks() -> list[Callable[..., Any]]:
    return [_audit]


def _header(code: CodeType) -> "array[int]":
    """Read a header, but not whether the names of its variables were asked for. `inspect.signature` does that."""
    words = array("L", _Header.from_address(id(code) + object.__basicsize__).raw)
    for at in _caches:
        words[at] = words[at] and ctypes.c_size_t.from_address(words[at]).value
    return words


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from nested(constant)


def _written_by(use: Callable[[CodeType], object]) -> dict[int, int]:
    """Return the words of a function's header that one use of it changes, by their positions."""
    _, code = nested(marshal.loads(marshal.dumps(compile("def trial(x): pass", "<trial>", "exec"))))
    before = _header(code)
    use(code)
    return {at: word for at, word in enumerate(_header(code)) if word != before[at]}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    """Count a function as used once the project takes its `__code__`, which shows its names and its constants."""
    if event == "object.__getattr__" and arguments[1] == "__code__":
        caller = sys._getframe(1).f_globals
        if caller is not globals() and (module := _modules.get(caller.get("__file__", ""))) and not module.is_compiler:
            note(arguments[0].__code__)
