"""Blame a changed line of the compiler, where the lines that the cases reached single one out.

A case's suspects are the functions whose changed lines it ran, and what took effect as the compiler was loaded. A lone
suspect is blamed. Of several, one is blamed if only changed cases ran a line of it, and no other is needed to explain
any case:

    sine, changed, ran `sin` and `load`;  cosine, unchanged, ran `load`    ->  sine is blamed on `sin`
    the same, but tangent changed too and ran only `load`                  ->  tangent on `load`, and sine on nothing
"""

from collections import Counter

from msgspec.structs import replace

from codegen_diff.report import reach
from codegen_diff.report.schema import CaseResult, Cause, Report

_Place = tuple[str, int]


def blamed(report: Report) -> list[CaseResult]:
    """Return the report's cases, each with its `cause`."""
    base, head = report.base, report.head
    if base.versions != head.versions or base.settings != head.settings:
        return [_with_cause(case, None) for case in report.cases]
    scopes = {(block.file, line): (block.file, block.name) for block in report.changed_lines for line in block.lines}
    compiler = {block.file for block in report.changed_lines if block.in_compiler}
    is_partly_unreached = any(not block.reached for block in report.changed_lines)
    loaded = [(each.file, line) for each, cases in reach.cases_by_block(report) if not cases for line in each.at_start]
    scopes |= {(file, line): (file, str(line)) for file, line in loaded}  # Two defaults are two suspects.

    def suspects(case: CaseResult) -> list[_Place]:
        ran = [(file, line) for file, lines in case.reached.items() for line in lines if (file, line) in scopes]
        return [*ran, *loaded]

    changed = {case.id: suspects(case) for case in report.cases if case.status in ("changed", "broken", "fixed")}
    unchanged = [case for case in report.cases if case.status == "unchanged"]
    cleared = Counter(place for case in unchanged for place in suspects(case))
    unexplained = (places for places in changed.values() if all(map(cleared.__getitem__, places)))
    needed = {scopes[place] for places in unexplained for place in places}

    def cause(case: CaseResult) -> Cause | None:
        places = changed.get(case.id, [])
        left = [place for place in places if not cleared[place] or scopes[place] in needed]
        if len({scopes[place] for place in left}) != 1 or case.unfollowed:
            return None
        if is_partly_unreached and any(section.dependency for section in case.sections):
            return None  # The lines of a helper that only generated code calls are never reached.
        file, line = min(left, key=lambda place: (cleared[place], place))
        return Cause(file=file, line=line) if file in compiler else None

    return [_with_cause(case, cause(case)) for case in report.cases]


def _with_cause(case: CaseResult, cause: Cause | None) -> CaseResult:
    """Give the cause to the findings that have none, or that have the one from a part of the comparison.

    What changed a case's code need not be what slowed its compilation.
    """
    if cause == case.cause:
        return case
    earlier = (case.cause.file, case.cause.line) if case.cause else (None, None)
    file, line = (cause.file, cause.line) if cause else (None, None)
    findings = [
        replace(each, file=file, line=line)
        if each.kind != "compile-time" and (each.file, each.line) in (earlier, (None, None))
        else each
        for each in case.findings
    ]
    return replace(case, cause=cause, findings=findings)
