"""From what was observed of a case on both sides to its entry in the report."""

from collections.abc import Sequence
from dataclasses import dataclass

from codegen_diff.compare.checks import Assertions, check
from codegen_diff.compare.diff import ListingDiff
from codegen_diff.listing import Listing
from codegen_diff.records import Capture, Verification
from codegen_diff.report.schema import CaseResult, Finding, SectionPair, SideResult, Status, Tuning


@dataclass(frozen=True)
class Observed:
    """One side of a case."""

    assertions: Assertions
    capture: Capture
    listing: Listing | None
    """None if the capture failed or was skipped."""
    other: Listing | None = None
    """A second capture's, if that disagreed with the first."""
    verification: Verification | None = None
    sources: Sequence[str] = ()

    @property
    def listings(self) -> list[Listing]:
        return [listing for listing in (self.listing, self.other) if listing]

    @property
    def fault(self) -> str | None:
        """How verification went wrong, if it did."""
        outcome = self.verification and self.verification.outcome
        return outcome if outcome in ("failed", "mismatch") else None


@dataclass(frozen=True)
class Difference:
    """How two listings differ, as code and in words."""

    diff: ListingDiff
    findings: list[Finding]
    sections: list[SectionPair]
    tunings: list[Tuning]

    @property
    def changed(self) -> bool:
        return self.diff.changed or bool(self.findings or self.tunings)


def status(base: Observed | None, head: Observed | None, changed: bool) -> Status:
    if head is None:
        return "removed"
    base_ran = base is not None and not base.capture.skipped
    if head.capture.skipped:
        return "broken" if base_ran and head.capture.unavailable else "skipped"
    base_failed = base is not None and bool(base.capture.error or base.fault == "failed")
    if head.capture.error or head.fault == "failed":
        return "still-broken" if base_failed else "broken"
    if head.fault == "mismatch" and not (base and base.fault == "mismatch"):
        return "broken"
    if base is None or not base_ran:
        return "added"
    if base_failed or (base.fault and not head.fault and head.verification):
        return "fixed"
    if base.other or head.other:
        return "flaky"
    return "changed" if changed else "unchanged"


def result(
    base: Observed | None, head: Observed | None, difference: Difference | None, trial: Observed | None = None
) -> CaseResult:
    """`trial`: a fixture that only head has, run against base's code."""
    either = head or base
    assert either
    case = either.assertions.case
    outcome = status(base, head, bool(difference and difference.changed))
    shown = difference if outcome not in ("unchanged", "skipped") else None
    on_base = base or trial
    checks = (
        check(base.assertions if base else None, head.assertions, on_base.listings if on_base else [], head.listings)
        if head
        else []
    )
    return CaseResult(
        id=case.id,
        fixture=case.fixture,
        backend=case.backend,
        device=case.device,
        status=outcome,
        base=_side(base) if base else None,
        head=_side(head, lost=outcome == "broken") if head else None,
        file=case.file,
        line=case.line or None,
        # What a flaky case seems to have gained or lost may be luck.
        findings=shown.findings if shown and outcome != "flaky" else [],
        checks=checks,
        diff=shown.diff.text if shown else "",
        sections=shown.sections if shown else [],
        tunings=shown.tunings if shown and outcome != "flaky" else [],
        notes=_notes(base, head, trial),
    )


def _side(side: Observed, lost: bool = False) -> SideResult:
    capture, verification = side.capture, side.verification
    error = capture.error or (verification.detail if verification and side.fault else None)
    if lost and capture.skipped:
        error = f"It ran on base, and cannot run on head: {capture.skipped}"
    return SideResult(
        metrics=side.listing.metrics if side.listing else {},
        sources=list(side.sources),
        error=error,
        approximate=capture.approximate,
        skipped=None if error else capture.skipped,
        verified=verification.outcome if verification and verification.outcome != "none" else None,
    )


def _notes(base: Observed | None, head: Observed | None, trial: Observed | None) -> list[str]:
    notes = [note for side in (base, head) if side and side.listing for note in side.listing.notes]
    if base and head:
        if base.fault == head.fault == "mismatch":
            notes.append("Its results differ from eager's, as they do on base.")
        if base.listing and head.capture.skipped and not head.capture.unavailable:
            notes.append("It ran on base, and skips itself on head.")
        if head.listing and base.capture.skipped:
            notes.append("It was skipped on base.")
        if flaky := [name for name, side in (("base", base), ("head", head)) if side.other]:
            notes.append(f"Two captures of {' and of '.join(flaky)} disagree.")
    if trial and trial.capture.error and head and head.listing and not head.fault:
        notes.append(f"It fails on base and passes on head. On base: {trial.capture.error.splitlines()[0]}")
    return list(dict.fromkeys(notes))
