"""Work out which paths of the repository a report depends on, so that the Action can tell when it still holds."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from codegen_diff import settings
from codegen_diff.cache.session import Session
from codegen_diff.cache.states import Links
from codegen_diff.pool.side import Side
from codegen_diff.records.dependencies import Dependencies
from codegen_diff.report.schema import Report
from codegen_diff.sides.prepare import Sides
from codegen_diff.sides.provenance import Provenance

_MEASURED = ("time", "compile-time")


def traced(sides: Sides, session: Session, report: Report) -> Dependencies | None:
    """Return what `report` depends on, or None if the same files might give another report."""
    timed = any(case.tunings or any(found.kind in _MEASURED for found in case.findings) for case in report.cases)
    if timed or report.warnings or session.target.gpu == "real":
        return None
    paths = {settings.FILE, "pyproject.toml"}
    listed, folders, namesakes = set[str](), set[str](), set[str]()
    built = False
    for side in (sides.base, sides.head):
        touched = session.dependencies(side)
        if not touched or side.settings.setup or side.overlay or _has_linked_fixtures(side):
            return None
        paths.update(_in_the_repository(touched[0], side))
        listed.update(_in_the_repository(touched[1], side))
        folders.update(side.settings.fixtures)
        namesakes.update(_names(Provenance(side, session.opened_files(side)).outside))
        built |= _is_installed(side)
    if any(".git" in PurePosixPath(path).parts for path in paths):  # The history differs from commit to commit.
        return None
    return Dependencies(frozenset(paths), frozenset(listed), frozenset(folders), frozenset(namesakes), built)


def _in_the_repository(paths: Iterable[str], side: Side) -> Iterator[str]:
    """Yield each path relative to the checkout that holds it, and so too the path that its links lead to."""
    roots, links = [side.root, side.checkout, *side.others], Links()
    for path in paths:
        for alias in (os.path.normpath(path), links.follow(path)[0]):
            holders = (root for root in roots if f"{alias}/".startswith(f"{root}/"))
            yield from (os.path.relpath(alias, root) for root in holders)


def _has_linked_fixtures(side: Side) -> bool:
    """Tell whether a fixture folder has symlinks, through which the search for fixtures may look anywhere."""
    folders = [side.root / folder for folder in side.settings.fixtures]
    return any(folder.resolve() != folder or any(map(Path.is_symlink, folder.rglob("*"))) for folder in folders)


def _names(files: set[str]) -> Iterator[str]:
    """Yield the name of each file, and of each folder above one that is no subpackage."""
    yield from (PurePosixPath(file).name for file in files)
    folders = {folder for parent in {Path(file).parent for file in files} for folder in (parent, *parent.parents)}
    yield from (folder.name for folder in folders if not (folder.parent / "__init__.py").exists())


def _is_installed(side: Side) -> bool:
    """Tell whether an installer notes that it took a package from the checkout."""
    patterns = ("*.dist-info/direct_url.json", "*.egg-link")
    notes = (note for folder in side.interpreter.folders for name in patterns for note in Path(folder).glob(name))
    locations = (os.fsencode(side.checkout), side.checkout.as_uri().encode())
    return any(location in note.read_bytes() for note in notes for location in locations)
