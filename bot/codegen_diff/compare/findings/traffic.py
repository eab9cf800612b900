"""Find changes in memory traffic: fusion, copies, buffers and their layouts, and atomics."""

from collections import Counter
from collections.abc import Iterator

from codegen_diff.compare import stages
from codegen_diff.compare.findings.change import Change, Claim, called, called_operators, of_steps
from codegen_diff.compare.findings.lowering import blame_words, splits_at_custom_operator
from codegen_diff.compare.findings.profile import Profile, is_copy, operators
from codegen_diff.listing.model import Buffer, Kernel
from codegen_diff.records.timeline import Step
from codegen_diff.words import became, count, names

_COPYING = ("clone", "contiguous", "repeat", "repeat_interleave", "cat", "stack", "copy", "copy_")
_REORDERING = ("contiguous", "reshape", "flatten", "transpose", "permute", "t", "T", "mT", "channels_last")
# A copy in a kernel of these operators is what the program asks for, whatever the order of its indices.
_PLACING = frozenset({"copy", "cat", "stack", "repeat", "index_put", "slice_scatter", "select_scatter", "flip"})


def fusion(change: Change) -> Iterator[Claim]:
    base, head = change.base, change.head
    if not (base.steps and head.steps) and change.kernel_figures:  # Nothing says whether the work is the same.
        yield Claim("fusion", "neutral", "The number of kernels changes", [change.kernel_figures], change.evidence())
    if base.passes == head.passes or change.resized or not (base.steps and head.steps):
        return
    lost = head.passes > base.passes
    # This is the change as seen from the side that is fused to the side that is not.
    unfusing = change if lost else change.reversed
    figures = [change.kernel_figures, change.memory_figures]
    opaque = unfusing.new_calls(lambda side: side.fallbacks)
    if opaque and (splits_at_custom_operator(unfusing) or unfusing.gained <= called_operators(opaque)):
        what = names(called(opaque))
        topic = f"A new opaque call to {what} splits a fusion" if lost else f"Kernels fuse now that {what} is gone"
        yield Claim("fusion", "worse" if lost else "better", topic, figures, change.evidence(words=blame_words(opaque)))
    elif unfusing.grew or unfusing.head.results > unfusing.base.results:
        which = f" ({names(sorted(unfusing.gained))})" if unfusing.gained else ""
        topic = f"{'More' if lost else 'Less'} is computed{which}"
        yield Claim("fusion", "neutral", topic, figures, change.evidence())
    elif len(unfusing.head.calls) < len(unfusing.base.calls):
        topic = "Generated code replaces a library call" if lost else "A library call replaces generated code"
        yield Claim("fusion", "neutral", topic, figures, change.evidence())
    else:
        topic = "A fusion is lost" if lost else "More is fused"
        if lost and (reason := stages.why_not_fused(base.listing, head.listing)):
            figures.append(f"the scheduler says `{reason}`")
        yield Claim("fusion", "worse" if lost else "better", topic, figures, change.evidence())


def memory(change: Change) -> Iterator[Claim]:
    if change.resized:
        return
    base, head = change.base, change.head
    before, after = base.count(is_copy), head.count(is_copy)
    # Copies that move the other way than the buffers are neither their cause nor their symptom.
    opposed = (after - before) * change.extra_bytes < 0
    evidence = change.evidence(words=() if opposed else _COPYING)
    copies = became(before, after, "copy", "copies")
    copies = f"although {copies}" if opposed else copies
    figures = [change.memory_figures or became(len(base.allocations), len(head.allocations), "buffer"), copies]
    if _wasteful(change):
        topic = "Data is copied more often" if after > before else "More buffers are allocated"
        yield Claim("memory", "worse", topic, figures, evidence)
    elif _wasteful(change.reversed):
        topic = "Data is copied less often" if after < before else "Fewer buffers are allocated"
        yield Claim("memory", "better", topic, figures, evidence)


def layout(change: Change) -> Iterator[Claim]:
    if change.resized:
        return
    evidence = change.evidence(words=_REORDERING)
    for side, worse in ((change, True), (change.reversed, False)):
        asked = "clone" in side.head.operators - side.base.operators
        copies, transposes = (
            side.head.count(_relayouts) - side.base.count(_relayouts),
            _transposes(side.head) - _transposes(side.base),
        )
        if copies > 0 and (asked or not side.grew):
            topic = "A new copy changes a tensor's layout" if worse else "A copy to another layout is gone"
            figures = [count(copies, "copy", "copies") if copies > 1 else "", change.kernel_figures]
        elif transposes > 0 and copies == 0 and not side.grew:
            topic = f"Kernels {'now' if worse else 'no longer'} read and write in different orders"
            figures = [f"in {count(transposes, 'kernel')}"]
        else:
            continue
        yield Claim("layout", "worse" if worse else "better", topic, figures, evidence)
        return
    base, head = change.base, change.head
    for noun, old, new in (("input", base.inputs, head.inputs), ("buffer", base.allocations, head.allocations)):
        if restrided := _restrided(old, new):
            before, after = restrided
            figures = [f"shape {_tuple(after.shape)} went from {_tuple(before.strides)} to {_tuple(after.strides)}"]
            yield Claim("layout", "neutral", f"The strides of some {noun} change", figures, evidence)
            return


def _wasteful(change: Change) -> bool:
    base, head = change.base, change.head
    if head.count(is_copy) > base.count(is_copy) and change.extra_bytes >= 0:
        return not change.grew or not {"clone", "copy"}.isdisjoint(head.operators - base.operators)
    if len(head.calls) < len(base.calls):
        return False  # What a library call allocates does not show.
    known = "allocated_bytes" in head.listing.metrics
    more = len(head.allocations) > len(base.allocations) and (change.extra_bytes > 0 or not known)
    # A result that used to be written in place is a new result, and no new computation.
    return more and not change.grew and (head.results <= base.results or "copy" in base.operators - head.operators)


def _relayouts(step: Step) -> bool:
    placing = "clone" not in operators(step) and not _PLACING.isdisjoint(operators(step))
    return bool(step.loops and step.loops.reorders) and is_copy(step) and not placing


def _transposes(side: Profile) -> int:
    """Count the kernels tiled in two dimensions, as Inductor does when tensors disagree on the innermost one."""

    def tiled(kernel: Kernel) -> bool:
        pointwise = kernel.settings.get("heuristic") == "pointwise"
        return "YBLOCK" in kernel.tokens if pointwise else "transpose_mxn" in kernel.tokens

    return sum(map(tiled, side.listing.kernels))


def atomics(change: Change) -> Iterator[Claim]:
    base, head = ([each.step for each in side.where(_is_atomic)] for side in (change.base, change.head))
    if len(base) != len(head):
        more = len(head) > len(base)
        topic = f"A kernel {'now adds' if more else 'no longer adds'} to memory atomically"
        figures = [became(len(base), len(head), "such kernel"), "its sums may differ from run to run" * more]
        weight = (change.head if more else change.base).weight(_is_atomic)
        yield Claim("atomics", "worse" if more else "better", topic, figures, of_steps(base, head), weight=weight)


def _is_atomic(step: Step) -> bool:
    return any(access.pattern == "atomic" for access in (step.loops.accesses if step.loops else ()))


def _restrided(old: list[Buffer], new: list[Buffer]) -> tuple[Buffer, Buffer] | None:
    def key(buffer: Buffer) -> object:
        # The stride of a dimension of one means nothing.
        dimensions = zip(buffer.shape, buffer.strides, strict=False)
        return buffer.shape, tuple(stride for size, stride in dimensions if size != 1)

    old, new = ([buffer for buffer in side if not buffer.symbolic] for side in (old, new))
    base, head = Counter(map(key, old)), Counter(map(key, new))
    gone = {buffer.shape: buffer for buffer in old if base[key(buffer)] > head[key(buffer)]}
    come = (buffer for buffer in new if head[key(buffer)] > base[key(buffer)])
    return next(((gone[buffer.shape], buffer) for buffer in come if buffer.shape in gone), None)


def _tuple(sizes: tuple[object, ...]) -> str:
    return f"({', '.join(map(str, sizes))})"
