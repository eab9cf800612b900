"""What `log` says of each commit. An entry is small, so that a long range need not hold its reports in memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from codegen_diff.render import summary
from codegen_diff.render.names import Names
from codegen_diff.render.rows import CostRow, Mark, Row, RowTopic, outline
from codegen_diff.render.text import Phrase, brief, flat, joined, prose
from codegen_diff.report.schema import CaseResult, Effect, Report, SideResult, Verdict
from codegen_diff.words import count

NOT_COMPARED = "not compared"
_SUBJECT = 200


@dataclass(frozen=True)
class CaseMetrics:
    base: dict[str, int]
    head: dict[str, int]
    changed: bool
    effects: dict[str, Effect]
    """The effect of each kind of finding that the case has."""


@dataclass(frozen=True)
class LogEntry:
    commit: str
    subject: str
    verdict: Verdict | None
    """It is None if nothing could be compared."""
    said: Phrase
    """The main cost or finding, or why nothing could be compared."""
    mark: Mark | None = None
    cases: dict[str, CaseMetrics] = field(default_factory=dict)

    @property
    def short(self) -> str:
        return self.commit[:7]

    @property
    def text(self) -> str:
        return flat(self.said)


def not_compared(commit: str, subject: str, cause: str) -> LogEntry:
    return LogEntry(commit, brief(subject, _SUBJECT), None, prose(brief(cause, 400), 400))


def compared(commit: str, subject: str, report: Report) -> LogEntry:
    cases = {case.id: _metrics(case) for case in report.cases}
    mark, said = _main_point(report)
    return LogEntry(commit, brief(subject, _SUBJECT), report.verdict, said, mark, cases)


def tally(entries: Sequence[LogEntry]) -> str:
    verdicts = Counter(entry.verdict or NOT_COMPARED for entry in entries)
    parts = (f"{verdicts[word]:,} {word}" for word in (*get_args(Verdict), NOT_COMPARED) if verdicts[word])
    return f"{count(len(entries), 'commit')}: {', '.join(parts)}"


def _metrics(case: CaseResult) -> CaseMetrics:
    base, head = case.base or SideResult(), case.head or SideResult()
    effects = {finding.kind: finding.effect for finding in case.findings}
    return CaseMetrics(base.metrics, head.metrics, case.status != "unchanged", effects)


def _main_point(report: Report) -> tuple[Mark | None, Phrase]:
    """Choose the row that matters most. A cost goes before the other rows of its rank, and a failure before both."""
    parts, names, order = outline(report), Names(report.cases), list(RowTopic)
    points = [(RowTopic[row.worst.effect.upper()], _cost(row, names)) for row in parts.costs[:1]]
    points += [(row.subject, _finding(row, names)) for row in parts.happened[:1]]
    if points:
        topic, said = min(points, key=lambda point: order.index(point[0]))
        return topic.mark, said
    headline = (summary.headline(report),)
    gaps = [_finding(row, names) for row in parts.apart if row.subject.mark == "warning"]
    if warnings := [*map(prose, report.untested), *gaps, *summary.warnings(report)]:
        return "warning", joined([headline, warnings[0]], ". ")
    return None, headline


def _cost(row: CostRow, names: Names) -> Phrase:
    moved = [f"{total.measure} {total.text()}" for total in row.worst.totals if not total.same]
    figures = ("Estimated ", ", ".join(moved or [row.worst.time.text()]), " in ", *names.quoted(row))
    return (*figures, f" at {row.place}" if row.place else "", *((": ", *row.worst.why) if row.worst.why else ()))


def _finding(row: Row, names: Names) -> Phrase:
    return (*row.text, " (in ", *names.some(row.cases), f" at {row.place})" if row.place else ")")
