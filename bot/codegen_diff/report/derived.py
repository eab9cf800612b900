"""Fill in the fields that follow from all of a report's cases. `merge` does so again for the joined parts."""

from collections.abc import Sequence

from msgspec.structs import replace

from codegen_diff.report import causes, reach
from codegen_diff.report.schema import CaseResult, MetricTotal, Report


def completed(report: Report) -> Report:
    totals = {
        name: MetricTotal(base=sum(base for _, base, _ in values), head=sum(head for _, _, head in values))
        for name, values in shared_metrics(report.cases).items()
    }
    return replace(report, cases=causes.blamed(report), totals=totals, unreached=reach.unreached(report.changed_lines))


def shared_metrics(cases: Sequence[CaseResult]) -> dict[str, list[tuple[CaseResult, int, int]]]:
    """For each metric, return the cases that have it on both sides, each with base's value and head's."""
    found: dict[str, list[tuple[CaseResult, int, int]]] = {}
    for case in cases:
        base, head = (side.metrics if side else {} for side in (case.base, case.head))
        for name in filter(base.__contains__, head):
            found.setdefault(name, []).append((case, base[name], head[name]))
    return found
