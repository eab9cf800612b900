"""Matches the variables of two pieces of code one to one, so that as many lines as possible are the same."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from codegen_diff.compare.sequence import Match, common, gaps
from codegen_diff.listing.code import Code, Line


@dataclass(frozen=True)
class Alignment:
    base: Code
    head: Code
    matches: list[Match]
    """The lines that are the same, once base's variables are taken for their counterparts."""
    variables: dict[int, int]
    """From base's variable to head's."""


def align(base: Code, head: Code, base_kernels: Mapping[str, str], head_kernels: Mapping[str, str]) -> Alignment:
    """Two kernels' names are the same name if the two mappings give them the same value."""
    a, b = _keys(base, base_kernels), _keys(head, head_kernels)
    votes: Counter[Match] = Counter()
    for i, j in _likely(base, head, a, b):
        pairs = zip(base.lines[i].names, head.lines[j].names, strict=True)
        votes.update({(old, new) for old, new in pairs if isinstance(old, int) and isinstance(new, int)})
    variables = _assign([*_namesakes(base, head), *(pair for pair, _ in votes.most_common())], {})
    matches = _same(base, head, a, b, variables)
    if leftovers := _redefined(base, head, matches, variables):
        variables = _assign(leftovers, variables)
        matches = _same(base, head, a, b, variables)
    return Alignment(base, head, matches, variables)


def _keys(code: Code, kernels: Mapping[str, str]) -> list[Hashable]:
    """What must be equal in two lines, variables aside."""
    if not code.kernels:
        return [line.shape for line in code.lines]
    return [(line.shape, *[kernels[name] for name in line.names if isinstance(name, str)]) for line in code.lines]


def _likely(base: Code, head: Code, a: list[Hashable], b: list[Hashable]) -> list[Match]:
    """Many lines look alike without their variables, so those that also have like surroundings go first."""
    matches: list[Match] = []
    for left, right in zip(_contexts(base, a), _contexts(head, b), strict=True):
        found = []
        for old, new in gaps(matches, len(a), len(b)):
            if old and new:
                inside = common(left[old.start : old.stop], right[new.start : new.stop])
                found += [(old.start + i, new.start + j) for i, j in inside]
        matches = sorted(matches + found)
    return matches


def _contexts(code: Code, keys: list[Hashable]) -> list[Sequence[Hashable]]:
    """Each line's key with the lines that define its variables and that use them last; with the former; and alone."""
    first: dict[int | str, Hashable] = {}
    last: dict[int | str, Hashable] = {}
    for line, key in zip(code.lines, keys, strict=True):
        for name in line.names:
            first.setdefault(name, key)
            last[name] = key
    defined = [(key, *map(first.get, line.names)) for line, key in zip(code.lines, keys, strict=True)]
    used = [(key, *map(last.get, line.names)) for line, key in zip(code.lines, defined, strict=True)]
    return [used, defined, keys]


def _namesakes(base: Code, head: Code) -> list[Match]:
    """A name without a counter in it, such as `BLOCK_M`, means the same on both sides."""
    old, new = _chosen_names(base), _chosen_names(head)
    return [(number, new[name]) for name, number in old.items() if name in new]


def _chosen_names(code: Code) -> dict[str, int]:
    counts = Counter(code.variables)
    return {name: i for i, name in enumerate(code.variables) if counts[name] == 1 and name.replace("_", "").isalpha()}


def _assign(wishes: list[Match], settled: dict[int, int]) -> dict[int, int]:
    variables = dict(settled)
    taken = set(settled.values())
    for old, new in wishes:
        if old not in variables and new not in taken:
            variables[old] = new
            taken.add(new)
    return variables


def _same(base: Code, head: Code, a: list[Hashable], b: list[Hashable], variables: dict[int, int]) -> list[Match]:
    left = [
        (key, *[variables.get(name, -1) for name in line.names if isinstance(name, int)])
        for line, key in zip(base.lines, a, strict=True)
    ]
    right = [
        (key, *[name for name in line.names if isinstance(name, int)]) for line, key in zip(head.lines, b, strict=True)
    ]
    return common(left, right)


def _redefined(base: Code, head: Code, matches: list[Match], variables: dict[int, int]) -> list[Match]:
    """Variables that no equal line has matched, and that stand in the same place in changed lines."""
    taken = set(variables.values())
    wishes: list[Match] = []
    for old, new in gaps(matches, len(base.lines), len(head.lines)):
        if len(old) == len(new):
            for i, j in zip(old, new, strict=True):
                pairs = zip(_variables(base.lines[i]), _variables(head.lines[j]), strict=False)
                wishes += [(x, y) for x, y in pairs if x not in variables and y not in taken]
    return wishes


def _variables(line: Line) -> list[int]:
    return [name for name in line.names if isinstance(name, int)]
