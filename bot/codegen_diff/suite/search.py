"""Find the test files that compile or launch something, by running a few tests of each."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from codegen_diff.cache.session import Session
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.records.captures import Failed, Skipped
from codegen_diff.settings.options import Progress, rank
from codegen_diff.suite.cases import TESTS, Entry, read_suite

_TRIES = 8
"""So many tests of a file are run before it is taken to compile nothing."""


@dataclass(frozen=True)
class FoundTests:
    compiling: dict[str, int]
    """The files of which a test compiles something, each with the number of its tests."""
    others: list[str]
    unopened: dict[str, Failed | Skipped]
    """The files that fail to import or skip themselves. If pytest could not start, an empty name says why."""

    def arguments(self) -> list[str]:
        """Return pytest's arguments. A folder is named if half its files compile, so that new files count too."""
        files = [PurePosixPath(file) for file in (*self.compiling, *self.others)]

        def is_worthwhile(folder: PurePosixPath) -> bool:
            inside = [str(file) in self.compiling for file in files if file.is_relative_to(folder)]
            return 2 * sum(inside) >= len(inside)

        paths = {
            next(path for path in (*reversed(file.parents[:-1]), file) if is_worthwhile(path))
            for file in map(PurePosixPath, self.compiling)
        }
        failing = (file for file, outcome in sorted(self.unopened.items()) if isinstance(outcome, Failed))
        ignored = [file for file in failing if any(map(PurePosixPath(file).is_relative_to, paths))]
        return [*sorted(map(str, paths)), *(f"--ignore={file}" for file in ignored)]


def search(session: Session, side: Side, progress: Progress) -> FoundTests:
    progress.stage("Collecting tests")
    suite = read_suite(session, side, [FixtureFile(side.root, "", TESTS, tests=())], strict=False)
    by_file = defaultdict(list)
    for entry in suite.entries.values():
        if entry.file.card in (None, session.cards[0]):
            by_file[entry.case.file].append(entry)

    def compiles(file: str) -> bool:
        found = any(session.compiles(side, entry.file, entry.case) for entry in _sample(by_file[file]))
        progress.advance()
        return found

    progress.stage("Trying test files", len(by_file))
    found = dict(zip(by_file, session.in_parallel(compiles, list(by_file)), strict=True))
    return FoundTests(
        {file: len(by_file[file]) for file, does in found.items() if does},
        [file for file, does in found.items() if not does],
        {entry.case.file: entry.known for entry in suite.unopened.values() if entry.known},
    )


def _sample(entries: list[Entry]) -> list[Entry]:
    """Choose the same few tests on every run: one of each function, before a second of any."""
    turns: dict[str, int] = defaultdict(int)
    ordered = []
    for entry in sorted(entries, key=lambda entry: rank(entry.case.id)):
        turns[entry.case.fixture] += 1
        ordered.append((turns[entry.case.fixture], entry))
    return [entry for _, entry in sorted(ordered, key=lambda pair: pair[0])[:_TRIES]]
