"""Every rule takes a `Change`, which holds the two sides of a case, and yields a `Claim` for what it finds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

from codegen_diff.compare.cause.blame import Evidence
from codegen_diff.compare.diff import Pair
from codegen_diff.compare.findings.profile import Profile, elements, operator, operators
from codegen_diff.listing.model import Call, Kernel, Section, Wrapper
from codegen_diff.records.captures import PatternMatch
from codegen_diff.records.origins import Location
from codegen_diff.records.timeline import Step
from codegen_diff.report.schema import Effect
from codegen_diff.settings.registry import Tolerance
from codegen_diff.words import became, count, size

_MORE_FLOPS = 1.05
_MORE_OPERATIONS = 1.25
"""Fusing decides what is computed twice, and so moves the arithmetic a little."""


@dataclass(frozen=True)
class Claim:
    """A claim is a finding whose cause is not yet known."""

    kind: str
    effect: Effect
    topic: str
    figures: Sequence[str]
    evidence: Evidence
    place: Location | None = None
    """The line at which it happens. The text names it unless it is the cause as well."""
    weight: float = inf
    """The most of a difference in cost that it can account for: the weight of its steps on the costlier side."""
    certain: bool = True
    """Its direction holds where no estimate can be made."""
    priced: bool = True
    """It is False for a fault that is no matter of cost, which no estimate can refute."""
    if_steady: str = ""
    """A clause to add if the claim sounds costly and the estimated time stays the same."""


@dataclass(frozen=True)
class Change:
    base: Profile
    head: Profile
    pairs: Sequence[Pair]
    tolerance: Tolerance

    @cached_property
    def reversed(self) -> "Change":
        """Swap the sides, so that an improvement can be found as a regression."""
        pairs = [Pair(pair.head, pair.base, pair.changed) for pair in self.pairs]
        return Change(self.head, self.base, pairs, self.tolerance)

    @cached_property
    def edited(self) -> list[Pair]:
        """Return the changed sections of the listings themselves, without their dependencies."""
        listed = {*self.base.listing.sections, *self.head.listing.sections}
        return [pair for pair in self.pairs if pair.changed and (pair.head or pair.base) in listed]

    @property
    def lacks_code(self) -> bool:
        """Say whether exactly one side generated nothing."""
        return bool(self.base.listing.units) != bool(self.head.listing.units)

    @cached_property
    def kernels(self) -> list[tuple[Kernel, Kernel]]:
        """Return the changed kernels that both sides have."""
        return [(old, new) for old, new, _ in self.edited if isinstance(old, Kernel) and isinstance(new, Kernel)]

    @cached_property
    def hand_written(self) -> list[tuple[Kernel, Kernel]]:
        """Return the hand-written kernels that both sides have. One's source may be the same, and its launch not."""
        both = ((old, new) for old, new, _ in self.pairs if isinstance(old, Kernel) and isinstance(new, Kernel))
        return [(old, new) for old, new in both if old.facts and new.facts]

    @cached_property
    def inputs_differ(self) -> bool:
        base, head = (
            Counter((buffer.dtype, elements(buffer) and (buffer.shape, buffer.strides)) for buffer in side.inputs)
            for side in (self.base, self.head)
        )
        breaks = {len(side.listing.capture.graph_breaks) for side in (self.base, self.head)}
        return bool(base - head) or (len(breaks) == 1 and base != head)

    @cached_property
    def resized(self) -> bool:
        """Say whether the case is given other amounts of data, so that costs cannot be compared. Weights may differ."""
        base, head = self.base.timeline, self.head.timeline
        if base.whole and head.whole:
            calls = zip(base.workload, head.workload, strict=False)
            # Arguments that only change places are the same data.
            other = any(old and new and old[0] not in new and new[0] not in old for old, new in calls)
            return other or len(base.workload) != len(head.workload)
        # A test does not say what its data is, nor what it runs outside its graphs.
        old, new = (Counter(map(elements, side.inputs)) for side in (self.base, self.head))
        return bool(old - new and new - old) or len(base.calls) != len(head.calls)

    @property
    def gained(self) -> set[str]:
        return self.head.work - self.base.work

    @cached_property
    def grew(self) -> bool:
        """Say whether head computes more than base. Then that explains its cost, and no fusion or copy does."""
        added = bool(self.gained) and not self.reversed.gained
        base, head = self.base, self.head
        # A new layer may be small, and use only operators that the model has already.
        added |= head.products > base.products and head.flops > base.flops
        return added or head.flops > base.flops * _MORE_FLOPS or head.operations > base.operations * _MORE_OPERATIONS

    def new_calls(self, of: Callable[[Profile], list[Call]]) -> list[Call]:
        """Return all of head's calls to what it calls more often than base does."""
        more = Counter(call.name for call in of(self.head)) - Counter(call.name for call in of(self.base))
        return [call for call in of(self.head) if call.name in more]

    @cached_property
    def lost_matches(self) -> list[PatternMatch]:
        """Return base's matches of the patterns that match less often on head."""
        base, head = (side.listing.capture.patterns for side in (self.base, self.head))
        fewer = Counter(match.name for match in base) - Counter(match.name for match in head)
        return [match for match in base if match.name in fewer]

    @property
    def kernel_figures(self) -> str:
        base, head = self.base.listing.metrics, self.head.listing.metrics
        launches = [side.count(lambda step: step.loops) for side in (self.base, self.head)]
        return (
            became(base.get("kernels", 0), head.get("kernels", 0), "kernel")
            or became(base.get("loop_nests", 0), head.get("loop_nests", 0), "loop nest")
            or became(launches[0], launches[1], "kernel call")
        )

    @property
    def extra_bytes(self) -> int:
        """Return how many more bytes head allocates, or zero where that is not known."""
        base, head = (side.listing.metrics.get("allocated_bytes") for side in (self.base, self.head))
        return 0 if base is None or head is None else head - base

    @property
    def memory_figures(self) -> str:
        """Say how the sum of the buffers changes, and how the peak does if it moves the other way."""
        more, extra = len(self.head.allocations) - len(self.base.allocations), self.extra_bytes
        base, head = (side.listing.metrics.get("peak_bytes") for side in (self.base, self.head))
        peak = 0 if base is None or head is None else head - base
        but = f", but the peak {'rises' if peak > 0 else 'falls'} by {size(abs(peak))}" * (peak * extra < 0)
        if extra > 0 and more > 0:
            added = f"a {size(extra)} buffer" if more == 1 else f"{count(more, 'buffer')}, {size(extra)} in all"
            return f"adds {added}{but}"
        return f"allocates {size(abs(extra))} {'more' if extra > 0 else 'less'} in all{but}" if extra else ""

    def weight(self, pairs: Iterable[Sequence[object]]) -> float:
        """Return the weight of some pairs of kernels on their costlier side, or infinity if no step names them."""
        kernels = {(side, item.name) for pair in pairs for side in (0, 1) if isinstance(item := pair[side], Kernel)}
        base = self.base.weight(lambda step: (0, step.kernel) in kernels)
        return max(base, self.head.weight(lambda step: (1, step.kernel) in kernels)) or inf

    def evidence(self, pairs: Iterable[Sequence[object]] | None = None, words: Iterable[str] = ()) -> Evidence:
        """Gather evidence from pairs of sections or calls; by default, from the kernels and calls that regrouped."""
        chosen = list(self._regrouped if pairs is None else pairs)
        base, head = ([stack for pair in chosen for stack in _stacks(pair[side])] for side in (0, 1))
        written = any(isinstance(item, Kernel) and item.whole_function for pair in chosen for item in pair[:2])
        return Evidence(base=base, head=head, words=frozenset(words) or self.changed_operators, whole=written)

    @cached_property
    def changed_operators(self) -> frozenset[str]:
        return frozenset(self.base.operators ^ self.head.operators)

    @cached_property
    def _regrouped(self) -> list[Sequence[object]]:
        found: list[Sequence[object]] = [
            pair for pair in self.edited if _composition(pair.base) != _composition(pair.head)
        ]
        found += [(None, call) for call in self.new_calls(lambda side: side.calls)]
        found += [(call, None) for call in self.reversed.new_calls(lambda side: side.calls)]
        # The nodes that a pattern puts in have no stacks of their own.
        found += [(match, None) for match in self.lost_matches]
        found += [(None, match) for match in self.reversed.lost_matches]
        return found or list(self.edited)


def of_steps(base: Iterable[Step], head: Iterable[Step], words: Iterable[str] = ()) -> Evidence:
    old, new = (
        [stack for step in side if step.origin for stack in sorted(step.origin.stacks)] for side in (base, head)
    )
    return Evidence(base=old, head=new, words=frozenset(words))


def called(calls: Iterable[Call]) -> list[str]:
    """Return the calls' names without their overloads, such as `aten.sort`."""
    return [".".join(call.name.split(".")[:2]) for call in calls]


def called_operators(calls: Iterable[Call]) -> set[str]:
    return {operator(call.name) for call in calls}


def _composition(section: Section | None) -> object:
    return (operators(section), len(section.loops)) if isinstance(section, Kernel) else None


def _stacks(item: object) -> Iterator[list[Location]]:
    if isinstance(item, Wrapper):
        for call in item.calls:
            yield from _stacks(call)
    elif isinstance(item, PatternMatch):
        yield from sorted(item.stacks)
    elif isinstance(item, (Kernel, Call)) and item.origin:
        yield from sorted(item.origin.stacks)
