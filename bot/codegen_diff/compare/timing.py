"""Time base against head, in turns, and report only what stands clear of the noise."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial

from msgspec.structs import replace

from codegen_diff import backends
from codegen_diff.backends.parsing import parse
from codegen_diff.cache.session import Session
from codegen_diff.compare.cost import measured
from codegen_diff.compare.tuning import DecisionPair, changes, named
from codegen_diff.devices import cpu
from codegen_diff.errors import with_one_retry
from codegen_diff.pool.pool import Ask, TimerError
from codegen_diff.records.captures import generated_by
from codegen_diff.report.schema import CaseResult, Effect, Finding, Tuning
from codegen_diff.settings.options import Progress
from codegen_diff.suite.cases import Entry
from codegen_diff.suite.plan import Plan, Planned

Stopwatch = Callable[[], float]

TIMED = "Timed"
"""A note that holds a measurement starts with this."""
_ROUNDS = 15
OUTLIERS = 2
"""Without this many at each end, 15 ratios span their true median 99% of the time, whatever their distribution."""
_FINALISTS = 3
_FINAL_ROUNDS = 3
# Two processes that run the same code differ by a little that no number of rounds removes.
_KERNEL_MARGIN = 1.03
_WHOLE_MARGIN = 1.05


@dataclass(frozen=True)
class PairedTiming:
    """Median milliseconds of two contenders, and the second's time over the first's."""

    first: float
    second: float
    ratio: float
    interval: tuple[float, float]

    def effect(self, margin: float) -> Effect:
        return "worse" if self.interval[0] > margin else "better" if self.interval[1] < 1 / margin else "neutral"

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.ratio:.2f}× the time ({low:.2f}–{high:.2f}), {self.first:.3g} → {self.second:.3g} ms"


@dataclass(frozen=True)
class Candidates:
    """One side's candidates for a decision."""

    times: dict[str, float]
    """Of those that work."""
    measure: Callable[[str], float]


def timed_cases(
    session: Session, plan: Plan, cases: list[CaseResult], whole: bool, progress: Progress
) -> list[CaseResult]:
    due = {case.id: case for case in cases if case.status == "changed" and (whole or case.tunings)}
    progress.stage("Timing", len(due))
    for pair in plan.share:
        if pair.case.id in due:
            due[pair.case.id] = with_one_retry(partial(_timed, session, pair, due[pair.case.id], whole))
            progress.advance()
    return [due.get(case.id, case) for case in cases]


def _timed(session: Session, pair: Planned, result: CaseResult, whole: bool) -> CaseResult:
    assert pair.base and pair.head
    if reason := _obstacle(session, pair.head):
        return noted(result, f"Nothing was timed: {reason}.")
    try:
        if result.tunings:
            result = _with_winners(session, pair.base, pair.head, result)
        if whole:
            result = _with_whole(session, pair.base, pair.head, result)
    except TimerError as error:
        return noted(result, f"Timing failed: {str(error).splitlines()[0]}")
    return result


def time_pair(first: Stopwatch, second: Stopwatch) -> PairedTiming:
    return paired(list(rounds(first, second)))


def rounds(first: Stopwatch, second: Stopwatch) -> Iterator[tuple[float, float]]:
    for turn in range(_ROUNDS):  # Each goes first in turn, so that drift and a warm cache favour neither.
        yield (first(), second()) if turn % 2 else (second(), first())[::-1]


def paired(pairs: Sequence[tuple[float, float]]) -> PairedTiming:
    ratios = sorted(after / before for before, after in pairs)
    medians = (statistics.median(times) for times in zip(*pairs, strict=True))
    return PairedTiming(
        next(medians), next(medians), statistics.median(ratios), (ratios[OUTLIERS], ratios[-1 - OUTLIERS])
    )


def compare_winners(tuning: Tuning, base: Candidates, head: Candidates) -> tuple[Tuning, Finding | None]:
    """Find each side's winner, and time the two against each other. Among near equals, base's winner stays."""
    old, new = _winner(base), _winner(head)
    if old is None or new is None:
        return replace(tuning, base_winner=old, head_winner=new, base_timings=base.times, head_timings=head.times), None
    touched = not {old, new}.isdisjoint([*tuning.added, *tuning.changed])
    if old in head.times and old != new:
        beaten = touched and time_pair(_of(head, old), _of(head, new)).effect(_KERNEL_MARGIN) == "better"
        new = new if beaten else old
    outcome = time_pair(_of(base, old), _of(head, new))
    tuning = replace(
        tuning,
        base_winner=old,
        head_winner=new,
        base_timings=base.times | {old: outcome.first},
        head_timings=head.times | {new: outcome.second},
        ratio=outcome.ratio,
        interval=outcome.interval,
    )
    effect = outcome.effect(_KERNEL_MARGIN)
    if old == new and (effect == "neutral" or old not in tuning.changed):
        return tuning, None
    fate = "is gone" if old in tuning.removed else "now fails or spills" if old not in head.times else "is beaten"
    what = f"`{old}` has other code" if old == new else f"`{old}` {fate}, and `{new}` wins"
    text = f"The autotune winner of {named(tuning)}: {what}, at {outcome}"
    verdict = {"worse": "is slower", "better": "is faster", "neutral": "changes, at the same speed"}[effect]
    return tuning, Finding(kind="autotune", effect=effect, text=text, topic=f"The autotune winner {verdict}")


def _obstacle(session: Session, entry: Entry) -> str | None:
    if entry.file.tests is not None:
        return "a test cannot be timed, only a fixture"
    if entry.case.device == "cuda":
        return None if session.target.gpu == "real" and not entry.case.card else "the GPU is virtual"
    if backends.traits(entry.case.backend).always_needs_card:
        return "its kernels are only compiled, since its device is not cuda"
    isa = session.target.cpu_isa
    return None if cpu.host_runs(isa) else f"this CPU lacks {isa.upper()}"


def noted(result: CaseResult, note: str) -> CaseResult:
    return replace(result, notes=[*result.notes, note])


@contextmanager
def _timers(session: Session, base: Entry, head: Entry) -> Iterator[tuple[Ask, Ask]]:
    with session.timer(base.side, base.file, base.case) as one, session.timer(head.side, head.file, head.case) as other:
        yield one, other


def _with_winners(session: Session, base: Entry, head: Entry, result: CaseResult) -> CaseResult:
    outcomes = (session.capture(entry.side, entry.file, entry.case) for entry in (base, head))
    found = list(changes(*map(generated_by, outcomes)))
    if [change.tuning for change in found] != result.tunings:
        raise TimerError("the case gave other candidates when it was captured again")
    tunings, findings = [], list(result.findings)
    with _timers(session, base, head) as asks:
        for change, fields in zip(found, _fields(found, *asks), strict=True):
            tuning, finding = compare_winners(change.tuning, *fields)
            tunings.append(tuning)
            if finding:  # It says more than the untimed one, whose cause it shares.
                untimed = next((each for each in findings if each.text == change.finding.text), finding)
                findings = [each for each in findings if each is not untimed]
                findings.append(replace(finding, file=untimed.file, line=untimed.line))
    return replace(result, tunings=tunings, findings=findings)


def _fields(found: list[DecisionPair], ask_base: Ask, ask_head: Ask) -> Iterator[tuple[Candidates, Candidates]]:
    sides = []
    for ask, decisions in ((ask_base, [each.base for each in found]), (ask_head, [each.head for each in found])):
        screened = ask({"decisions": [asdict(decision) for decision in decisions]})["times"]
        sides.append([_field(ask, index, times) for index, times in enumerate(screened)])
    for change, base, head in zip(found, *sides, strict=True):
        # A side that does not think of padding meets no such decision, so the other runs the plain product for it.
        if change.head.kind == "padding" and not (base.times and head.times):
            known, plain = base if base.times else head, change.head.listed
            stand_in = Candidates({name: time for name, time in known.times.items() if name == plain}, known.measure)
            base, head = (known, stand_in) if known is base else (stand_in, known)
        yield base, head


def _field(ask: Ask, index: int, times: dict[str, float | None]) -> Candidates:
    def measure(candidate: str) -> float:
        milliseconds: float | None = ask({"decision": index, "candidate": candidate})["ms"]
        if milliseconds is None:
            raise TimerError(f"{candidate} ran once, and then failed")
        return milliseconds

    return Candidates({name: time for name, time in times.items() if time is not None}, measure)


def _of(field: Candidates, candidate: str) -> Stopwatch:
    return lambda: field.measure(candidate)


def _winner(field: Candidates) -> str | None:
    finalists = sorted(field.times, key=field.times.__getitem__)[:_FINALISTS]
    if len(finalists) < 2:
        return next(iter(finalists), None)
    finals = [{name: field.measure(name) for name in finalists} for _ in range(_FINAL_ROUNDS)]
    return min(finalists, key=lambda name: statistics.median(times[name] for times in finals))


def _with_profiles(
    session: Session, entries: tuple[Entry, Entry], asks: tuple[Ask, Ask], result: CaseResult
) -> CaseResult:
    try:
        before, after = map(measured.measure, asks)
    except TimerError as error:
        return noted(result, f"Its steps were not measured: {str(error).splitlines()[0]}")
    base, head = (parse(generated_by(session.capture(entry.side, entry.file, entry.case))) for entry in entries)
    return replace(result, cost=measured.with_measurements(base, head, before, after) or result.cost)


def _with_whole(session: Session, base: Entry, head: Entry, result: CaseResult) -> CaseResult:
    if not (result.head and result.head.verified in ("matched", "ran")):
        return noted(result, "It was not timed as a whole, since head was not verified by running it.")

    def trial(ask_base: Ask, ask_head: Ask) -> PairedTiming:
        return time_pair(lambda: ask_base({"whole": True})["ms"], lambda: ask_head({"whole": True})["ms"])

    with _timers(session, base, head) as asks:
        outcome = trial(*asks)
        # This comes second, since a process launches kernels more slowly once it has been profiled.
        if result.cost and base.case.device == head.case.device == "cuda":
            result = _with_profiles(session, (base, head), asks, result)
    if outcome.effect(_WHOLE_MARGIN) != "neutral":
        # A process has luck of its own, in its memory layout and its autotuning. A real change shows again.
        with _timers(session, base, head) as asks:
            again = trial(*asks)
        low, high = min(outcome.interval[0], again.interval[0]), max(outcome.interval[1], again.interval[1])
        outcome = PairedTiming(again.first, again.second, again.ratio, (low, high))
    effect = outcome.effect(_WHOLE_MARGIN)
    if effect == "neutral":
        return noted(result, f"{TIMED}: no difference beyond noise. Head takes {outcome}.")
    topic = "It runs slower" if effect == "worse" else "It runs faster"
    finding = Finding(kind="time", effect=effect, text=f"{topic}: {outcome}", topic=topic)
    return replace(result, findings=[*result.findings, finding])
