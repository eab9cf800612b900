"""Accepting a change with a label.

A label cannot say what it was meant for. So the comment records which diff it shows, and the last labelling that
came before that diff did. Only a later labelling accepts it.
"""

import hashlib
import json
from dataclasses import dataclass

from codegen_diff.gate import is_changed
from codegen_diff.report.schema import CaseResult, Report


@dataclass(frozen=True)
class Shown:
    """The diff that the comment shows."""

    digest: str
    after: int
    """The id of the labelling that was in force when it first did, or 0."""


def digest(report: Report) -> str:
    """Names the diff. It leaves out what a rebase moves: commits, line numbers, context and untouched cases."""
    changes = [
        _change(case)
        for case in sorted(report.cases, key=lambda case: case.id)
        if is_changed(case) or any(finding.effect == "worse" for finding in case.findings)
    ]
    return hashlib.sha256(json.dumps([*changes, *report.weakened]).encode()).hexdigest()


def _change(case: CaseResult) -> list[object]:
    base = case.base.metrics if case.base else {}
    head = case.head.metrics if case.head else {}
    return [
        case.id,
        case.status,
        *sorted(check.text for check in case.checks if check.declared == "base"),
        *case.weakened,
        [line for line in case.diff.split("\n") if line.startswith(("+", "-"))],
        # Registers and spills can move while the text stays.
        [(name, moved) for name in sorted({*base, *head}) if (moved := head.get(name, 0) - base.get(name, 0))],
        sorted({finding.kind for finding in case.findings if finding.effect == "worse"}),
        [
            (tuning.operator, tuning.shapes, tuning.removed, tuning.added, tuning.changed)
            for tuning in case.tunings
            if tuning.removed or tuning.added or tuning.changed
        ],
    ]
