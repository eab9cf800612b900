"""What the comparison as a whole could not see. A gap that would make it a false pass is an error."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from codegen_diff.errors import UsageError
from codegen_diff.pool.side import Side
from codegen_diff.records.captures import Failed
from codegen_diff.settings import Settings
from codegen_diff.sides import environment
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import Sides
from codegen_diff.suite.cases import Entry


def warnings(sides: Sides) -> list[str]:
    return [*_unbuilt(sides), *_unusable_settings(sides), *_dropped_variables()]


def require_fixture_folders(head: Side) -> None:
    """The cases under a misspelt folder would never run. Only the default may be absent."""
    folders = head.settings.fixtures
    for folder in folders if folders != Settings().fixtures else ():
        if not (head.root / folder).exists():
            raise UsageError(
                f"The setting `fixtures` names {folder!r}, which {head.name} does not have.",
                "Name folders or files, from the repository's root and without wildcards.",
            )


def require_ignored_files(unopened: Iterable[Entry]) -> None:
    """A base that lacks a generated file would make every case read as fixed, whatever became of its code."""
    for entry in unopened:
        side = entry.side
        wanted = _wanted_files(entry.known, side) if isinstance(entry.known, Failed) else []
        checkout = side.checkout
        if wanted and checkout != side.root and not side.settings.setup:
            files = [file for file in Repository.find(checkout).ignored(wanted) if not (side.root / file).exists()]
            if files:
                raise UsageError(
                    f"{entry.case.file or 'The tests'} cannot be imported on {side.name} without {files[0]}, "
                    "which git ignores.",
                    f'Lend it to both sides in the settings, as in build-outputs = ["{files[0]}"].',
                )


def _wanted_files(failure: Failed, side: Side) -> list[str]:
    """Return patterns for the files whose absence would explain `failure`."""
    if file := failure.missing_file:
        return [] if ".." in file or file.startswith("/") else [file]
    if not failure.missing_module:
        return []
    module = failure.missing_module.replace(".", "/")
    stems = [PurePosixPath(folder, module) for folder in side.settings.pythonpath]
    return [f"{stem}{ending}" for stem in stems for ending in (".py", ".so", ".*.so", "/__init__.py")]


def _unbuilt(sides: Sides) -> Iterator[str]:
    if sides.head.settings.build_outputs and not sides.lent:
        yield "No ignored file in the working tree matches `build-outputs`. Build the project first."


def _unusable_settings(sides: Sides) -> Iterator[str]:
    if sides.unusable_settings:
        yield f"{sides.unusable_settings} Both sides used head's settings, with a gate no looser than the default."


def _dropped_variables() -> Iterator[str]:
    if names := environment.dropped_compiler_settings():
        yield (
            f"The environment sets {some(names)}, which no case sees, so that no result depends on a shell. "
            "Use the fixture's `options`, or set the variable in the fixture file."
        )


def some(paths: list[str]) -> str:
    """Name the first few of `paths`, and count the rest."""
    return ", ".join(f"`{path}`" for path in paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")
