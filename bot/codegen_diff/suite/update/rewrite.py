"""Rewrite failing limits and counts: a project's own in its fixtures, and the built-in ones in its settings."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from codegen_diff.listing.model import Listing
from codegen_diff.records.cases import BUILT_IN
from codegen_diff.settings import editing
from codegen_diff.suite.assertions import limit_text
from codegen_diff.suite.cases import Entry
from codegen_diff.suite.update import values
from codegen_diff.suite.update.source import FixtureSource
from codegen_diff.words import names

Captured = tuple[Entry, Listing | None]


@dataclass(frozen=True)
class Rewrite:
    where: str
    old: str
    new: str
    obstacle: str = ""
    """Why it was not made, as a clause about `old`."""


def rewrite(captured: Sequence[Captured]) -> list[Rewrite]:
    """Update the working tree. `captured` must hold all the cases of each fixture that it holds one of."""
    built_in = [each for each in captured if each[0].file.name.startswith(BUILT_IN)]
    own = [each for each in captured if not (each[0].file.name.startswith(BUILT_IN) or each[0].is_test)]
    return [*_in_fixtures(own), *_in_settings(built_in)]


def _in_fixtures(captured: Sequence[Captured]) -> Iterator[Rewrite]:
    sources: dict[str, FixtureSource] = {}

    def source(entry: Entry) -> FixtureSource:
        if (file := entry.case.file) not in sources:
            sources[file] = FixtureSource(entry.side.checkout / file)
        return sources[file]

    # One decorator may make several fixtures. They share its directives, but each may be given other limits.
    for group in _grouped(captured, lambda entry: (*entry.declared_at, *entry.case.limits)):
        entry, cases = group[0][0], _cases(group)
        for old, new in values.limits(cases, len(cases) == len(group)) if cases else ():
            obstacle = "" if source(entry).set_limit(entry.case.line, new) else "is set outside its decorator"
            yield Rewrite(f"{entry.case.file}:{old.line}", limit_text(old), limit_text(new), obstacle)
    for group in _grouped(captured, lambda entry: entry.declared_at):
        for before, after in values.counts(_cases(group)):
            absent = [each.case.id for each, listing in group if not listing and before in each.assertions.directives]
            if not absent:
                source(group[0][0]).set_count(after)
            obstacle = f"also applies to {names(absent)}, which is broken or skipped" if absent else ""
            yield Rewrite(f"{group[0][0].case.file}:{before.line}", before.text, after.text, obstacle)
    for each in sources.values():
        each.save()


def _grouped(captured: Sequence[Captured], key: Callable[[Entry], Hashable]) -> Iterable[list[Captured]]:
    groups = defaultdict(list)
    for each in sorted(captured, key=lambda each: each[0].declared_at):
        groups[key(each[0])].append(each)
    return groups.values()


def _cases(group: Sequence[Captured]) -> values.Cases:
    return [(entry.assertions, listing) for entry, listing in group if listing]


def _in_settings(captured: Sequence[Captured]) -> Iterator[Rewrite]:
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    for entry, listing in captured:
        cases = _cases([(entry, listing)])
        texts = [(limit_text(old), limit_text(new)) for old, new in values.limits(cases, True)] if cases else []
        for old, new in [*texts, *((old.text, new.text) for old, new in values.counts(cases))]:
            earlier = entry.assertions.overrides.get(old)
            tables[entry.case.id][earlier.original if earlier else old] = new
            yield Rewrite(entry.case.id, old, new)
    if tables:
        editing.add_expectations(captured[0][0].side.checkout, tables)
