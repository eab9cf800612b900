"""Put a timeline's steps into words."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from codegen_diff.cost.estimate import Estimate
from codegen_diff.records.origins import Location
from codegen_diff.records.timeline import MAX_STEPS, GraphCall, Operand, Step
from codegen_diff.words import clip, count, durations, size

_HIDDEN = ("pointwise",)
_WIDTH = 160


def title(step: Step) -> str:
    """Name a step: a kernel by its name, and an operator with its operands."""
    if step.kind in ("kernel", "hand-written", "control"):
        return step.name
    if step.kind == "wait":
        return f"wait for the device ({step.name})"
    return clip(f"{step.name}({', '.join(operands(step))})", _WIDTH)


def in_full(step: Step) -> str:
    """Describe a step with all that tells it from another, and with none of the project's names."""
    if step.kind == "wait":
        return title(step)
    if step.kind == "kernel" and step.loops:
        read, written = (sum(each.bytes for each in step.loops.accesses if each.written == side) for side in (0, 1))
        axes = " × ".join(map(str, step.loops.sizes.values()))
        return f"a generated kernel over {axes} elements, which reads {read} bytes and writes {written}"
    if step.kind == "hand-written":
        return f"a hand-written kernel on {_counted(list(map(str, step.inputs.values())))}"
    # The order of a list of tensors follows that of a model's parameters, which is no part of what it computes.
    listed = any("." in name for name in step.inputs) or "split_with_sizes" in step.name
    given = (
        f"{name}=[{_counted(list(map(repr, value)))}]" if listed and isinstance(value, tuple) else f"{name}={value!r}"
        for name, value in step.arguments.items()
        if name not in _HIDDEN
    )
    arguments = [*operands(step, layouts=True), *given]
    results = f" → {_counted(list(map(str, step.outputs)))}" if step.outputs else ""
    return f"{step.name}({', '.join(arguments)}){results}{' between devices' * (step.kind == 'transfer')}"


def operands(step: Step, layouts: bool = False) -> list[str]:
    lists = defaultdict(list)
    for name, operand in step.inputs.items():
        lists[name.partition(".")[0]].append(_with_layout(operand) if layouts else str(operand))
    return [each[0] if name in step.inputs else f"[{_counted(each)}]" for name, each in lists.items()]


def place(step: Step) -> Location | None:
    """Return the project's innermost line for the last operator of a step. The earlier ones may be only views."""
    frames = (frame for stack in (step.origin.stacks if step.origin else ()) for frame in stack)
    return next((frame for frame in frames if not frame.file.startswith(("<", "/"))), None)


def replayed(call: GraphCall) -> str:
    if call.cuda_graphs is None:
        return ""
    how = f"replayed as {count(call.cuda_graphs, 'CUDA graph')}" if call.cuda_graphs else "not replayed as a CUDA graph"
    return f"{how}{', in part' * bool(call.cuda_graphs and call.reason)}"


def unpriced(estimate: Estimate) -> list[str]:
    """Name what makes an estimate partial."""
    device = estimate.timeline.device
    found = [title(step) + " on the host" * (step.device != device) for step in estimate.unpriced]
    return [*[f"all that follows the first {MAX_STEPS:,} steps"] * estimate.is_cut_short, *dict.fromkeys(found)]


def timeline(estimate: Estimate) -> Iterator[str]:
    """Yield the lines that `show --timeline` prints."""
    recorded = estimate.timeline
    headings = {call.end: "eager" for call in recorded.calls} | {call.start: _heading(call) for call in recorded.calls}
    yield f"{'est. time' if estimate.speeds else '':>10}{'moves':>10}{'held' * recorded.whole:>10}  step"
    for number, position in enumerate(recorded.order):
        each = estimate.steps[position]
        if heading := headings.get(number, "" if number else "eager"):
            yield f"== {heading}{' (backward)' * each.step.backward} =="
        time = (durations(each.price.ns) if estimate.speeds else "") + "?" * (not each.price.known)
        held = size(max(0, estimate.memory[number])) if recorded.whole else ""
        text = each.step.name if each.step.kind == "kernel" else in_full(each.step)
        source = f"  # {at.file}:{at.line}" if (at := place(each.step)) else ""
        yield f"{time:>10}{size(each.price.moved_bytes):>10}{held:>10}  {text}{source}"
    if missing := unpriced(estimate):
        yield f"The estimate is partial. Not priced (?): {'; '.join(missing)}"
    if estimate.speeds and not estimate.speeds.measured:
        yield f"The speeds of the {recorded.card} were never measured. They are scaled from another card's."


def _heading(call: GraphCall) -> str:
    return ", ".join(filter(None, [call.graph, replayed(call)])) + (f": {call.reason}" if call.reason else "")


def _with_layout(operand: Operand) -> str:
    """Add the strides of a tensor that is not contiguous. Those of a dimension of one mean nothing."""
    dimensions = [pair for pair in zip(operand.shape, operand.strides, strict=True) if pair[0] != 1]
    expected = 1
    for length, stride in reversed(dimensions):
        if stride != expected:
            return f"{operand} with strides {tuple(stride for _, stride in dimensions)}"
        expected *= length
    return str(operand)


def _counted(items: list[str]) -> str:
    return ", ".join(item if times == 1 else f"{times} × {item}" for item, times in sorted(Counter(items).items()))
