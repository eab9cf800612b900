"""A side as workers see it, and its fixture files."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from codegen_diff.capture.interpreter import Interpreter
from codegen_diff.capture.overlay import Overlay
from codegen_diff.errors import UsageError
from codegen_diff.resources import shipped
from codegen_diff.settings import Settings

_IMPORTS_US = re.compile(rb"^\s*(?:from|import)\s[^\n#]*\bcodegen_diff\b", re.MULTILINE)
_DECORATOR = re.compile(rb"^[ \t]*@([\w.]+)", re.MULTILINE)
_MAX_FILE_BYTES = 16 << 20


@dataclass(frozen=True)
class FixtureFile:
    suite: Path
    """The checkout that holds it."""
    path: str
    name: str
    """What its cases' ids start with."""
    mentions_gpu: bool = False
    tests: tuple[str, ...] | None = None
    """pytest's arguments, if this stands for a project's tests and not for one file."""


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    root: Path
    settings: Settings
    interpreter: Interpreter
    env: Mapping[str, str]
    pythonpath: tuple[str, ...]
    """Relative to `root`, but for the packages that `setup` installed."""
    others: tuple[Path, ...] = ()
    """Other checkouts of the project, which an editable install may point to."""
    overlay: Overlay | None = None


def fixture_files(root: Path, folders: Iterable[str], builtin: bool) -> list[FixtureFile]:
    files: dict[str, FixtureFile] = {}
    found = [file for folder in folders for file in _search(root, root / folder, "")]
    if builtin:
        found += _search(shipped("fixtures").parent, shipped("fixtures"), "builtin.")
    for file in found:
        if (first := files.setdefault(file.name, file)).path != file.path:
            raise UsageError(f"{first.path} and {file.path} would give their cases the same ids.", "Rename one.")
    return list(files.values())


def _search(suite: Path, folder: Path, prefix: str) -> Iterator[FixtureFile]:
    paths = [folder] if folder.is_file() else sorted(_python_files(folder))
    # Without NULs, so that a file saved as UTF-16 is still known for a fixture file, and Python's refusal is shown.
    texts = {
        path: _head(path).replace(b"\0", b"").removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n") for path in paths
    }
    helpers = {os.fsencode(path.stem) for path, text in texts.items() if _IMPORTS_US.search(text)}
    for path, text in texts.items():
        if _uses_decorator(text, helpers):
            name = path.relative_to(folder.parent if folder.is_file() else folder).with_suffix("").as_posix()
            gpu = re.search(rb"(?i)cuda|triton|nvfuser", text) is not None
            yield FixtureFile(suite, path.relative_to(suite).as_posix(), prefix + name, gpu)


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__pycache__"))
            and not real.is_relative_to(Path(parent, name).resolve())
            and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        paths = (Path(parent, name) for name in files if name.endswith(".py") and not name.startswith("."))
        yield from (path for path in paths if path.is_file())


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_FILE_BYTES)


def _uses_decorator(text: bytes, helpers: set[bytes]) -> bool:
    """Whether a file imports the decorator, or decorates something after importing a helper that does."""
    if _IMPORTS_US.search(text):
        return True
    decorators = _DECORATOR.findall(text)
    if b"fixture" in decorators and not re.search(rb"from pytest import", text):
        return True
    imported = b" ".join(re.findall(rb"^\s*(?:from|import)\s([^\n#]*)", text, re.MULTILINE))
    return bool(decorators) and not helpers.isdisjoint(re.findall(rb"\w+", imported))
