"""A side's cases, with their assertions."""

from collections import defaultdict
from dataclasses import dataclass, replace

from codegen_diff import filecheck
from codegen_diff.capture.session import Session
from codegen_diff.capture.side import FixtureFile, Side, fixture_files
from codegen_diff.compare.checks import Assertions
from codegen_diff.errors import UsageError
from codegen_diff.pipeline.options import Options
from codegen_diff.pipeline.threads import in_parallel
from codegen_diff.protocol import MAX_CASES, Opened
from codegen_diff.records import Capture, Case

WHOLE_FILE = "(import)"
"""Stands for the fixtures of a file that cannot be imported, whose names are not known."""


@dataclass(frozen=True)
class Entry:
    side: Side
    file: FixtureFile
    assertions: Assertions
    known: Capture | None = None
    """Its outcome, where the file's import already decided that."""

    @property
    def case(self) -> Case:
        return self.assertions.case


@dataclass(frozen=True)
class Suite:
    side: Side
    entries: dict[str, Entry]
    unopened: dict[str, Entry]
    """For each file that failed or skipped itself, by its name, an entry that stands for all its cases."""

    def standing_in(self, other: Entry) -> Entry | None:
        """This side's entry for a case that the other side has."""
        if other.case.id in self.entries:
            return self.entries[other.case.id]
        whole = self.unopened.get(other.file.name)
        return whole and replace(whole, assertions=Assertions(replace(other.case, file=whole.file.path)))


def read(session: Session, side: Side, options: Options, builtin: bool, strict: bool) -> Suite:
    """`strict`: refuse an assertion that is wrongly written. Base's are let pass, or its fix could never land."""
    files = fixture_files(side, builtin)
    if options.selection.devices == ("cpu",):
        files = [replace(file, mentions_gpu=False) for file in files]
    entries: dict[str, Entry] = {}
    unopened: dict[str, Entry] = {}
    for file, opened in zip(files, in_parallel(lambda file: session.open(side, file), files, session), strict=True):
        if opened.error or opened.skipped:
            case = Case(f"{file.name}::{WHOLE_FILE}", file.path, 0, file.name, "inductor", "cpu")
            unopened[file.name] = Entry(
                side, file, Assertions(case), Capture(error=opened.error, skipped=opened.skipped)
            )
        entries |= {found.case.id: Entry(side, file, found) for found in _assertions(file, opened, strict)}
        if len(entries) > MAX_CASES:
            raise UsageError(f"{side.name} has over {MAX_CASES:,} cases.", "Give the fixtures fewer params.")
    return Suite(side, entries, unopened)


def no_cases(suite: Suite) -> UsageError:
    """Why a side has nothing to run."""
    for entry in suite.unopened.values():
        if entry.known and entry.known.error:
            return UsageError(
                f"No fixture file can be imported. {entry.file.path}: {entry.known.error}",
                "Mend that file. If a package is missing, install it, or name another interpreter with --python.",
            )
    folders = ", ".join(f"{folder}/" for folder in suite.side.settings.fixtures)
    return UsageError(
        f"There are no fixtures under {folders} on {suite.side.name}.",
        "Run `codegen-diff init` for a first one. Or use --pytest for existing tests, or --builtin for our suite.",
    )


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
        for case, prefixes in zip(cases, active, strict=True):
            found.append(Assertions(case, [item for item in directives if item.prefix in prefixes], devices))
    if strict:
        _refuse_strays(file, opened, every)
    return found


def _refuse_strays(file: FixtureFile, opened: Opened, prefixes: set[str]) -> None:
    """A directive outside every fixture would never run, and so never fail."""
    for comment in opened.stray:
        if comment.text.lstrip().startswith(("CHECK", *prefixes)):
            try:
                directives = filecheck.parse([comment], prefixes)
            except filecheck.DirectiveError:
                continue
            if directives and (directives[0].prefix == "CHECK" or "-" in directives[0].text.partition(":")[0]):
                raise UsageError(
                    f"{file.path}:{comment.line}: this assertion is outside every fixture, so it would never run.",
                    "Move it into the fixture's body, or start it with `NOTE:`.",
                )
