"""Find the autotune decisions that have other candidates on head. Nothing is timed, so the result is deterministic."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from codegen_diff.listing.context import without_names
from codegen_diff.records.captures import Capture, Decision
from codegen_diff.report.schema import Finding, Tuning


@dataclass(frozen=True)
class DecisionPair:
    """A padding decision that only one side makes stands on the other with its listed candidate alone."""

    base: Decision
    head: Decision

    @property
    def tuning(self) -> Tuning:
        old, new = _digests(self.base), _digests(self.head)
        return Tuning(
            operator=self.head.operator,
            shapes=self.head.shapes,
            removed=[name for name in old if name not in new],
            added=[name for name in new if name not in old],
            changed=[name for name in new if name in old and old[name] != new[name]],
        )

    @property
    def finding(self) -> Finding:
        tuning = self.tuning
        parts = {"removed": tuning.removed, "added": tuning.added, "with other code": tuning.changed}
        counts = ", ".join(f"{len(names)} {what}" for what, names in parts.items() if names)
        launch = self.head.kind == "launch-config"
        what = "launch configs" if launch else "autotune candidates"
        return Finding(
            kind="launch-config" if launch else "autotune",
            effect="neutral",
            text=f"The {what} of {named(tuning)} differ: {counts}",
            topic=f"The {what} differ",
        )


def named(tuning: Tuning) -> str:
    return f"`{tuning.operator}` for `{tuning.shapes}`" if tuning.shapes else f"`{tuning.operator}`"


def changes(base: Capture, head: Capture) -> Iterator[DecisionPair]:
    """Yield the decisions that differ. One that only one side makes is left out if the diff already shows it."""
    earlier = _by_subject([*base.decisions, *_untried_padding(base, head)])
    for subject, later in _by_subject([*head.decisions, *_untried_padding(head, base)]).items():
        for before, after in zip(
            _unmatched(earlier[subject], later), _unmatched(later, earlier[subject]), strict=False
        ):
            # With one candidate a side there is no choice, and the listing shows all of a template.
            if after.kind != "template" or max(len(before.candidates), len(after.candidates)) > 1:
                yield DecisionPair(before, after)


def _digests(decision: Decision) -> dict[str, str]:
    return {candidate.name: candidate.digest for candidate in decision.candidates}


def _by_subject(decisions: list[Decision]) -> defaultdict[tuple[str, str, str], list[Decision]]:
    groups: defaultdict[tuple[str, str, str], list[Decision]] = defaultdict(list)
    for decision in decisions:
        groups[decision.kind, decision.operator, decision.shapes].append(decision)
    return groups


def _unmatched(decisions: list[Decision], others: list[Decision]) -> list[Decision]:
    """Return the decisions whose candidates none of `others` has."""
    known = [_identity(other) for other in others]
    return [decision for decision in decisions if _identity(decision) not in known]


def _identity(decision: Decision) -> list[tuple[str, str]]:
    """Return a key for the candidates. That of a hand-written kernel stays the same when a constexpr is renamed."""
    hand_written = decision.kind == "hand-written" or (decision.kind == "launch-config" and not decision.shapes)
    return sorted((without_names(name) if hand_written else name, code) for name, code in _digests(decision).items())


def _untried_padding(side: Capture, other: Capture) -> Iterator[Decision]:
    """Yield a decision for each matmul that `side` has too, but only `other` tries to pad. No listing shows this."""
    padded = {(decision.operator, decision.shapes) for decision in side.decisions if decision.kind == "padding"}
    products = [decision for decision in side.decisions if decision.kind == "template"]
    for decision in other.decisions:
        if decision.kind != "padding" or (decision.operator, decision.shapes) in padded:
            continue
        if any(each.operator == decision.operator and each.shapes.endswith(decision.shapes) for each in products):
            yield replace(decision, candidates=[each for each in decision.candidates if each.name == decision.listed])
