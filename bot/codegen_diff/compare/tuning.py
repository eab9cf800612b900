"""Which autotune decisions have other candidates on head. Nothing here is timed, so nothing here is luck."""

from collections.abc import Iterator
from dataclasses import dataclass

from codegen_diff.listing import Listing
from codegen_diff.records import Capture, Decision
from codegen_diff.report.schema import Finding, Tuning


@dataclass(frozen=True)
class Change:
    base: Decision
    head: Decision
    tuning: Tuning


def tunings(base: Listing, head: Listing) -> tuple[list[Tuning], list[Finding]]:
    found = list(changes(base.capture, head.capture))
    return [change.tuning for change in found], [_finding(change) for change in found]


def changes(base: Capture, head: Capture) -> Iterator[Change]:
    """A decision that only one side makes is left out: the code around it differs, and the diff shows that."""
    earlier = _by_subject(base)
    for subject, after in _by_subject(head).items():
        if (before := earlier.get(subject)) is None:
            continue
        old, new = ({candidate.name: candidate.digest for candidate in d.candidates} for d in (before, after))
        if old != new:
            tuning = Tuning(
                operator=after.operator,
                shapes=after.shapes,
                removed=[name for name in old if name not in new],
                added=[name for name in new if name not in old],
                changed=[name for name in new if name in old and old[name] != new[name]],
            )
            yield Change(before, after, tuning)


def _by_subject(capture: Capture) -> dict[tuple[str, str, str], Decision]:
    return {(decision.kind, decision.operator, decision.shapes): decision for decision in capture.decisions}


def _finding(change: Change) -> Finding:
    tuning = change.tuning
    parts = {"removed": tuning.removed, "added": tuning.added, "with other code": tuning.changed}
    counts = ", ".join(f"{len(names)} {what}" for what, names in parts.items() if names)
    return Finding(
        kind="autotune",
        effect="neutral",
        text=f"The autotune candidates of `{tuning.operator}` on {tuning.shapes} differ: {counts}",
        topic="Autotune candidates differ",
    )
