"""Find changes in what is traced, and how often. The texts of breaks and guards hold names, so counts decide."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from codegen_diff.compare.cause.blame import Evidence
from codegen_diff.compare.findings.change import Change, Claim, of_steps
from codegen_diff.compare.findings.profile import Profile, operator, operators
from codegen_diff.listing.model import Kernel
from codegen_diff.records.captures import GraphBreak, Recompile
from codegen_diff.records.timeline import Step
from codegen_diff.report.schema import Effect
from codegen_diff.words import became, clip, names

T = TypeVar("T", GraphBreak, Recompile)

_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\d+")
_OPERAND = re.compile(r"'[^']*'|[\w.]+")
_RESIZED = re.compile(r"size mismatch at index")
_ON_A_TENSOR = re.compile(r"tensor '.*' \w+ mismatch")
_WIDTH = 140
_GRAPH_GROWTH = 3
_LEAST_GROWTH = 30
_COMPILING = frozenset({"compile", "disable"})
_LOOPING = ("for", "range", "stack", "unbind")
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
    """Report that one side generates no code at all, or that some work moved out of the graphs or into them."""
    if change.lacks_code:
        lost = not change.head.listing.units
        stacks = [found.stack for found in (change.head if lost else change.base).listing.capture.graph_breaks]
        topic = "Nothing is compiled any more: it all runs eagerly" if lost else "It is now compiled: base ran eagerly"
        traced = Evidence(head=stacks, words=_BREAKING) if lost else Evidence(base=stacks, words=_BREAKING)
        evidence = traced if stacks else change.evidence(words=_BREAKING)
        yield Claim("not-compiled", "worse" if lost else "better", topic, [_graphs(change)], evidence)
        return
    for side, left in ((change, True), (change.reversed, False)):
        if steps := _left_the_graphs(side):
            before, after = (each.listing.metrics["eager_ops"] for each in (change.base, change.head))
            topic = "Work left the compiled graphs" if left else "Eager work joined the compiled graphs"
            figures = [became(before, after, "eager operator"), names(step.name for step in steps)]
            stacks = [found.stack for found in side.head.listing.capture.graph_breaks]
            stacks += map(list, of_steps([], steps).head)
            evidence = Evidence(head=stacks, words=_COMPILING) if left else Evidence(base=stacks, words=_COMPILING)
            yield Claim("not-compiled", "worse" if left else "better", topic, figures, evidence)


def _left_the_graphs(change: Change) -> list[Step]:
    """Return head's further eager operators that base's graphs computed, if head's graphs do less than those."""
    base, head = change.base, change.head
    old, new = (Counter(step.name for step in side.timeline.run if step.is_eager) for side in (base, head))
    compiled = {name for each in base.where(lambda step: step.graph) for name in operators(each.step)}
    shrank = head.operations < base.operations or head.flops < base.flops or head.steps < base.steps
    if not shrank or new.total() <= old.total() or change.resized:
        return []
    return [
        each.step
        for each in head.where(
            lambda step: step.is_eager and step.name in new - old and operator(step.name) in compiled
        )
    ]


def specialization(change: Change) -> Iterator[Claim]:
    """Report a size that was asked to be dynamic, and that the code makes constant on one side only."""
    for side, worse in ((change, True), (change.reversed, False)):
        few, many = (each.listing.capture.specializations for each in (side.base, side.head))
        if len(many) > len(few) and _symbols(side.head) < _symbols(side.base):
            more = Counter(each.value for each in many) - Counter(each.value for each in few)
            extra = [each for each in many if each.value in more]
            stacks = [each.stack for each in extra]
            topic = "A dynamic size is made constant" if worse else "A size that was made constant stays dynamic"
            figures = [f"{'head' if worse else 'base'} compiles again for any value but {extra[0].value}"]
            evidence = Evidence(head=stacks) if worse else Evidence(base=stacks)
            yield Claim("specialization", "worse" if worse else "better", topic, figures, evidence)


def _symbols(side: Profile) -> int:
    return sum({call.graph: call.symbols for call in side.timeline.calls}.values())


def kernel_variants(change: Change) -> Iterator[Claim]:
    """Report a hand-written kernel that is compiled more often for as many launches, as for a new constexpr."""
    launches = [
        Counter(step.name for step in side.timeline.run if step.kind == "hand-written")
        for side in (change.base, change.head)
    ]
    for name in sorted(name for name, times in launches[0].items() if launches[1][name] == times):
        base, head = (_variants(side, name) for side in (change.base, change.head))
        if base and head and len(base) != len(head):
            more = len(head) > len(base)
            topic = f"`{name}` is compiled {'more' if more else 'less'} often for the same launches"
            evidence = change.evidence([(base[0], head[0])], ["constexpr"])
            yield Claim(
                "specialization",
                "worse" if more else "better",
                topic,
                [became(len(base), len(head), "variant")],
                evidence,
            )


def _variants(side: Profile, name: str) -> list[Kernel]:
    own = (kernel for kernel in side.listing.kernels if kernel.is_users)
    return [kernel for kernel in own if re.fullmatch(rf"{re.escape(name)}(_\d+)?", kernel.name)]


def graph_size(change: Change) -> Iterator[Claim]:
    """Report graphs that hold several times the operators, and so take as much longer to compile."""
    sides = change.base, change.head
    before, after = (sum({call.graph: call.operators for call in side.timeline.calls}.values()) for side in sides)
    few, many = sorted((before, after))
    if few and many >= max(few * _GRAPH_GROWTH, few + _LEAST_GROWTH):
        more = after > before
        steps = [each.step for each in sides[more].where(lambda step: step.graph)]
        evidence = of_steps([], steps, _LOOPING) if more else of_steps(steps, [], _LOOPING)
        topic = f"The compiled graph {'grew' if more else 'shrank'} severalfold"
        yield Claim("graph-size", "worse" if more else "better", topic, [became(before, after, "operator")], evidence)


def recompile(change: Change) -> Iterator[Claim]:
    base, head = (side.listing.capture.recompiles for side in (change.base, change.head))
    if len(base) == len(head) or change.lacks_code:
        return
    more = len(head) > len(base)
    few, many = (base, head) if more else (head, base)
    rest = _without_the_newly_compiled(change if more else change.reversed)
    avoidable = len(rest) > len(few)
    extra = _excess(rest if avoidable else many, few, _guard_kind)
    stacks = [found.stack for found in extra]
    figures = [f"the guard `{clip(extra[0].guard, _WIDTH)}` {'fails' if more else 'failed on base'}"]
    figures.append(_graphs(change) or became(len(base), len(head), "recompile"))
    topic = f"`{extra[0].function}` is recompiled {'more' if more else 'less'} often"
    # The first call with a second shape always recompiles, unless the size was dynamic from the start.
    dynamic = _symbols(change.base if more else change.head)
    expected = len(many) == 1 and len(extra[0].stack) == 1 and _RESIZED.search(extra[0].guard) and not dynamic
    evidence = Evidence(head=stacks) if more else Evidence(base=stacks)
    effect: Effect = "neutral" if expected or not avoidable else "worse" if more else "better"
    yield Claim("recompile", effect, topic, figures, evidence)


def _without_the_newly_compiled(change: Change) -> list[Recompile]:
    """Return head's recompiles, but for those of a function that base ran eagerly, for each shape or type it gets."""
    recompiles, known = change.head.listing.capture.recompiles, change.base.listing.capture.functions
    if not _left_the_graphs(change.reversed):
        return recompiles
    return [found for found in recompiles if found.function in known or not _ON_A_TENSOR.match(found.guard)]


def _guard_kind(found: Recompile) -> str:
    return _OPERAND.sub("", found.guard) + str(bool(_RESIZED.search(found.guard)))


def _excess(many: Sequence[T], few: Sequence[T], kind: Callable[[T], str]) -> list[T]:
    """Return the items of `many` whose kind occurs less often in `few`."""
    more = Counter(map(kind, many)) - Counter(map(kind, few))
    return [found for found in many if kind(found) in more]


def _break_kind(found: GraphBreak) -> str:
    return _QUOTED.sub("", found.reason)


def _graphs(change: Change) -> str:
    return became(len(change.base.listing.graphs), len(change.head.listing.graphs), "graph")
