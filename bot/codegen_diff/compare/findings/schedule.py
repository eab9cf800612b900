"""How a kernel uses the machine: vector units, threads and launch settings."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from math import prod

from codegen_diff.compare.findings import nests
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.compare.findings.profile import operators
from codegen_diff.compare.findings.words import count
from codegen_diff.listing import Kernel, Loop
from codegen_diff.report.schema import Effect

Worsened = Callable[[Kernel, Kernel], bool]

_SHORTEST_VECTOR_LOOP = 8
_FEWER_PROGRAMS = 8
_LAUNCH_SETTINGS = ("heuristic", "reduction_hint", "num_warps", "num_stages", "configs", "tile_hint")


def vectorization(change: Change) -> Iterator[Claim]:
    yield from _first(
        change,
        "vectorization",
        (_turned_scalar, "A loop is no longer vectorized", "A loop is now vectorized"),
        (_gathers_more, "Vectors are now filled one element at a time", "Vectors are now loaded whole"),
        (_lost_alignment, "Loads are no longer known to be aligned for vectors", "Loads are now aligned for vectors"),
    )


def parallelism(change: Change) -> Iterator[Claim]:
    yield from _first(
        change,
        "parallelism",
        (_forks_in_loop, "A parallel region moved inside a loop", "A parallel region moved out of a loop"),
        (_turned_serial, "A loop now runs on one thread", "A loop now runs on all threads"),
        (_fewer_programs, "A reduction is spread over fewer blocks", "A reduction is spread over more blocks"),
    )


def launch_config(change: Change) -> Iterator[Claim]:
    """Only timing can say which config is better."""
    differing: dict[tuple[str, str, str], list[tuple[Kernel, Kernel]]] = {}
    for old, new in change.kernels:
        for name in _LAUNCH_SETTINGS:
            before, after = old.settings.get(name), new.settings.get(name)
            if before and after and before != after:
                differing.setdefault((name, before, after), []).append((old, new))
    if differing:
        topic = f"Launch settings change: {', '.join(dict.fromkeys(f'`{name}`' for name, _, _ in differing))}"
        figures = [
            f"`{before[:60]}` became `{after[:60]}` in {count(len(pairs), 'kernel')}"
            for (_, before, after), pairs in list(differing.items())[:2]
        ]
        evidence = change.evidence(pair for pairs in differing.values() for pair in pairs)
        yield Claim("launch-config", "neutral", topic, figures, evidence)


def _first(change: Change, kind: str, *tests: tuple[Worsened, str, str]) -> Iterator[Claim]:
    """The first test that some kernel meets; failing that, the first that one meets backwards."""
    for worse in (True, False):
        for worsened, *topics in tests:
            if pairs := [pair for pair in change.kernels if worsened(*(pair if worse else pair[::-1]))]:
                effect: Effect = "neutral" if change.resized else "worse" if worse else "better"
                figures = [f"in {count(len(pairs), 'kernel')}"]
                yield Claim(kind, effect, topics[not worse], figures, change.evidence(pairs))
                return


def _split(kernel: Kernel, has: Callable[[Loop], bool]) -> tuple[list[float], list[float]]:
    """The extents of the innermost loops that are within a loop with some property, and of the others."""
    paths = [path for loop in kernel.loops for path in nests.leaves(loop)]
    within = [nests.extent(path) for path in paths if any(map(has, path))]
    return within, [nests.extent(path) for path in paths if not any(map(has, path))]


def _lost(old: Kernel, new: Kernel, has: Callable[[Loop], bool]) -> bool:
    """Whether a loop lost a property. A loop that is merely new, or has become too short for it, does not count."""
    (had, lacked), (have, lack) = _split(old, has), _split(new, has)
    gone, come = Counter(had) - Counter(have), Counter(lack) - Counter(lacked)
    return bool(gone and come) and max(come) >= max(min(gone), _SHORTEST_VECTOR_LOOP)


def _turned_scalar(old: Kernel, new: Kernel) -> bool:
    return _lost(old, new, lambda loop: loop.vectorized)


def _turned_serial(old: Kernel, new: Kernel) -> bool:
    return _lost(old, new, lambda loop: loop.parallel)


def _gathers_more(old: Kernel, new: Kernel) -> bool:
    vectorized = any(loop.vectorized for nest in old.loops for loop in nest.walk())
    added = operators(new) > operators(old) and len(new.loops) > len(old.loops)
    return vectorized and not added and "tmpbuf" in new.tokens and "tmpbuf" not in old.tokens


def _lost_alignment(old: Kernel, new: Kernel) -> bool:
    """Triton makes vector loads only through pointers that it is told are aligned."""

    def unaligned(kernel: Kernel) -> int:
        hints = kernel.settings.get("triton_meta.configs")
        pointers = [at for at, parameter in enumerate(kernel.parameters) if parameter.pointer]
        return sum(f"({at},)" not in hints for at in pointers) if hints else 0

    return unaligned(new) > unaligned(old) and len(new.parameters) == len(old.parameters)


def _forks_in_loop(old: Kernel, new: Kernel) -> bool:
    inside = [sum(map(bool, kernel.parallel_regions)) for kernel in (old, new)]
    return inside[1] > inside[0] and 0 in old.parallel_regions and len(new.loops) <= len(old.loops)


def _fewer_programs(old: Kernel, new: Kernel) -> bool:
    (rows, reduced), (new_rows, new_reduced) = _hinted(old), _hinted(new)
    few = new_rows < 128  # about one for each multiprocessor
    return few and reduced > 1 and rows * reduced == new_rows * new_reduced and rows >= _FEWER_PROGRAMS * new_rows


def _hinted(kernel: Kernel) -> tuple[int, int]:
    """How many elements a Triton kernel spreads over its grid, and how many each of those reduces."""
    try:
        hints = dict(ast.literal_eval(kernel.settings.get("size_hints", "{}")))
        reduced = prod(int(size) for name, size in hints.items() if name.startswith("r"))
        return prod(int(size) for name, size in hints.items() if not name.startswith("r")), reduced
    except (ValueError, SyntaxError, TypeError):
        return 1, 1
