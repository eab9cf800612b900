"""What each changed case costs, in the figures and sentences that every renderer shows."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from codegen_diff.render.text import SENTENCE, Phrase, brief, code, joined, prose
from codegen_diff.report.schema import CaseResult, Cost, Effect, Finding
from codegen_diff.words import arithmetic, durations, factor, sizes

GPU_TIME, WORK, PEAK = "GPU time", "traffic and arithmetic", "peak memory"
# A figure with no finding is within the project's tolerance, which may be too wide to call it the same.
ABOUT_THE_SAME = 1.15
# A larger factor says only that one side is next to nothing.
LARGEST_FACTOR = 100
LARGEST_AMOUNT = 10**24
_REPEATED = re.compile(r"(?<!\S)(\S+) → \1(?= )")


@dataclass(frozen=True)
class Total:
    """This is how one of a case's totals changed."""

    measure: str
    effect: Effect | None
    """It is None if no finding is about this total."""
    ratio: float | None
    amounts: str
    """Both sides with their unit, such as `3.1 → 4.4 ms`."""
    measured: str
    partial: bool

    @property
    def same(self) -> bool:
        return not self.effect and self.ratio is not None and 1 / ABOUT_THE_SAME <= self.ratio <= ABOUT_THE_SAME

    @property
    def change(self) -> str:
        if self.same:
            return "about the same"
        telling = self.ratio is not None and 1 / LARGEST_FACTOR < self.ratio < LARGEST_FACTOR
        return factor(self.ratio) if self.ratio and (telling or not self.amounts) else ""

    def lines(self) -> list[str]:
        """Return the text in the parts that a narrow column should keep together."""
        amounts = _REPEATED.sub(r"\1", self.amounts)
        lines = [self.change, f"({amounts})"] if self.change and amounts else [self.change or amounts or "not known"]
        lines[-1] += ", partial" * self.partial + ";" * bool(self.measured)
        return [*lines, f"measured {self.measured}"] if self.measured else lines

    def text(self) -> str:
        return " ".join(self.lines())


@dataclass(frozen=True)
class CaseCost:
    case: CaseResult
    time: Total
    memory: Total | None
    why: Phrase
    findings: list[Finding]
    """The totals and `why` say all that these findings say. The worse come first."""

    @property
    def totals(self) -> list[Total]:
        return [self.time, self.memory] if self.memory else [self.time]

    @property
    def effect(self) -> Effect:
        effects = {total.effect for total in self.totals}
        return "worse" if "worse" in effects else "better" if "better" in effects else "neutral"

    @property
    def same(self) -> bool:
        """Whether a word says enough about this case's cost."""
        return all(total.same and not total.measured for total in self.totals)


def of(case: CaseResult) -> CaseCost | None:
    if (cost := case.cost) is None:
        return None
    slower, larger = (next((f for f in case.findings if f.kind == kind), None) for kind in ("cost", "peak-memory"))
    found = sorted(filter(None, (slower, larger)), key=lambda finding: finding.effect != "worse")
    reasons: dict[str, Finding] = {}
    for finding in list(found):
        found += [other for other in case.findings if other.text == finding.reason][:1]
        reasons.setdefault(finding.reason or finding.text, finding)
    return CaseCost(case, _time(case, cost, slower), _memory(case, cost, larger), _why(reasons), found)


def _why(reasons: dict[str, Finding]) -> Phrase:
    """Join the reasons. The row names the first line that is blamed, so a reason with another line names its own."""
    first = next(((finding.file, finding.line) for finding in reasons.values() if finding.file), None)
    phrases = []
    for reason, finding in reasons.items():
        elsewhere = finding.file and (finding.file, finding.line) != first
        place = (" (at ", code(f"{finding.file}:{finding.line}"), ")") if elsewhere else ()
        phrases.append(prose(reason.removesuffix("."), 2 * SENTENCE) + place)
    return joined(list(filter(None, phrases)), ". ")


def _time(case: CaseResult, cost: Cost, finding: Finding | None) -> Total:
    times = metric(case, "estimated_ns")
    if cost.card is not None:
        amounts = durations(*times) if times else ""
    else:
        moved, flops = metric(case, "moved_bytes"), metric(case, "flops")
        parts = (moved and f"{sizes(*moved)} moved", flops and any(flops) and arithmetic(*flops))
        amounts = ", ".join(part for part in parts if part)
    return Total(
        WORK if cost.card is None else GPU_TIME,
        finding.effect if finding else None,
        cost.ratio if is_amount(cost.ratio) else None,
        amounts,
        _measured(cost.base.measured_ns, cost.head.measured_ns, durations),
        bool(cost.base.unpriced or cost.head.unpriced),
    )


def _memory(case: CaseResult, cost: Cost, finding: Finding | None) -> Total | None:
    peaks = held(case)
    measured = _measured(cost.base.measured_peak_bytes, cost.head.measured_peak_bytes, sizes)
    if not (peaks or finding or measured):
        return None
    included = ", with constants" * bool(cost.with_constants and metric(case, "constant_bytes"))
    ratio, amounts = (_ratio(*peaks), sizes(*peaks) + included) if peaks else (None, "")
    return Total(PEAK, finding.effect if finding else None, ratio, amounts, measured, partial=False)


def held(case: CaseResult) -> tuple[int, int] | None:
    """Return both sides' peak memory, with their constants where those are judged together with it."""
    peaks, constants = metric(case, "peak_bytes"), metric(case, "constant_bytes")
    if peaks and constants and case.cost and case.cost.with_constants:
        return peaks[0] + constants[0], peaks[1] + constants[1]
    return peaks


def is_amount(number: float | None) -> bool:
    """Tell whether a figure of a report can be shown and divided. One that cannot is treated as absent."""
    return number is not None and 0 <= number < LARGEST_AMOUNT


def _both(base: int | None, head: int | None) -> tuple[int, int] | None:
    return (base or 0, head or 0) if is_amount(base) and is_amount(head) else None


def metric(case: CaseResult, name: str) -> tuple[int, int] | None:
    """Return a metric on base and on head, if both have it."""
    return _both(*(side.metrics.get(name) if side else None for side in (case.base, case.head)))


def _ratio(base: int, head: int) -> float:
    return head / base if base else math.inf if head else 1


def _measured(base: int | None, head: int | None, written: Callable[[int, int], str]) -> str:
    if not (both := _both(base, head)):
        return ""
    return f"{factor(_ratio(*both))} ({written(*both)})" if base else written(*both)


def time_heading(costs: Sequence[CaseCost]) -> str:
    measures = {cost.time.measure for cost in costs}
    return f"Estimated {measures.pop() if len(measures) == 1 else 'cost'}"


def sameness(costs: Sequence[CaseCost]) -> str:
    """Say which estimates stay the same. It names them, since a wait or a recompile costs what none of them covers."""
    measures = {cost.time.measure for cost in costs}
    time = {GPU_TIME: GPU_TIME, WORK: "traffic, arithmetic"}[measures.pop()] if len(measures) == 1 else "work"
    if all(cost.memory for cost in costs):
        text = f"Estimated {time} and {PEAK} stay about the same"
    elif any(cost.memory for cost in costs):
        text = f"Estimated {time}, and {PEAK} where it is known, stay about the same"
    else:
        text = f"Estimated {time.replace(', ', ' and ')} {'stay' if ',' in time else 'stays'} about the same"
    most = max(abs(total.ratio - 1) for cost in costs for total in cost.totals if total.ratio)
    partial = ", partial" * any(cost.time.partial for cost in costs)
    return f"{text} (within {max(1, math.ceil(round(most * 100, 6)))}%{partial})"


def caveats(cases: Sequence[CaseResult], most: int = 3) -> list[Phrase]:
    """Say why the estimates of `cases` deserve less trust than others."""
    costs = [case.cost for case in cases if case.cost]
    found: list[Phrase] = []
    if steps := list(dict.fromkeys(step for cost in costs for step in (*cost.head.unpriced, *cost.base.unpriced))):
        named = joined([(code(step),) for step in steps[:most]], ", ")
        more = f" and {len(steps) - most:,} more" if len(steps) > most else ""
        found.append(("Partial estimate: no price is known for ", *named, f"{more}."))
    if cards := list(dict.fromkeys(cost.card for cost in costs if cost.card is not None and not cost.measured_speeds)):
        names = ", ".join(brief(card, 40) for card in cards[:most]) + ", …" * (len(cards) > most)
        found.append((f"The speeds of the {names} were never measured. They are scaled from another card's.",))
    return found
