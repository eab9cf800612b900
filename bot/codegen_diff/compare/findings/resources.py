"""Find changes in what GPU kernels need. The assembler decides this, so it can change while the text does not."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from codegen_diff.compare.diff import Pair
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.cost.hand_written import blocks_that_fit
from codegen_diff.listing.model import Kernel
from codegen_diff.records.captures import Resources
from codegen_diff.report.schema import Effect
from codegen_diff.words import count, size

_Measure = Callable[[Resources], int]
_Show = Callable[[int], str]

# With no more than this, a multiprocessor still holds all the threads that it can.
_FREE_REGISTERS = 32
_FREE_SHARED_MEMORY = 8192
_FEW_SPILLS = 16
_LARGE = 1.25


class _Shift(NamedTuple):
    name: str
    pair: Pair
    before: int
    after: int

    @property
    def severity(self) -> tuple[bool, int]:
        return self.after > self.before, abs(self.after - self.before)

    @property
    def same_code(self) -> bool:
        old, new, _ = self.pair
        if not (isinstance(old, Kernel) and isinstance(new, Kernel)):
            return False
        configs = [[used.config for used in kernel.resources] for kernel in (old, new)]
        assumed = [list(kernel.facts.assumptions.values()) if kernel.facts else [] for kernel in (old, new)]
        return (old.body, old.settings, configs[0], assumed[0]) == (new.body, new.settings, configs[1], assumed[1])


def spills(change: Change) -> Iterator[Claim]:
    """Report a change in register spills. A spill is slow whatever else changed, so even a new kernel's counts."""
    if shifts := list(filter(_spills_matter, _shifts(change, lambda used: used.spills, new=True))):
        worst = max(shifts, key=lambda shift: shift.severity)
        more = worst.after > worst.before
        topic = "Registers spill more" if more else "Registers spill less"
        claim = _claim(change, "spills", "worse" if more else "better", topic, shifts, worst, str)
        is_users = isinstance(worst.pair.head, Kernel) and worst.pair.head.is_users
        yield replace(claim, certain=not is_users or abs(worst.after - worst.before) > _FEW_SPILLS)


def occupancy(change: Change) -> Iterator[Claim]:
    """Report a hand-written kernel that fills another share of a multiprocessor. Only an estimate can judge that."""
    shifts = [
        shift
        for shift in _shifts(change, lambda used: used.occupancy or 0)
        if isinstance(shift.pair.head, Kernel) and shift.pair.head.is_users
        if max(shift.before, shift.after) >= _LARGE * min(shift.before, shift.after) > 0
    ]
    if shifts:
        worst = min(shifts, key=lambda shift: shift.after / shift.before)
        less = worst.after < worst.before
        topic = f"Occupancy {'falls' if less else 'rises'}"
        claim = _claim(change, "occupancy", "worse" if less else "better", topic, shifts, worst, "{}%".format)
        blocks = _blocks_in_one_wave(change, shifts)
        same = f"at these sizes that changes nothing, since the card holds all {count(blocks, 'block')} at once"
        yield replace(claim, certain=False, if_steady=same if blocks else "the estimated time allows for that")


def _blocks_in_one_wave(change: Change, shifts: list[_Shift]) -> int:
    """Return the largest grid of these kernels, if both sides launch them alike and each grid fits on the card."""
    launches = []
    for at, side in enumerate((change.base, change.head)):
        kernels = {kernel.name for shift in shifts if isinstance(kernel := shift.pair[at], Kernel)}
        works = [work for step in side.timeline.run if step.kernel in kernels for work in step.work]
        speeds = side.listing.estimate and side.listing.estimate.speeds
        if not speeds or any(work.blocks > blocks_that_fit(work, speeds) * speeds.multiprocessors for work in works):
            return 0
        launches.append({(work.blocks, work.threads) for work in works})
    return max((blocks for blocks, _ in launches[0]), default=0) if launches[0] == launches[1] else 0


def registers(change: Change) -> Iterator[Claim]:
    return _use(change, "registers", "Register use", lambda used: used.registers, _FREE_REGISTERS, str)


def shared_memory(change: Change) -> Iterator[Claim]:
    return _use(
        change, "shared-memory", "Shared memory use", lambda used: used.shared_memory, _FREE_SHARED_MEMORY, size
    )


def _spills_matter(shift: _Shift) -> bool:
    return shift.same_code or abs(shift.after - shift.before) >= max(shift.before, shift.after) / 10


def _use(change: Change, kind: str, noun: str, measure: _Measure, free: int, show: _Show) -> Iterator[Claim]:
    """Report a change in a resource. Any edit to a kernel moves it a little, so there only a large move counts.

    It is neutral: more registers or shared memory may as well make a kernel faster.
    """

    def large(shift: _Shift) -> bool:
        low, high = sorted((shift.before, shift.after))
        return high >= _LARGE * max(low, free)

    if shifts := [shift for shift in _shifts(change, measure) if large(shift) or shift.same_code]:
        worst = max(shifts, key=lambda shift: (large(shift), shift.severity))
        more = worst.after > worst.before
        yield _claim(change, kind, "neutral", f"{noun} {'rises' if more else 'falls'}", shifts, worst, show)


def _claim(
    change: Change, kind: str, effect: Effect, topic: str, shifts: list[_Shift], worst: _Shift, show: _Show
) -> Claim:
    figures = [f"{show(worst.before)} became {show(worst.after)} in `{worst.name}`"]
    figures.append("its code is the same" if worst.same_code else "")
    figures.append(f"{count(len(shifts), 'kernel')} in all" if len(shifts) > 1 else "")
    evidence = change.evidence([] if worst.same_code else [worst.pair])
    return Claim(kind, effect, topic, figures, evidence, weight=change.weight(shift.pair for shift in shifts))


def _shifts(change: Change, measure: _Measure, new: bool = False) -> list[_Shift]:
    """Return each kernel's largest move under a config that both sides have, or else that of its highest figure.

    An autotuner avoids its worst configs. So of its other configs only the lowest figure counts, and only with `new`.
    """
    found = []
    for pair in change.pairs:
        before, after = (side.resources if isinstance(side, Kernel) else () for side in pair[:2])
        if not (pair.head and after and (before or (new and not pair.base))):
            continue
        earlier = {used.config: measure(used) for used in before}
        moves = [(earlier[used.config], measure(used)) for used in after if used.config in earlier]
        tuned = any(isinstance(side, Kernel) and side.tuning for side in pair[:2])
        if not len(moves) == len(before) == len(after) and (new or not tuned):
            pick = min if tuned else max
            moves.append((pick(earlier.values(), default=0), pick(map(measure, after))))
        old, now = max(moves, key=lambda move: abs(move[1] - move[0]), default=(0, 0))
        if old != now:
            found.append(_Shift(pair.head.name, pair, old, now))
    return found
