"""Put a report's rows in the order in which to read them, and shorten them to fit."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from codegen_diff.render import costs, edits, examples, ranking
from codegen_diff.render.costs import CaseCost
from codegen_diff.render.edits import SharedEdit
from codegen_diff.render.rows.changes import edit_rows, finding_rows
from codegen_diff.render.rows.checks import check_rows
from codegen_diff.render.rows.model import CostRow, Row, RowTopic, grouped, unique
from codegen_diff.render.rows.statuses import status_rows
from codegen_diff.render.text import brief
from codegen_diff.report.schema import CaseResult, Report

# Measurements come first, then causes before their symptoms. A kind from a newer release goes last.
KINDS = (
    "results",
    *("time", "autotune", "compile-time", "cost", "peak-memory", "not-compiled", "graph-break", "recompile"),
    "specialization",
    *("cuda-graph", "sync", "collective", "graph-size", "attention", "pattern", "tensor-cores", "fallback", "fusion"),
    *("pipelining", "dtype", "atomics", "spills", "vectorization", "parallelism", "memory", "layout", "index-width"),
    *("occupancy", "registers", "shared-memory", "launch-config"),
)
# A repeated edit says little in words, and the diffs follow anyway.
EDIT_ROWS = 3


@dataclass(frozen=True)
class Outline:
    """A report in the order in which to read it."""

    costs: list[CostRow]
    same_cost: list[CaseCost]
    happened: list[Row]
    apart: list[Row]
    """What the change did not cause, but a reader should know."""
    edits: list[SharedEdit]
    """The edits that matter most come first, taking fixtures in turn."""
    cases: list[CaseResult]
    """The cases are in the order of their first rows."""


def shown_cases(report: Report) -> list[CaseResult]:
    """Leave out each test that generates the same code as an earlier one, and of which the same is to be said."""

    def key(case: CaseResult) -> Hashable:
        sides = [side and (side.error, side.approximate) for side in (case.base, case.head)]
        said = case.status, case.card, case.diff, case.findings, case.tunings, case.notes, sides
        return (case.test_code, repr(said)) if case.test_code else id(case)

    return [alike[0] for alike in grouped(report.cases, key).values()]


def outline(report: Report) -> Outline:
    cases = shown_cases(report)
    distinct = edits.distinct([case for case in cases if case.status != "flaky"])
    priced = list(filter(None, map(costs.of, cases)))
    cost_rows = _cost_rows([cost for cost in priced if not cost.same])
    findings = finding_rows(cases, said={id(finding) for cost in priced for finding in cost.findings})
    rows = ranked([*status_rows(cases), *check_rows(cases), *findings, *edit_rows(cases, distinct)])
    order = list(RowTopic)
    happened = [row for row in rows if order.index(row.subject) < order.index(RowTopic.STILL_BROKEN)]
    groups = [(RowTopic[cost.effect.upper()], [cost.case]) for row in cost_rows for cost in row.members]
    groups += [(row.subject, row.cases) for row in rows]
    groups.sort(key=lambda group: order.index(group[0]))
    rank = dict.fromkeys((case.id for case in cases), len(groups))
    for index, (_, members) in reversed(list(enumerate(groups))):
        rank.update((case.id, index) for case in members)
    ordered = sorted(cases, key=lambda case: rank[case.id])
    same = [cost for cost in priced if cost.same]
    return Outline(cost_rows, same, happened, rows[len(happened) :], examples.in_order(distinct, rank, priced), ordered)


def leading(rows: Sequence[CostRow], room: int) -> tuple[list[CostRow], list[CostRow]]:
    """Split off the rows that fit. The largest gains keep a third of the room, however much else got worse."""
    gains = [row for row in rows if row.worst.effect == "better"][: room // 3]
    kept = {id(row) for row in [*gains, *(row for row in rows if all(row is not gain for gain in gains))][:room]}
    return [row for row in rows if id(row) in kept], [row for row in rows if id(row) not in kept]


def _cost_rows(priced: list[CaseCost]) -> list[CostRow]:
    """Group the cases, and put the worse first and then the better, each with the largest change first."""

    def key(cost: CaseCost) -> Hashable:
        totals = tuple((total.measure, total.effect, total.same) for total in cost.totals)
        return totals, tuple((found.topic or found.text, found.file, found.line) for found in cost.findings)

    def weight(row: CostRow) -> tuple[int, float]:
        return ("worse", "better", "neutral").index(row.worst.effect), -max(
            map(ranking.distance, ranking.of_cost(row.worst))
        )

    groups = grouped(sorted(priced, key=lambda cost: -max(ranking.of_cost(cost))), key)
    return sorted(map(CostRow, groups.values()), key=weight)


def ranked(rows: Iterable[Row]) -> list[Row]:
    """Sort by subject. Within one, what was measured comes first, and then the rows of the worst cases."""
    subjects = {subject: index for index, subject in enumerate(RowTopic)}
    kinds = {kind: index for index, kind in enumerate(KINDS)}

    def rank(row: Row) -> tuple[float, ...]:
        kind = kinds.get(row.kind, len(kinds))
        growth = row.growth if row.subject.mark in ("failure", "worse") else 1
        return subjects[row.subject], min(kind, kinds["cost"]), -round(growth, 2), kind, -len(row.cases)

    return sorted(rows, key=rank)


def shortened(rows: Sequence[Row], allowed: int) -> list[Row]:
    """Keep `allowed` rows of each subject and one that counts the rest, so that no subject crowds out another."""
    kept = []
    for subject, run in groupby(rows, lambda row: row.subject):
        group = list(run)
        most = min(allowed, EDIT_ROWS) if subject is RowTopic.EDIT else allowed
        if len(group) <= most + 1:
            kept += group
            continue
        # The best row of each kind goes before the second of any.
        turns = examples.turns([row.kind for row in group])
        order = sorted(range(len(group)), key=turns.__getitem__)
        rest = [group[index] for index in order[most:]]
        kinds = Counter(brief(row.kind, 20) for row in rest if row.kind).most_common()
        listed = ", ".join([f"{number} {kind}" for kind, number in kinds[:4]] + ["…"] * (len(kinds) > 4))
        text = f"{len(rest):,} {'more ' if most else ''}{subject.plural}{f' ({listed})' if listed else ''}"
        kept += [group[index] for index in sorted(order[:most])]
        kept.append(Row(subject, (text,), unique(case for row in rest for case in row.cases)))
    return kept
