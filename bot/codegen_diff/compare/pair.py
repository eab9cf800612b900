"""Pair base's graphs and sections with head's: by content, then by source operators, then by similarity."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from typing import Generic, TypeVar

from codegen_diff.compare.sequence import common, grouped, rising
from codegen_diff.listing.model import Kernel, Section, Stage, Unit, Wrapper

T = TypeVar("T", Unit, Section)
Features = frozenset[Hashable]

_NUMBER = re.compile(r"\b\d+L?\b|\b(?:\d+x)+")  # The second form is as in Triton's `tensor<64x32xf32>`.
_NAMED_OPERATORS = re.compile(r"(?:cpp|triton_[a-z]{3})_fused_(.*?)_?\d+")
_DOTTED = re.compile(r"\.[a-z_]+")
_RENAMED = 0.6
"""Hand-written kernels with different names are one kernel if they share this much. Any two share their loads."""
_FEW = 24
"""Up to this many items are all compared. Among more, only neighbours and those that share a rare feature are."""


class _Pairing(Generic[T]):
    """Each step pairs some of the items that are left."""

    def __init__(self, base: Sequence[T], head: Sequence[T], found: dict[T, T]) -> None:
        self.found: dict[T, T] = found
        """This maps each of head's paired items to base's."""
        self.base: list[T] = list(base)
        self.head: list[T] = list(head)

    def _take(self, pairs: Sequence[tuple[T, T]]) -> None:
        self.found.update((head, base) for base, head in pairs)
        taken = {item for pair in pairs for item in pair}
        self.base = [item for item in self.base if item not in taken]
        self.head = [item for item in self.head if item not in taken]

    def _groups(self, key: Callable[[T], Hashable]) -> list[tuple[list[T], list[T]]]:
        groups = grouped(self.base, self.head, key) if self.base and self.head else {}
        return [group for value, group in groups.items() if value is not None and all(group)]

    def equal(self, key: Callable[[T], Hashable]) -> None:
        """Pair the items that have equal keys. Where several do, their order decides."""
        if self.base and self.head:
            matches = common([key(item) for item in self.base], [key(item) for item in self.head])
            self._take([(self.base[i], self.head[j]) for i, j in matches])
        self._take([pair for base, head in self._groups(key) for pair in zip(base, head, strict=False)])

    def similar(self, key: Callable[[T], Hashable], features: Callable[[T], Features], least: float) -> None:
        """Pair the most similar items among those with the same key. Items whose key is None are not paired."""
        pairs = []
        for base, head in self._groups(key):
            if len(base) == len(head) == 1 and not least:
                pairs.append((base[0], head[0]))
            else:
                matches = _most_similar([features(item) for item in base], [features(item) for item in head], least)
                pairs += [(base[i], head[j]) for i, j in matches]
        self._take(pairs)


def pair_sections(base: Sequence[Unit], head: Sequence[Unit]) -> tuple[dict[Section, Section], set[Section]]:
    """Return base's section for each of head's that has one, and head's wrappers whose graphs changed places."""
    features = cache(_features)
    graphs = _pair_graphs([unit for unit in base if unit.wrapper], [unit for unit in head if unit.wrapper], features)
    found: dict[Section, Section] = {}
    for head_graph, base_graph in graphs.items():
        found[head_graph.sections[-1]] = base_graph.sections[-1]
        _Pairing(base_graph.sections[:-1], head_graph.sections[:-1], found).equal(_content)

    def left(old: Sequence[Unit], new: Sequence[Unit], kind: str) -> _Pairing[Section]:
        sides = [
            [s for unit in units for s in unit.sections if s.kind == kind and not (s in taken or isinstance(s, Stage))]
            for units in (old, new)
        ]
        return _Pairing(sides[0], sides[1], found)

    # A graph break moves kernels to another graph, so a kernel's own graph is preferred and not required.
    taken = {*found, *found.values()}
    left(base, head, "kernel").equal(_content)
    for scope in ([([old], [new]) for new, old in graphs.items()], [(list(base), list(head))]):
        taken = {*found, *found.values()}
        for old_units, new_units in scope:
            kernels = left(old_units, new_units, "kernel")
            kernels.similar(_operators, features, 0)
            kernels.similar(lambda kernel: None if _is_users(kernel) else kernel.language, features, 0.25)
            kernels.similar(lambda kernel: kernel.language if _is_users(kernel) else None, _outline, _RENAMED)
    stages = {unit.sections[0]: unit.sections[1:] for unit in (*base, *head) if unit.sections and not unit.graph}
    for new, old in list(found.items()):
        found.update(zip(stages.get(new, ()), stages.get(old, ()), strict=False))

    texts = left(base, head, "text")
    texts.equal(lambda section: section.name)
    texts.equal(_content)
    texts.similar(lambda section: section.language, features, 0.5)

    place = {unit: i for i, unit in enumerate(base)}
    order = [(j, place[graphs[unit]]) for j, unit in enumerate(head) if unit in graphs]
    return found, {head[j].sections[-1] for j, _ in set(order).difference(rising(order))}


def _pair_graphs(base: list[Unit], head: list[Unit], features: Callable[[Section], Features]) -> dict[Unit, Unit]:
    @cache
    def whole(unit: Unit) -> Features:
        return frozenset().union(*map(features, unit.sections))

    def direction(unit: Unit) -> bool:
        return unit.role == "backward"

    def operators(unit: Unit) -> Hashable:
        wrappers = [section for section in unit.sections if isinstance(section, Wrapper)]
        called = [call.name for wrapper in wrappers for call in wrapper.calls if call.kind != "launch"]
        return direction(unit), tuple(called), tuple(_operators(section) for section in unit.sections[:-1])

    graphs: _Pairing[Unit] = _Pairing(base, head, {})
    if len(base) > 1 or len(head) > 1:
        graphs.equal(lambda unit: (direction(unit), *map(_content, unit.sections)))
        graphs.similar(operators, whole, 0)
    graphs.similar(direction, whole, 0)
    return graphs.found


def _content(section: Section) -> str:
    return section.code.digest


def _operators(section: Section) -> Hashable:
    """Return a key from the function or the operators that the worker recorded, or else from the kernel's name."""
    if isinstance(section, Kernel) and section.facts:
        return section.language, section.facts.function
    if isinstance(section, Kernel) and section.origin and section.origin.operators:
        return section.language, frozenset(section.origin.operators)
    named = _NAMED_OPERATORS.fullmatch(section.name)
    return section.language, named[1] if named else section.name.rstrip("0123456789")


def _is_users(section: Section) -> bool:
    return isinstance(section, Kernel) and section.is_users


def _outline(section: Section) -> Features:
    """Return a kernel's operations, such as `tl.load`, alone and by line. Each counts as often as it occurs."""
    body = section.body if isinstance(section, Kernel) else ()
    lines = [tuple(_DOTTED.findall(line)) for line in body if not line.startswith("@")]
    found = Counter(each for line in lines if line for each in (line, *line))
    return frozenset((each, nth) for each, times in found.items() for nth in range(times))


def _features(section: Section) -> Features:
    """Return the section's lines, with and without their sizes, and its operators."""
    shapes = {line.shape for line in section.code.lines if not line.minor}
    origin = section.origin if isinstance(section, Kernel) else None
    return frozenset([*shapes, *map(_without_sizes, shapes), *(origin.operators if origin else ())])


@lru_cache(maxsize=1 << 16)
def _without_sizes(shape: str) -> int:
    return hash(_NUMBER.sub("", shape))


def _most_similar(base: list[Features], head: list[Features], least: float) -> list[tuple[int, int]]:
    """Pair items greedily, the most similar first. Position only breaks ties."""
    pairs: dict[int, int] = {}
    left, right = list(range(len(base))), list(range(len(head)))
    while left and right:
        scored = []
        for i, j in _candidates([base[i] for i in left], [head[j] for j in right]):
            a, b = base[left[i]], head[right[j]]
            shared = len(a & b)
            score = shared / (len(a) + len(b) - shared) if shared else 0
            if score >= least:
                scored.append((-score, abs(i - j), left[i], right[j]))
        taken = set()
        for _, _, i, j in sorted(scored):
            if i not in pairs and j not in taken:
                pairs[i] = j
                taken.add(j)
        if len(taken) * 8 < min(len(left), len(right)):  # More rounds would cost more than they find.
            break
        left, right = [i for i in left if i not in pairs], [j for j in right if j not in taken]
    return list(pairs.items())


def _candidates(base: list[Features], head: list[Features]) -> set[tuple[int, int]]:
    if min(len(base), len(head)) <= _FEW:
        return {(i, j) for i in range(len(base)) for j in range(len(head))}
    holders: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((base, head)):
        for index, features in enumerate(items):
            for feature in features:
                holders[feature][side].append(index)
    candidates = {(i, j) for i in range(len(base)) for j in range(max(0, i - 2), min(len(head), i + 3))}
    for left, right in holders.values():
        if len(left) * len(right) <= _FEW:
            candidates.update((i, j) for i in left for j in right)
        elif len(left) == len(right):
            candidates.update(zip(left, right, strict=True))
    return candidates
