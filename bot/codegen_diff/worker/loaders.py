"""Find and compile source files for a worker.

Python's own way does not suit a side. It lists each folder that it searches, which would make every case depend on
every file name there; and it trusts bytecode by size and time, which two commits can share.
"""

import _imp
import hashlib
import marshal
import os
import sys
from contextlib import suppress
from importlib import machinery, metadata, util
from pathlib import Path
from types import CodeType
from typing import Any

from codegen_diff.harness.reach import missed_imports
from codegen_diff.harness.usage import functions
from codegen_diff.records.protocol import DISTRIBUTIONS

_bytecode = Path()
_sides: list[str] = []


def install(bytecode: Path) -> None:
    """From now on, write no bytecode into the project or its environment, yet compile no file twice."""
    global _bytecode
    _bytecode = bytecode
    bytecode.mkdir(parents=True, exist_ok=True)
    sys.dont_write_bytecode = True
    sys.path_hooks.insert(0, _finder_for)
    sys.path_importer_cache.clear()
    _search_distributions_quietly()


def own(*folders: str) -> None:
    """Treat what lies under `folders` as a side's code."""
    _sides.extend(folder + "/" for folder in folders)
    for entry in [entry for entry in sys.path_importer_cache if _is_own(entry)]:
        del sys.path_importer_cache[entry]


def searched() -> list[str]:
    """Return the folders of a side that imports have looked in."""
    return [folder for folder, finder in sys.path_importer_cache.items() if isinstance(finder, _ProbingFinder)]


def for_file(name: str, path: str) -> machinery.SourceFileLoader | None:
    return _Loader(name, path) if path.endswith(".py") else None


def _is_own(path: str) -> bool:
    return (path + "/").startswith(tuple(_sides)) and "/site-packages" not in path


class _Loader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        missed_imports.note(fullname)  # If the module raises, it never joins `sys.modules`.
        if not _is_own(self.path) and os.access(util.cache_from_source(self.path), os.R_OK):
            return super().get_code(fullname)
        is_followed = functions.is_followed(self.path)
        source = functions.read_untraced(self.path) if is_followed else self.get_data(self.path)
        code: CodeType = marshal.loads(_compiled(source, self.path))
        _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
        if is_followed:
            functions.loaded(self.path, source, code)
        return code


def _compiled(source: bytes, path: str) -> bytes:
    entry = _bytecode / hashlib.sha256(util.MAGIC_NUMBER + bytes([sys.flags.optimize]) + source).hexdigest()
    with suppress(OSError):
        stored = entry.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    data = marshal.dumps(compile(source, path, "exec", dont_inherit=True))
    with suppress(OSError):  # A torn entry fails its checksum.
        entry.write_bytes(hashlib.sha256(data).digest() + data)
    return data


class _EveryName(frozenset[str]):
    def __contains__(self, name: object) -> bool:
        return True


class _ProbingFinder(machinery.FileFinder):
    """Asks the file system about each name, in place of listing the folder."""

    def _fill_cache(self) -> None:
        self._path_cache = _EveryName()


def _finder_for(path: str) -> machinery.FileFinder:
    if not Path(path or ".").is_dir():
        raise ImportError("only folders are supported", path=path)
    return (_ProbingFinder if _is_own(path) else machinery.FileFinder)(
        path,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_Loader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def _search_distributions_quietly() -> None:
    """Hide from the tracer that `importlib.metadata` lists each folder, since only the `*-info` entries matter."""
    searcher = getattr(metadata, "FastPath", None)
    if searcher is None or not hasattr(searcher, "children"):
        return
    list_children = searcher.children

    def children(folder: Any) -> Any:
        if not _is_own(folder.root):
            return list_children(folder)
        os.access(folder.root + DISTRIBUTIONS, os.F_OK)
        try:
            return list_children(folder)
        finally:
            os.access(folder.root + DISTRIBUTIONS, os.F_OK)

    searcher.children = children
