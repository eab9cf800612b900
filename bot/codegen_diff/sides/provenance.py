"""Sort the files that a side opened by where they came from, and find the copies of the project among them."""

import filecmp
import json
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from codegen_diff.cache.states import Links
from codegen_diff.pool.side import Side

_GIT_FILES = {".git", ".gitignore"}
# An installer writes these itself: metadata, and the pointers to an editable project's sources.
_METADATA = re.compile(r"\.dist-info/|\.pth$|^_\w*editable\w*\.py$")
_ARCHIVES = (".egg", ".zip", ".whl", ".pyz")


@dataclass(frozen=True)
class InstalledCopy:
    """A file of the project, and the installed one that stood in for it."""

    path: str
    installed: Path
    package: str
    """The name under which the installed file was imported."""
    folder: str
    """The folder of the project that holds that package."""
    site: Path
    """The folder that holds the installed package."""


class Provenance:
    def __init__(self, side: Side, opened: Iterable[str]) -> None:
        self.side = side
        self.own: set[str] = set()
        """The files of the side itself, relative to its root."""
        self.from_working_tree: set[str] = set()
        """The files of the user's checkout, relative to it, if that checkout is not this side."""
        self.sought_in_working_tree: set[str] = set()
        """The folders that the side listed in the user's checkout, and the files that it looked for in vain."""
        self.outside: set[str] = set()
        """All other files, except those that `setup` built for this side."""
        packages = [Path(side.pythonpath[0])] if side.settings.setup else []
        built = [*side.others, *packages] if packages else []
        roots = sorted({side.root, side.checkout, *built}, key=lambda root: -len(root.parts))
        # An environment may lie inside the checkout, and is no part of the project.
        prefix = Path(side.interpreter.executable).parents[1]
        installed = [*map(Path, side.interpreter.folders), *[prefix] * (side.checkout in prefix.parents)]
        environment = tuple(f"{folder}/" for folder in installed if folder not in packages)

        def root_of(path: str) -> Path | None:
            if path.startswith(environment):
                return None
            return next((root for root in roots if path.startswith(f"{root}/")), None)

        links = Links()
        for path in opened:
            real = links.follow(path)[0]
            root = root_of(f"{real}/")
            if root is None or root_of(f"{path}/") is None:
                self.outside.add(real if root_of(f"{path}/") else os.path.normpath(path))
            name = real.removeprefix(str(root))[1:] or "."
            if root not in (side.root, side.checkout) or not _GIT_FILES.isdisjoint(name.split("/")):
                continue
            if os.path.isfile(real):  # noqa: PTH113 (any error means no)
                (self.own if root == side.root else self.from_working_tree).add(name)
            elif root != side.root:
                self.sought_in_working_tree.add(name)

    def installed_from_checkout(self) -> set[str]:
        """Return the opened files that an installer records as built from the user's checkout (PEP 610)."""
        files: set[str] = set()
        for folder in set(self.side.interpreter.folders):
            for origin in Path(folder).glob("*.dist-info/direct_url.json"):
                with suppress(OSError, ValueError, KeyError):
                    url = urlsplit(json.loads(origin.read_bytes())["url"])
                    if url.scheme == "file" and Path(unquote(url.path)).resolve().is_relative_to(self.side.checkout):
                        names = (row.rsplit(",", 2)[0] for row in origin.with_name("RECORD").read_text().splitlines())
                        files |= {os.path.normpath(f"{folder}/{name}") for name in names if not _METADATA.search(name)}
        return files & self.outside

    def namesakes(self, path: str) -> list[Path]:
        """Return the opened files outside the project that have the name of `path`, which may be a folder's."""
        name = PurePosixPath(path).name
        return [Path(folder, name) for folder in sorted(self._folders_holding.get(name, ()))]

    def has_read_as(self, path: str, file: Path) -> bool:
        """Tell whether this side opened a file named like `path` with the content of `file`, or an archive of one."""
        if any(is_same(file, namesake) and _may_be_installed_as(file, namesake) for namesake in self.namesakes(path)):
            return True
        parts = path.split("/")
        checksums = {checksum for start in range(len(parts)) for checksum in self._archived["/".join(parts[start:])]}
        return bool(checksums) and zlib.crc32(file.read_bytes()) in checksums

    def copy_of(self, path: str, roots: tuple[Path, Path]) -> InstalledCopy | None:
        """Find the installed package or module that this side imported in place of the one that holds `path`.

        For `python/acme/ops/sizes.json`, where `ops` is the outermost folder with an `__init__.py` on either side, it
        looks for an imported `ops` elsewhere, and then for signs that the two share more than their name.
        """
        file = PurePosixPath(path)
        outward = reversed(file.parents[:-1])
        unit = next((up for up in outward if any((root / up / "__init__.py").is_file() for root in roots)), file)
        if unit == file and (file.suffix != ".py" or path in self.own):
            return None
        for installed in self.namesakes(str(unit)):
            if (installed.parent / "__init__.py").exists() or (installed.parent / "os.py").exists():
                continue
            counterpart = installed / file.relative_to(unit)
            if self._is_copy(file, counterpart, unit, installed, roots):
                while unit.parent.name and unit.parent.name == installed.parent.name:  # A namespace package.
                    unit, installed = unit.parent, installed.parent
                return InstalledCopy(
                    path, counterpart, unit.name.removesuffix(".py"), str(unit.parent), installed.parent
                )
        return None

    def _is_copy(
        self, file: PurePosixPath, counterpart: Path, unit: PurePosixPath, installed: Path, roots: tuple[Path, Path]
    ) -> bool:
        if file.suffix != ".py":
            if not counterpart.is_file():  # Most packages leave some files out when they are installed.
                return False
            if str(counterpart) in self.outside:
                return True
        if any(_resembles(root / file, counterpart) for root in roots):
            return True
        siblings = (Path(other) for other in self.outside if other.startswith(f"{installed}/"))
        return any(
            is_same(root / unit / sibling.relative_to(installed), sibling) and _lines(sibling)
            for sibling in siblings
            for root in roots
        )

    @cached_property
    def _archived(self) -> defaultdict[str, set[int]]:
        checksums: defaultdict[str, set[int]] = defaultdict(set)
        for path in (path for path in self.outside if path.endswith(_ARCHIVES)):
            with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
                for member in archive.infolist():
                    checksums[member.filename].add(member.CRC)
        return checksums

    @cached_property
    def _folders_holding(self) -> dict[str, set[str]]:
        holders: defaultdict[str, set[str]] = defaultdict(set)
        for path in self.outside:
            while path:
                path, _, name = path.rpartition("/")
                if path in holders[name]:
                    break
                holders[name].add(path)
        return holders


def is_same(one: Path, other: Path) -> bool:
    """Tell whether both are files, with the same content."""
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False


def _may_be_installed_as(ours: Path, theirs: Path) -> bool:
    """Tell whether a module has the same place in both packages. A build may rename a package, and move other files.

    It tells `lib/ops.py`, installed as `acme/ops.py`, from a file that was once taken from `torch/utils/ops.py`.
    """
    return ours.suffix != ".py" or not _packages_of(ours) or _packages_of(ours)[:-1] == _packages_of(theirs)[:-1]


def _packages_of(module: Path) -> list[str]:
    """Name the packages that hold `module`, the innermost first."""
    return [folder.name for folder in takewhile(lambda folder: (folder / "__init__.py").is_file(), module.parents)]


def files_that_differ(paths: Iterable[str], roots: tuple[Path, Path]) -> Iterator[str]:
    """Yield those of `paths` that are not the same under both roots, with each submodule's files in its place."""
    for path in paths:
        folders = [root / path for root in roots if (root / path).is_dir() and not (root / path).is_symlink()]
        inside = {f"{path}/{entry.name}" for folder in folders for entry in folder.iterdir() if entry.name != ".git"}
        if folders:
            yield from files_that_differ(sorted(inside - {f"{path}/__pycache__"}), roots)
        elif not is_same(roots[0] / path, roots[1] / path):
            yield path


def _resembles(ours: Path, theirs: Path) -> bool:
    """Tell whether half of our lines are theirs too. An installed copy may be of a third commit."""
    lines = _lines(ours)
    return bool(lines) and 2 * len(lines & _lines(theirs)) >= len(lines)


def _lines(file: Path) -> set[bytes]:
    return set(file.read_bytes().splitlines()) - {b""} if file.is_file() else set()
