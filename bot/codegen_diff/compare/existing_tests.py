"""What is particular to comparing an existing test, whose failure on a virtual card may be that card's doing."""

import json
from dataclasses import replace

from msgspec import structs

from codegen_diff.compare.case import Observed
from codegen_diff.records.captures import ATTEMPTED, Capture, Failed, Outcome, Skipped
from codegen_diff.report.schema import CaseResult
from codegen_diff.store import digest
from codegen_diff.words import clip


def cause(error: str) -> str:
    return clip(error.partition("\n")[0], 200)


def trusted(side: Outcome, other: Outcome | None) -> Outcome:
    """A failure after placeholders counts only if the other side passes with the same ones. Otherwise it is a skip."""
    if not isinstance(side, Failed):
        return side
    survived = other.placeholders if isinstance(other, Capture) else []
    if clause := next((each for each in side.generated.placeholders if each not in survived), None):
        if side.generated.own_checks:  # A kernel had a fault first, which a skip would hide.
            return side.generated
        return Skipped(f"it needs a real GPU: on a virtual one {clause}, and then it fails with: {cause(side.error)}")
    return side


def without_a_later_failure(base: Observed | None, head: Observed | None) -> Observed | None:
    """Forget base's failing check if head fails an earlier one, which base passes."""
    before, after = (side.capture.own_checks if side else None for side in (base, head))
    if base and before and after and after.outcome == "mismatch" and after.values_read < before.values_read:
        return replace(base, verification=None)
    return base


def compiles_nothing(base: Observed | None, head: Observed | None) -> bool:
    """A test that newly fails is never among these: it may have failed on its way to the compiler."""
    if head and ((head.error and not (base and base.error)) or (head.fault and not (base and base.fault))):
        return False
    # Only a run on base can tell that a test which head skips has nothing to compile.
    if head and head.skipped and (base is None or base.skipped or base.error):
        return False
    return not any(
        side.capture.sources or (side.error and ATTEMPTED in side.capture.counters) for side in (base, head) if side
    )


def described(result: CaseResult, base: Observed | None, head: Observed | None) -> CaseResult:
    """Add what only running a test shows: whether it used the card, and which code it generates."""
    sides = [side for side in (base, head) if side]
    if not any(side.capture.sources for side in sides):
        return structs.replace(result, test_code="")
    texts = [side.listing.text if side and side.listing else None for side in (base, head)]
    on_card = any(side.capture.timeline and side.capture.timeline.card for side in sides)
    device, card = ("cuda", result.card) if on_card else (result.device, None)
    return structs.replace(result, device=device, card=card, test_code=digest(json.dumps(texts).encode())[:16])
