"""A case's assertions, and how each side fares under them."""

from collections.abc import Sequence
from dataclasses import dataclass

from codegen_diff import filecheck
from codegen_diff.listing import Listing
from codegen_diff.records import COUNTER_PREFIX, Case, Limit
from codegen_diff.report.schema import Check, Outcome

# A fixture's limits cover all its devices, and these exist on one only.
_ONLY_ON = {"loop_nests": "cpu", "registers": "cuda", "spills": "cuda", "shared_memory": "cuda"}


@dataclass(frozen=True)
class Assertions:
    """What one side's fixture asserts of a case."""

    case: Case
    directives: Sequence[filecheck.Directive] = ()
    devices: frozenset[str] = frozenset()
    """Of all the fixture's cases."""

    def limits(self) -> list[Limit]:
        others = self.devices - {self.case.device}
        return [limit for limit in self.case.limits if _ONLY_ON.get(limit.metric) not in others]

    def stated(self) -> list[tuple[int, str]]:
        """The line and text of each."""
        limits = [(limit.line, _text(limit)) for limit in self.limits()]
        return limits + [(directive.line, directive.text) for directive in self.directives]

    def failures(self, listing: Listing) -> list[str | None]:
        """For each of `stated`, why it fails, or None."""
        limits = [_limit_failure(limit, listing) for limit in self.limits()]
        results = filecheck.run(self.directives, listing.text) if self.directives else []
        return limits + [None if result.passed else result.detail or "it fails" for result in results]


def check(
    base: Assertions | None, head: Assertions, on_base: Sequence[Listing], on_head: Sequence[Listing]
) -> list[Check]:
    """Head's assertions on both sides, then those that it deletes.

    A side has several listings if it is flaky. Then head fails if any of them does, and base only if all do, so that
    flakiness never excuses a failure.
    """
    results = {listing: head.failures(listing) for listing in {*on_base, *on_head}}
    inherited: list[Check] = []
    if base:
        same = [text for _, text in base.stated()] == [text for _, text in head.stated()]
        inherited = _own_checks(base, [results[listing] if same else base.failures(listing) for listing in on_base])
    checks = []
    for index, (line, text) in enumerate(head.stated()):
        detail = next(filter(None, (results[listing][index] for listing in on_head)), None)
        outcome = _outcome([results[listing][index] for listing in on_base])
        if own := next((each for each in inherited if each.text == text), None):
            inherited.remove(own)
            # A directive depends on those before it. If an edit to them made it fail, base did not fail it.
            if detail and own.base == "pass":
                outcome = "pass"
        checks.append(
            Check(
                file=head.case.file,
                line=line,
                text=text,
                base=outcome,
                head=_outcome([detail]) if on_head else None,
                declared="both" if own else "head",
                detail=detail,
            )
        )
    return checks + inherited


def _own_checks(base: Assertions, results: Sequence[Sequence[str | None]]) -> list[Check]:
    """Base's assertions on base, as they are reported if head deletes them."""
    return [
        Check(
            file=base.case.file,
            line=line,
            text=text,
            base=_outcome([failures[index] for failures in results]),
            head=None,
            declared="base",
        )
        for index, (line, text) in enumerate(base.stated())
    ]


def _outcome(failures: Sequence[str | None]) -> Outcome | None:
    if not failures:
        return None
    return "fail" if all(failures) else "pass"


def _text(limit: Limit) -> str:
    if limit.lowest is None:
        return f"{limit.metric} <= {limit.highest}"
    if limit.highest is None:
        return f"{limit.metric} >= {limit.lowest}"
    if limit.lowest == limit.highest:
        return f"{limit.metric} == {limit.highest}"
    return f"{limit.lowest} <= {limit.metric} <= {limit.highest}"


def _limit_failure(limit: Limit, listing: Listing) -> str | None:
    if limit.metric.startswith(COUNTER_PREFIX):
        value = listing.capture.counters.get(limit.metric.removeprefix(COUNTER_PREFIX), 0)
    elif limit.metric in listing.metrics:
        value = listing.metrics[limit.metric]
    else:
        return f"this case has no {limit.metric} to measure; it has {', '.join(listing.metrics) or 'no metrics'}"
    too_low = limit.lowest is not None and value < limit.lowest
    too_high = limit.highest is not None and value > limit.highest
    return f"head has {value:,}" if too_low or too_high else None
