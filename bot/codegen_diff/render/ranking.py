"""Weigh how much a figure moved, so that the worst case comes first and a toy does not."""

import re

from codegen_diff.render.costs import CaseCost, held, metric
from codegen_diff.report.schema import CaseResult, Check

_SMALL = {"estimated_ns": 100_000, "flops": 10**9}
_SMALL_BYTES = 1 << 24
_SMALL_COUNT = 10
_FLOPS_PER_BYTE = 10
"""About so much arithmetic takes a CPU as long as moving one byte does."""
_LIMIT = re.compile(r"(?:-?\d+ <= )?(\w+) [<>=]= -?\d+")


def growth(name: str, base: float, head: float) -> float:
    """Return head over base, after adding a small amount of the metric to both.

    So large cases rank by their ratio, and small ones by their difference:
        2 → 20 µs gives 1.18, and 3 → 6 ms gives 1.97.
    """
    small = _SMALL.get(name, _SMALL_BYTES if name.endswith("_bytes") else _SMALL_COUNT)
    return (head + small) / (base + small)


def distance(ratio: float) -> float:
    """Return how far a `growth` is from no change, in either direction."""
    return max(ratio, 1 / ratio)


def _of_time(case: CaseResult) -> float:
    """Return the `growth` of a case's estimated time, or else of its traffic and arithmetic."""
    if times := metric(case, "estimated_ns"):
        return growth("estimated_ns", *times)
    moved, flops = (metric(case, name) or (0, 0) for name in ("moved_bytes", "flops"))
    return growth("moved_bytes", *(moved[side] + flops[side] / _FLOPS_PER_BYTE for side in (0, 1)))


def _of_memory(case: CaseResult) -> float:
    return growth("peak_bytes", *held(case) or (0, 0))


def of_case(case: CaseResult) -> float:
    """Return the greater `growth` of a case's time and peak memory, or with no estimate that of its kernels."""
    if not (metric(case, "moved_bytes") or metric(case, "estimated_ns") or held(case)):
        return growth("kernels", *metric(case, "kernels") or (0, 0))
    return max(_of_time(case), _of_memory(case))


def is_better(case: CaseResult) -> bool:
    return any(finding.effect == "better" for finding in case.findings)


def of_cost(cost: CaseCost) -> list[float]:
    """Return the `growth` of each total that gives a case its effect."""
    growths = list(zip(cost.totals, (_of_time(cost.case), _of_memory(cost.case)), strict=False))
    return [ratio for total, ratio in growths if total.effect == cost.effect] or [ratio for _, ratio in growths]


def of_check(case: CaseResult, check: Check) -> float:
    """Return how far the metric of a limit moved. For any other assertion, return how the case's cost grew."""
    limit = _LIMIT.fullmatch(check.text)
    values = metric(case, limit[1]) if limit else None
    return distance(growth(limit[1], *values)) if limit and values else of_case(case)
