"""Choose the order of a report's diffs, of which a reader sees only the first few."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from codegen_diff.render import edits, ranking
from codegen_diff.render.costs import CaseCost
from codegen_diff.render.edits import SectionDiff, SharedEdit
from codegen_diff.report.schema import CaseResult

_WORST = ("the worst case", "the second worst case")
_FEW_CASES = 3


def in_order(distinct: list[SharedEdit], rank: dict[str, int], priced: Sequence[CaseCost]) -> list[SharedEdit]:
    """Put first the edits that matter most. Among many changed cases, lead with the worst and then the smallest."""
    ordered = _spread(distinct, rank)
    cases = {case.id: case for edit in distinct for case in edit.cases if case.status == "changed"}
    if len(cases) <= _FEW_CASES:
        return ordered
    edit_of = {(change.case.id, change.position): edit for edit in distinct for change in edit.changes}
    worse = (cost for cost in priced if cost.effect == "worse" and cost.case.id in cases)
    worst = [cost.case for cost in sorted(worse, key=lambda cost: -max(ranking.of_cost(cost)))]
    chosen = [
        *zip(worst, _WORST, strict=False),
        (min(cases.values(), key=lambda case: len(case.diff)), "the smallest diff"),
    ]
    first: dict[int, SharedEdit] = {}
    for case, why in chosen:
        example = _most_telling(case)
        edit = edit_of[case.id, example.position]
        first.setdefault(id(edit), replace(edit, example=example, chosen_as=why))
    return [*first.values(), *(edit for edit in ordered if id(edit) not in first)]


def _most_telling(case: CaseResult) -> SectionDiff:
    """Return the changed section that moves the case's cost most. An edit says more than a whole new kernel does."""
    steps = case.cost.steps if case.cost else []
    names = [side.name for step in steps for side in (step.head, step.base) if side]

    def weight(change: SectionDiff) -> tuple[bool, bool, int, int]:
        title = (change.pair and (change.pair.head or change.pair.base)) or ""
        kernel = title.rpartition(" ")[2]
        position = names.index(kernel) if kernel in names else len(names)
        return change.whole, not change.edits_a_statement, position, len(change.lines)

    return min((change for change in edits.changes(case) if change.lines), key=weight)


def turns(keys: Sequence[Hashable]) -> list[int]:
    """For each key, count how often it has come before."""
    seen: Counter[Hashable] = Counter()
    found = []
    for key in keys:
        found.append(seen[key])
        seen[key] += 1
    return found


def _spread(distinct: list[SharedEdit], rank: dict[str, int]) -> list[SharedEdit]:
    def weight(edit: SharedEdit) -> tuple[int, ...]:
        best = min(rank[case.id] for case in edit.cases)
        pair = edit.example.pair
        traced = pair is not None and any(line.changed for line in pair.lines)
        return best, not edit.example.edits_a_statement, not traced, -len(edit.changes), len(edit.example.lines)

    ordered = sorted(distinct, key=weight)
    turn = turns([edit.example.case.fixture for edit in ordered])
    # What only one side has is mostly boilerplate and shows no edit, so it goes last.
    whole = [(edit.example.case.status in ("added", "removed"), edit.example.whole) for edit in ordered]
    return [ordered[index] for index in sorted(range(len(ordered)), key=lambda index: (whole[index], turn[index]))]
