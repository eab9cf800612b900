"""Judge a case by its estimated cost. That decides which other findings may be `worse` or `better`."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property

from codegen_diff.compare.cause.blame import Evidence
from codegen_diff.compare.cost.table import StepGroup, are_comparable, constants_growth, groups
from codegen_diff.compare.findings.change import Change, Claim, of_steps
from codegen_diff.cost import wording
from codegen_diff.cost.estimate import Estimate
from codegen_diff.listing.model import Kernel
from codegen_diff.report.schema import Effect
from codegen_diff.words import clip, count, durations, factor, size, sizes

_LEAST_NS = 750
"""About half a launch. The model cannot tell apart the times of kernels that are smaller."""
_LEAST_BYTES = 1 << 18
"""Less memory than this is never a finding, whatever its share."""
_LEAST_BYTES_ALONE = 1 << 25
"""This applies where both sides run the same steps. Naming a temporary keeps it longer, and is only a refactor."""
_HAND_WRITTEN_ERROR = 0.25
"""The price of a hand-written kernel must move by this share to count. That is about the error of one ratio in ten."""
_FEW_LAUNCHES = 3
"""In a kernel that takes less than so many launches, a quarter of the time is under `_LEAST_NS`."""
_LEAST_SHARE = 0.25
_MOST_SUSPECTS = 5
_LARGEST_FACTOR = 100
_WIDTH = 70


@dataclass(frozen=True)
class MovedTotal:
    """This is a total that moves beyond the tolerance."""

    claim: Claim
    figures: str
    """Its sentence up to the reason, such as `About 1.4× the estimated GPU time (3.1 → 4.4 ms)`."""
    largest: str
    """A clause about the step that moves it most."""
    obstacle: str
    """A clause that says why it cannot be judged, if it cannot."""


@dataclass(frozen=True)
class Judgement:
    change: Change
    base: Estimate
    head: Estimate

    @classmethod
    def of(cls, change: Change) -> "Judgement | None":
        base, head = change.base.listing.estimate, change.head.listing.estimate
        return cls(change, base, head) if base and head and are_comparable(base, head) else None

    def allows(self, claim: Claim, totals: Set[str]) -> bool:
        """Say whether one of these totals bears out a claim, or lacks the price of a step that might."""
        doubted = claim.certain and self._unknown["head" if claim.effect == "worse" else "base"]
        hidden = claim.certain and "cost" in totals and self._is_too_small
        return not self.change.resized and (any(self.bears_out(claim, total) for total in totals) or doubted or hidden)

    def bears_out(self, claim: Claim, total: str) -> bool:
        """Say whether a total moves as the claim says, and by no more than the claim could explain."""
        if total != "cost":
            return claim.effect == self._memory
        is_large = claim.weight >= _LEAST_SHARE * abs(self.head.weight - self.base.weight)
        return claim.effect == self._time and is_large and not self._may_tune_better

    @property
    def is_steady(self) -> bool:
        """Say whether the time is known on both sides, and stays within the tolerance."""
        in_doubt = self.change.resized or any(self._unknown.values()) or self._is_too_small
        return self._time == "neutral" and not in_doubt

    def totals(self) -> Iterator[MovedTotal]:
        if self._time != "neutral":
            yield self._cost()
        if self._memory != "neutral":
            yield self._peak_memory()

    @cached_property
    def _time(self) -> Effect:
        before, after = self.base.weight, self.head.weight
        least = max(_LEAST_NS, _HAND_WRITTEN_ERROR * self._rewritten_weight)
        counts = not self.head.speeds or abs(after - before) >= least
        return _direction(before, after, self.change.tolerance.time) if counts else "neutral"

    @cached_property
    def _is_too_small(self) -> bool:
        """Say whether hand-written kernels change in a case that is too small for its estimate to show that."""
        if not (self.change.hand_written and self.head.speeds and self._time == "neutral"):
            return False
        launches = self.base.total(lambda each: each.price.launches)
        edited = any(new.is_users for _, new in self.change.kernels)
        return edited and self.base.weight < _FEW_LAUNCHES * launches * self.head.speeds.launch_ns

    @cached_property
    def _rewritten_weight(self) -> float:
        """Return the weight of the hand-written kernels whose work differs, on the side where it is less."""
        own = [group for group in self._groups if group.step.kind == "hand-written" and round(group.growth)]
        base = sum(each.weight for group in own for each in group.base)
        return min(base, sum(each.weight for group in own for each in group.head))

    @cached_property
    def _may_tune_better(self) -> bool:
        """Say whether the costlier side has configs that were not compiled, and the sides were priced with others."""
        pairs = [(old.facts, new.facts) for old, new in self.change.hand_written if old.facts and new.facts]
        unlike = [pair for pair in pairs if len({frozenset(each.config for each in own.builds) for own in pair}) > 1]
        return any(pair[self._time == "worse"].left_out for pair in unlike)

    @cached_property
    def _memory(self) -> Effect:
        before, after = self._held
        least = _LEAST_BYTES if any(pair.changed for pair in self.change.pairs) else _LEAST_BYTES_ALONE
        counts = self.base.timeline.whole and abs(after - before) >= least
        return _direction(before, after, self.change.tolerance.memory) if counts else "neutral"

    @property
    def _held(self) -> tuple[int, int]:
        """Return each side's peak, with its constants if those are what moves."""
        base, head = (
            side.peak_bytes + side.timeline.constant_bytes * bool(self._constants) for side in (self.base, self.head)
        )
        return base, head

    @cached_property
    def _constants(self) -> int:
        return constants_growth(self.base, self.head)

    @cached_property
    def _unknown(self) -> dict[str, bool]:
        """Say of each side whether it has a step of unknown price that the other side does not share."""
        base, head = ({step.name for step in side.unpriced} for side in (self.base, self.head))
        return {
            "base": bool(base - head) or self._rewrites_unpriced(0) or self.base.is_cut_short,
            "head": bool(head - base) or self._rewrites_unpriced(1) or self.head.is_cut_short,
        }

    def _rewrites_unpriced(self, side: int) -> bool:
        """Say whether a side has a hand-written kernel that is edited, and whose launches are not all priced."""
        steps = (self.base, self.head)[side].steps
        priced = {each.step.name for each in steps if each.step.work}
        priced -= {each.step.name for each in steps if not each.step.work}
        edited = [pair[side] for pair in self.change.edited]
        own = [kernel for kernel in edited if isinstance(kernel, Kernel) and kernel.is_users]
        return any(not (kernel.facts and kernel.facts.function in priced) for kernel in own)

    @cached_property
    def _groups(self) -> list[StepGroup]:
        return groups(self.base, self.head, self.change.pairs)

    def _cost(self) -> MovedTotal:
        more = self._time == "worse"
        before, after = self.base.weight, self.head.weight
        noun = "estimated GPU time" if self.head.speeds else "estimated traffic and arithmetic"
        topic = f"The {noun} {'rise' if more else 'fall'}{'s' * bool(self.head.speeds)}"
        figures = durations(before, after) if self.head.speeds else self._traffic
        # An unknown step counts at its least, so the side that has one may cost more than it seems to.
        cheaper = "base" if more else "head"
        obstacle = self._obstacle or f"{cheaper} has a step that is not priced" * self._unknown[cheaper]
        obstacle = obstacle or "`max-configs` left out configs that may be faster" * self._may_tune_better
        ranked = sorted(self._groups, key=lambda group: group.growth, reverse=more)
        largest = _largest(ranked[0], durations(abs(ranked[0].growth)) if self.head.speeds else "", more)
        largest += _replacement(ranked) if not (ranked[0].base and ranked[0].head) else ""
        claim = Claim("cost", self._time, topic, [], self._evidence(ranked))
        return MovedTotal(claim, f"{_factor(before, after, noun) or topic} ({figures})", largest, obstacle)

    @property
    def _traffic(self) -> str:
        before, after = (side.total(lambda each: each.price.moved_bytes) for side in (self.base, self.head))
        if _direction(before, after, self.change.tolerance.time / 2) == "neutral":
            return f"both move about {sizes(after)}"
        return f"{sizes(before, after)} moved"

    def _peak_memory(self) -> MovedTotal:
        more = self._memory == "worse"

        def growth(group: StepGroup) -> int:
            held = sum(self.head.at_peak[each.position] for each in group.head)
            return held - sum(self.base.at_peak[each.position] for each in group.base)

        ranked = sorted(self._groups, key=growth, reverse=more)
        noun = "estimated peak memory" + " with constants" * bool(self._constants)
        topic, way = (f"The {noun} rises", "more") if more else (f"The {noun} falls", "less")
        largest = f"{_name(ranked[0])} holds {size(abs(growth(ranked[0])))} {way} at the peak"
        if growth(ranked[0]) == 0:
            largest = f"{'less' if more else 'more'} of what was allocated before the call is freed"
        if self._constants:
            largest = f"the program holds {size(abs(self._constants))} {way} of constants"
        claim = Claim("peak-memory", self._memory, topic, [], self._evidence(ranked))
        return MovedTotal(
            claim, f"{_factor(*self._held, noun) or topic} ({sizes(*self._held)})", largest, self._obstacle
        )

    @property
    def _obstacle(self) -> str:
        """Return why the totals cannot be held against each other, if they cannot."""
        if not self.change.resized:
            return ""
        return "it runs on other inputs" if self.head.timeline.whole else "the test compiles or calls other graphs"

    def _evidence(self, ranked: list[StepGroup]) -> Evidence:
        suspects = ranked[:_MOST_SUSPECTS]
        base = [each.step for group in suspects for each in group.base]
        return of_steps(base, [each.step for group in suspects for each in group.head], self.change.changed_operators)


def _factor(before: float, after: float, noun: str) -> str:
    """Say by what factor a total moves, or nothing if one side is next to nothing."""
    return (
        f"About {factor(after / before)} the {noun}"
        if max(before, after) < min(before, after) * _LARGEST_FACTOR
        else ""
    )


def _direction(before: float, after: float, tolerance: float) -> Effect:
    return "worse" if after > before * (1 + tolerance) else "better" if before > after * (1 + tolerance) else "neutral"


def _name(group: StepGroup) -> str:
    return f"`{clip(wording.title(group.step), _WIDTH)}`" + " in backward" * group.step.backward


def _replacement(groups: list[StepGroup]) -> str:
    """Name the costliest library call that became another. It may now do the work of a step that is gone."""
    calls = [group for group in groups if group.base and group.head and group.step.kind != "kernel"]
    replaced = [group for group in calls if group.base[0].step.name != group.step.name]
    group = max(replaced, key=lambda group: sum(each.weight for each in group.head), default=None)
    return f", and `{group.base[0].step.name}` became `{group.step.name}`" if group else ""


def _largest(group: StepGroup, amount: str, more: bool) -> str:
    name = _name(group)
    if not (group.base and group.head):
        return f"{name} is {'new' if more else 'gone'}" + (f" ({amount})" if amount else "")
    before, after = (sum(each.count for each in side) for side in (group.base, group.head))
    if before != after and (after > before) == more and (group.step.kind != "kernel" or group.step.device != "cpu"):
        return f"{name} runs {count(after, 'time')}, and {before:,} on base" + (f" ({amount})" if amount else "")
    if amount:
        return f"{name} takes {amount} {'more' if more else 'less'}"
    return f"{name} does {'more' if more else 'less'} work"
