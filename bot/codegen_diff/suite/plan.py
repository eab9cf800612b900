"""Pair the sides' cases, and choose those that this run covers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from codegen_diff.errors import UsageError, suggest
from codegen_diff.records.cases import WHOLE_FILE, Case
from codegen_diff.settings.options import Selection
from codegen_diff.suite import refusals
from codegen_diff.suite.cases import Entry, Suite
from codegen_diff.suite.selection import named
from codegen_diff.words import names


@dataclass(frozen=True)
class Planned:
    base: Entry | None
    head: Entry | None
    moved: frozenset[str] = frozenset()
    """For a removed case, the demands of its assertions that other cases still make."""

    @property
    def case(self) -> Case:
        entry = self.head or self.base
        assert entry
        return entry.case


@dataclass(frozen=True)
class Plan:
    whole: list[Planned]
    """All the cases of the comparison, sorted by id."""
    share: list[Planned]
    """The cases that this run covers."""
    untested: list[str]
    """Sentences on what the settings ask for and neither side has. They make the comparison incomplete."""
    warnings: list[str]


def plan(base: Suite | None, head: Suite, selection: Selection) -> Plan:
    suites = [suite for suite in (base, head) if suite]
    missing = [path for path in head.missing if base is None or path in base.missing]
    refusals.require_tests(head.side, missing)
    skips_itself = any(not entry.error for entry in head.unopened.values())
    newly_broken = head.unopened and base and base.entries
    if not (head.entries or skips_itself or newly_broken):
        refusals.require_ignored_files(head.unopened.values())
        refusals.require_pytest(suites)
        raise refusals.no_cases(head)
    refusals.require_fixture_folders(head.side)
    if base:
        refusals.require_ignored_files(entry for name, entry in base.unopened.items() if name not in head.unopened)
    refusals.require_pytest(suites)
    pairs = {
        case_id: Planned(base.counterpart(entry) if base else None, head.counterpart(entry))
        for suite in suites
        for case_id, entry in suite.entries.items()
    }
    pairs |= _removed(pairs)
    covered = {name for suite in suites for entry in suite.entries.values() for name in entry.holders}
    # No filter can tell whether it would have picked a case of these files, so every filter keeps them.
    whole_files = {
        entry.case.id: Planned(base.unopened.get(name) if base else None, entry)
        for name, entry in head.unopened.items()
        if name not in covered
    }
    picked = named(selection, sorted(pairs))
    wanted = [case_id for case_id in picked if selection.wants(pairs[case_id].case)]
    hidden = any(head.unopened[name].error for name in head.unopened.keys() - covered)
    if pairs and not (wanted or hidden or selection.ids):
        raise _nothing_selected(selection, list(pairs.values()), bool(picked))
    pairs |= whole_files
    wanted += whole_files
    return Plan(
        whole=[pairs[case_id] for case_id in sorted([*picked, *whole_files])],
        share=[pairs[case_id] for case_id in sorted(wanted) if selection.in_shard(case_id)],
        untested=list(_absent_tests(missing)),
        warnings=list(_absent_fixtures(suites)),
    )


def _absent_tests(paths: list[str]) -> Iterator[str]:
    if paths:
        yield f"Neither side has {names(paths)}, which the setting `pytest` names. Those tests did not run."


def _absent_fixtures(suites: list[Suite]) -> Iterator[str]:
    if folders := set.intersection(*(set(refusals.absent_fixture_folders(suite.side)) for suite in suites)):
        yield f"Only the working tree has the fixtures in {names(sorted(folders))}. `--current-fixtures` runs them."


def _removed(pairs: dict[str, Planned]) -> dict[str, Planned]:
    """Return the removed cases. An assertion of one has moved if its fixture still has it, or a new case does."""
    gone = {case_id: pair.base for case_id, pair in pairs.items() if pair.base and not pair.head}
    added: set[str] = set()
    kept: dict[tuple[str, str], set[str]] = defaultdict(set)
    for pair in pairs.values() if gone else ():
        if pair.head and pair.base:
            kept[pair.case.file, pair.case.fixture].update(text for _, text in pair.head.assertions.stated())
        elif pair.head:
            added.update(pair.head.assertions.demands())
    removed = {}
    for case_id, entry in gone.items():
        own = kept[entry.case.file, entry.case.fixture]
        stated = zip(entry.assertions.stated(), entry.assertions.demands(), strict=True)
        moved = frozenset(demand for (_, text), demand in stated if text in own or demand in added)
        removed[case_id] = replace(pairs[case_id], moved=moved)
    return removed


def _nothing_selected(selection: Selection, pairs: list[Planned], picked: bool) -> UsageError:
    listing = "`codegen-diff list` prints their ids."
    if picked:
        return UsageError(f"None of the {len(pairs)} cases has that backend and device.", listing)
    fixtures = {pair.case.fixture for pair in pairs} - {WHOLE_FILE}
    hint = suggest(selection.keyword or "", fixtures)
    return UsageError(
        f"None of the {len(pairs)} cases matches {selection.keyword!r}.", hint if hint.startswith("Did") else listing
    )
