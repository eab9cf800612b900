"""Each metric over the whole suite, with the cases that moved it most."""

from dataclasses import dataclass

from codegen_diff.listing.metrics import METRICS, Metric
from codegen_diff.render import costs, ranking
from codegen_diff.render.names import Names
from codegen_diff.render.text import Phrase, brief
from codegen_diff.report.derived import shared_metrics
from codegen_diff.report.schema import ESTIMATED_METRICS, CaseResult, Report
from codegen_diff.words import transition_of

_FIRST = ("estimated_ns", "peak_bytes", "kernels", "spills", "moved_bytes", "launches", "graphs", "registers")
_TITLES = {"estimated_ns": costs.GPU_TIME, "peak_bytes": costs.PEAK, "moved_bytes": "traffic"}
_UNKNOWN = Metric(lambda _: None)
_MANY_CASES = 5


@dataclass(frozen=True)
class Move:
    """This is how a metric changed in one case."""

    case: CaseResult
    metric: str
    base: int
    head: int

    @property
    def size(self) -> float:
        return ranking.distance(ranking.growth(self.metric, self.base, self.head))

    def phrase(self, names: Names) -> Phrase:
        return (*names.one(self.case), f" {transition_of(self.metric, self.base, self.head)}")


@dataclass(frozen=True)
class SuiteMetric:
    name: str
    base: int
    head: int
    worse: list[Move]
    better: list[Move]
    """Both lists start with the largest move."""
    same: int

    @property
    def title(self) -> str:
        notes = ["estimated"] * (self.name in ESTIMATED_METRICS) + ["mean"] * (not _traits(self.name).adds_up)
        return _TITLES.get(self.name, brief(self.name, 40).replace("_", " ")) + (
            f" ({', '.join(notes)})" if notes else ""
        )

    @property
    def amounts(self) -> str:
        """Give both sides and the change, as in `3.1 → 4.4 ms (+41.9%)`."""
        cases = 1 if _traits(self.name).adds_up else len(self.worse) + len(self.better) + self.same
        ratio = f" ({self.head / self.base - 1:+,.1%})".replace("-", "−") if self.base else ""
        return transition_of(self.name, round(self.base / cases), round(self.head / cases)) + ratio


def moved(report: Report) -> list[SuiteMetric]:
    """Return the metrics that differ in some case, the most telling first. A flaky case's difference may be luck."""
    found = []
    for name, values in shared_metrics([case for case in report.cases if case.status != "flaky"]).items():
        values = [each for each in values if costs.is_amount(each[1]) and costs.is_amount(each[2])]
        moves = [Move(case, name, base, head) for case, base, head in values if base != head]
        moves.sort(key=lambda move: move.size, reverse=True)
        sign = -1 if _traits(name).more_is_better else 1
        worse, better = ([move for move in moves if way * (move.head - move.base) > 0] for way in (sign, -sign))
        if moves:
            base, head = sum(each[1] for each in values), sum(each[2] for each in values)
            found.append(SuiteMetric(name, base, head, worse, better, len(values) - len(moves)))
    return sorted(found, key=lambda each: (*_FIRST, each.name).index(each.name))


def overall(metrics: list[SuiteMetric]) -> str:
    """Sum up the whole suite's cost in a sentence, or else the first metrics that moved."""
    noticeable = [metric for metric in metrics if abs(metric.head - metric.base) * 1000 > metric.base]
    chosen = ([metric for metric in noticeable if metric.name in _TITLES] or noticeable or metrics)[:2]
    return "In total: " + "; ".join(f"{metric.title} {metric.amounts}" for metric in chosen) + "."


def are_telling(report: Report, metrics: list[SuiteMetric]) -> bool:
    """Tell whether totals add to a summary: the compiler is what differs, or too many cases moved to read each."""
    cases = {move.case.id for metric in metrics for move in (*metric.worse, *metric.better)}
    return len(cases) >= _MANY_CASES or (bool(cases) and len(report.cases) > 1 and compilers_differ(report))


def compilers_differ(report: Report) -> bool:
    base, head = report.base, report.head
    has_other_options = base.settings.get("options") != head.settings.get("options")
    return has_other_options or base.versions != head.versions or any(each.in_compiler for each in report.changed_lines)


def _traits(name: str) -> Metric:
    """A report of a later release may have further metrics."""
    return METRICS.get(name, _UNKNOWN)
