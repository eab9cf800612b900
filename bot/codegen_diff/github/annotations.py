"""Annotations on failing assertions, and on the lines that broke a case or caused a finding."""

from collections import defaultdict
from collections.abc import Iterator

from codegen_diff import gate
from codegen_diff.github.runner import annotation
from codegen_diff.records import tracebacks
from codegen_diff.report.schema import CaseResult, Report

MOST = 10  # The runner drops any further annotations of one level.
LONGEST = 2000

Note = tuple[str, str | None, int | None, str, str]
"""Level, file, line, what the cases that share an annotation have in common, and this case's message."""


def annotations(report: Report) -> list[str]:
    """Return workflow commands, errors first. Cases with the same trouble on the same line share one."""
    groups: dict[tuple[str, str, int, str], list[str]] = defaultdict(list)
    for case in report.cases:
        for level, file, line, topic, message in _notes(case):
            if file and line and not file.startswith("<"):  # `<site>/…` is outside the repository.
                groups[level, file, line, topic].append(f"{message[:LONGEST]}\nIn {case.id[:LONGEST]}")
    commands = []
    for wanted in ("error", "warning", "notice"):
        commands += [
            annotation(level, first + (f" and {len(rest)} more" if rest else ""), file=file, line=line)
            for (level, file, line, _), (first, *rest) in groups.items()
            if level == wanted
        ][:MOST]
    return commands


def _notes(case: CaseResult) -> Iterator[Note]:
    for check in case.checks:
        if gate.blocks(check):
            yield "error", check.file, check.line, check.text, f"{check.text} fails\n{check.detail or ''}".strip()
    if case.status == "broken":
        error = tracebacks.read((case.head and case.head.error) or "It no longer runs.")
        place = error.place or case
        yield "error", place.file, place.line, "", error.cause
    for finding in case.findings:
        level = "warning" if finding.effect == "worse" else "notice"
        yield level, finding.file, finding.line, finding.topic or finding.text, finding.text
