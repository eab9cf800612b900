"""Have head's captures watch the changed statements, and gather what they saw."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, zip_longest
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from codegen_diff.cache.session import Session
from codegen_diff.compare.reach.changed import Touched, rebinds, touched
from codegen_diff.records.reach import INSTALLED, CaseReach, is_library_code
from codegen_diff.report.schema import CaseResult, ChangedBlock, FailedImport
from codegen_diff.sides.prepare import Sides
from codegen_diff.sides.provenance import is_same


class ChangeWatch:
    """Make this before head's first job. `fixture_files` are left out, as tests are."""

    def __init__(self, sides: Sides, session: Session, fixture_files: Iterable[str]) -> None:
        self._head, self._session, self._fixture_files = sides.head, session, set(fixture_files)
        self._changes, self._overlaid = sides.changes, sides.changes_to_the_overlay
        self._touched = {path: touched(sides.changes, path) for path in sides.changes.paths if self._counts(path)}
        self._names = {path: [path, *self._installed_copies(path)] for path in self._touched}
        watched = {
            name: [(each.statement.lines[0], each.statement.lines[-1]) for each in found]
            for path, found in self._touched.items()
            for name in self._names[path]
            if found
        }
        session.watch(sides.head, watched)

    def blocks(self, cases: Sequence[CaseResult]) -> list[ChangedBlock]:
        """Return head's changed lines, with those that `cases` reached."""
        reaches, blocks = self._reaches(cases), []
        for path, found in self._touched.items():
            at_start = {line for reach in reaches for line in reach.at_start.get(path, ())}
            reached = at_start.union(*(self._ran(reach, path) for reach in reaches))
            for block in _adjacent(found):
                lines = [line for each in block for line in each.lines]
                hit = [line for each in block if each.statement.lines[0] in reached for line in each.lines]
                effective = (each.lines[0] for each in _with_effect(block) if each.statement.lines[0] in at_start)
                blocks.append(
                    ChangedBlock(
                        file=path,
                        name=block[0].statement.name,
                        lines=lines,
                        reached=hit,
                        in_compiler=path in self._overlaid,
                        at_start=list(effective),
                    )
                )
        return blocks

    def with_reach(self, case: CaseResult) -> CaseResult:
        """Say which changed statements a case ran, if the compiler is among what changed."""
        if not (self._overlaid and case.head and not case.head.skipped):
            return case
        reach, changes = self._session.reach(self._head, case.id), self._changes
        unfollowed = [path for path in (case.file, *reach.sought) if path in changes.paths and not self._counts(path)]
        reached = {}
        for path, found in self._touched.items():
            ran = self._ran(reach, path)
            if lines := [each.lines[0] for each in found if each.statement.lines[0] in ran]:
                reached[path] = lines
        return replace(case, reached=reached, unfollowed=sorted({*unfollowed, *self._unfollowed}))

    @cached_property
    def _unfollowed(self) -> list[str]:
        """Return the changed files on which any case may depend in a way that no reached line shows."""
        opened = self._session.opened_files(self._head)
        others = (path for path in self._changes.paths if not path.endswith((".py", ".pyi", ".md")))
        data = [path for path in others if path in self._overlaid or str(self._head.root / path) in opened]
        return data + [path for path in self._overlaid if path.endswith(".py") and rebinds(self._changes, path)]

    def _ran(self, reach: CaseReach, path: str) -> set[int]:
        return {line for name in self._names[path] for line in reach.reached.get(name, ())}

    def failed_imports(self, cases: Sequence[CaseResult]) -> list[FailedImport]:
        """Return the imports that failed in cases which went on without them."""
        sound = [case for case in cases if case.head and not case.head.error]
        missed = {miss for reach in self._reaches(sound) for miss in reach.missed_imports}
        named = {(miss.file.removeprefix(f"{INSTALLED}/"), miss.line, miss.module) for miss in missed}
        return [
            FailedImport(file=file, line=line, module=name)
            for file, line, name in sorted(named)
            if self._counts(file) and not self._is_routine(file, line)
        ]

    def _is_routine(self, file: str, line: int) -> bool:
        """Tell whether an import is an overlay's own and unchanged. A compiler looks for extensions in every run."""
        folders = self._head.overlay.own.values() if self._head.overlay else ()
        is_changed = any(line in each.statement.lines for each in self._touched.get(file, ()))
        return any(map(PurePosixPath(file).is_relative_to, folders)) and not is_changed

    def _reaches(self, cases: Sequence[CaseResult]) -> list[CaseReach]:
        """A skipped case does not count, since nothing that it ran was compared."""
        return [self._session.reach(self._head, case.id) for case in cases if case.head and not case.head.skipped]

    def _counts(self, path: str) -> bool:
        return is_library_code(path) and path not in self._fixture_files

    def _installed_copies(self, path: str) -> Iterator[str]:
        """Name the copies of a file that `setup` installed, as `<setup>/lib/a.py` for `src/lib/a.py`."""
        parts = PurePosixPath(path).parts
        for folder in filter(Path.is_absolute, map(Path, self._head.pythonpath)):
            for tail in ("/".join(parts[start:]) for start in range(len(parts))):
                if (folder / tail).is_file() and is_same(self._head.root / path, folder / tail):
                    yield f"{INSTALLED}/{tail}"


def _with_effect(block: list[Touched]) -> Iterator[Touched]:
    """Leave out imports, and the header of a statement whose body changes with it, such as a new function's."""
    for each, following in zip_longest(block, block[1:]):
        if not (each.statement.is_import or (following and following.statement.indent > each.statement.indent)):
            yield each


def _adjacent(found: list[Touched]) -> Iterator[list[Touched]]:
    """Group the statements that follow one another in one scope."""
    for _, group in groupby(enumerate(found), lambda item: (item[1].position - item[0], item[1].statement.name)):
        yield [each for _, each in group]
