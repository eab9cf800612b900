"""`check --suggest`: the limits that all of a fixture's cases are within today."""

import json
from collections.abc import Iterator, Sequence

from codegen_diff.listing.metrics import METRICS
from codegen_diff.listing.model import Listing
from codegen_diff.records.cases import COUNTER_PREFIX, Bounds
from codegen_diff.report.schema import ESTIMATED_METRICS
from codegen_diff.suite.assertions import Assertions, limit_failure

HEADROOM_PERCENT = 10


def limits(cases: Sequence[tuple[Assertions, Listing]]) -> dict[str, Bounds]:
    """Return limits to replace a fixture's own. Its lower bounds and its limits on counters stay, if they hold."""
    stated = {limit.metric: limit for limit in cases[0][0].case.limits}
    found: dict[str, Bounds] = {}
    for name, values in _shared_metrics(cases):
        if METRICS[name].more_is_better:
            found[name] = min(values), None
        else:
            lowest = stated[name].lowest if name in stated else None
            highest = with_headroom(max(values)) if name in ESTIMATED_METRICS else max(values)
            found[name] = lowest if lowest and lowest <= min(values) else None, highest
    for name, limit in stated.items():
        if name.startswith(COUNTER_PREFIX) and not any(limit_failure(limit, listing) for _, listing in cases):
            found[name] = limit.lowest, limit.highest
    return found


def keyword(bounds: dict[str, Bounds]) -> str:
    """Write limits as the argument of `@fixture`."""
    return "limits={" + ", ".join(f"{json.dumps(name)}: {written(*each)}" for name, each in bounds.items()) + "}"


def written(lowest: int | None, highest: int | None) -> str:
    low, high = ("None" if number is None else f"{number:_}" for number in (lowest, highest))
    return high if lowest is None else f"({low}, {high})"


def _shared_metrics(cases: Sequence[tuple[Assertions, Listing]]) -> Iterator[tuple[str, list[int]]]:
    """Yield each metric with its values, unless a limit on it would apply to a case that lacks it, and so fail."""
    for name in METRICS:
        measured = [listing.metrics for assertions, listing in cases if assertions.covers(name)]
        if measured and all(name in metrics for metrics in measured):
            yield name, [metrics[name] for metrics in measured]


def with_headroom(estimate: int) -> int:
    """Add the headroom, and round up to three digits: 1,234,567 gives 1,360,000."""
    raised = -(-estimate * (100 + HEADROOM_PERCENT) // 100)
    step: int = 10 ** max(len(str(raised)) - 3, 0)
    return -(-raised // step) * step
