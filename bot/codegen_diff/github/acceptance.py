"""Accept a change with a label.

A label cannot say what it was meant for. So the comment records which diff it shows, and the last labelling that
came before that diff did. Only a later labelling accepts it.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from codegen_diff.compare.findings.registry import KINDS
from codegen_diff.compare.timing import TIMED
from codegen_diff.gate import ACCEPTABLE, MEETS
from codegen_diff.report.schema import ESTIMATED_METRICS, CaseResult, Finding, Report, SectionPair

_HUNK_HEADER = re.compile(r"^@@ [^@\n]* @@ ?(.*)$", re.MULTILINE)
_KERNEL_NUMBER = re.compile(r"_[0-9]+\b")
_MEASURED = ("time", "autotune")
_ESTIMATED = ("cost", "peak-memory")


@dataclass(frozen=True)
class Shown:
    """The diff that the comment shows."""

    digest: str
    after: int
    """The id of the labelling that was in force when the comment first showed this diff, or 0."""


def digest(report: Report) -> str:
    """Digest the diff, leaving out estimates and what a rebase moves: commits, lines, totals and untouched cases."""
    base, head = report.base, report.head
    cases = [case for case in map(_untimed, report.cases) if any(MEETS[name](case) for name in ACCEPTABLE)]
    findings = (finding for case in report.cases for finding in case.findings)
    is_slower = any((finding.kind, finding.effect) == ("compile-time", "worse") for finding in findings)
    described = [
        [_describe(case) for case in sorted(cases, key=lambda case: case.id)],
        report.weakened,
        _transitions(base.settings, head.settings),
        _transitions(base.versions, head.versions),
        *["compile-time"] * is_slower,
    ]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def _untimed(case: CaseResult) -> CaseResult:
    """Leave out what noise decides: which cases are named for a slower compiler, and the figures in notes."""
    findings = [finding for finding in case.findings if finding.kind != "compile-time"]
    return replace(case, findings=findings, notes=[note for note in case.notes if not note.startswith(TIMED)])


def _describe(case: CaseResult) -> dict[str, object]:
    """Describe a case for the digest. A field that is not named here counts as it is, so a new one is covered."""
    if case.status == "flaky":  # Its code differs on each run.
        case = replace(case, diff="", sections=[], base=None, head=None)
    base = case.base.metrics if case.base else {}
    head = case.head.metrics if case.head else {}
    counted = {*base, *head}.difference(ESTIMATED_METRICS)
    fields = msgspec.to_builtins(replace(case, cost=None, machine_code=[]))
    # These follow from the diff and the settings. A report from before they existed keeps its digest.
    for name in ("cost", "machine_code", "card", "test_code", "stage", "stage_diff", "reached", "unfollowed", "cause"):
        del fields[name]
    return {
        **fields,
        "file": None,
        "line": None,
        "base": None,
        "head": case.head and case.head.skipped,
        # Registers and spills can move while the text stays.
        "metrics": {name: moved for name in counted if (moved := head.get(name, 0) - base.get(name, 0))},
        "diff": _hunks(case),
        "sections": [(pair.edit, pair.place) for pair in case.sections if pair.edit],
        "findings": sorted(filter(None, (_finding(finding, case) for finding in case.findings))),
        "checks": sorted(check.text for check in case.checks if check.declared == "base"),
        "tunings": [
            (tuning.operator, tuning.shapes, tuning.removed, tuning.added, tuning.changed)
            for tuning in case.tunings
            if tuning.removed or tuning.added or tuning.changed
        ],
    }


def _hunks(case: CaseResult) -> list[str]:
    """Return the diff without line numbers. Its context stays only if no section says where it was edited."""
    names = _section_names(case.sections)
    lines = _HUNK_HEADER.sub(lambda header: f"@@ {names.get(header[1], header[1])}", case.diff).split("\n")
    is_placed = any(pair.place for pair in case.sections)
    return [line for line in lines if not (is_placed and line.startswith(" "))]


def _section_names(pairs: list[SectionPair]) -> dict[str, str]:
    """Give each title a unique name that stays the same when the compiler renumbers kernels.

    `fused_add_0`, `fused_mul_1` and `fused_add_2` become `fused_add 1`, `fused_mul 1` and `fused_add 2`.
    """
    names: dict[str, str] = {}
    seen: Counter[str] = Counter()
    for pair in pairs:
        if pair.kind == "kernel" and (title := pair.head or pair.base):
            stem = _KERNEL_NUMBER.sub("", title)
            seen[stem] += 1
            # A removed kernel may share its title with one of head's.
            names[title] = f"{names.get(title, stem)} {seen[stem]}"
    return names


def _finding(finding: Finding, case: CaseResult) -> tuple[str, ...]:
    """Describe a finding. Its figures are totals, which a rebase moves, so they count only where there is no diff.

    An estimate can drift across the tolerance. That changes the effects of the findings that explain it, and which of
    them are kept. So where a diff says what was accepted, only a loss that no estimate covers counts beside it.
    """
    estimated = finding.kind in _ESTIMATED
    explaining = case.cost is not None and finding.kind in KINDS and bool(KINDS[finding.kind].priced_on)
    if case.diff and (estimated or explaining or (case.cost and finding.effect != "worse")):
        return ()
    if estimated or finding.kind in _MEASURED:
        return (finding.kind,) if finding.effect == "worse" else ()
    effect = "" if explaining else finding.effect
    return finding.kind, effect, finding.file or "", finding.topic if case.diff else finding.text


def _transitions(base: Mapping[str, str], head: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
    return {name: (base.get(name), head.get(name)) for name in {*base, *head} if base.get(name) != head.get(name)}
