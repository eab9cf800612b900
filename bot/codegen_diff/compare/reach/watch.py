"""Have head's captures watch the changed statements, and gather what they saw."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath

from codegen_diff.cache.session import Session
from codegen_diff.compare.reach.changed import Touched, touched
from codegen_diff.records.reach import INSTALLED, CaseReach, is_library_code
from codegen_diff.report.schema import CaseResult, ChangedBlock, FailedImport
from codegen_diff.sides.prepare import Sides
from codegen_diff.sides.provenance import is_same


class ChangeWatch:
    """Make this before head's first job. `fixture_files` are left out, as tests are."""

    def __init__(self, sides: Sides, session: Session, fixture_files: Iterable[str]) -> None:
        self._head, self._session, self._fixture_files = sides.head, session, set(fixture_files)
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
            reached = {line for reach in reaches for name in self._names[path] for line in reach.reached.get(name, ())}
            for block in _adjacent(found):
                lines = [line for each in block for line in each.lines]
                hit = [line for each in block if each.statement.lines[0] in reached for line in each.lines]
                blocks.append(ChangedBlock(file=path, name=block[0].statement.name, lines=lines, reached=hit))
        return blocks

    def failed_imports(self, cases: Sequence[CaseResult]) -> list[FailedImport]:
        """Return the imports that failed in cases which went on without them."""
        sound = [case for case in cases if case.head and not case.head.error]
        missed = {miss for reach in self._reaches(sound) for miss in reach.missed_imports}
        named = {(miss.file.removeprefix(f"{INSTALLED}/"), miss.line, miss.module) for miss in missed}
        return [
            FailedImport(file=file, line=line, module=name) for file, line, name in sorted(named) if self._counts(file)
        ]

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


def _adjacent(found: list[Touched]) -> Iterator[list[Touched]]:
    """Group the statements that follow one another in one scope."""
    for _, group in groupby(enumerate(found), lambda item: (item[1].position - item[0], item[1].statement.name)):
        yield [each for _, each in group]
