"""What a fixture asserts of a case: its limits and its FileCheck directives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from codegen_diff import filecheck
from codegen_diff.listing.metrics import METRICS
from codegen_diff.listing.model import Listing
from codegen_diff.records.cases import COUNTER_PREFIX, Case, Limit
from codegen_diff.words import with_unit


@dataclass(frozen=True)
class Override:
    """An assertion of the built-in suite was replaced, at this place in the repository's settings."""

    original: str
    file: str
    line: int


@dataclass(frozen=True)
class Assertions:
    """These are the assertions that one side's fixture makes of a case."""

    case: Case
    directives: Sequence[filecheck.Directive] = ()
    devices: frozenset[str] = frozenset()
    """The devices of all the fixture's cases."""
    vacuous: Sequence[str] = ()
    """A sentence for each of the fixture's comments that asserts less than it seems to."""
    overrides: Mapping[str, Override] = field(default_factory=dict)
    """These are under the texts of the assertions that took their place."""

    def place(self, line: int, text: str) -> tuple[str, int]:
        """Return the file and line at which one of `stated` is written."""
        override = self.overrides.get(text)
        return (override.file, override.line) if override else (self.case.file, line)

    def limits(self) -> list[Limit]:
        return [limit for limit in self.case.limits if self.covers(limit.metric)]

    def covers(self, metric: str) -> bool:
        """Tell whether a limit on `metric` applies to this case, and not just to the fixture's other device."""
        return metric not in METRICS or METRICS[metric].device not in self.devices - {self.case.device}

    def stated(self) -> list[tuple[int, str]]:
        """Return the line and the text of each assertion, limits first."""
        limits = [(limit.line, limit_text(limit)) for limit in self.limits()]
        return limits + [(directive.line, directive.text) for directive in self.directives]

    def demands(self) -> list[str]:
        """For each of `stated`, return what it demands. Another prefix or spacing leaves that the same."""
        return [*map(limit_text, self.limits()), *(directive.demand for directive in self.directives)]

    def failures(self, listing: Listing) -> list[str | None]:
        """For each of `stated`, return why it fails, or None if it passes."""
        limits = [limit_failure(limit, listing) for limit in self.limits()]
        results = filecheck.run(self.directives, listing.text) if self.directives else []
        return limits + [None if result.passed else result.detail or "it fails" for result in results]

    def notes(self) -> list[str]:
        """Say which assertions can never fail, or never apply."""
        open_ended = (limit for limit in self.limits() if limit.highest is None and (limit.lowest or 0) <= 0)
        return [*(f"The limit `{limit_text(limit)}` can never fail." for limit in open_ended), *self.vacuous]


def limit_text(limit: Limit) -> str:
    if limit.lowest is None:
        return f"{limit.metric} <= {limit.highest}"
    if limit.highest is None:
        return f"{limit.metric} >= {limit.lowest}"
    if limit.lowest == limit.highest:
        return f"{limit.metric} == {limit.highest}"
    return f"{limit.lowest} <= {limit.metric} <= {limit.highest}"


def limited_value(limit: Limit, listing: Listing) -> int | None:
    if limit.metric.startswith(COUNTER_PREFIX):
        return listing.capture.counters.get(limit.metric.removeprefix(COUNTER_PREFIX), 0)
    return listing.metrics.get(limit.metric)


def limit_failure(limit: Limit, listing: Listing) -> str | None:
    if (value := limited_value(limit, listing)) is None:
        return f"this case has no {limit.metric} to measure; it has {', '.join(listing.metrics) or 'no metrics'}"
    too_low = limit.lowest is not None and value < limit.lowest
    too_high = limit.highest is not None and value > limit.highest
    rounded = with_unit(limit.metric, value)
    return f"head has {value:,}{f' ({rounded})' if rounded else ''}" if too_low or too_high else None
