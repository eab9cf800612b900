"""Build a case's entry in the report from what was observed of it on both sides."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from codegen_diff import gate
from codegen_diff.compare.checks import check, of_removed, weakened
from codegen_diff.compare.diff import ListingDiff
from codegen_diff.compare.quoted import quoted_listing
from codegen_diff.listing.model import Listing
from codegen_diff.records.captures import Capture, Failed, Skipped, Verification, generated_by
from codegen_diff.records.stages import CompilerStage
from codegen_diff.report.schema import (
    CaseResult,
    Check,
    Cost,
    Facts,
    Finding,
    KernelCode,
    SectionPair,
    SideFacts,
    SideResult,
    Status,
    Tuning,
)
from codegen_diff.suite.assertions import Assertions


@dataclass(frozen=True)
class Observed:
    """This is what was observed of a case on one side."""

    assertions: Assertions
    outcome: Listing | Failed | Skipped
    other: Listing | None = None
    """The listing of a second capture, if it disagreed with the first."""
    verification: Verification | None = None
    sources: Sequence[str] = ()

    @property
    def listing(self) -> Listing | None:
        return self.outcome if isinstance(self.outcome, Listing) else None

    @property
    def capture(self) -> Capture:
        return self.outcome.capture if isinstance(self.outcome, Listing) else generated_by(self.outcome)

    @property
    def error(self) -> str | None:
        return self.outcome.error if isinstance(self.outcome, Failed) else None

    @property
    def skipped(self) -> str | None:
        return self.outcome.reason if isinstance(self.outcome, Skipped) else None

    @property
    def listings(self) -> list[Listing]:
        return [listing for listing in (self.listing, self.other) if listing]

    @property
    def fault(self) -> Literal["failed", "mismatch"] | None:
        """Return how verification went wrong, or None if it did not."""
        outcome = self.verification.outcome if self.verification else None
        return outcome if outcome in ("failed", "mismatch") else None

    @property
    def facts(self) -> SideFacts:
        if isinstance(self.outcome, Skipped):
            return SideFacts(ran="unavailable" if self.outcome.unavailable else "skipped")
        if isinstance(self.outcome, Failed):
            return SideFacts(ran="failed")
        parsed, compiled = not self.outcome.notes, not self.capture.uncompiled
        return SideFacts(ran=self.fault or "captured", stable=self.other is None, parsed=parsed, compiled=compiled)


@dataclass(frozen=True)
class Difference:
    diff: ListingDiff
    findings: list[Finding]
    sections: list[SectionPair]
    tunings: list[Tuning]
    cost: Cost | None = None
    machine_code: Sequence[KernelCode] = ()
    stage: CompilerStage | None = None
    stage_diff: str = ""

    @property
    def changed(self) -> bool:
        return self.diff.changed or bool(self.findings or self.tunings)


def _facts(base: Observed | None, head: Observed | None, difference: Difference | None) -> Facts:
    comparable = all(side and len(side.listings) == 1 and side.fault != "failed" for side in (base, head))
    return Facts(
        base=base.facts if base else None,
        head=head.facts if head else None,
        differs=bool(difference and difference.changed) if comparable else None,
    )


def result(
    base: Observed | None,
    head: Observed | None,
    difference: Difference | None,
    trial: Observed | None = None,
    moved: Collection[str] = (),
) -> CaseResult:
    """Return a case's entry in the report.

    `trial` is a fixture that only head has, run against base's code. `moved` holds the demands of a removed case's
    assertions that other cases still make.
    """
    either = head or base
    assert either
    case = either.assertions.case
    facts = _facts(base, head, difference)
    outcome = gate.status(facts)
    shown = difference if outcome not in ("unchanged", "skipped") else None
    on_base = base or trial
    if head:
        before = base.assertions if base else None
        checks = check(before, head.assertions, on_base.listings if on_base else [], head.listings)
    else:
        checks = of_removed(either.assertions, either.listings, moved)
    return CaseResult(
        id=case.id,
        fixture=case.fixture,
        backend=case.backend,
        device=case.device,
        card=case.card,
        status=outcome,
        base=_side(base) if base else None,
        head=_side(head, checks, lost=outcome == "broken") if head else None,
        facts=facts,
        file=case.file,
        line=case.line or None,
        findings=_findings(shown.findings, outcome) if shown else [],
        checks=checks,
        diff=shown.diff.text if shown else "",
        stage=shown.stage if shown and outcome != "flaky" else None,
        stage_diff=shown.stage_diff if shown and outcome != "flaky" else "",
        sections=shown.sections if shown else [],
        tunings=shown.tunings if shown and outcome != "flaky" else [],
        cost=shown.cost if shown and outcome != "flaky" else None,
        machine_code=list(shown.machine_code) if shown and outcome != "flaky" else [],
        notes=_notes(base, head, trial),
        weakened=list(weakened(base.assertions, head.assertions, head.listings, checks)) if base and head else [],
    )


def _findings(found: list[Finding], status: Status) -> list[Finding]:
    """What a flaky case seems to have gained or lost may be luck. What a broken one gains may be the work it omits."""
    return [] if status == "flaky" else [each for each in found if status != "broken" or each.effect != "better"]


def _side(side: Observed, checks: Sequence[Check] = (), lost: bool = False) -> SideResult:
    verification = side.verification
    error = side.error or (verification.detail if verification and side.fault else None)
    if lost and side.skipped:
        error = f"It ran on base, and cannot run on head: {side.skipped}"
    return SideResult(
        metrics=side.listing.metrics if side.listing else {},
        sources=list(side.sources),
        error=error,
        approximate=side.capture.approximate,
        skipped=None if error else side.skipped,
        verified=verification.outcome if verification and verification.outcome != "none" else None,
        verified_on=verification.on if verification else None,
        listing=quoted_listing(side.listings, checks),
    )


def _shared(mismatch: Verification, is_test: bool) -> str:
    if mismatch.is_kernel_fault:
        return f"{mismatch.detail} Base fails verification too."
    if is_test:
        return "One of its checks fails on interpreted values, as on base, so its results were not checked."
    return "Its results differ from eager's, as they do on base."


def _notes(base: Observed | None, head: Observed | None, trial: Observed | None) -> list[str]:
    notes = [note for side in (base, head) if side and side.listing for note in side.listing.notes]
    notes += head.capture.notes if head and head.listing else []
    if head and head.listing and head.capture.uncompiled and not (base and base.capture.sources):
        notes.append(head.capture.uncompiled)
    if base and head:
        if base.fault == head.fault == "mismatch" and head.verification:
            notes.append(_shared(head.verification, head.capture.own_checks is not None))
        if head.listing and base.skipped:
            notes.append("It was skipped on base.")
        if flaky := [name for name, side in (("base", base), ("head", head)) if side.other]:
            notes.append(f"Two captures of {' and of '.join(flaky)} disagree.")
    if trial and trial.error and head and head.listing and not head.fault:
        notes.append(f"It fails on base and passes on head. On base: {trial.error.splitlines()[0]}")
    if head and head.verification and head.verification.outcome in ("built", "none") and head.verification.detail:
        notes.append(f"Its results were not checked: {head.verification.detail.rstrip('.')}.")
    if head and head.listing:
        notes += head.assertions.notes()
    return list(dict.fromkeys(notes))
