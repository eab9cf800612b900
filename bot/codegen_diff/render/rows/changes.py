"""Make the rows that say how the code changed: by its findings, or else by quoting the edit."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from codegen_diff.render import edits, ranking
from codegen_diff.render.edits import SectionDiff, SharedEdit
from codegen_diff.render.rows.model import Row, RowLocation, RowTopic, grouped, unique, varies
from codegen_diff.render.text import SENTENCE, Phrase, prose
from codegen_diff.report.schema import CaseResult, Finding
from codegen_diff.words import count

# An edit in this many sections is news even where findings describe all its cases.
WIDESPREAD = 10


def finding_rows(cases: Sequence[CaseResult], said: set[int]) -> Iterator[Row]:
    """Yield rows for the findings, except those whose `id` is in `said`. A row quotes its most costly case."""

    def key(item: tuple[CaseResult, Finding]) -> Hashable:
        finding = item[1]
        return finding.kind, finding.effect, finding.topic or finding.text, finding.file, finding.line

    found = ((case, finding) for case in cases for finding in case.findings if id(finding) not in said)
    for group in grouped(found, key).values():
        group.sort(key=lambda item: -ranking.of_case(item[0]))
        case, finding = group[0]
        members = unique(case for case, _ in group)
        text = prose(finding.text, 2 * SENTENCE)  # It gets twice the room, since its figures come last.
        if any(other.text != finding.text for _, other in group):
            text += varies(case)
        place = RowLocation(finding.file, finding.line) if finding.file else None
        yield Row(
            RowTopic[finding.effect.upper()], text, members, place, kind=finding.kind, growth=ranking.of_case(case)
        )


def edit_rows(cases: Sequence[CaseResult], distinct: list[SharedEdit]) -> Iterator[Row]:
    """Yield rows for dependencies, for repeated edits, and for whatever else changed in a case that has no finding."""
    unexplained = {case.id: case for case in cases if case.status == "changed" and not case.findings}
    singles: dict[str, list[SectionDiff]] = {}
    repeated: set[str] = set()
    said: set[int] = set()
    causes = Counter(_cause(edit.changes) for edit in distinct)
    text: Phrase
    for edit in distinct:
        members = [case for case in edit.cases if case.status == "changed"]
        if (pair := edit.example.pair) and pair.dependency:
            repeated.update(case.id for case in members)
            text = ("An edit to ", *edits.title(pair), ": ", *edits.gist(edit.example))
            yield Row(RowTopic.DEPENDENCY, text, edit.cases)
        elif len(edit.changes) == 1 or _is_one_of_several(edit, causes):
            for change in edit.changes:
                singles.setdefault(change.case.id, []).append(change)
        elif members and (_is_widespread(edit) or any(case.id in unexplained for case in members)):
            repeated.update(case.id for case in members)
            text = (f"The same edit in {edit.extent}: ", *edits.gist(edit.example), *_same_code(edit.changes, said))
            yield Row(RowTopic.EDIT, text, edit.cases, _cause(edit.changes))
    rest = [case for case in unexplained.values() if case.id in singles or case.id not in repeated]
    for place, members in grouped(rest, lambda case: _cause(singles.get(case.id, []))).items():
        group = [change for case in members for change in singles.get(case.id, [])]
        if group and SharedEdit(group, group[0]).number == 1:
            text = (f"An edit in {SharedEdit(group, group[0]).extent}: ", *_most_telling(group))
        elif group:
            text = (f"Different edits in {SharedEdit(group, group[0]).extent}. In one: ", *_most_telling(group))
        elif tunings := sum(len(case.tunings) for case in members):
            text = (f"The candidates changed in {count(tunings, 'autotune choice')}",)
        else:
            text = ("Changed, with no difference in the listing",)
        yield Row(RowTopic.OTHER, text + _same_code(group, said), members, place)
    unsaid = [change for edit in distinct for change in edit.changes if id(change) not in said]
    if same := [change for change in unsaid if change.pair and change.pair.same_machine_code]:
        rebuilt = SharedEdit(same, same[0])
        text = (f"The machine code is the same on both sides in {rebuilt.extent} whose listing differs",)
        yield Row(RowTopic.SAME_MACHINE_CODE, text, rebuilt.cases)


def _is_widespread(edit: SharedEdit) -> bool:
    return len(edit.changes) >= WIDESPREAD and not edit.example.whole


def _is_one_of_several(edit: SharedEdit, causes: Counter[RowLocation | None]) -> bool:
    """Tell whether one changed line also made other edits, as at other sizes or types. They then share one row."""
    cause = _cause(edit.changes)
    return cause is not None and causes[cause] > 1 and not _is_widespread(edit)


def _same_code(group: list[SectionDiff], said: set[int]) -> Phrase:
    """End the row of sections whose machine code is all the same, and add the `id` of each to `said`."""
    if not (group and SharedEdit(group, group[0]).same_machine_code):
        return ()
    said.update(map(id, group))
    return (". The machine code is the same on both sides",)


def _most_telling(group: Sequence[SectionDiff]) -> Phrase:
    """Quote the first section with an edited statement, so a kernel's IR goes before its assembly."""
    return edits.gist(min(group, key=lambda change: (change.whole, not change.edits_a_statement)))


def _cause(group: Sequence[SectionDiff]) -> RowLocation | None:
    """Return the changed line that all the traced sections of `group` come from: the project's or the compiler's."""
    traced = [
        {RowLocation(line.file, line.line) for line in change.pair.lines if line.changed}
        for change in group
        if change.pair and change.pair.lines
    ]
    shared = set.intersection(*traced) if traced else set()
    causes = {change.case.cause for change in group}
    if not shared and len(causes) == 1 and (cause := causes.pop()):
        return RowLocation(cause.file, cause.line)
    return shared.pop() if len(shared) == 1 else None
