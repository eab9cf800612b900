"""Make a process import one side's code and no other checkout's, and check that it did."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

from codegen_diff.harness.places import is_installed
from codegen_diff.harness.usage import functions
from codegen_diff.records import recorded_graphs
from codegen_diff.records.protocol import Job
from codegen_diff.worker import loaders

_PREFIX = os.path.realpath(sys.prefix)
# A strict editable install by setuptools is a folder of links to the sources, which only the user's checkout has.
_LINK_TREE = "/build/__editable__."
_OURS = ("codegen_diff", "__main__", "__mp_main__")
preloaded: set[str] = set()
"""The top-level packages that the server loaded, before any code of the project ran."""
_seen: set[str] = set()
_unchecked: dict[str, str] = {}
"""The files of modules that are not installed in the environment, until `require_own_modules` has checked them."""


class WrongCheckoutError(Exception):
    """Code came from somewhere other than the side under test."""


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def is_recorded(job: Job) -> bool:
    """Say whether the job's file is a graph that torch recorded."""
    path = Path(job.suite, job.file)
    return job.tests is None and recorded_graphs.is_recorded(path, functions.read_untraced(path))


def package_above(job: Job) -> Path | None:
    """Return the nearest folder with an `__init__.py` that holds the job's file, below the checkout's root."""
    folders = (Path(job.suite, folder) for folder in Path(job.file).parents[:-1])
    return next((folder for folder in folders if (folder / "__init__.py").is_file()), None)


def _helpers(job: Job) -> Path | None:
    return package_above(job) if is_recorded(job) else Path(job.suite, job.file).parents[job.name.count("/")]


def enter_side(job: Job, overlay: str | None) -> None:
    """Put the side first on the path, and turn every other way to the project towards it."""
    os.chdir(job.root)
    os.environ.update(job.variables)
    finder = _Redirect(job)
    front = [*([overlay] if overlay else []), *job.pythonpath]
    moved = {entry: finder.moved(entry) for entry in sys.path if entry}
    sys.path[:] = dict.fromkeys([*front, *(own or entry for entry, own in moved.items())])
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*front, os.environ.get("PYTHONPATH"), *moved.values()]))
    loaders.own(job.root, job.suite, *job.others)
    if job.others:
        sys.meta_path.insert(0, finder)


def note_loaded() -> None:
    """Note the modules that are loaded, so that a forked process need look only at those that it adds.

    Looking at a module copies its pages, and there are thousands.
    """
    for name in sys.modules.keys() - _seen:
        _seen.add(name)
        file = file_of(sys.modules.get(name))
        if file and isinstance(name, str) and not is_installed(file) and name.partition(".")[0] not in _OURS:
            _unchecked[name] = file


def require_own_modules(job: Job) -> None:
    """Raise if any module came from another checkout."""
    note_loaded()
    finder = _Redirect(job)
    for name, file in _unchecked.items():
        if finder.moved(file):
            raise WrongCheckoutError(
                f"{name} was imported from {file}, which is not this side's checkout. "
                "Remove what loads it by an absolute path or at interpreter start-up."
            )
    _unchecked.clear()


def file_of(module: object) -> str | None:
    """Return the file of an entry of `sys.modules`, which may be any object.

    None of the object's own code runs: a lazy module would import something, and cffi's libraries claim to be modules.
    """
    if not issubclass(type(module), ModuleType):
        return None
    file = vars(ModuleType)["__dict__"].__get__(module).get("__file__")
    return file if type(file) is str and file.startswith("/") else None


class _Redirect:
    """Catches what an editable install's finder, or a changed `sys.path`, finds in another checkout."""

    def __init__(self, job: Job) -> None:
        self._job = job
        # A borrowed fixture file comes with its helpers.
        self._borrowed = [str(folder)] if job.suite != job.root and (folder := _helpers(job)) else []
        self._real: dict[str, str] = {}

    def moved(self, path: str) -> str | None:
        """Return this side's counterpart of `path`, or None if `path` is in no other checkout."""
        if is_installed(path) or any(inside(path, folder) for folder in self._borrowed):
            return None
        folder, name = os.path.split(path)
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder)
        real = f"{self._real[folder]}/{name}"
        if _LINK_TREE in real and _LINK_TREE in (real := os.path.realpath(real)):
            return None
        # One checkout may lie inside another, so the innermost decides. `pip install -e git+…` clones into the prefix.
        owners = [root for root in (self._job.root, *self._job.others, _PREFIX) if inside(real, root)]
        owner = max(owners, key=len, default=self._job.root)
        is_another = owner != self._job.root and owner in self._job.others
        return self._job.root + real[len(owner) :] if is_another and not is_installed(real) else None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                return self._redirect(spec)
        return None

    def _redirect(self, spec: ModuleSpec) -> ModuleSpec:
        folders = list(spec.submodule_search_locations or [])
        moved_folders = [self.moved(folder) or folder for folder in folders]
        origin = self.moved(spec.origin) if spec.origin and spec.has_location else None
        if origin:
            moved = spec_from_file_location(spec.name, origin, loader=loaders.for_file(spec.name, origin))
            if moved is None or not Path(origin).is_file():
                raise ModuleNotFoundError(
                    f"No module named {spec.name!r} on this side: only another checkout has it. "
                    "If it is a file that git ignores, list it under build-outputs.",
                    name=spec.name,
                )
            spec = moved
        if moved_folders != folders:
            spec.submodule_search_locations = moved_folders
        return spec
