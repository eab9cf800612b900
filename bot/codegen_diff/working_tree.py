"""`check`, `show` and `list`: the commands that look at the working tree alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from codegen_diff import gate
from codegen_diff.cache.session import Session
from codegen_diff.compare import case, observe
from codegen_diff.compare.case import Observed
from codegen_diff.pool.side import Side
from codegen_diff.records.captures import Capture
from codegen_diff.report.files import Output
from codegen_diff.report.schema import CaseResult, SideInfo
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides import prepare
from codegen_diff.sides.changes import uncommitted_digest
from codegen_diff.sides.git import GitError, Repository
from codegen_diff.suite import cases
from codegen_diff.suite.cases import Entry, Suite
from codegen_diff.suite.plan import plan


@dataclass(frozen=True)
class Checked:
    entry: Entry
    observed: Observed
    result: CaseResult


def entries(options: Options, progress: Progress) -> list[Entry]:
    with planned(options, progress, warm=False, strict=True) as (_, found):
        return found


def observations(options: Options, progress: Progress, strict: bool) -> list[Observed]:
    with planned(options, progress, warm=True, strict=strict) as (session, found):
        return _observe(session, found, options, progress)


def dump(options: Options) -> dict[str, Capture]:
    """Return what the worker reports of each case, by its id. The tests' recordings are made with this."""
    return {each.assertions.case.id: each.capture for each in observations(options, Progress(), strict=False)}


def check(
    options: Options, progress: Progress, output: Output | None = None, whole_fixtures: bool = False
) -> list[Checked]:
    """Run the assertions. `whole_fixtures` adds the other cases of each fixture that the selection picks from."""
    with planned(options, progress, warm=True, strict=True, whole_fixtures=whole_fixtures) as (session, found):
        checked = list(map(partial(_checked, output), found, _observe(session, found, options, progress)))
    if not options.selection.may_be_empty:
        gate.require_a_result([each.result for each in checked])
    return checked


def description(options: Options, output: Output) -> SideInfo:
    """Say which commit the working tree is at, if it is at any."""
    try:
        repository = Repository.find(options.repo)
    except GitError:
        return SideInfo(ref=prepare.WORKING_TREE, commit=None)
    commit = repository.lookup("HEAD")
    dirty = bool(commit and uncommitted_digest(repository, output.folder))
    return SideInfo(ref=prepare.WORKING_TREE, commit=commit, dirty=dirty)


@contextmanager
def planned(
    options: Options, progress: Progress, warm: bool, strict: bool, whole_fixtures: bool = False
) -> Iterator[tuple[Session, list[Entry]]]:
    with prepare.one_side(options, progress) as side, prepare.open_session(side, options, warm) as session:
        suite = _read(session, side, options, progress, strict)
        found = [pair.head for pair in plan(None, suite, options.selection).share if pair.head]
        if whole_fixtures:
            ids, places = {each.case.id for each in found}, {each.declared_at for each in found if not each.is_test}
            found += [each for each in suite.entries.values() if each.declared_at in places and each.case.id not in ids]
        yield session, found


@contextmanager
def session_for_fixtures(options: Options, progress: Progress) -> Iterator[Session]:
    """Open a session in which to run the working tree's fixtures on commits. First refuse what would fail on them all.

    A file that cannot be imported here is not refused, since it may suit the code of those commits.
    """
    with prepare.one_side(options, progress) as side, prepare.open_session(side, options) as session:
        with session.using(side):
            suite = _read(session, side, options, progress, strict=True)
        if not suite.unopened:
            plan(None, suite, options.selection)
        yield session


def _read(session: Session, side: Side, options: Options, progress: Progress, strict: bool) -> Suite:
    progress.stage("Finding cases")
    return cases.read_suite(session, side, cases.sources(side, side.settings, options), strict)


def _observe(session: Session, found: list[Entry], options: Options, progress: Progress) -> list[Observed]:
    def capture(entry: Entry) -> Observed:
        observed = observe.capture(session, entry)
        if options.overrides.get("verify") == "all" and observed.listing:
            observed = observe.verified(session, entry, observed)
        progress.advance()
        return observed

    progress.stage("Capturing", len(found))
    return session.in_parallel(capture, found)


def _checked(output: Output | None, entry: Entry, observed: Observed) -> Checked:
    result = case.result(None, observe.saved(output, "head", observed), None)
    return Checked(entry, observed, replace(result, status="unchanged") if result.status == "added" else result)
