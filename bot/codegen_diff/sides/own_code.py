"""Judge from the files that were really opened whether each side ran its own code."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from codegen_diff import gate
from codegen_diff.cache.session import Session
from codegen_diff.errors import UsageError
from codegen_diff.report.schema import CaseResult
from codegen_diff.sides import lfs
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import Sides
from codegen_diff.sides.provenance import Provenance, files_that_differ, is_same
from codegen_diff.words import names

_NATIVE = {".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".pyx", ".rs", ".td", ".cmake"}
_DOCS = {".md", ".rst", ".ipynb", ".png", ".jpg", ".gif", ".svg"}
_NEVER_BUILT = {"doc", "docs", ".github", ".gitignore", "LICENSE", "codegen-diff.toml"}


@dataclass(frozen=True)
class Gap:
    text: str
    untested: bool
    """A part of the change was surely not tested, which makes the comparison incomplete."""


def gaps(sides: Sides, session: Session, cases: list[CaseResult]) -> list[Gap]:
    """Say where a side did not run its own code. Raise if an installed copy of the project hid the change."""
    judge = _Judge(sides, session)
    return [
        *judge.installed_copies(),
        *judge.other_copies(),
        *judge.working_tree_files(),
        *judge.build_outputs(),
        *judge.ignored_files(cases),
        *judge.absent_content(),
        *judge.replaced_files(cases),
    ]


class _Judge:
    def __init__(self, sides: Sides, session: Session) -> None:
        self._sides = sides
        self._roots = sides.base.root, sides.head.root
        self._both = [Provenance(side, session.opened_files(side)) for side in (sides.base, sides.head)]
        self._own = self._both[0].own | self._both[1].own
        self._overlaid = list(sides.head.overlay.own.values()) if sides.head.overlay else []
        changed = files_that_differ(sides.changes.paths, self._roots)
        self._changed = [path for path in changed if not any(map(PurePosixPath(path).is_relative_to, self._overlaid))]
        self._explained: set[str] = set()
        """The changed files that a gap has named already."""

    def installed_copies(self) -> Iterator[Gap]:
        """Find changed files that were never tested, because a side imported their package from somewhere else."""
        copies = {
            path: copy
            for path in self._changed
            for seen in self._both
            if (copy := seen.copy_of(path, self._roots)) and not _agrees(seen.side.root / path, copy.installed)
        }
        self._explained.update(copies)
        if copies and self._overlaid:
            text = f"The overlay does not cover {names(list(copies))}, so the installed version ran on both sides."
            yield Gap(text, untested=False)
        elif copies:
            copy = next(iter(copies.values()))
            fix = f'Add its folder to the settings, as in pythonpath = ["{copy.folder}"], or install it with `setup`.'
            if copy.package in ("torch", "torchgen", "triton", "functorch"):
                fix = 'Name what to take from the checkout, as in overlay = ["torch._inductor"], or build with `setup`.'
            raise UsageError(
                f"{copy.path} changed, but both sides imported {copy.package} from {copy.site}, "
                "so the change was not tested.",
                fix,
            )

    def other_copies(self) -> Iterator[Gap]:
        """Find changed files that a side read from elsewhere in the other side's version, as from `share/`."""
        copied = [
            path
            for path in self._changed
            if path not in self._own and path not in self._explained
            if all((root / path).is_file() and (root / path).stat().st_size for root in self._roots)
            if any(
                seen.has_read_as(path, other / path)
                for seen, other in zip(self._both, reversed(self._roots), strict=True)
            )
        ]
        self._explained.update(copied)
        if copied:
            yield Gap(
                f"The cases read a copy of {names(copied)} from outside the repository, so its change was not tested. "
                "Read it by a path relative to the project, or have `setup` install it for each side.",
                untested=True,
            )

    def working_tree_files(self) -> Iterator[Gap]:
        """Find files that a side read from the working tree, as by an absolute path, in place of its own version."""
        for seen in self._both:
            root, checkout = seen.side.root, seen.side.checkout
            versioned = (path for path in seen.from_working_tree if self._is_versioned(path))
            paths = sorted(path for path in versioned if not is_same(root / path, checkout / path))
            paths += sorted(path for path in seen.sought_in_working_tree if _is_found_otherwise(path, root, checkout))
            if paths:
                self._explained.update(paths)
                yield Gap(
                    f"On {seen.side.name}, the cases read {names(paths)} from the working tree, which has another "
                    "version. Name the file relative to `__file__` or to the working directory.",
                    untested=True,
                )

    def build_outputs(self) -> Iterator[Gap]:
        """Find changes that a build shared by both sides may hide.

        Nothing says which files it was built from, so all count but docs and the Python files that the cases import.
        """
        linked = {path for seen in self._both for path in seen.from_working_tree if not self._is_versioned(path)}
        installed = self._both[0].installed_from_checkout() & self._both[1].outside
        outputs = [*sorted(linked), *sorted({Path(file).name for file in installed})]
        inputs = [path for path in self._changed if path not in self._explained and self._may_be_built(path)]
        native = [path for path in inputs if Path(path).suffix in _NATIVE or Path(path).name == "CMakeLists.txt"]
        built = "the working tree's build outputs" if linked else "an installed build of the project"
        if native and (outputs or self._overlaid):
            using = "the installed wheel" if self._overlaid else built
            text = f"Native sources changed ({names(native)}), but both sides ran {using}."
            yield Gap(text, untested=not self._overlaid)
        if outputs and (others := [path for path in inputs if path not in native]):
            yield Gap(
                f"The cases read {names(outputs)} from {built}. If the build uses {names(others)}, that change was not "
                "tested. `setup` builds each side.",
                untested=False,
            )

    def ignored_files(self, cases: list[CaseResult]) -> Iterator[Gap]:
        """Find ignored files that head read and base lacks. They make the sides differ by more than the change."""
        base, head = self._both
        if head.side.root != head.side.checkout:
            return
        facts = map(gate.facts_of, cases)
        uncompared = any(fact.base and fact.head and fact.base.ran != fact.head.ran == "captured" for fact in facts)
        # The metadata of an editable install is opened by any search for plugins.
        read = (path for path in head.own if uncompared or "-info/" not in path)
        lacking = {path for path in read if not (base.side.root / path).exists()} - base.from_working_tree
        if ignored := Repository.find(head.side.root).ignored_among(lacking - set(self._changed)):
            yield Gap(
                f"Only head read {names(ignored)}, which git ignores, so base ran without. "
                f'Give it to both sides in the settings, as in `build-outputs = ["{ignored[0]}"]`.',
                untested=uncompared,
            )

    def absent_content(self) -> Iterator[Gap]:
        """Find changes whose content git does not hold itself, and that was never fetched."""
        if moved := [path for path in self._sides.absent_submodules if path in self._sides.changes.paths]:
            text = f"A submodule that is not checked out changed ({names(moved)}). Run `git submodule update --init`."
            yield Gap(text, untested=True)
        for seen in self._both:
            if pointers := [path for path in self._changed if path in seen.own and lfs.pointer(seen.side.root / path)]:
                text = f"On {seen.side.name}, the cases read a Git LFS pointer in place of {names(pointers)}."
                yield Gap(f"{text} Run `git lfs fetch` for that commit.", untested=True)

    def replaced_files(self, cases: list[CaseResult]) -> Iterator[Gap]:
        """Find changes to helpers and data that `--current-fixtures` hid. A package's module may be code under test."""
        read = self._own - {case.file for case in cases}
        if paths := [path for path in self._sides.replaced if path in read]:
            modules = [self._roots[1] / path for path in paths if path.endswith(".py")]
            yield Gap(
                f"Both sides read the working tree's {names(paths)}, so a change there was not compared. "
                "Keep the code under test outside the fixture folders.",
                untested=any(module.with_name("__init__.py").exists() for module in modules),
            )

    def _is_versioned(self, path: str) -> bool:
        """Tell whether a side has its own version of `path`, and not just a symlink to a build output."""
        roots = (seen.side.root for seen in self._both if seen.side.root != seen.side.checkout)
        checked_out = any((root / path).is_file() and (root / path).resolve().is_relative_to(root) for root in roots)
        return checked_out or path in self._sides.changes.paths

    def _may_be_built(self, path: str) -> bool:
        file = PurePosixPath(path)
        imported = file.suffix == ".py" and path in self._own
        return not (imported or file.suffix in _DOCS or file.parts[0] in _NEVER_BUILT)


def _is_found_otherwise(path: str, root: Path, checkout: Path) -> bool:
    """Tell whether a side has a file that `checkout` lacks, or lists a folder differently, ignored files aside."""
    ours, theirs = ({entry.name for entry in (top / path).glob("*")} for top in (root, checkout))
    differing = {str(PurePosixPath(path, name)) for name in (ours ^ theirs) - {".git", "__pycache__"}}
    return (root / path).is_file() or bool(differing.difference(Repository.find(checkout).ignored_among(differing)))


def _agrees(own: Path, installed: Path) -> bool:
    return is_same(own, installed) or not (own.exists() or installed.exists())
