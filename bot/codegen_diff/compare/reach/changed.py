"""Find the statements of head that a change touches."""

import ast
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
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


def rebinds(changes: Changes, path: str) -> bool:
    """Tell whether a file loses a definition, or imports a name from elsewhere. Unchanged lines then run other code."""
    texts = changes.text("base", changes.renamed.get(path, path)), changes.text("head", path)
    before, after = ({each.name for each in statements(text) if "<locals>" not in each.name} for text in texts)
    old, new = map(_imports, texts)
    return bool(before - after) or any(old[name] != new[name] for name in old.keys() & new.keys())


def _imports(text: str) -> dict[str, set[tuple[str | None, str]]]:
    found = defaultdict(set)
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for node in ast.walk(ast.parse(text)):
            for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
                found[alias.asname or alias.name].add((getattr(node, "module", None), alias.name))
    return found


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
