"""Find a side's fixture files, without running any."""

import ast
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.pool.side import FixtureFile
from codegen_diff.records import recorded_graphs
from codegen_diff.records.cases import BUILT_IN
from codegen_diff.resources import shipped

_MAX_FILE_BYTES = 16 << 20
# torch writes these beside a recorded graph. They are not Python, though they look like it.
_BESIDE_A_RECORDING = ("fx_graph_readable.py", "fx_graph_transformed.py")
_SAYS_NOTHING = re.compile(r"^fixtures/|(?<![^/])(?:torch_compile_debug|torchinductor)/|/fx_graph_runnable$")
_RUN = re.compile(r"(?<![^/])run_[\d_]+-pid_\d+/")


def fixture_files(root: Path, folders: Iterable[str], builtin: bool) -> list[FixtureFile]:
    files: dict[str, FixtureFile] = {}
    found = [file for folder in folders for file in _search(root, root / folder, "")]
    if builtin:
        found += _search(shipped("fixtures").parent, shipped("fixtures"), BUILT_IN)
    for file in _without_runs(found):
        if (first := files.setdefault(file.name, file)).path != file.path:
            raise UsageError(f"{first.path} and {file.path} would give their cases the same ids.", "Rename one.")
    return list(files.values())


def _search(suite: Path, folder: Path, prefix: str) -> Iterator[FixtureFile]:
    top = folder.parent if folder.is_file() else folder
    reader = _Reader(suite, top)
    for path in files_in(folder, recorded_graphs.SUFFIXES):
        data, file = _head(path), path.relative_to(suite)
        if recorded_graphs.is_recorded(path, data):
            name = _SAYS_NOTHING.sub("", file.with_suffix("").as_posix())
            yield FixtureFile(suite, file.as_posix(), prefix + name, recorded_graphs.device_of(data) != "cpu")
        elif path.suffix != ".txt" and path.name not in _BESIDE_A_RECORDING and reader.uses_decorator(path):
            name = path.relative_to(top).with_suffix("").as_posix()
            gpu = re.search(rb"(?i)cuda|triton|\bcute\b|nvfuser", data) is not None
            yield FixtureFile(suite, file.as_posix(), prefix + name, gpu)


def _without_runs(files: list[FixtureFile]) -> list[FixtureFile]:
    """Drop the run's folder from each recording's name that stays unique without it. So a new run keeps its ids."""
    short = {file.name: _RUN.sub("", file.name) for file in files}
    uses = Counter(short.values())
    return [replace(file, name=short[file.name]) if uses[short[file.name]] == 1 else file for file in files]


def files_in(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    """List the files with one of `endings` under `folder`. If that is a file, list it whatever its name."""
    return [folder] if folder.is_file() else sorted(_walk(folder, endings))


def _walk(folder: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__pycache__"))
            and not real.is_relative_to(Path(parent, name).resolve())
            and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        paths = (Path(parent, name) for name in files if name.endswith(endings) and not name.startswith("."))
        yield from (path for path in paths if path.is_file())


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_FILE_BYTES)


def _outline(path: Path) -> tuple[list[str], bool]:
    """Return the dotted names that a file imports, and whether it has a `@fixture` that is not pytest's.

    A file that does not parse may be a fixture file if it has any decorator. The worker then says what is wrong.
    """
    data = _head(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(data)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ["codegen_diff"] * (b"codegen_diff" in data), b"@" in data
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            names += [source, *(source + "." * bool(node.module) + alias.name for alias in node.names)]
    decorators = (getattr(each, "func", each) for node in nodes for each in getattr(node, "decorator_list", ()))
    from_pytest = any(re.fullmatch(r"pytest\w*\.fixture", name) for name in names)
    return names, not from_pytest and any(getattr(each, "id", "") == "fixture" for each in decorators)


class _Reader:
    """This tells fixture files from helpers and data, without running any."""

    def __init__(self, suite: Path, folder: Path) -> None:
        self._suite = suite
        self._folder = folder
        self._tops = [path for path in suite.iterdir() if path.is_dir() and not path.name.startswith(".")]
        self._outline = cache(_outline)
        self._files_of = cache(self._find)
        self._dead_ends: set[Path] = set()

    def uses_decorator(self, path: Path) -> bool:
        """Tell whether a file imports the decorator: itself, through helpers beside it, or from a project's module."""
        if self._outline(path)[1]:
            return True
        reached = [path]
        for file in reached:
            names = self._outline(file)[0]
            if any(name.partition(".")[0] == "codegen_diff" for name in names):
                return True
            if file.is_relative_to(self._folder):
                imported = {found for name in names for found in self._files_of(name, file.parent)}
                reached += imported.difference(self._dead_ends, reached)
        self._dead_ends.update(reached)
        return False

    def _find(self, module: str, importer: Path) -> list[Path]:
        """List the files that `module` may name. As on a worker's path, the project shadows a helper of that name."""
        name = module.lstrip(".")
        around = [folder for folder in (importer, *importer.parents) if folder.is_relative_to(self._suite)]
        dots, stem = len(module) - len(name), name.replace(".", "/")
        for folders in [around[dots - 1 : dots]] if dots else [[self._suite, self._suite / "src"], around + self._tops]:
            paths = (f"{folder}/{stem}{ending}" for folder in folders for ending in (".py", "/__init__.py"))
            if found := [Path(path) for path in paths if os.access(path, os.R_OK) and Path(path).is_file()]:
                return found
        return []
