"""Find changes in Dynamo's graph breaks and recompiles. Their texts hold the user's names, so counts decide."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from codegen_diff.compare.cause.blame import Evidence
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.records.captures import GraphBreak, Recompile
from codegen_diff.words import became, clip

T = TypeVar("T", GraphBreak, Recompile)

_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\d+")
_OPERAND = re.compile(r"'[^']*'|[\w.]+")
_RESIZED = re.compile(r"size mismatch at index")
_WIDTH = 140
_BREAKING = frozenset({"disable", "graph_break", "item", "tolist", "print"})


def graph_break(change: Change) -> Iterator[Claim]:
    base, head = (side.listing.capture.graph_breaks for side in (change.base, change.head))
    more = len(head) > len(base)
    few, many = (base, head) if more else (head, base)
    if change.lacks_code and more == bool(change.head.listing.units):
        return  # The side that compiles nothing is not the better for having fewer breaks.
    # Moving a break into a helper, or out of one, can change the count and nothing else.
    only_moved = not change.edited and set(map(_break_kind, many)) <= set(map(_break_kind, few))
    if len(base) == len(head) or only_moved:
        return
    extra = _excess(many, few, _break_kind)
    stacks = [found.stack for found in extra]
    places = {frame for found in extra for frame in found.stack[:1]}
    topic = f"{'New graph break' if more else 'A graph break is gone'}: {clip(extra[0].reason, _WIDTH)}"
    breaks = became(len(base), len(head), "break") if len(many) - len(few) > 1 else ""
    figures = [breaks, _graphs(change), change.kernel_figures]
    evidence = Evidence(head=stacks, words=_BREAKING) if more else Evidence(base=stacks, words=_BREAKING)
    place = places.pop() if more and len(places) == 1 else None
    yield Claim("graph-break", "worse" if more else "better", topic, figures, evidence, place)


def not_compiled(change: Change) -> Iterator[Claim]:
    """Report that one side generates no code at all."""
    if change.lacks_code:
        lost = not change.head.listing.units
        stacks = [found.stack for found in (change.head if lost else change.base).listing.capture.graph_breaks]
        topic = "Nothing is compiled any more: it all runs eagerly" if lost else "It is now compiled: base ran eagerly"
        traced = Evidence(head=stacks, words=_BREAKING) if lost else Evidence(base=stacks, words=_BREAKING)
        evidence = traced if stacks else change.evidence(words=_BREAKING)
        yield Claim("not-compiled", "worse" if lost else "better", topic, [_graphs(change)], evidence)


def recompile(change: Change) -> Iterator[Claim]:
    base, head = (side.listing.capture.recompiles for side in (change.base, change.head))
    if len(base) == len(head) or change.lacks_code:
        return
    more = len(head) > len(base)
    few, many = (base, head) if more else (head, base)
    extra = _excess(many, few, lambda found: _OPERAND.sub("", found.guard) + str(bool(_RESIZED.search(found.guard))))
    stacks = [found.stack for found in extra]
    figures = [f"the guard `{clip(extra[0].guard, _WIDTH)}` {'fails' if more else 'failed on base'}"]
    figures.append(_graphs(change) or became(len(base), len(head), "recompile"))
    topic = f"`{extra[0].function}` is recompiled {'more' if more else 'less'} often"
    # The first call with a second shape always recompiles, unless the size was dynamic from the start.
    dynamic = any(buffer.symbolic for buffer in (change.base if more else change.head).inputs)
    expected = len(many) == 1 and len(extra[0].stack) == 1 and _RESIZED.search(extra[0].guard) and not dynamic
    evidence = Evidence(head=stacks) if more else Evidence(base=stacks)
    yield Claim("recompile", "neutral" if expected else "worse" if more else "better", topic, figures, evidence)


def _excess(many: Sequence[T], few: Sequence[T], kind: Callable[[T], str]) -> list[T]:
    """Return the items of `many` whose kind occurs less often in `few`."""
    more = Counter(map(kind, many)) - Counter(map(kind, few))
    return [found for found in many if kind(found) in more]


def _break_kind(found: GraphBreak) -> str:
    return _QUOTED.sub("", found.reason)


def _graphs(change: Change) -> str:
    return became(len(change.base.listing.graphs), len(change.head.listing.graphs), "graph")
