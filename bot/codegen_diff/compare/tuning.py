"""Find the autotune decisions that have other candidates on head. Nothing is timed, so the result is deterministic."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from codegen_diff.listing.context import without_names
from codegen_diff.records.captures import Capture, Decision
from codegen_diff.report.schema import Finding, Tuning
from codegen_diff.words import count, names, sentence


@dataclass(frozen=True)
class DecisionPair:
    """A padding decision that only one side makes stands on the other with its listed candidate alone."""

    base: Decision
    head: Decision

    @property
    def tuning(self) -> Tuning:
        base, head = self.base, self.head
        old, new = _digests(base), _digests(head)
        if head.is_hand_written and not old.keys() & new.keys():  # A constexpr may have been renamed.
            renamed = {without_names(name): name for name in new}
            old = {renamed.get(without_names(name), name): digest for name, digest in old.items()}
        return Tuning(
            operator=head.operator,
            shapes=head.shapes,
            removed=[name for name in old if name not in new] + [name for name in base.unfit if name not in _all(head)],
            added=[name for name in new if name not in old] + [name for name in head.unfit if name not in _all(base)],
            changed=[name for name in new if old.get(name) and new[name] and old[name] != new[name]],
            unfit={name: reason for name, reason in head.unfit.items() if name not in base.unfit},
        )

    @property
    def keeps_its_configs(self) -> bool:
        tuning = self.tuning
        return not (tuning.added or tuning.removed or tuning.unfit)

    @property
    def finding(self) -> Finding:
        tuning = self.tuning
        removed = [name for name in tuning.removed if name not in tuning.unfit]
        other = "with other code" + " or arguments" * (self.head.kind == "hand-written")
        parts = {"removed": removed, "added": tuning.added, other: tuning.changed}
        counts = [f"{len(names)} {what}" for what, names in parts.items() if names]
        for name, reason in list(tuning.unfit.items())[:1]:
            counts.append(f"{count(len(tuning.unfit), 'no longer fits', 'no longer fit')} (`{name}`: {reason})")
        launch = self.head.kind == "launch-config"
        what = "launch configs" if launch else "autotune candidates"
        subject = f"`{tuning.operator}`" if self.head.kind == "hand-written" else named(tuning)
        return Finding(
            kind="launch-config" if launch else "autotune",
            effect="neutral",
            text=f"The {what} of {subject} differ: {', '.join(counts)}",
            topic=f"The {what} {'no longer all fit' if tuning.unfit else 'differ'}",
        )


def named(tuning: Tuning) -> str:
    return f"`{tuning.operator}` for `{tuning.shapes}`" if tuning.shapes else f"`{tuning.operator}`"


def changes(base: Capture, head: Capture) -> Iterator[DecisionPair]:
    """Yield the decisions that differ. One that only one side makes is left out if the diff already shows it."""
    earlier = _by_subject([*_as_head_names_them(base, head), *_untried_padding(base, head)])
    for subject, later in _by_subject([*head.decisions, *_untried_padding(head, base)]).items():
        for before, after in zip(
            _unmatched(earlier[subject], later), _unmatched(later, earlier[subject]), strict=False
        ):
            # With one candidate a side there is no choice, and the listing shows all of a template.
            if after.kind != "template" or max(len(before.candidates), len(after.candidates)) > 1:
                yield DecisionPair(before, after)


def settings(base: Capture, head: Capture) -> Iterator[Finding]:
    """Report an autotuner whose `key` or the like names other parameters. To rename or to move one is no change."""
    earlier = {decision.operator: decision.settings for decision in _as_head_names_them(base, head)}
    for operator, now in {decision.operator: decision.settings for decision in head.decisions}.items():
        moves = []
        for setting, before in earlier.get(operator, {}).items():
            sides = before, now.get(setting, before)
            if all({each[part] for each in sides[0]} != {each[part] for each in sides[1]} for part in (0, 1)):
                old, new = (names(name for _, name in side) or "nothing" for side in sides)
                moves.append(f"`{setting}` from {old} to {new}")
        if moves:
            topic = "An autotuner's settings change"
            text = sentence(topic, "", *moves, f"in `{operator}`")
            yield Finding(kind="autotune", effect="neutral", text=text, topic=topic)


def unshared_configs(base: Capture, head: Capture) -> list[str]:
    """Return the configs that only one side has, of the kernels for which `max-configs` left some out."""
    earlier, found = _by_subject(_as_head_names_them(base, head)), set[str]()
    for subject, later in _by_subject(head.decisions).items():
        for before, after in zip(earlier[subject], later, strict=False):
            found |= _all(before) ^ _all(after) if before.left_out or after.left_out else set()
    return sorted(found)


def _as_head_names_them(base: Capture, head: Capture) -> list[Decision]:
    """Return base's decisions. An autotuned kernel that head lacks takes the name of a new one with a config of its."""
    old, new = ({each.operator: each for each in side.decisions if each.is_hand_written} for side in (base, head))
    fresh, renamed = [name for name in new if name not in old], {}
    for name in (name for name in old if name not in new):
        configs = set(map(without_names, _all(old[name])))
        if twin := next((each for each in fresh if configs & set(map(without_names, _all(new[each])))), None):
            renamed[name] = fresh.pop(fresh.index(twin))
    return [replace(each, operator=renamed.get(each.operator, each.operator)) for each in base.decisions]


def _digests(decision: Decision) -> dict[str, str]:
    """Give the digest of each config that may be chosen. One that was not compiled has an empty one."""
    return {candidate.name: candidate.digest for candidate in decision.candidates} | dict.fromkeys(
        decision.left_out, ""
    )


def _all(decision: Decision) -> set[str]:
    return {*_digests(decision), *decision.unfit}


def _by_subject(decisions: list[Decision]) -> defaultdict[tuple[str, str, str], list[Decision]]:
    groups: defaultdict[tuple[str, str, str], list[Decision]] = defaultdict(list)
    for decision in decisions:
        # A hand-written kernel keeps its autotuner when it takes one more tensor.
        groups[decision.kind, decision.operator, decision.shapes * (decision.kind != "hand-written")].append(decision)
    return groups


def _unmatched(decisions: list[Decision], others: list[Decision]) -> list[Decision]:
    """Return the decisions whose candidates none of `others` has."""
    known = [_identity(other) for other in others]
    return [decision for decision in decisions if _identity(decision) not in known]


def _identity(decision: Decision) -> list[tuple[str, str]]:
    """Return a key for the candidates. That of a hand-written kernel stays the same when a constexpr is renamed."""
    configs = _digests(decision) | dict.fromkeys(decision.unfit, "unfit")
    return sorted((without_names(name) if decision.is_hand_written else name, code) for name, code in configs.items())


def _untried_padding(side: Capture, other: Capture) -> Iterator[Decision]:
    """Yield a decision for each matmul that `side` has too, but only `other` tries to pad. No listing shows this."""
    padded = {(decision.operator, decision.shapes) for decision in side.decisions if decision.kind == "padding"}
    products = [decision for decision in side.decisions if decision.kind == "template"]
    for decision in other.decisions:
        if decision.kind != "padding" or (decision.operator, decision.shapes) in padded:
            continue
        if any(each.operator == decision.operator and each.shapes.endswith(decision.shapes) for each in products):
            yield replace(decision, candidates=[each for each in decision.candidates if each.name == decision.listed])
