"""The order in which to take cases, so that no core waits for one long case at the end."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, zip_longest

from codegen_diff.cache.durations import Durations
from codegen_diff.sides.changes import Changes
from codegen_diff.suite.plan import Planned

# More files than this would not all stay open, and would be imported twice.
_MAX_PROBES = 16


def longest_first(
    pairs: list[Planned], changes: Changes, durations: Durations, sample: frozenset[str], files_at_once: int = 1
) -> Iterator[Planned]:
    """Yield the cases lazily, so that the first ones' durations can order the rest. Few files are open at once."""
    edited = _edited(pairs, changes)
    files: dict[str, list[Planned]] = defaultdict(list)
    for pair in pairs:
        if pair.case.id in sample or (pair.case.file, pair.case.line) in edited or pair.base is None:
            yield pair  # It is likely to be built, which takes longest by far.
        else:
            files[pair.case.file].append(pair)

    def seconds(cases: list[Planned]) -> float:
        return max(durations.of(pair.case.id) for pair in cases)

    unknown = [cases for cases in files.values() if not seconds(cases)]
    probes = {cases[0].case.id: cases[0] for cases in unknown} if len(unknown) <= _MAX_PROBES else {}
    yield from probes.values()
    # A probe that has no duration yet is still running.
    ordered = sorted(files.values(), key=lambda cases: -(seconds(cases) or math.inf))
    for start in range(0, len(ordered), files_at_once):
        rests = (
            [pair for pair in cases if pair.case.id not in probes] for cases in ordered[start : start + files_at_once]
        )
        turns = zip_longest(*(sorted(rest, key=lambda pair: -durations.of(pair.case.id)) for rest in rests))
        yield from filter(None, chain.from_iterable(turns))


def _edited(pairs: list[Planned], changes: Changes) -> set[tuple[str, int]]:
    """Return the file and first line of each fixture that the commit touches."""
    starts = defaultdict(set)
    for pair in pairs:
        starts[pair.case.file].add(pair.case.line)
    return {
        (file, max((line for line in starts[file] if line <= hunk.head.start), default=0))
        for file in starts.keys() & set(changes.paths)
        for hunk in changes.hunks(file)
    }
