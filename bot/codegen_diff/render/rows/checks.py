"""Make the rows about assertions."""

from collections.abc import Sequence

from codegen_diff import gate
from codegen_diff.render import ranking
from codegen_diff.render.rows.model import Row, RowTopic, grouped, located, unique, varies
from codegen_diff.render.text import Phrase, brief, code, prose
from codegen_diff.report.schema import CaseResult, Check


def check_rows(cases: Sequence[CaseResult]) -> list[Row]:
    """Make one row for each assertion that fails, is fixed or is deleted, however many cases it covers."""

    def key(item: tuple[CaseResult, Check]) -> tuple[RowTopic | None, str, int, str]:
        return _topic(item[1]), item[1].file, item[1].line, item[1].text

    checks = ((case, check) for case in cases for check in case.checks if case.status != "removed" and _topic(check))
    rows = []
    for (subject, file, line, _), group in grouped(checks, key).items():
        assert subject is not None
        group.sort(key=lambda item: -ranking.of_check(*item))
        case, check = group[0]
        others = varies(case) if len({(other.base, brief(other.detail or "")) for _, other in group}) > 1 else ()
        row = Row(
            subject,
            _check_text(subject, check) + others,
            unique(case for case, _ in group),
            located(case, file, line, on_head=subject is not RowTopic.DELETED),
            check.detail or "",
            growth=ranking.of_check(case, check),
            regressed=all(other.base == "pass" for _, other in group),
            short=(code(check.text), *_why(check), *others),
        )
        rows.append(row)
    return rows


def _topic(check: Check) -> RowTopic | None:
    if check.head == "fail":
        return RowTopic.FAILING if gate.blocks(check) else RowTopic.STILL_FAILING
    if check.declared == "base":
        return RowTopic.DELETED
    return RowTopic.FIXED if (check.base, check.head) == ("fail", "pass") else None


def _why(check: Check) -> Phrase:
    return (": ", *prose(brief(check.detail).removesuffix("."))) if check.detail and check.detail.strip() else ()


def _check_text(subject: RowTopic, check: Check) -> Phrase:
    text, why = code(check.text), _why(check)
    if subject is RowTopic.DELETED:
        return ("Deletes the assertion ", text, *((", which would now fail", *why) if why else ()))
    if subject is RowTopic.FIXED:
        return (text, " fails on base, passes on head")
    if subject is RowTopic.STILL_FAILING:
        return (text, " already fails on base", *why)
    if check.declared == "head" and check.base is not None:
        return ("The new assertion ", text, " fails", *why)
    return (text, " passed on base and now fails" if check.base == "pass" else " fails", *why)
