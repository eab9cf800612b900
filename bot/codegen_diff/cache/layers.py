"""Reuse a result for as long as nothing that it touched has changed.

A result rests on three layers of dependencies: the worker's start, the import of the fixture file, and the case itself.
A layer maps names of paths to their states. Paths within a side are named relative to it, so a result serves any
checkout in which those paths are the same: the other side, another commit, another clone. Of the side's own Python
modules a layer holds only that they are there, and `modules` says how much of their code counts.
"""

import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from codegen_diff.cache import reuse
from codegen_diff.cache.modules import Modules, UsedCode
from codegen_diff.cache.states import MISSING, Links, States
from codegen_diff.pool.side import Side
from codegen_diff.records.modules import UsedModule
from codegen_diff.records.protocol import DISTRIBUTIONS, Trace, source_of_bytecode
from codegen_diff.resources import PACKAGE
from codegen_diff.store import Store

_PACKAGE = str(PACKAGE)
# These hold the machine's own state, which every process reads and no generated code shows.
_MACHINE = re.compile(
    r"/(?:proc|sys|run|var/run|dev(?!/shm/(?!sem\.|__KMP|cuda))|usr/share/(?:locale|zoneinfo)|usr/lib/locale)(?:/|$)"
    r"|/etc/(?:passwd|group|nsswitch\.conf|ld\.so\.[a-z]+|localtime)$|.*/glibc-hwcaps/|.*/__pycache__(?:/|$)"
)
_BESIDE_THE_TESTS = re.compile(r"(?:side|suite)/(?:.*/)?test[^/]*\.py")
_LIBRARY = re.compile(r"\.so[.\d]*$")
_PATH, _OPENED, _MODULE, _LISTING, _DISTRIBUTIONS = "P", "O", "M", "L", "D"
Renew = Callable[[bytes, UsedCode], bytes | None]
"""This brings a stored result up to date with the edits to its modules, or returns None if it will not do."""


@dataclass(frozen=True)
class View:
    """How one job names paths."""

    side: Side
    suite: Path
    ours: tuple[str, ...] = ()
    """Scratch and cache folders, on which nothing depends."""
    has_tests: bool = False

    @cached_property
    def _folders(self) -> list[tuple[str, str | None]]:
        overlay = self.side.overlay
        folders: dict[str, str | None] = {
            **dict.fromkeys((*self.ours, _PACKAGE)),
            **{folder: folder for folder in self.side.interpreter.folders},
            **({f"{_PACKAGE}/fixtures": "suite/fixtures"} if self.suite == PACKAGE else {str(self.suite): "suite"}),
            str(self.side.root): "side",
        }
        if overlay:
            folders |= {str(overlay.folder): None, **overlay.installed}
            folders |= {link: f"side/{path}" for link, path in overlay.own.items()}
        return sorted(folders.items(), key=lambda item: -len(item[0]))

    def name(self, path: str) -> str | None:
        """Return the name of `path` in a layer, or None if nothing depends on that path."""
        for folder, name in self._folders:
            if path.startswith(folder) and path[len(folder) : len(folder) + 1] in ("", "/"):
                return name and name + path[len(folder) :]
        return path

    def path(self, name: str) -> str:
        if name.startswith("/"):
            return name
        top, slash, rest = name.partition("/")
        return f"{self.side.root if top == 'side' else self.suite}{slash}{rest}"

    def opened(self, trace: Trace, startup: bool) -> set[str]:
        """Name the paths that a process opened, and the data files that it examined in another checkout.

        `startup` says that the process is a server that belongs to no side yet.
        """
        direct = {*trace.paths}
        return {
            name
            for path in (*trace.opened, *filter(self._is_data_of_another_checkout, trace.paths))
            if (name := self.name(source_of_bytecode(path))) and not _MACHINE.match(name)
            if not (startup and self.is_in_a_checkout(name))
            if path in direct or (self.is_of_the_project(name) and os.path.isfile(path))  # noqa: PTH113
        }

    def _is_data_of_another_checkout(self, path: str) -> bool:
        """Folders and modules do not count, since an import examines them before it is redirected to this side."""
        if path.endswith(".py") or not path.startswith(tuple(map(str, self.side.others))):
            return False
        return self.name(path) == path and self.is_in_a_checkout(path) and not os.path.isdir(path)  # noqa: PTH112

    def is_of_the_project(self, name: str) -> bool:
        """Tell whether `name` lies in this side or in another checkout."""
        return name[0] != "/" or self.is_in_a_checkout(name)

    def is_in_a_checkout(self, name: str) -> bool:
        """Tell whether `name` lies in any checkout, and is no part of an overlaid compiler."""
        if name.startswith("/"):
            installed = name.startswith(self.side.interpreter.folders)
            return not installed and any(f"{name}/".startswith(f"{other}/") for other in self.side.others)
        overlaid = self.side.overlay.own.values() if self.side.overlay else ()
        return not any(f"{name}/".startswith(f"side/{path}/") for path in overlaid)

    def is_build_output(self, link: str) -> bool:
        """Tell whether we made `link`, to give the side a file that was built in another checkout."""
        name = link.removeprefix(str(self.side.root))
        with suppress(OSError):
            return name != link and str(Path(link).readlink()) in (f"{other}{name}" for other in self.side.others)
        return False

    def describe_links(self, links: Iterable[tuple[str, str]]) -> str:
        """Describe the symlinks on the way to a path, in the same way for every checkout that has them."""
        return "".join(
            f" {self.name(link)} -> {text.replace(f'{self.side.root}/', '<side>/')}"
            for link, text in links
            if not self.is_build_output(link)
        )


class Hit(NamedTuple):
    result: bytes
    layers: list[str]
    modules: list[str]
    """The names of the side's modules that its job loaded."""


class _Layer(NamedTuple):
    holds_outside: bool
    """Whether the layer's paths outside the side are unchanged. That is checked only once."""
    inside: dict[str, str]
    opened: list[str]


class Cache:
    def __init__(self, folder: Path) -> None:
        self.store = Store(folder / "store")
        self.modules = Modules(self.store)
        self._lock = threading.Lock()
        self._states = States(folder / "digests")
        self._holds: dict[tuple[str, Side, Path], bool] = {}
        self._layers: dict[str, _Layer] = {}
        self._used: set[str] = set()
        """The layers of every result that was found or kept."""
        self._used_modules: set[str] = set()
        self._unkept: Counter[str] = Counter()
        """How often each key was sought in vain, and no result was kept for it afterwards."""

    def find(self, key: str, view: View, renew: Renew = lambda stored, _: stored) -> Hit | None:
        for variant in self.store.variants(key):
            result, modules, *layers = variant.decode().split()
            holds = all(self.holds(layer, view) for layer in reversed(layers))
            usage = self.modules.usage(modules, view.side) if holds else None
            if usage and (stored := self.store.get(result)) and (data := renew(stored, usage)):
                self.store.used(key, variant)
                self._used.update(layers)
                self._used_modules.update(usage.modules)
                return Hit(data, layers, list(usage.modules))
        with self._lock:
            self._unkept[key] += 1
        return None

    def dependencies(self) -> tuple[set[str], set[str]] | None:
        """Name the paths that this run's results touched, and the folders that they listed, if all are known."""
        stored = [self.store.get(layer) for layer in self._used]
        if +self._unkept or None in stored:
            return None
        names = {name for data in stored if data for name in msgspec.msgpack.decode(data, type=dict[str, str])}
        touched = {name[1:] for name in names} | {f"side/{name}" for name in self._used_modules}
        return touched, {name[1:] for name in names if name[0] in (_LISTING, _DISTRIBUTIONS)}

    def opened(self, layer: str) -> list[str]:
        """Name the files that were opened in a layer that `find` has returned."""
        return self._layers[layer].opened

    def keep(
        self, key: str, view: View, layers: list[str], result: bytes, modules: Collection[UsedModule] = ()
    ) -> None:
        if (entry := self.modules.keep(modules, view.side)) is None:
            return
        self.store.add(key, " ".join([self.store.put(result), entry, *layers]).encode())
        with self._lock:
            self._used.update(layers)
            self._used_modules.update(module.name for module in modules)
            self._unkept[key] -= 1

    def layer(self, trace: Trace, view: View, since_ns: int, startup: bool = False) -> str | None:
        """Store what a process depends on. Return None if that is not fully known, or changed while the process ran.

        `startup` says that the process is a server that belongs to no side yet.
        """
        if not reuse.is_whole(trace):
            return None
        opened = view.opened(trace, startup)
        paths = {name for path in trace.paths if (name := view.name(path))}
        # For a program that the compiler started, only the project's files count. The rest is in the key.
        paths |= {name for path in trace.indirect if (name := view.name(path)) and view.is_of_the_project(name)}
        modules = {f"side/{module.name}" for module in trace.modules}
        # pytest asks of each `test*` beside its arguments whether it is a folder.
        modules |= {name for name in paths if _BESIDE_THE_TESTS.fullmatch(name)} if view.has_tests else set()
        names = {_OPENED + name for name in opened}
        names |= {(_MODULE if os.path.normpath(name) in modules else _PATH) + name for name in paths - opened}
        names |= {_LISTING + name for path in trace.listed if (name := view.name(path))}
        states, links = {}, Links()
        for name in sorted(names):
            if name.endswith(DISTRIBUTIONS):
                name = _DISTRIBUTIONS + name[1:].removesuffix(DISTRIBUTIONS)
            # An editable install puts a checkout on the path, and the server's imports search it in vain.
            if _MACHINE.match(name[1:]) or (startup and view.is_in_a_checkout(name[1:])):
                continue
            state, changed_ns = self._state(name, view, links)
            if state.startswith(MISSING) and name[1] == "/" and _LIBRARY.search(name):  # The dynamic linker's search.
                continue
            if state.startswith(MISSING) and name[1] != "/":
                changed_ns = max(changed_ns, _folder_changed_ns(view.path(name[1:])))
            if not reuse.is_settled(state, changed_ns, since_ns):
                return None
            states[name] = state
        try:
            return self.store.put(msgspec.msgpack.encode(states))
        except UnicodeError:
            return None

    def holds(self, layer: str, view: View) -> bool:
        """Tell whether every path of a layer is unchanged."""
        memo = (layer, view.side, view.suite)
        # Threads ask about the same large layers at once, and one answer serves them all.
        with self._lock:
            if memo not in self._holds:
                if layer not in self._layers:
                    self._layers[layer] = self._load(layer, view)
                loaded = self._layers[layer]
                self._holds[memo] = loaded.holds_outside and self._all_hold(loaded.inside, view)
        return self._holds[memo]

    def close(self) -> None:
        self._states.save()
        self.store.trim()

    def _load(self, layer: str, view: View) -> _Layer:
        data = self.store.get(layer)
        if data is None:
            return _Layer(False, {}, [])
        states = msgspec.msgpack.decode(data, type=dict[str, str])
        shared = self._all_hold({name: state for name, state in states.items() if name[1] == "/"}, view)
        opened = [sys.intern(name[1:]) for name in states if name[0] == _OPENED]
        return _Layer(shared, {name: state for name, state in states.items() if name[1] != "/"}, opened)

    def _all_hold(self, states: dict[str, str], view: View) -> bool:
        links = Links()
        return all(self._state(name, view, links)[0] == state for name, state in states.items())

    def _state(self, name: str, view: View, links: Links) -> tuple[str, int]:
        kind, path, own = name[0], view.path(name[1:]), name[1] != "/"
        if kind == _DISTRIBUTIONS:
            return self._states.listing(path, view.is_build_output, only=("-info", ".egg"))[0], 0
        state, changed_ns = (
            self._states.listing(path, view.is_build_output) if kind == _LISTING else self._states.of(path, own)
        )
        if kind == _MODULE:
            state = state.rpartition(" ")[2]  # Its mode is left.
        _, passed = links.follow(path)
        if not passed:
            return state, changed_ns
        return state + view.describe_links(passed), max(changed_ns, *(_changed_ns(link) for link, _ in passed))


def _folder_changed_ns(path: str) -> int:
    """Return when the folder of `path` changed. A file that is missing now may have been there for the process."""
    return _changed_ns(path.rpartition("/")[0] + "/")


def _changed_ns(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0
