"""Put each symptom under the cost or the finding that explains it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from codegen_diff.render.names import Names
from codegen_diff.render.rows import CostRow, Outline, Row, RowTopic, leading
from codegen_diff.render.text import Phrase, joined
from codegen_diff.words import count

_MOST_ASSERTIONS = 3
_MOST_FINDINGS = 3
_LESSER_CAUSES = (RowTopic.BETTER, RowTopic.DEPENDENCY, RowTopic.NEUTRAL, RowTopic.EDIT, RowTopic.OTHER)


@dataclass(frozen=True)
class Arrangement:
    """What happened, in the parts that the comment and the terminal show one after another."""

    broken: list[Row]
    costs: list[CostRow]
    costs_left_out: list[CostRow]
    findings: list[Row]
    neutral: list[Row]
    """These can wait, since something fails or is worse. If nothing does, they are among `findings`."""


def arrange(outline: Outline, room: int) -> Arrangement:
    """Arrange the rows. The costs get half of `room`, or up to all of it if that many got worse."""
    broken = [row for row in outline.happened if row.subject is RowTopic.BROKEN]
    rows = [row for row in outline.happened if row.subject is not RowTopic.BROKEN]
    worse, better = (sum(row.worst.effect == effect for row in outline.costs) for effect in ("worse", "better"))
    costs, left_out = leading(outline.costs, max(room // 2, min(room, worse + min(better, room // 3))))
    # A regression explains most, and any finding more than a bare edit. A failure would be overlooked in a green row.
    causes: list[CostRow | Row] = [row for row in costs if row.worst.effect == "worse"]
    causes += _of(RowTopic.WORSE, rows)
    causes += [row for row in rows if row.subject in _LESSER_CAUSES]
    symptoms = _symptoms(causes, [*_of(RowTopic.WORSE, rows), *_of(RowTopic.FAILING, rows)])
    explained = {id(row) for group in symptoms.values() for row in group}
    rows = [_with_symptoms(row, symptoms.get(id(row), [])) for row in rows if id(row) not in explained]
    rows.sort(key=lambda row: row.subject is not RowTopic.CAUSE)
    costs = [replace(row, symptoms=symptoms.get(id(row), [])) for row in costs]
    is_bad = worse or any(row.subject.mark in ("failure", "worse") for row in outline.happened)
    waits = {id(row) for row in rows if is_bad and _can_wait(row)}
    now, later = [row for row in rows if id(row) not in waits], [row for row in rows if id(row) in waits]
    return Arrangement(broken, costs, left_out, now, later)


def _can_wait(row: Row) -> bool:
    """Tell whether a row is minor. No estimate judges other results, or an edit to the compiler's flags or helpers."""
    return row.subject.mark == "neutral" and row.subject is not RowTopic.DEPENDENCY and row.kind != "results"


def _of(subject: RowTopic, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.subject is subject]


def _symptoms(causes: Sequence[CostRow | Row], rows: Sequence[Row]) -> dict[int, list[Row]]:
    """Give each of `rows` to the first cause that explains it. The result's keys are the causes' `id`."""
    causes_of: dict[str, list[CostRow | Row]] = {}
    for cause in causes:
        for case in cause.cases:
            causes_of.setdefault(case.id, []).append(cause)
    found: dict[int, list[Row]] = {}
    explained: set[int] = set()
    for row in rows:
        for cause in causes_of.get(row.cases[0].id, []):
            if cause is row:
                break
            siblings = found.get(id(cause), [])
            if id(cause) not in explained and _explains(cause, row, siblings):
                found[id(cause)] = [*siblings, row]
                explained.add(id(row))
                break
    return found


def _explains(cause: CostRow | Row, row: Row, siblings: Sequence[Row]) -> bool:
    """Tell whether `row` follows from `cause`, given that the case which it quotes has that cause.

    An assertion does if it passed on base. A finding does if it is about the same cases and the same line.
    """
    if row.subject is RowTopic.FAILING:
        return row.regressed
    same_line = row.place is not None and row.place == cause.place
    return same_line and _same_cases(cause, row) and len(siblings) < _MOST_FINDINGS


def _same_cases(cause: CostRow | Row, row: Row) -> bool:
    return {case.id for case in row.cases} == {case.id for case in cause.cases}


def _with_symptoms(row: Row, symptoms: list[Row]) -> Row:
    return replace(row, symptoms=symptoms, subject=RowTopic.CAUSE if _of(RowTopic.FAILING, symptoms) else row.subject)


def brief_symptoms(cause: CostRow | Row, names: Names) -> list[tuple[RowTopic, Phrase]]:
    """Give each finding a line, and all the failing assertions one that quotes the worst of them."""

    def where(row: Row) -> Phrase:
        return () if _same_cases(cause, row) else (" — ", *names.some(row.cases))

    lines = [(row.subject, row.text) for row in _of(RowTopic.WORSE, cause.symptoms)]
    failing = _of(RowTopic.FAILING, cause.symptoms)
    if len(failing) == 1:
        lines.append((RowTopic.FAILING, failing[0].text + where(failing[0])))
    elif failing:
        quoted = joined([row.short + where(row) for row in failing[:_MOST_ASSERTIONS]], "; ")
        more = f"; and {len(failing) - _MOST_ASSERTIONS:,} more" * (len(failing) > _MOST_ASSERTIONS)
        lines.append((RowTopic.FAILING, (f"{count(len(failing), 'assertion')} now fail: ", *quoted, more)))
    return lines
