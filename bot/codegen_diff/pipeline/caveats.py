"""What the comparison as a whole could not see. A gap that would make it a false pass is an error."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from codegen_diff.capture import environment
from codegen_diff.capture.side import Side
from codegen_diff.checkout.git import Repository
from codegen_diff.errors import UsageError
from codegen_diff.pipeline.sides import Sides
from codegen_diff.pipeline.suite import Entry
from codegen_diff.settings import Settings

_NATIVE = {".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".pyx", ".rs", ".td", ".cmake"}


def warnings(sides: Sides, packages: Mapping[str, set[str]]) -> list[str]:
    return [
        *_installed_copies(sides, packages),
        *_native_sources(sides),
        *_unusable_settings(sides),
        *_dropped_variables(),
    ]


def untested(sides: Sides) -> list[str]:
    """Return the warnings that say a side did not run its own code. They make the comparison incomplete."""
    return [*_submodules(sides)]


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
        wanted = _wanted_files((entry.error or "").partition("\n")[0], side)
        checkout = side.checkout
        if wanted and checkout != side.root and not side.settings.setup:
            files = [file for file in Repository.find(checkout).ignored(wanted) if not (side.root / file).exists()]
            if files:
                raise UsageError(
                    f"{entry.case.file or 'The tests'} cannot be imported on {side.name} without {files[0]}, "
                    "which git ignores.",
                    f'Lend it to both sides in the settings, as in build-outputs = ["{files[0]}"].',
                )


def _wanted_files(error: str, side: Side) -> list[str]:
    """Patterns for the files whose absence would explain `error`."""
    if found := re.search(r"No such file or directory: '([^/'][^']*)'", error):
        return [] if ".." in found[1] else [found[1]]
    found = re.search(r"No module named '([\w.]+)'|cannot import name '(\w+)' from [a-z ]*'([\w.]+)'", error)
    if not found:
        return []
    module = (found[1] or f"{found[3]}.{found[2]}").replace(".", "/")
    stems = [PurePosixPath(folder, module) for folder in side.settings.pythonpath]
    return [f"{stem}{ending}" for stem in stems for ending in (".py", ".so", ".*.so", "/__init__.py")]


def _installed_copies(sides: Sides, packages: Mapping[str, set[str]]) -> Iterator[str]:
    """A changed file whose package both sides imported from somewhere else was never tested."""
    head = sides.head
    if head.settings.setup:
        return
    overlaid = list(head.overlay.own.values()) if head.overlay else []
    copies = {
        path: copy
        for path in sides.changes.paths
        if path.endswith(".py")
        and not any(PurePosixPath(path).is_relative_to(folder) for folder in overlaid)
        and (copy := _copy_of(path, sides, packages))
    }
    if copies and overlaid:
        yield f"The overlay does not cover {_some(list(copies))}, so the installed version ran on both sides."
    elif copies:
        path, (package, folder, installed) = next(iter(copies.items()))
        if package in ("torch", "torchgen", "triton", "functorch"):
            fix = 'Name what to take from the checkout, as in overlay = ["torch._inductor"], or build with `setup`.'
        else:
            fix = f'Add its folder to the settings, as in pythonpath = ["{folder}"], or install it with `setup`.'
        raise UsageError(
            f"{path} changed, but both sides imported {package} from {installed}, so the change was not tested.", fix
        )


def _copy_of(path: str, sides: Sides, packages: Mapping[str, set[str]]) -> tuple[str, str, Path] | None:
    """If `path` is a file of an imported package that came from elsewhere: that package, its folder here, and there."""
    parts = PurePosixPath(path).parts
    for depth, part in enumerate(parts):
        folder = PurePosixPath(*parts[:depth])
        if depth and (sides.head.root / folder / "__init__.py").exists():
            return None
        package = part.removesuffix(".py")
        for file in sorted(packages.get(package, ())):
            installed = Path(file).parent.parent if Path(file).name == "__init__.py" else Path(file).parent
            counterpart = installed.joinpath(*parts[depth:])
            if counterpart.is_file() and _resembles(counterpart, path, sides):
                return package, str(folder), installed
    return None


def _resembles(counterpart: Path, path: str, sides: Sides) -> bool:
    """So that a namesake, such as a `tests/numpy/` folder, is not taken for a copy."""
    theirs = set(counterpart.read_text(errors="replace").splitlines()) - {""}
    versions = (set(sides.changes.text(side, path).splitlines()) - {""} for side in ("base", "head"))
    return any(ours and 2 * len(ours & theirs) >= len(ours) for ours in versions)


def _native_sources(sides: Sides) -> Iterator[str]:
    head = sides.head
    overlaid = list(head.overlay.own.values()) if head.overlay else []
    native = [
        path
        for path in map(PurePosixPath, sides.changes.paths)
        if (path.suffix in _NATIVE or path.name == "CMakeLists.txt") and not any(map(path.is_relative_to, overlaid))
    ]
    if native and (overlaid or head.settings.build_outputs):
        using = "the installed wheel" if overlaid else "the working tree's build outputs"
        yield f"Native sources changed ({_some(list(map(str, native)))}), but both sides ran {using}."
    if head.settings.build_outputs and not sides.lent:
        yield "No ignored file in the working tree matches `build-outputs`. Build the project first."


def _submodules(sides: Sides) -> Iterator[str]:
    if moved := [path for path in sides.absent_submodules if path in sides.changes.paths]:
        yield f"A submodule that is not checked out changed ({_some(moved)}). Run `git submodule update --init`."


def _unusable_settings(sides: Sides) -> Iterator[str]:
    if sides.unusable_settings:
        yield f"{sides.unusable_settings} Both sides used head's settings, with a gate no looser than the default."


def _dropped_variables() -> Iterator[str]:
    if names := environment.dropped_compiler_settings():
        yield (
            f"The environment sets {_some(names)}, which no case sees, so that no result depends on a shell. "
            "Use the fixture's `options`, or set the variable in the fixture file."
        )


def _some(paths: list[str]) -> str:
    return ", ".join(f"`{path}`" for path in paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")
