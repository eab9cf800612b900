"""A side's cases, with their assertions."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from codegen_diff import backends, filecheck
from codegen_diff.cache.session import Session
from codegen_diff.devices import CARDS
from codegen_diff.errors import UsageError
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.records.captures import Failed, Skipped
from codegen_diff.records.cases import MAX_CASES, WHOLE_FILE, Case
from codegen_diff.records.protocol import Imported, Opened, PytestDidNotStart
from codegen_diff.settings.options import Options
from codegen_diff.settings.registry import Settings
from codegen_diff.suite import expectations
from codegen_diff.suite.assertions import Assertions
from codegen_diff.suite.files import fixture_files

TESTS = "(pytest)"


@dataclass(frozen=True)
class Entry:
    side: Side
    file: FixtureFile
    assertions: Assertions
    known: Failed | Skipped | None = None
    """The case's outcome, where the file's import already decided that."""

    @property
    def case(self) -> Case:
        return self.assertions.case

    @property
    def error(self) -> str | None:
        return self.known.error if isinstance(self.known, Failed) else None

    @property
    def is_test(self) -> bool:
        return self.file.tests is not None

    @property
    def declared_at(self) -> tuple[str, int]:
        """The cases with the same file and line share one `@fixture`, and so its limits."""
        return self.case.file, self.case.line

    @property
    def holders(self) -> list[str]:
        """The names of what must import for this case to exist: for a test, its file and the folders above that."""
        path = PurePosixPath(self.case.file)
        return [*map(str, (path, *path.parents)), TESTS] if self.is_test else [self.file.name]


@dataclass(frozen=True)
class Suite:
    side: Side
    entries: dict[str, Entry]
    unopened: dict[str, Entry]
    """For each file that failed or skipped itself, by its name, an entry that stands for all its cases."""
    missing: list[str]
    """The arguments for pytest that name no file on this side."""

    @property
    def unstarted(self) -> list[str]:
        """Say why pytest could not start, if it could not."""
        return [entry.known.error for entry in self.unopened.values() if isinstance(entry.known, PytestDidNotStart)]

    def counterpart(self, other: Entry) -> Entry | None:
        """Return this side's entry for a case that the other side has."""
        if other.case.id in self.entries:
            return self.entries[other.case.id]
        whole = next((self.unopened[name] for name in other.holders if name in self.unopened), None)
        return whole and replace(whole, assertions=other.assertions)


def sources(side: Side, head: Settings, options: Options) -> list[FixtureFile]:
    """List the files with a side's cases. Head's settings choose the built-in suite and the tests for both sides."""
    wanted = options.over(head)
    found = fixture_files(side.root, side.settings.fixtures, wanted.builtin)
    if options.selection.devices == ("cpu",):
        found = [replace(file, mentions_gpu=False) for file in found]
    if (arguments := wanted.pytest) is not None:
        try:
            words = shlex.split(arguments)
        except ValueError as error:
            raise UsageError(
                f"The pytest arguments {arguments!r} cannot be split: {error}.", "Quote them as in a shell."
            ) from None
        # An absolute path would make both sides run the same files.
        roots = sorted((f"{root}/" for root in (side.root, *side.others)), key=len, reverse=True)
        words = [next((word.removeprefix(root) for root in roots if word.startswith(root)), word) for word in words]
        found.append(FixtureFile(side.root, "", TESTS, tests=tuple(words)))
    return found


def read_suite(session: Session, side: Side, files: list[FixtureFile], strict: bool) -> Suite:
    """Import a side's files. `strict` refuses malformed assertions, and is off for base so that a fix can land."""
    suite = Suite(side, {}, {}, [])
    several = len(session.cards) > 1
    copies = [[replace(file, card=card) for card in session.cards] if several else [file] for file in files]
    every = [file for each in copies for file in each]
    found = dict(zip(every, session.in_parallel(lambda file: session.open(side, file), every), strict=True))
    for each in copies:
        file = next((file for file in each if isinstance(found[file], Opened)), each[0])
        opened = found[file]
        unopened: dict[tuple[str, str], Failed | Skipped]
        if isinstance(opened, Opened):
            unopened = {(path, path): outcome for path, outcome in (opened.failed | opened.skipped).items()}
            entries = _entries(side, {copy: found[copy] for copy in each}, session.target.gpu, strict)
            suite.entries.update({entry.case.id: entry for entry in entries})
            suite.missing.extend(opened.missing)
        else:
            unopened = {(file.name, file.path): opened}
        for (name, path), outcome in unopened.items():
            case = Case(f"{name}::{WHOLE_FILE}", path, 0, name, backends.DEFAULT, "cpu")
            suite.unopened[name] = Entry(side, file, Assertions(case), outcome)
        if len(suite.entries) > MAX_CASES:
            raise UsageError(f"{side.name} has over {MAX_CASES:,} cases.", "Give the fixtures fewer params.")
    if strict:
        expectations.require_known(side, (file.name for file in files), (each.case for each in suite.entries.values()))
    return suite


def _entries(side: Side, copies: dict[FixtureFile, Imported], only_card: str, strict: bool) -> Iterator[Entry]:
    """Yield a file's cases: once for each card if they need one, and otherwise once.

    A file may declare other cases for another card. If it does not import for one, the first card's cases say why.
    """
    opened = {file: _assertions(file, each, strict) for file, each in copies.items() if isinstance(each, Opened)}
    first = next(iter(opened))
    for file, outcome in copies.items():
        card = file.card or only_card
        for assertions in opened.get(file, opened[first]):
            case = assertions.case
            if file.needs_card(case):
                case_id = f"{case.id}/{card}" if file.card else case.id
                case = replace(case, id=case_id, card=card if card in CARDS else None)
            elif file is not first:
                continue
            expected = expectations.overridden(replace(assertions, case=case), side, strict)
            yield Entry(side, file, expected, None if isinstance(outcome, Opened) else outcome)


def _assertions(file: FixtureFile, opened: Opened, strict: bool) -> list[Assertions]:
    by_fixture = defaultdict(list)
    for case in opened.cases:
        by_fixture[case.fixture].append(case)
    found = []
    every: set[str] = set()
    for cases in by_fixture.values():
        active = [filecheck.prefixes(case.backend, case.device, case.labels) for case in cases]
        known = frozenset().union(*active)
        every |= known
        try:
            directives = filecheck.parse(cases[0].comments, known)
        except filecheck.DirectiveError as error:
            if strict:
                raise UsageError(f"{file.path}:{error.line}: {error.cause}", error.fix) from None
            directives = []
        devices = frozenset(case.device for case in cases)
        sentences = filecheck.vacuous_comments(cases[0].comments, directives, bool(cases[0].labels))
        vacuous = list(sentences) if strict else []
        for case, prefixes in zip(cases, active, strict=True):
            found.append(Assertions(case, [item for item in directives if item.prefix in prefixes], devices, vacuous))
    if strict:
        _refuse_strays(file, opened, every)
    return found


def _refuse_strays(file: FixtureFile, opened: Opened, prefixes: set[str]) -> None:
    """Refuse a directive outside every fixture, since it would never run, and so never fail."""
    # Elsewhere `# CPU: …` may be prose, but not just above a fixture.
    above = {case.line for case in opened.cases}
    for comment in reversed(opened.stray):
        if comment.line + 1 in above:
            above.add(comment.line)
    for comment in opened.stray:
        if not comment.text.lstrip().startswith(("CHECK", *prefixes)):
            continue
        try:
            directives = filecheck.parse([comment], prefixes)
        except filecheck.DirectiveError:
            continue
        if not directives:
            continue
        has_suffix = "-" in directives[0].text.partition(":")[0]
        if directives[0].prefix == "CHECK" or has_suffix or comment.line in above:
            raise UsageError(
                f"{file.path}:{comment.line}: this assertion is outside every fixture, so it would never run.",
                "Move it into the fixture's body, or start it with `NOTE:`.",
            )
