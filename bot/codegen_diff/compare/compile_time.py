"""Under `--time`, find the cases that head takes longer to compile, or less long."""

from collections.abc import Iterator
from functools import partial
from math import log

from msgspec.structs import replace

from codegen_diff import backends
from codegen_diff.cache.session import Session
from codegen_diff.compare import timing
from codegen_diff.compare.timing import OUTLIERS, PairedTiming
from codegen_diff.errors import with_one_retry
from codegen_diff.pool.pool import TimerError
from codegen_diff.report.schema import CaseResult, Finding
from codegen_diff.settings.options import Progress
from codegen_diff.suite.cases import Entry
from codegen_diff.suite.plan import Plan, Planned
from codegen_diff.words import durations

# Each side's processes are forks of one, and share its luck in memory layout.
_MARGIN = 1.1
_MOST_CASES = 5
"""A full timing compiles a case 30 times, so only this many get one."""


def timed_cases(
    session: Session, plan: Plan, cases: list[CaseResult], compilers_differ: bool, progress: Progress
) -> list[CaseResult]:
    """Time each case once a side, and then time in full those that seem to have moved most."""
    results = {case.id: case for case in cases}
    statuses = ("changed", "unchanged") if compilers_differ else ("changed",)
    due = [pair for pair in plan.share if _can_be_timed(pair) and results[pair.case.id].status in statuses]
    progress.stage("Timing the compiler", len(due))
    ratios = []
    for pair in due:
        try:
            before, after = next(_rounds(session, pair))
            ratios.append((after / before, pair))
        except TimerError as error:
            results[pair.case.id] = _failed(results[pair.case.id], error)
        progress.advance()
    suspects = sorted((each for each in ratios if _moved(each[0])), key=lambda each: (each[0] < 1, -abs(log(each[0]))))
    found = 0
    for ratio, pair in suspects:
        case = results[pair.case.id]
        try:
            if found >= _MOST_CASES:
                note = f"{timing.TIMED} once, it compiles more {'slowly' if ratio > 1 else 'quickly'}."
                results[case.id] = timing.noted(case, note)
            elif outcome := _in_full(session, pair):
                results[case.id] = replace(case, findings=[*case.findings, _finding(outcome)])
                found += 1
        except TimerError as error:
            results[case.id] = _failed(case, error)
    return list(results.values())


def _can_be_timed(pair: Planned) -> bool:
    is_fixture = all(entry and not (entry.is_test or entry.known) for entry in (pair.base, pair.head))
    return is_fixture and backends.traits(pair.case.backend).times_compiling


def _moved(ratio: float) -> bool:
    return not 1 / _MARGIN <= ratio <= _MARGIN


def _rounds(session: Session, pair: Planned) -> Iterator[tuple[float, float]]:
    def milliseconds(entry: Entry) -> float:
        with session.timer(entry.side, entry.file, entry.case) as ask:  # Only a new process compiles from nothing.
            if not (taken := float(ask({"compile": True})["ms"])):
                raise TimerError("it compiled nothing")
            return taken

    assert pair.base and pair.head
    base, head = (partial(with_one_retry, partial(milliseconds, entry)) for entry in (pair.base, pair.head))
    return timing.rounds(base, head)


def _in_full(session: Session, pair: Planned) -> PairedTiming | None:
    """Return the timing if its interval lies beyond the margin. Stop as soon as it no longer can."""
    pairs = []
    for times in _rounds(session, pair):
        pairs.append(times)
        not_slower = sum(after <= before * _MARGIN for before, after in pairs)
        not_faster = sum(before <= after * _MARGIN for before, after in pairs)
        if min(not_slower, not_faster) > OUTLIERS:
            return None
    return timing.paired(pairs)


def _finding(outcome: PairedTiming) -> Finding:
    slower, (low, high) = outcome.ratio > 1, outcome.interval
    topic = f"It compiles more {'slowly' if slower else 'quickly'}"
    times = durations(outcome.first * 1e6, outcome.second * 1e6)
    text = f"{topic}: {outcome.ratio:.2f}× the time ({low:.2f}–{high:.2f}), {times}"
    return Finding(kind="compile-time", effect="worse" if slower else "better", text=text, topic=topic)


def _failed(case: CaseResult, error: TimerError) -> CaseResult:
    return timing.noted(case, f"Its compilation was not timed: {str(error).splitlines()[0]}")
