"""Make the rows that say which cases broke, came, went or could not be compared."""

from collections.abc import Iterator, Sequence

from codegen_diff import gate
from codegen_diff.records import tracebacks
from codegen_diff.render import failures
from codegen_diff.render.rows.model import Row, RowLocation, RowTopic, grouped, located, unique, varies
from codegen_diff.render.text import SENTENCE, Phrase, brief, code, joined, prose
from codegen_diff.report.schema import CaseResult, Check, SideResult

_BROKEN = {"broken": (RowTopic.BROKEN, "Broken: "), "still-broken": (RowTopic.STILL_BROKEN, "Broken on base too: ")}


def status_rows(cases: Sequence[CaseResult]) -> list[Row]:
    said = [(case, *statement) for case in cases for statement in _statements(case)]
    rows = list(_error_rows(cases))
    for (subject, text), group in grouped(said, lambda item: (item[1], item[2])).items():
        members = unique(item[0] for item in group)
        places = {RowLocation(case.file, case.line, case.head is not None) if case.file else None for case in members}
        edits_fixture = subject in (RowTopic.REMOVED, RowTopic.ADDED, RowTopic.WEAKENED, RowTopic.NEWLY_SKIPPED)
        place = places.pop() if edits_fixture and len(places) == 1 else None
        rows.append(Row(subject, text, members, place))
    return rows


def _error_rows(cases: Sequence[CaseResult]) -> Iterator[Row]:
    """Yield a row for each cause of the broken cases, at the project's own line."""
    failed = []
    for case in cases:
        base, head = case.base or SideResult(), case.head or SideResult()
        if case.status in _BROKEN:
            error = head.error or (head.skipped if case.status == "broken" else base.error) or "no cause was recorded"
            failed.append((case, error, tracebacks.read(error)))
    for group in grouped(failed, lambda item: (item[0].status, brief(item[2].cause))).values():
        case, error, text = group[0]
        subject, lead = _BROKEN[case.status]
        others = varies(case) if any(other.place != text.place for *_, other in group) else ()
        place = located(case, text.place.file, text.place.line) if text.place else None
        yield Row(subject, (lead, *failures.cause(text), *others), [item[0] for item in group], place, error)


def _statements(case: CaseResult) -> Iterator[tuple[RowTopic, Phrase]]:
    base, head = case.base or SideResult(), case.head or SideResult()
    # For these statuses, the notes explain the status, so they share its row.
    notes_inline = case.status in ("added", "flaky", "skipped")
    explanation = prose(" ".join(case.notes), 2 * SENTENCE) if notes_inline else ()
    suffix = (". ", *explanation) if explanation else ()
    if case.status == "fixed":
        cause = (": base had ", *prose(brief(base.error))) if base.error else ()
        yield RowTopic.FIXED, ("Fails on base, passes on head", *cause)
    elif case.status == "added":
        yield RowTopic.ADDED, ("Added to the suite", *suffix)
    elif case.status == "removed":
        yield RowTopic.REMOVED, ("Removed from the suite", *_lost(case.checks))
    elif case.status == "flaky" and gate.is_newly_flaky(case):
        yield RowTopic.NEWLY_FLAKY, ("Newly flaky, so not compared", *suffix)
    elif case.status == "flaky":
        yield RowTopic.FLAKY, ("Flaky, so not compared", *suffix)
    elif case.status == "skipped":
        reason = head.skipped or base.skipped or "no reason was given"
        why = (*prose(brief(reason).removesuffix(".")), *suffix)
        if gate.is_newly_skipped(case):
            yield RowTopic.NEWLY_SKIPPED, ("Newly skipped, so no longer checked: ", *why)
        else:
            yield RowTopic.SKIPPED, ("Skipped: ", *why)
    yield from ((RowTopic.WEAKENED, prose(text, 2 * SENTENCE)) for text in case.weakened)
    if approximation := head.approximate or base.approximate:
        yield RowTopic.APPROXIMATE, ("Approximate: ", *prose(approximation))
    if not notes_inline:
        subject = RowTopic.TEXT_ONLY if gate.is_text_only(case) else RowTopic.NOTE
        subject = RowTopic.NOT_COMPILED if gate.is_never_compiled(case) else subject
        yield from ((subject, prose(note, 2 * SENTENCE)) for note in case.notes)


def _lost(checks: Sequence[Check], most: int = 3) -> Phrase:
    """End the row of a removed case with the assertions that no case has any longer."""
    texts = list(dict.fromkeys(check.text for check in checks if check.declared == "base"))
    if not texts:
        return ()
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return (". No longer asserted: ", *joined([(code(text),) for text in texts[:most]], ", "), more)
