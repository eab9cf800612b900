"""Find the statements of head that a change touches."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from codegen_diff.compare.reach.statements import SourceStatement, statements
from codegen_diff.sides.changes import Changes, Hunk


@dataclass(frozen=True)
class Touched:
    statement: SourceStatement
    lines: list[int]
    """Those of its lines that changed. If it stands for deleted code, this is its first."""
    position: int
    """Its place among all the statements of its file."""


def touched(changes: Changes, path: str) -> list[Touched]:
    """Return the changed statements of head's file at `path`, in order. A script that starts with `#!` has none."""
    text = changes.text("head", path)
    if not text or text.startswith("#!"):
        return []
    after, hunks = statements(text), changes.hunks(path)
    code = {line for statement in after for line in statement.lines}
    changed = {line for hunk in hunks for line in hunk.head}
    if deletions := [hunk for hunk in hunks if code.isdisjoint(hunk.head)]:
        before = statements(changes.text("base", changes.renamed.get(path, path)))
        changed.update(line for hunk in deletions for line in _in_place_of(hunk, before, after))
    return [
        Touched(statement, lines, position)
        for position, statement in enumerate(after)
        if (lines := [line for line in statement.lines if line in changed])
    ]


def _in_place_of(hunk: Hunk, before: list[SourceStatement], after: list[SourceStatement]) -> Iterator[int]:
    """Yield the line that stands for deleted code: that of its statement, of a neighbour, or of its block's header.

    A function that is deleted whole has no such neighbour, and leaves nothing to reach.
    """
    deleted = next((each for each in before if any(line in hunk.base for line in each.lines)), None)
    if deleted is None:
        return
    gap = bisect_left(after, hunk.head.start, key=lambda statement: statement.lines[-1])
    following = (statement for statement in after[gap : gap + 1] if statement.indent == deleted.indent)
    earlier = (statement for statement in reversed(after[:gap]) if statement.indent <= deleted.indent)
    for statement in (*following, *islice(earlier, 1)):
        if statement.name == deleted.name:
            yield statement.lines[0]
            return
