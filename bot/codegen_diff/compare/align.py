"""Match the variables of two pieces of code one to one, so that as many lines as possible are the same."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import digits
from typing import cast

from codegen_diff.compare.renaming import shown_names
from codegen_diff.compare.sequence import IndexPair, common, gaps, grouped
from codegen_diff.listing.code import SLOT, Code

Numbers = list[tuple[int, ...]]
"""This holds the numbers of the variables on each line."""


@dataclass(frozen=True)
class Alignment:
    base: Code
    head: Code
    matches: list[IndexPair]
    """These lines are the same, once base's variables are replaced by their counterparts."""
    names: list[str]
    """This holds the name under which each of base's variables is shown."""


def align(base: Code, head: Code, base_kernels: Mapping[str, str], head_kernels: Mapping[str, str]) -> Alignment:
    """Align two sections' code. Two kernels' names are equal if the two mappings give them the same value."""
    a, b = _keys(base, base_kernels), _keys(head, head_kernels)
    old, new = _numbers(base), _numbers(head)
    likely = _likely(old, new, a, b)
    votes = Counter([pair for i, j in likely for pair in dict.fromkeys(zip(old[i], new[j], strict=False))])
    fixed = _meaningful_names(base, head)

    def allowed(pairs: Iterable[IndexPair]) -> list[IndexPair]:
        """Keep the pairs that do not join a meaningful name with another name."""
        named = ((pair, {base.variables[pair[0]], head.variables[pair[1]]}) for pair in pairs)
        return [pair for pair, names in named if len(names) == 1 or fixed.isdisjoint(names)]

    variables = _assign([*_same_names(base, head, fixed), *allowed(pair for pair, _ in votes.most_common())], {})
    matches = common(_keyed(a, old, variables.get), list(zip(b, new, strict=True)))
    names = shown_names(base, head, _assign(allowed(_in_changed_lines(old, new, matches)), variables))
    # Where a loop was split, its variable became two of one name. A line that reads the same is not shown as changed,
    # unless there is nothing else to show.
    renamed = {name for name, own in zip(names, base.variables, strict=True) if name != own}
    alike = common(_as_read(base, names, base_kernels, renamed), _as_read(head, head.variables, head_kernels, renamed))
    return Alignment(base, head, alike if len(alike) < max(len(a), len(b)) else matches, names)


def _numbers(code: Code) -> Numbers:
    if not code.kernels:
        return cast(Numbers, [line.names for line in code.lines])
    return [tuple(name for name in line.names if isinstance(name, int)) for line in code.lines]


def _keys(code: Code, kernels: Mapping[str, str]) -> list[Hashable]:
    """Return what must be equal in two matching lines, apart from their variables."""
    if not code.kernels:
        return [(line.shape,) for line in code.lines]
    return [(line.shape, *[kernels[name] for name in line.names if isinstance(name, str)]) for line in code.lines]


def _as_read(code: Code, variables: Sequence[str], kernels: Mapping[str, str], renamed: set[str]) -> list[str]:
    """Return each line's tokens with the names filled in, so that it does not matter which side declares a name.

    A name that a variable was `renamed` to is marked, since base may use the same name for something from outside.
    """
    marked = [SLOT + name if name in renamed else name for name in variables]
    return [line._replace(template=line.shape).text(marked, kernels) for line in code.lines]


def _likely(base: Numbers, head: Numbers, a: list[Hashable], b: list[Hashable]) -> list[IndexPair]:
    """Guess which lines match. Many look alike without their variables, so those with equal contexts go first."""
    matches: list[IndexPair] = []
    for left, right in zip(_contexts(base, a), _contexts(head, b), strict=True):
        matches = _refined(matches, left, right)
    return matches


def _refined(matches: list[IndexPair], left: Sequence[Hashable], right: Sequence[Hashable]) -> list[IndexPair]:
    """Add to `matches` the equal items that lie in the gaps between them."""
    found = []
    for old, new in gaps(matches, len(left), len(right)):
        if old and new:
            inside = common(left[old.start : old.stop], right[new.start : new.stop])
            found += [(old.start + i, new.start + j) for i, j in inside]
    return sorted(matches + found)


def _keyed(keys: list[Hashable], lines: Numbers, variable: Callable[[int], Hashable]) -> list[Hashable]:
    return [(key, tuple(map(variable, numbers))) for key, numbers in zip(keys, lines, strict=True)]


def _contexts(lines: Numbers, keys: list[Hashable]) -> list[Sequence[Hashable]]:
    """Return three keys a line, strictest first: with its variables' first and last uses, their first, and neither."""
    uses = [(number, key) for numbers, key in zip(lines, keys, strict=True) for number in numbers]
    first, last = dict(reversed(uses)), dict(uses)
    defined = [hash((key, *map(first.get, numbers))) for numbers, key in zip(lines, keys, strict=True)]
    used = [hash((key, *map(last.get, numbers))) for numbers, key in zip(lines, defined, strict=True)]
    return [used, defined, keys]


def _meaningful_names(base: Code, head: Code) -> set[str]:
    """Return the names that mean the same on both sides, because they have no counter, such as `BLOCK_M`.

    MLIR leaves the counter off the first of a series, so `blocked` beside a `blocked1` means nothing.
    """
    old, new = set(base.variables), set(head.variables)
    counted = {name.rstrip(digits) for name in old | new if name[-1:].isdigit()}
    return {name for name in (old & new) - counted if name.replace("_", "").isalpha()}


def _same_names(base: Code, head: Code, names: set[str]) -> Iterator[IndexPair]:
    """Pair the variables that have one of `names`. Where several scopes each have one, pair them in order."""
    for name, (old, new) in grouped(enumerate(base.variables), enumerate(head.variables), lambda each: each[1]).items():
        if name in names and len(old) == len(new):
            yield from ((i, j) for (i, _), (j, _) in zip(old, new, strict=True))


def _assign(candidates: list[IndexPair], settled: dict[int, int]) -> dict[int, int]:
    variables = dict(settled)
    taken = set(settled.values())
    for old, new in candidates:
        if old not in variables and new not in taken:
            variables[old] = new
            taken.add(new)
    return variables


def _in_changed_lines(base: Numbers, head: Numbers, matches: list[IndexPair]) -> list[IndexPair]:
    """Pair the variables that stand in the same place in changed lines."""
    candidates: list[IndexPair] = []
    for old, new in gaps(matches, len(base), len(head)):
        if len(old) == len(new):
            for i, j in zip(old, new, strict=True):
                candidates += zip(base[i], head[j], strict=False)
    return candidates
