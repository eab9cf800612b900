"""Work out what failing limits and counts must become. The cases that share an assertion are taken together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from codegen_diff import filecheck
from codegen_diff.filecheck.directive import COUNTED, Directive, Kind
from codegen_diff.listing.model import Listing
from codegen_diff.records.cases import Limit
from codegen_diff.report.schema import ESTIMATED_METRICS
from codegen_diff.suite.assertions import Assertions, limit_failure, limited_value
from codegen_diff.suite.suggestions import with_headroom

Cases = Sequence[tuple[Assertions, Listing]]
_HIGHEST_COUNT = 500


def limits(cases: Cases, are_all: bool) -> Iterator[tuple[Limit, Limit]]:
    """Yield each failing limit with its replacement. Unless these `are_all` its cases, it only widens."""
    for limit in cases[0][0].case.limits:
        listings = [listing for assertions, listing in cases if assertions.covers(limit.metric)]
        values = [value for listing in listings if (value := limited_value(limit, listing)) is not None]
        if len(values) < len(listings) or not any(limit_failure(limit, listing) for listing in listings):
            continue
        lowest, highest, low, high = limit.lowest, limit.highest, min(values), max(values)
        if lowest == highest and are_all:
            lowest, highest = low, high
        if highest is not None and high > highest:
            highest = with_headroom(high) if limit.metric in ESTIMATED_METRICS else high
        yield limit, replace(limit, lowest=lowest if lowest is None else min(lowest, low), highest=highest)


def counts(cases: Cases) -> Iterator[tuple[Directive, Directive]]:
    """Yield each failing `-COUNT` directive with its replacement, if one count above zero suits all its cases."""
    current = [(list(assertions.directives), listing.text) for assertions, listing in cases]
    counted = {each.line: each for directives, _ in current for each in directives if each.kind in COUNTED}
    for _, old in sorted(counted.items()):
        users = [(directives, directives.index(old), text) for directives, text in current if old in directives]
        if all(_passes(directives, at, old, text)[at] for directives, at, text in users):
            continue
        fitting = []
        for number in range(1, _HIGHEST_COUNT if old.kind is Kind.EXACTLY else old.count):
            at_least = replace(old, kind=Kind.COUNT, count=number)
            if not all(_passes(directives, at, at_least, text)[at] for directives, at, text in users):
                break
            results = [
                (at, _passes(directives, at, replace(old, count=number), text)) for directives, at, text in users
            ]
            if all(passed[at] for at, passed in results):
                # Too high a count would take the matches that the next directives need.
                fitting.append((sum(sum(passed) for _, passed in results), -abs(number - old.count), number))
        if fitting:
            new = _with_count(old, max(fitting)[2])
            for directives, at, _ in users:
                directives[at] = new
            yield old, new


def _passes(directives: list[Directive], at: int, trial: Directive, text: str) -> list[bool]:
    return [result.passed for result in filecheck.run([*directives[:at], trial, *directives[at + 1 :]], text)]


def _with_count(directive: Directive, number: int) -> Directive:
    start = directive.prefix + directive.kind.value
    rest = directive.text.removeprefix(start).lstrip("0123456789")
    return replace(directive, count=number, text=f"{start}{number}{rest}")
