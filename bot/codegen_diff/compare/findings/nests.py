"""Read from a kernel's statements its passes over memory, its reductions, and the types that it computes in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

from codegen_diff.listing.model import Kernel, Loop

Tokens = tuple[str, ...]

_VALUE = re.compile(r"tmp\d+")
_ACCUMULATOR = re.compile(r"tmp_acc\d+")
_POINTER = re.compile(r"(?:in|out|in_out)_ptr\d+")
_STRIDED = frozenset({"*", "%", "//", "div_floor_integer", "transpose_mxn"})


@dataclass(frozen=True)
class CopyPass:
    """This is a pass over memory that stores just what it loaded."""

    reorders: bool


def passes(kernel: Kernel) -> int:
    """Count a kernel's passes over memory. A C++ kernel makes one for each loop nest."""
    return max(1, len(kernel.loops))


def copies(kernel: Kernel) -> list[CopyPass]:
    found = []
    for nest in _nests(kernel.statements) if kernel.made_of_loops else [kernel.statements]:
        if all(map(_loads, computed(nest))) and any(True for _ in computed(nest)) and not any(map(_accumulates, nest)):
            accesses = (statement for statement in nest if any(map(_POINTER.fullmatch, statement)))
            found.append(CopyPass(any(not _STRIDED.isdisjoint(statement) for statement in accesses)))
    return found


def reductions(kernel: Kernel) -> int:
    if not kernel.made_of_loops:
        stated = kernel.settings.get("inductor_meta.num_reduction", "")
        return int(stated) if stated.isdigit() else 0
    targets = (target for target, _ in _assignments(kernel.statements)) if "tmp_acc0" in kernel.tokens else ()
    return sum(bool(target[1:] and _ACCUMULATOR.fullmatch(target[-1])) for target in targets)


def computed(statements: Sequence[Tokens]) -> Iterator[Tokens]:
    """Yield the expression of each temporary."""
    return (value for target, value in _assignments(statements) if _VALUE.fullmatch(target[-1]))


def leaves(loop: Loop, around: tuple[Loop, ...] = ()) -> Iterator[tuple[Loop, ...]]:
    """Yield the path to each innermost loop, from the outermost loop inwards."""
    if not loop.children:
        yield (*around, loop)
    for child in loop.children:
        yield from leaves(child, (*around, loop))


def extent(path: Sequence[Loop]) -> float:
    """Return how many elements nested loops visit, or infinity where a size is dynamic."""
    total = 1.0
    for loop in path:
        total *= max(1, loop.end - loop.start) if isinstance(loop.end, int) and isinstance(loop.start, int) else inf
    return total


def _assignments(statements: Sequence[Tokens]) -> Iterator[tuple[Tokens, Tokens]]:
    for statement in statements:
        if "=" in statement[1:] and statement[0] != "for":
            at = statement.index("=", 1)
            yield statement[:at], statement[at + 1 :]


def _loads(value: Tokens) -> bool:
    # C++ gathers in a lambda, which starts on the next line.
    return not value or "loadu" in value or value[:3] == ("tl", ".", "load") or bool(_POINTER.fullmatch(value[0]))


def _accumulates(statement: Tokens) -> bool:
    return any(token.startswith(("tmp_acc", "atomic_add")) for token in statement)


def _nests(statements: Sequence[Tokens]) -> Iterator[list[Tokens]]:
    nest: list[Tokens] = []
    depth = 0
    for statement in statements:
        if nest or statement[:1] == ("for",):
            nest.append(statement)
            depth += statement.count("{") - statement.count("}")
            if depth <= 0 and statement[-1:] in (("}",), (";",)):
                yield nest
                nest, depth = [], 0
