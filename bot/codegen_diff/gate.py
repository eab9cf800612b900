"""All of the policy: statuses, conditions, the verdict, the exit status, acceptance and when to comment.

The gate reads a case's facts: whether each side ran, whether it is stable, and whether the sides differ. The status
is derived from them, for display.
"""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from codegen_diff.errors import UsageError
from codegen_diff.report.schema import CaseResult, Check, Condition, Facts, Report, SideFacts, Status, Verdict

DEFAULT: tuple[Condition, ...] = ("broken", "checks")
ACCEPTABLE: tuple[Condition, ...] = ("worse", "changed")
"""The conditions that a maintainer can accept."""
_MEND = (
    "Mend that. If a package is missing, install it, or name another interpreter with --python. "
    "`codegen-diff check` prints the errors in full."
)


def status(facts: Facts) -> Status:
    base, head = facts.base, facts.head
    if head is None:
        return "removed"
    if _is_broken(facts):
        return "broken"
    if not head.attempted:
        return "skipped"
    if head.ran == "failed":
        return "still-broken"
    if base is None or not base.attempted:
        return "added"
    if base.ran != head.ran:
        return "fixed"
    if not (base.stable and head.stable):
        return "flaky"
    return "changed" if facts.differs else "unchanged"


def _is_broken(facts: Facts) -> bool:
    base, head = facts.base, facts.head
    if head is None:
        return False
    if head.ran == "unavailable":
        return base is not None and base.attempted
    return head.ran in ("failed", "mismatch") and (base is None or base.ran != head.ran)


def facts_of(case: CaseResult) -> Facts:
    """Return a case's facts. For a report that predates them, return those that its status implies."""
    if case.facts:
        return case.facts
    captured = SideFacts(ran="captured", stable=case.status != "flaky")
    failed, skipped = SideFacts(ran="failed"), SideFacts(ran="skipped")
    before = None if case.base is None else skipped if case.base.skipped else captured
    base, head = {
        "added": (skipped if case.base else None, captured),
        "removed": (before, None),
        "broken": (before, failed),
        "fixed": (failed, captured),
        "still-broken": (failed, failed),
        "skipped": (before, skipped),
    }.get(case.status, (captured, captured))
    return Facts(base=base, head=head, differs={"changed": True, "unchanged": False}.get(case.status))


def blocks(check: Check) -> bool:
    """Tell whether an assertion fails on head, unless base has the same assertion and fails it too."""
    return check.head == "fail" and not (check.declared == "both" and check.base == "fail")


def is_newly_skipped(case: CaseResult) -> bool:
    facts = facts_of(case)
    return bool(facts.base and facts.base.attempted and facts.head and facts.head.ran == "skipped")


def is_newly_flaky(case: CaseResult) -> bool:
    facts = facts_of(case)
    return bool(facts.base and facts.base.stable and facts.head and not facts.head.stable)


def has_another_result(case: CaseResult) -> bool:
    """Tell whether head's code differs from base's, or the case is added, removed, broken, skipped or flaky."""
    facts = facts_of(case)
    base, head = facts.base, facts.head
    if base is None or head is None:
        return True
    if not (base.attempted or head.attempted):
        return False
    return base.ran != head.ran or is_newly_flaky(case) or bool(facts.differs)


def is_weakened(case: CaseResult) -> bool:
    """Tell whether head's fixture checks less than base's did."""
    return bool(case.weakened) or any(check.declared == "base" for check in case.checks)


def is_text_only(case: CaseResult) -> bool:
    """Tell whether both sides have code, and some of it could be diffed only as text."""
    facts = facts_of(case)
    return facts.differs is not None and any(side and not side.parsed for side in (facts.base, facts.head))


def is_never_compiled(case: CaseResult) -> bool:
    """Tell whether head runs eagerly from start to end, and base has no code to compare that with."""
    facts = facts_of(case)
    has_code = facts.base and facts.base.compiled and facts.differs
    return bool(facts.head and not facts.head.compiled and not has_code)


def is_incomplete(case: CaseResult) -> bool:
    facts = facts_of(case)
    sides = [side for side in (facts.base, facts.head) if side]
    still_broken = [side.ran for side in sides] == ["failed", "failed"]
    return still_broken or not all(side.stable for side in sides) or is_text_only(case) or is_never_compiled(case)


def _is_skipped(case: CaseResult) -> bool:
    facts = facts_of(case)
    return facts.head is not None and not facts.head.attempted and not _is_broken(facts)


MEETS: dict[Condition, Callable[[CaseResult], bool]] = {
    "broken": lambda case: _is_broken(facts_of(case)),
    "checks": lambda case: any(map(blocks, case.checks)),
    "worse": lambda case: any(finding.effect == "worse" for finding in case.findings),
    "changed": lambda case: has_another_result(case) or is_weakened(case),
    "skipped": _is_skipped,
    "incomplete": is_incomplete,
    "unreached": lambda _: False,  # Only the comparison as a whole can meet it.
}


def meets(report: Report, condition: Condition) -> bool:
    """Tell whether a case meets `condition`, or the comparison as a whole does."""
    whole = {"changed": report.weakened, "incomplete": report.untested, "unreached": report.unreached}
    return bool(whole.get(condition)) or any(map(MEETS[condition], report.cases))


def judge(report: Report, fail_on: Sequence[Condition]) -> Report:
    """Return `report` with the verdict that it earns under `fail_on`."""
    failed_on = [condition for condition in fail_on if meets(report, condition)]
    verdict: Verdict
    if failed_on:
        verdict = "failed"
    elif meets(report, "changed") or meets(report, "worse"):  # The same code may take longer to compile.
        verdict = "changed"
    elif meets(report, "incomplete"):
        verdict = "incomplete"
    else:
        verdict = "unchanged"
    return replace(report, verdict=verdict, fail_on=list(fail_on), failed_on=failed_on)


def exit_status(report: Report) -> int:
    return int(report.verdict == "failed")


def fails_check(cases: Sequence[CaseResult]) -> bool:
    """Tell whether `check` fails. It has one side, so only the default conditions apply."""
    return any(MEETS[condition](case) for condition in DEFAULT for case in cases)


def require_a_result(cases: Sequence[CaseResult], failures: Counter[str] | None = None) -> None:
    """Refuse a whole comparison in which head generated no code, unless the change itself broke or removed it.

    `failures` holds the causes of the tests that were left out, and that fail.
    """
    if failures and not cases:
        causes = "; ".join(cause for cause, _ in failures.most_common(3))
        raise UsageError(
            f"No test compiled anything, so nothing was compared. {failures.total():,} failed first: {causes}",
            _MEND,
        )
    if not cases:
        raise UsageError(
            "There are no cases that compiled anything, so nothing was compared.",
            "Check the fixtures and the filter, or select tests that call torch.compile.",
        )
    heads = [head for case in cases if (head := facts_of(case).head)]
    if not heads or any(head.ran in ("captured", "mismatch") for head in heads) or any(map(MEETS["broken"], cases)):
        return
    errors = [case.head.error.strip().partition("\n")[0] for case in cases if case.head and case.head.error]
    reasons = [case.head.skipped for case in cases if case.head and case.head.skipped]
    causes = "; ".join(cause[:500] for cause in list(dict.fromkeys(errors or reasons))[:3])
    if errors:
        raise UsageError(
            f"Every case fails on both sides{' or is skipped' * bool(reasons)}, so nothing was compared: {causes}",
            _MEND,
        )
    raise UsageError(
        f"Every case was skipped, so nothing was compared: {causes}",
        "Install what they need, or choose cases that can run here.",
    )


def is_acceptable(report: Report) -> bool:
    """Tell whether a maintainer's acceptance is all that the gate lacks."""
    return bool(report.failed_on) and set(report.failed_on) <= set(ACCEPTABLE)


def accepted(report: Report) -> Report:
    """Return `report` as it stands once a maintainer has accepted its diff."""
    if not report.failed_on:
        return report
    failed_on = [condition for condition in report.failed_on if condition not in ACCEPTABLE]
    return replace(report, failed_on=failed_on, verdict="failed" if failed_on else "changed")


def is_news(report: Report) -> bool:
    """Tell whether a report deserves a comment on a pull request that has none yet."""
    if report.verdict != "unchanged" or report.warnings:
        return True
    return any(case.findings or MEETS["checks"](case) for case in report.cases)
