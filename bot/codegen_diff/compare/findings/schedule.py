"""Find changes in how a kernel uses the machine: vector units, threads and launch settings."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod

from codegen_diff.compare.findings import nests
from codegen_diff.compare.findings.change import Change, Claim, of_steps
from codegen_diff.compare.findings.profile import operators
from codegen_diff.listing.model import Kernel, Loop
from codegen_diff.records.timeline import Loops, Step
from codegen_diff.report.schema import Effect
from codegen_diff.words import became, contrasted, count, names

Worsened = Callable[[Kernel, Kernel], bool]

_SHORTEST_VECTOR_LOOP = 8
_FEW_ROWS = 132
"""That is about one for each multiprocessor."""
_FEWER_ROWS = 8
_MOST_SETTINGS = 3
_VALUE_WIDTH = 50


def vectorization(change: Change) -> Iterator[Claim]:
    yield from _first(
        change,
        "vectorization",
        (_turned_scalar, "A loop is no longer vectorized", "A loop is now vectorized"),
        (_gathers_more, "Part of a vector loop now goes element by element", "A loop is now vectorized throughout"),
    )


def access_width(change: Change) -> Iterator[Claim]:
    """Report a change in how much each load and store moves, which a generated GPU kernel's machine code shows."""
    widths = [
        (_access_bits(old), _access_bits(new), new.name, of_steps([old], [new]))
        for old, new in _same_work(change, lambda loops: sum(access.bytes for access in loops.accesses))
    ]
    moves = [
        (after[access] > before[access], access, before[access], after[access], name, evidence)
        for before, after, name, evidence in widths
        for access in before.keys() & after.keys()
        if before[access] != after[access]
    ]
    if moves:
        wider, access, before, after, name, evidence = min(moves, key=lambda move: move[:5])
        topic = f"Global {access}s are {'wider' if wider else 'narrower'}"
        figures = [f"{before} bits became {after} in `{name}`"]
        yield Claim("vectorization", "better" if wider else "worse", topic, figures, evidence)


def _access_bits(step: Step) -> dict[str, int]:
    code = step.loops and step.loops.code
    return {name: bits for name, bits in (("load", code.load_bits), ("store", code.store_bits)) if bits} if code else {}


def _same_work(change: Change, amount: Callable[[Loops], int]) -> Iterator[tuple[Step, Step]]:
    """Pair the GPU kernels that only one side has as they are, where an amount of their work is the same."""
    sides = []
    for side, other in ((change.base, change.head), (change.head, change.base)):
        shared = [step.loops for step in other.timeline.steps]
        own = [(step.loops, step) for step in side.timeline.steps if step.kind == "kernel" and step.device != "cpu"]
        sides.append({(step.backward, amount(loops)): step for loops, step in own if loops and loops not in shared})
    for key, old in sides[0].items():
        if (new := sides[1].get(key)) and not (operators(old) and operators(old).isdisjoint(operators(new))):
            yield old, new


def reduction_blocks(change: Change) -> Iterator[Claim]:
    """Report a reduction over the same elements that has far fewer rows to spread over the card, or far more."""
    for old, new in _same_work(change, lambda loops: prod(loops.sizes.values()) if _rows(loops) else 0):
        before, after = (_rows(step.loops) if step.loops else 0 for step in (old, new))
        if 0 < min(before, after) < _FEW_ROWS and max(before, after) >= _FEWER_ROWS * min(before, after):
            topic = f"A reduction is spread over {'fewer' if after < before else 'more'} blocks"
            figures = [f"{became(before, after, 'row')} in `{new.name}`"]
            yield Claim("parallelism", "worse" if after < before else "better", topic, figures, of_steps([old], [new]))
            return


def _rows(loops: Loops) -> int:
    """Return the size of a reduction's result, or zero for another kernel."""
    reduces = any(axis.startswith("r") for axis in loops.sizes)
    return prod(size for axis, size in loops.sizes.items() if not axis.startswith("r")) if reduces else 0


def parallelism(change: Change) -> Iterator[Claim]:
    yield from _first(
        change,
        "parallelism",
        (_forks_in_loop, "A parallel region moved inside a loop", "A parallel region moved out of a loop"),
        (_turned_serial, "A loop now runs on one thread", "A loop now runs on all threads"),
    )


def launch_config(change: Change) -> Iterator[Claim]:
    """Report changed launch settings. The finding is neutral, since only timing can say which config is better."""
    moves = {pair: moved for pair in (*change.kernels, *change.hand_written) if (moved := _changed_settings(*pair))}
    if not moves:
        return
    examples: dict[str, tuple[str, str]] = {}
    for moved in moves.values():
        for name, values in moved.items():
            examples.setdefault(name, contrasted(*values, _VALUE_WIDTH))
    figures = [f"`{name}` from `{before}` to `{after}`" for name, (before, after) in examples.items()]
    if len(figures) > _MOST_SETTINGS:
        figures[_MOST_SETTINGS:] = [f"also {names(list(examples)[_MOST_SETTINGS:])}"]
    alike = all(moved == next(iter(moves.values())) for moved in moves.values())
    figures.append(f"in {count(len(moves), 'kernel')}{'' if alike else ', not all alike'}")
    functions = {kernel.facts.function for pair in moves for kernel in pair if kernel.facts}
    base, head = (
        [step for step in side.timeline.steps if step.name in functions] for side in (change.base, change.head)
    )
    evidence = replace(of_steps(base, head), otherwise=change.evidence(moves))
    yield Claim("launch-config", "neutral", "Launch settings change", figures, evidence)


def _changed_settings(old: Kernel, new: Kernel) -> dict[str, tuple[str, str]]:
    """Return the shared settings whose values differ. A change among several configs has a finding of its own."""
    if (old.tuning is None) != (new.tuning is None):
        return {"autotune": ("on", "off") if old.tuning else ("off", "on")}
    # Another config has another grid as a matter of course.
    shared = [name for name in old.launch if name in new.launch and (name != "grid" or old.tuning == new.tuning)]
    return {name: (old.launch[name], new.launch[name]) for name in shared if old.launch[name] != new.launch[name]}


def _first(change: Change, kind: str, *tests: tuple[Worsened, str, str]) -> Iterator[Claim]:
    """Report the first test that some kernel meets or, failing that, the first that one meets in reverse."""
    for worse in (True, False):
        for worsened, *topics in tests:
            if pairs := [pair for pair in change.kernels if worsened(*(pair if worse else pair[::-1]))]:
                effect: Effect = "neutral" if change.resized else "worse" if worse else "better"
                figures = [f"in {count(len(pairs), 'kernel')}"]
                yield Claim(kind, effect, topics[not worse], figures, change.evidence(pairs))
                return


def _split(kernel: Kernel, has: Callable[[Loop], bool]) -> tuple[list[float], list[float]]:
    """Return the extents of the innermost loops that are within a loop with some property, and those of the others."""
    paths = [path for loop in kernel.loops for path in nests.leaves(loop)]
    within = [nests.extent(path) for path in paths if any(map(has, path))]
    return within, [nests.extent(path) for path in paths if not any(map(has, path))]


def _lost(old: Kernel, new: Kernel, has: Callable[[Loop], bool]) -> bool:
    """Say whether a loop lost a property. A loop that is merely new, or has become too short for it, does not count."""
    (had, lacked), (have, lack) = _split(old, has), _split(new, has)
    gone, come = Counter(had) - Counter(have), Counter(lack) - Counter(lacked)
    return bool(gone and come) and max(come) >= max(min(gone), _SHORTEST_VECTOR_LOOP)


def _turned_scalar(old: Kernel, new: Kernel) -> bool:
    # A template's loop may hand its vector work to a helper, where no loop shows it.
    vectors = [sum(token in ("Vec", "Vectorized") for token in kernel.tokens) for kernel in (old, new)]
    if "inline" in new.tokens and vectors[1] >= vectors[0]:
        return False
    return _lost(old, new, lambda loop: loop.vectorized)


def _turned_serial(old: Kernel, new: Kernel) -> bool:
    return _lost(old, new, lambda loop: loop.parallel)


def _gathers_more(old: Kernel, new: Kernel) -> bool:
    vectorized = any(loop.vectorized for nest in old.loops for loop in nest.walk())
    added = "index" in operators(new) - operators(old) or len(new.loops) > len(old.loops)
    before, after = (any(token.startswith("tmpbuf") for token in kernel.tokens) for kernel in (old, new))
    return vectorized and not added and after and not before


def _forks_in_loop(old: Kernel, new: Kernel) -> bool:
    inside = [sum(map(bool, kernel.parallel_regions)) for kernel in (old, new)]
    return inside[1] > inside[0] and 0 in old.parallel_regions and len(new.loops) <= len(old.loops)
