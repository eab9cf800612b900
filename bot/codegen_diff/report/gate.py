"""The gate: from cases to a verdict."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from codegen_diff.report.schema import CaseResult, Condition, Report, Verdict

DEFAULT: tuple[Condition, ...] = ("broken", "checks")


def is_changed(case: CaseResult) -> bool:
    return case.status in ("changed", "added", "removed", "broken", "fixed")


MEETS: dict[Condition, Callable[[CaseResult], bool]] = {
    "broken": lambda case: case.status == "broken",
    "checks": lambda case: any(check.blocks for check in case.checks),
    "worse": lambda case: any(finding.effect == "worse" for finding in case.findings),
    "changed": is_changed,
    "skipped": lambda case: case.status == "skipped",
}


def judge(report: Report, fail_on: Sequence[Condition]) -> Report:
    """`report` with the verdict that its cases earn under `fail_on`."""
    failed_on = [condition for condition in fail_on if any(map(MEETS[condition], report.cases))]
    verdict: Verdict
    if failed_on:
        verdict = "failed"
    elif any(map(is_changed, report.cases)):
        verdict = "changed"
    elif any(case.status in ("still-broken", "flaky") for case in report.cases):
        verdict = "incomplete"
    else:
        verdict = "unchanged"
    return replace(report, verdict=verdict, fail_on=list(fail_on), failed_on=failed_on)
