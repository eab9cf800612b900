"""Grouping and ranking: from a report's cases to the few rows that say what happened."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import Literal, TypeVar

from codegen_diff import gate
from codegen_diff.records.cases import BUILT_IN
from codegen_diff.render import costs, edits, examples
from codegen_diff.render.costs import CaseCost
from codegen_diff.render.edits import SectionDiff, SharedEdit
from codegen_diff.render.text import SENTENCE, Phrase, brief, code, joined, prose
from codegen_diff.report.schema import CaseResult, Check, Condition, Finding, Report, SideResult
from codegen_diff.words import count

Mark = Literal["failure", "worse", "warning", "better", "neutral"]
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

# Measurements come first, then causes before their symptoms. A kind from a newer release goes last.
KINDS = (
    "results",
    *("time", "autotune", "compile-time", "cost", "peak-memory", "not-compiled", "graph-break", "recompile"),
    "specialization",
    *("cuda-graph", "sync", "collective", "graph-size", "attention", "pattern", "tensor-cores", "fallback", "fusion"),
    *("pipelining", "dtype", "atomics", "spills", "vectorization", "parallelism", "memory", "layout", "index-width"),
    *("occupancy", "registers", "shared-memory", "launch-config"),
)
# An edit in this many sections is news even where findings describe all its cases.
WIDESPREAD = 10
# A repeated edit says little in words, and the diffs follow anyway.
EDIT_ROWS = 3


class RowTopic(Enum):
    """What a row is about, in the order that a reviewer needs them."""

    BROKEN = ("failure", "errors")
    FAILING = ("failure", "failing assertions")
    WORSE = ("worse", "findings for the worse")
    DELETED = ("warning", "deleted assertions")
    WEAKENED = ("warning", "weakened checks")
    NEWLY_SKIPPED = ("warning", "newly skipped cases", "skipped")
    NEWLY_FLAKY = ("warning", "newly flaky cases", "incomplete")
    REMOVED = ("warning", "removals")
    FIXED = ("better", "fixes")
    BETTER = ("better", "findings for the better")
    DEPENDENCY = ("neutral", "edits to what kernels are built with")
    NEUTRAL = ("neutral", "findings")
    EDIT = ("neutral", "repeated edits")
    OTHER = ("neutral", "changes")
    ADDED = ("neutral", "additions")
    # The rest is not the change's doing, but limits what the comparison shows.
    STILL_BROKEN = ("warning", "errors that base shares", "incomplete")
    FLAKY = ("warning", "flaky cases", "incomplete")
    NOT_COMPILED = ("warning", "cases that compile nothing", "incomplete")
    TEXT_ONLY = ("warning", "cases diffed only as text", "incomplete")
    STILL_FAILING = ("warning", "assertions that already fail on base")
    SKIPPED = ("neutral", "reasons to skip", "skipped")
    APPROXIMATE = ("neutral", "approximations")
    NOTE = ("neutral", "notes")

    def __init__(self, mark: Mark, plural: str, condition: Condition | None = None) -> None:
        self.mark = mark
        self.plural = plural
        self.condition = condition
        """Where the gate failed on this condition, the row is marked as a failure."""


@dataclass(frozen=True)
class RowLocation:
    file: str
    line: int | None
    on_head: bool = True

    def __str__(self) -> str:
        file = brief(self.file if len(self.file) <= 80 else "…" + self.file[-79:])
        return file if self.line is None else f"{file}:{self.line}"


def place_text(file: str | None, line: int | None) -> str:
    return str(RowLocation(file, line)) if file else ""


@dataclass(frozen=True)
class Row:
    subject: RowTopic
    text: Phrase
    cases: list[CaseResult]
    place: RowLocation | None = None
    detail: str = ""
    """The first case's error in full, or why it fails the check."""
    kind: str = ""
    """The finding's kind, if the row is about one."""

    @property
    def abridged(self) -> bool:
        """Whether `detail` says more than `text`."""
        return brief(self.detail) != self.detail.strip()


@dataclass(frozen=True)
class CostRow:
    """These cases changed in cost in the same direction and for the same cause."""

    members: list[CaseCost]
    """The worst comes first, and the row quotes it."""

    @property
    def worst(self) -> CaseCost:
        return self.members[0]

    @property
    def cases(self) -> list[CaseResult]:
        return [member.case for member in self.members]

    @property
    def place(self) -> RowLocation | None:
        return next((RowLocation(found.file, found.line) for found in self.worst.findings if found.file), None)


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
    findings = _finding_rows(cases, said={id(finding) for cost in priced for finding in cost.findings})
    rows = ranked([*status_rows(cases), *check_rows(cases), *findings, *_edit_rows(cases, distinct)])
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
        moved = (max(ratio, 1 / ratio) if ratio else math.inf for ratio in row.worst.ratios)
        return ("worse", "better", "neutral").index(row.worst.effect), -max(moved)

    groups = grouped(sorted(priced, key=lambda cost: -max(cost.ratios)), key)
    return sorted(map(CostRow, groups.values()), key=weight)


def ranked(rows: Iterable[Row]) -> list[Row]:
    subjects = {subject: index for index, subject in enumerate(RowTopic)}
    kinds = {kind: index for index, kind in enumerate(KINDS)}
    return sorted(rows, key=lambda row: (subjects[row.subject], kinds.get(row.kind, len(kinds)), -len(row.cases)))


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
        kept.append(Row(subject, (text,), _unique(case for row in rest for case in row.cases)))
    return kept


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _unique(cases: Iterable[CaseResult]) -> list[CaseResult]:
    return list({case.id: case for case in cases}.values())


def status_rows(cases: Sequence[CaseResult]) -> list[Row]:
    said = [(case, *statement) for case in cases for statement in _statements(case)]
    rows = []
    for (subject, text), group in grouped(said, lambda item: (item[1], item[2])).items():
        members = _unique(item[0] for item in group)
        places = {RowLocation(case.file, case.line, case.head is not None) if case.file else None for case in members}
        edits_fixture = subject in (RowTopic.REMOVED, RowTopic.ADDED, RowTopic.WEAKENED, RowTopic.NEWLY_SKIPPED)
        place = places.pop() if edits_fixture and len(places) == 1 else None
        rows.append(Row(subject, text, members, place, group[0][3]))
    return rows


def _statements(case: CaseResult) -> Iterator[tuple[RowTopic, Phrase, str]]:
    base, head = case.base or SideResult(), case.head or SideResult()
    # For these statuses, the notes explain the status, so they share its row.
    notes_inline = case.status in ("added", "flaky", "skipped")
    explanation = prose(" ".join(case.notes), 2 * SENTENCE) if notes_inline else ()
    suffix = (". ", *explanation) if explanation else ()
    if case.status == "broken":
        error = head.error or head.skipped or "no cause was recorded"
        yield RowTopic.BROKEN, ("Broken: ", *prose(brief(error))), error
    elif case.status == "still-broken":
        error = head.error or base.error or "no cause was recorded"
        yield RowTopic.STILL_BROKEN, ("Broken on base too: ", *prose(brief(error))), error
    elif case.status == "fixed":
        cause = (": base had ", *prose(brief(base.error))) if base.error else ()
        yield RowTopic.FIXED, ("Fails on base, passes on head", *cause), ""
    elif case.status == "added":
        yield RowTopic.ADDED, ("Added to the suite", *suffix), ""
    elif case.status == "removed":
        yield RowTopic.REMOVED, ("Removed from the suite", *_lost(case.checks)), ""
    elif case.status == "flaky" and gate.is_newly_flaky(case):
        yield RowTopic.NEWLY_FLAKY, ("Newly flaky, so not compared", *suffix), ""
    elif case.status == "flaky":
        yield RowTopic.FLAKY, ("Flaky, so not compared", *suffix), ""
    elif case.status == "skipped":
        reason = head.skipped or base.skipped or "no reason was given"
        why = (*prose(brief(reason).removesuffix(".")), *suffix)
        if gate.is_newly_skipped(case):
            yield RowTopic.NEWLY_SKIPPED, ("Newly skipped, so no longer checked: ", *why), ""
        else:
            yield RowTopic.SKIPPED, ("Skipped: ", *why), ""
    yield from ((RowTopic.WEAKENED, prose(text, 2 * SENTENCE), "") for text in case.weakened)
    if approximation := head.approximate or base.approximate:
        yield RowTopic.APPROXIMATE, ("Approximate: ", *prose(approximation)), ""
    if not notes_inline:
        subject = RowTopic.TEXT_ONLY if gate.is_text_only(case) else RowTopic.NOTE
        subject = RowTopic.NOT_COMPILED if gate.is_never_compiled(case) else subject
        yield from ((subject, prose(note, 2 * SENTENCE), "") for note in case.notes)


def _lost(checks: Sequence[Check], most: int = 3) -> Phrase:
    """End the row of a removed case with the assertions that no case has any longer."""
    texts = list(dict.fromkeys(check.text for check in checks if check.declared == "base"))
    if not texts:
        return ()
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return (". No longer asserted: ", *joined([(code(text),) for text in texts[:most]], ", "), more)


def check_rows(cases: Sequence[CaseResult]) -> list[Row]:
    """Make one row for each assertion that fails, is fixed or is deleted, however many cases it covers."""

    def key(item: tuple[CaseResult, Check]) -> tuple[RowTopic | None, str, int, str]:
        return _topic(item[1]), item[1].file, item[1].line, item[1].text

    checks = ((case, check) for case in cases for check in case.checks if case.status != "removed" and _topic(check))
    rows = []
    for (subject, file, line, _), group in grouped(checks, key).items():
        assert subject is not None
        case, check = group[0]
        text = _check_text(subject, check)
        if len({(other.base, brief(other.detail or "")) for _, other in group}) > 1:
            text += _varies(case)
        is_ours = case.id.startswith(BUILT_IN) and file == case.file  # Then the repository has no such file.
        place = RowLocation(file, line, on_head=subject is not RowTopic.DELETED and not is_ours)
        members = _unique(case for case, _ in group)
        rows.append(Row(subject, text, members, place, check.detail or ""))
    return rows


def _topic(check: Check) -> RowTopic | None:
    if check.head == "fail":
        return RowTopic.FAILING if gate.blocks(check) else RowTopic.STILL_FAILING
    if check.declared == "base":
        return RowTopic.DELETED
    return RowTopic.FIXED if (check.base, check.head) == ("fail", "pass") else None


def _check_text(subject: RowTopic, check: Check) -> Phrase:
    text = code(check.text)
    why = (": ", *prose(brief(check.detail).removesuffix("."))) if check.detail and check.detail.strip() else ()
    if subject is RowTopic.DELETED:
        return ("Deletes the assertion ", text, *((", which would now fail", *why) if why else ()))
    if subject is RowTopic.FIXED:
        return (text, " fails on base, passes on head")
    if subject is RowTopic.STILL_FAILING:
        return (text, " already fails on base", *why)
    if check.declared == "head" and check.base is not None:
        return ("The new assertion ", text, " fails", *why)
    return (text, " passed on base and now fails" if check.base == "pass" else " fails", *why)


def _varies(case: CaseResult) -> Phrase:
    """End a row whose figures are those of its first case alone."""
    card = (" on ", code(case.card, 20)) if case.card and case.id.endswith(f"/{case.card}") else ()
    return (" (in ", code(case.fixture, 60), *card, "; others vary)")


def _finding_rows(cases: Sequence[CaseResult], said: set[int]) -> Iterator[Row]:
    """Yield rows for the findings, except those whose `id` is in `said`. A row quotes its most costly case."""

    def key(item: tuple[CaseResult, Finding]) -> Hashable:
        finding = item[1]
        return finding.kind, finding.effect, finding.topic or finding.text, finding.file, finding.line

    found = ((case, finding) for case in cases for finding in case.findings if id(finding) not in said)
    for group in grouped(found, key).values():
        case, finding = max(group, key=lambda item: (item[0].cost and item[0].cost.ratio) or 0)
        members = _unique(case for case, _ in group)
        text = prose(finding.text, 2 * SENTENCE)  # It gets twice the room, since its figures come last.
        if any(other.text != finding.text for _, other in group):
            text += _varies(case)
        place = RowLocation(finding.file, finding.line) if finding.file else None
        yield Row(RowTopic[finding.effect.upper()], text, members, place, kind=finding.kind)


def _edit_rows(cases: Sequence[CaseResult], distinct: list[SharedEdit]) -> Iterator[Row]:
    """Yield rows for dependencies, for repeated edits, and for whatever else changed in a case that has no finding."""
    unexplained = {case.id: case for case in cases if case.status == "changed" and not case.findings}
    singles: dict[str, list[SectionDiff]] = {}
    repeated: set[str] = set()
    text: Phrase
    for edit in distinct:
        members = [case for case in edit.cases if case.status == "changed"]
        if (pair := edit.example.pair) and pair.dependency:
            repeated.update(case.id for case in members)
            text = ("An edit to ", *edits.title(pair), ": ", *edits.gist(edit.example))
            yield Row(RowTopic.DEPENDENCY, text, edit.cases)
        elif len(edit.changes) == 1:
            singles.setdefault(edit.example.case.id, []).append(edit.example)
        elif members and (len(edit.changes) >= WIDESPREAD or any(case.id in unexplained for case in members)):
            repeated.update(case.id for case in members)
            text = (f"The same edit in {edit.extent}: ", *edits.gist(edit.example))
            yield Row(RowTopic.EDIT, text, edit.cases, _cause(edit.changes))
    rest = [case for case in unexplained.values() if case.id in singles or case.id not in repeated]
    for place, members in grouped(rest, lambda case: _cause(singles.get(case.id, []))).items():
        group = [change for case in members for change in singles.get(case.id, [])]
        if group and SharedEdit(group, group[0]).number == 1:
            text = (f"An edit in {SharedEdit(group, group[0]).extent}: ", *edits.gist(group[0]))
        elif group:
            text = (f"Different edits in {SharedEdit(group, group[0]).extent}: {edits.size(group)}",)
        elif tunings := sum(len(case.tunings) for case in members):
            text = (f"The candidates changed in {count(tunings, 'autotune choice')}",)
        else:
            text = ("Changed, with no difference in the listing",)
        yield Row(RowTopic.OTHER, text, members, place)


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
