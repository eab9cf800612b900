"""Find common subsequences, in time and memory that grow linearly with long inputs."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from rapidfuzz.distance import LCSseq

T = TypeVar("T")
IndexPair = tuple[int, int]
BySide = tuple[list[T], list[T]]

_WINDOW = 4096
"""The exact algorithm takes one bit of memory for every pair of items, so it is given at most this many a side."""


def common(base: Sequence[Hashable], head: Sequence[Hashable]) -> list[IndexPair]:
    """Return the positions of equal items, rising on both sides."""
    numbers: dict[Hashable, int] = {}  # RapidFuzz compares items by hash alone.
    a = [numbers.setdefault(item, len(numbers)) for item in base]
    b = [numbers.setdefault(item, len(numbers)) for item in head]
    if len(a) * len(b) <= _WINDOW**2:
        return _exact(a, b, range(len(a)), range(len(b)))
    anchors = _anchors(a, b)
    matches = list(anchors)
    for left, right in gaps(anchors, len(a), len(b)):
        matches += _windowed(a, b, left, right)
    return sorted(matches)


def gaps(matches: Sequence[IndexPair], base_length: int, head_length: int) -> Iterator[tuple[range, range]]:
    """Yield each stretch between matches that holds an item on either side."""
    i = j = 0
    for next_i, next_j in (*matches, (base_length, head_length)):
        if next_i > i or next_j > j:
            yield range(i, next_i), range(j, next_j)
        i, j = next_i + 1, next_j + 1


def rising(matches: Sequence[IndexPair]) -> list[IndexPair]:
    """Return the longest subsequence of `matches` that rises on the second side. They must rise on the first."""
    tails: list[int] = []
    ends: list[int] = []
    before = []
    for index, (_, j) in enumerate(matches):
        length = bisect_left(tails, j)
        before.append(ends[length - 1] if length else -1)
        tails[length : length + 1] = [j]
        ends[length : length + 1] = [index]
    kept = []
    index = ends[-1] if ends else -1
    while index >= 0:
        kept.append(matches[index])
        index = before[index]
    return kept[::-1]


def grouped(base: Iterable[T], head: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, BySide[T]]:
    """Return base's items and head's items for each value of `key`."""
    groups: dict[Hashable, BySide[T]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((base, head)):
        for item in items:
            groups[key(item)][side].append(item)
    return groups


def _exact(a: list[int], b: list[int], left: range, right: range) -> list[IndexPair]:
    i, j = left.start, right.start
    blocks = LCSseq.editops(a[i : left.stop], b[j : right.stop]).as_matching_blocks()
    return [(i + block.a + k, j + block.b + k) for block in blocks for k in range(block.size)]


def _anchors(a: list[int], b: list[int]) -> list[IndexPair]:
    """Match the items that occur once on each side."""
    in_a, in_b = Counter(a), Counter(b)
    place = {item: j for j, item in enumerate(b) if in_b[item] == 1}
    return rising([(i, place[item]) for i, item in enumerate(a) if in_a[item] == 1 and item in place])


def _windowed(a: list[int], b: list[int], left: range, right: range) -> list[IndexPair]:
    """Slide a window along both sides, and keep the first half of the matches in each."""
    matches: list[IndexPair] = []
    while left and right:
        found = _exact(a, b, left[:_WINDOW], right[:_WINDOW])
        if len(left) <= _WINDOW and len(right) <= _WINDOW:
            return matches + found
        half = _WINDOW // 2
        found = [(i, j) for i, j in found if i < left.start + half and j < right.start + half]
        matches += found
        if found:
            left, right = range(found[-1][0] + 1, left.stop), range(found[-1][1] + 1, right.stop)
        if len(found) < half // 16:  # The sides have too little in common here to be worth a second look.
            left, right = (left[half:], right) if len(left) > len(right) else (left, right[half:])
    return matches
