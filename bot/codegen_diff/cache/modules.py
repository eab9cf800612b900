"""Reuse a result after an edit to code that its job loaded and did not use, and move its lines to match."""

import hashlib
import json
import os
import re
import subprocess
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from codegen_diff.cache import edits
from codegen_diff.cache.edits import ModuleEdit
from codegen_diff.pool.side import Side
from codegen_diff.records.modules import UsedModule
from codegen_diff.records.reach import CaseReach, ImportMiss, Watched
from codegen_diff.store import Store

_LOCATION = re.compile(rb'\{"file": ("(?:[^"\\]|\\.)*"), "line": (\d+)\}')
"""This is a `Location` as a worker writes it. Inside a string its quotes would be escaped."""
_NAMED_BY_A_LINE = b"_resume_in_"
_COMPILE = "import sys; compile(sys.stdin.buffer.read(), 'module', 'exec')"


@dataclass(frozen=True)
class UsedCode:
    """This holds the modules that a stored result used, by their names, and the edits since then that it survives."""

    modules: dict[str, UsedModule]
    edited: dict[str, ModuleEdit]

    def result(self, stored: bytes, also_read: str = "") -> bytes | None:
        """Move the locations in a result. Return None if it has an edited file's name elsewhere, maybe with a line."""
        if not self.edited:
            return stored
        text = _LOCATION.sub(b"", stored)
        names = (json.dumps(PurePosixPath(name).name, ensure_ascii=False)[1:-1].encode() for name in self.edited)
        if also_read in self.edited or _NAMED_BY_A_LINE in text or any(name in text for name in names):
            return None

        def move(found: re.Match[bytes]) -> bytes:
            return b'{"file": %s, "line": %d}' % (found[1], self._line(json.loads(found[1]), int(found[2])))

        try:
            return _LOCATION.sub(move, stored)
        except KeyError:
            return None

    def reach(self, stored: CaseReach) -> CaseReach | None:
        def moved(statements: dict[str, list[int]]) -> dict[str, list[int]]:
            return {
                name: [edit.lines[line] for line in lines if line in edit.lines] if edit else lines
                for name, lines in statements.items()
                for edit in [self.edited.get(name)]
            }

        try:
            missed = [
                ImportMiss(each.file, self._line(each.file, each.line), each.module) for each in stored.missed_imports
            ]
        except KeyError:
            return None
        return CaseReach(moved(stored.sought), moved(stored.reached), missed, moved(stored.at_start))

    def _line(self, name: str, line: int) -> int:
        """Raise `KeyError` if it is not known where the line now is."""
        name = name if name.startswith("<") else os.path.normpath(name)
        if name in self.edited:
            return self.edited[name].lines[line]
        is_known = name in self.modules or name.startswith("<")
        if not is_known and any(PurePosixPath(name).name == PurePosixPath(each).name for each in self.edited):
            raise KeyError(name)  # It may be an edited file under another path.
        return line


class Modules:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._digests: dict[tuple[Side, str], str] = {}
        self._kept: set[str] = set()
        self._edits: dict[tuple[str, str, str], ModuleEdit | None] = {}

    def keep(self, modules: Iterable[UsedModule], side: Side) -> str | None:
        """Store the modules with their sources. Return None if one has changed since it was loaded."""
        listed = sorted(modules, key=lambda module: module.name)
        for module in listed:
            if module.digest not in self._kept:
                if _digest(source := _read(side.root / module.name)) != module.digest:
                    return None
                self._store.put(source)
                self._kept.add(module.digest)
        return self._store.put(msgspec.msgpack.encode(listed))

    def usage(self, entry: str, side: Side) -> UsedCode | None:
        """Return what `keep` stored, unless the side has changed any of it that was used."""
        if (data := self._store.get(entry)) is None:
            return None
        modules, edited = msgspec.msgpack.decode(data, type=list[UsedModule]), {}
        for module in modules:
            if self._current(side, module.name) != module.digest:
                edit = None if module.exact else self._edit(module, side)
                if edit is None or not edit.spares(module.functions):
                    return None
                edited[module.name] = edit
        by_name = {module.name: module for module in modules}
        return UsedCode(by_name, edited) if len(by_name) == len(modules) or not edited else None

    def answers(self, usage: UsedCode, reach: CaseReach, watched: Watched, side: Side) -> bool:
        """Tell whether a result says of every watched statement if it was reached. It may come from another diff."""
        for name in watched.keys() & reach.sought.keys():
            if unsought := {first for first, _ in watched[name]} - set(reach.sought[name]):
                module = usage.modules.get(name)
                edit = module and self._edit(module, side)
                if not (module and edit and all(edit.is_unused(line, module.functions) for line in unsought)):
                    return False
        return True

    def forget(self, side: Side) -> None:
        self._digests = {key: digest for key, digest in self._digests.items() if key[0] is not side}

    def _current(self, side: Side, name: str) -> str:
        if (side, name) not in self._digests:
            self._digests[side, name] = _digest(_read(side.root / name))
        return self._digests[side, name]

    def _edit(self, module: UsedModule, side: Side) -> ModuleEdit | None:
        key = (module.digest, self._current(side, module.name), side.interpreter.executable)
        with self._lock:
            if key not in self._edits:
                old, new = self._store.get(module.digest[:40]), _read(side.root / module.name)
                edit = None if old is None or _digest(new) != key[1] else edits.between(old, new)
                self._edits[key] = edit if edit and (old == new or _compiles(new, side)) else None
            return self._edits[key]


def _compiles(source: bytes, side: Side) -> bool:
    """Ask the side's own Python, since a function that never runs can still keep its module from loading."""
    command = [side.interpreter.executable, "-I", "-S", "-c", _COMPILE]
    return not subprocess.run(command, input=source, env=side.env, capture_output=True).returncode


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b"\0"  # No module holds this.


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
