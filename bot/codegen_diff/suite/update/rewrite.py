"""Rewrite failing limits and counts: a project's own in its fixtures, and the built-in ones in its settings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from codegen_diff.listing.model import Listing
from codegen_diff.records.cases import BUILT_IN
from codegen_diff.settings import editing
from codegen_diff.suite.assertions import limit_text
from codegen_diff.suite.cases import Entry
from codegen_diff.suite.update import values
from codegen_diff.suite.update.source import FixtureSource

Captured = tuple[Entry, Listing | None]


@dataclass(frozen=True)
class Rewrite:
    where: str
    old: str
    new: str
    is_done: bool = True
    """It is False for a limit that is not written out in its fixture's decorator."""


def rewrite(captured: Sequence[Captured]) -> list[Rewrite]:
    """Update the working tree. `captured` must hold all the cases of each fixture that it holds one of."""
    built_in = [each for each in captured if each[0].file.name.startswith(BUILT_IN)]
    own = [each for each in captured if not (each[0].file.name.startswith(BUILT_IN) or each[0].is_test)]
    return [*_in_fixtures(own), *_in_settings(built_in)]


def _in_fixtures(captured: Sequence[Captured]) -> Iterator[Rewrite]:
    fixtures = defaultdict(list)
    for entry, listing in captured:
        fixtures[entry.declared_at].append((entry, listing))
    source, opened = cache(FixtureSource), set()
    for (file, line), group in sorted(fixtures.items()):
        cases = [(entry.assertions, listing) for entry, listing in group if listing]
        path = group[0][0].side.checkout / file
        for old, new in values.limits(cases, len(cases) == len(group)) if cases else ():
            opened.add(path)
            yield Rewrite(f"{file}:{old.line}", limit_text(old), limit_text(new), source(path).set_limit(line, new))
        for before, after in values.counts(cases):
            opened.add(path)
            yield Rewrite(f"{file}:{before.line}", before.text, after.text, source(path).set_count(after))
    for path in opened:
        source(path).save()


def _in_settings(captured: Sequence[Captured]) -> Iterator[Rewrite]:
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    for entry, listing in captured:
        cases = [(entry.assertions, listing)] if listing else []
        texts = [(limit_text(old), limit_text(new)) for old, new in values.limits(cases, True)] if cases else []
        for old, new in [*texts, *((old.text, new.text) for old, new in values.counts(cases))]:
            earlier = entry.assertions.overrides.get(old)
            tables[entry.case.id][earlier.original if earlier else old] = new
            yield Rewrite(entry.case.id, old, new)
    if tables:
        editing.add_expectations(captured[0][0].side.checkout, tables)
