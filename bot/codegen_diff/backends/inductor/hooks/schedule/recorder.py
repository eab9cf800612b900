"""Hook Inductor to read each graph's schedule, and put it into the timeline whenever the graph is called."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import interpreter
from codegen_diff.backends.inductor.hooks.schedule import replay
from codegen_diff.backends.inductor.hooks.schedule.plan import Generated, Reader, evaluated
from codegen_diff.backends.inductor.hooks.schedule.replay import Replay
from codegen_diff.devices import approximation, stream
from codegen_diff.harness.timeline.recorder import Schedule, TimelineRecorder
from codegen_diff.probing import Hook, find, get
from codegen_diff.records.machine_code import MachineCode
from codegen_diff.records.origins import Origin
from codegen_diff.records.timeline import Step

_BLOCK_MASK = {"flex_attention": 4, "flex_attention_backward": 9}
"""The position of the block mask among the arguments."""


@dataclass
class _Run:
    """This holds what one call of a graph shows that its code does not."""

    sizes: dict[Any, int | float] = field(default_factory=dict)
    densities: dict[str, list[float | None]] = field(default_factory=dict)

    def bind(self, traced: Any, value: Any) -> None:
        """Take the values of the symbols in what was traced from the value that stands in its place."""
        if isinstance(traced, (torch.SymInt, torch.SymFloat)) and isinstance(value, (int, float)):
            self.sizes[traced.node.expr] = value
        elif isinstance(traced, torch.Tensor) and isinstance(value, torch.Tensor) and traced.layout == torch.strided:
            if traced._has_symbolic_sizes_strides:
                self.bind((*traced.shape, *traced.stride()), (*value.shape, *value.stride()))
        elif isinstance(traced, (list, tuple)) and isinstance(value, (list, tuple)):
            for pair in zip(traced, value, strict=False):
                self.bind(*pair)


@dataclass
class _Graph:
    schedule: Schedule
    inputs: list[Any]
    """What was traced for each input."""
    backward: bool
    symbols: Any
    replay: Replay
    known: dict[str, Schedule] = field(default_factory=dict)

    def at(self, run: _Run, replayed: Replay) -> Schedule:
        sizes = {symbol: value for symbol, value in run.sizes.items() if symbol.is_Symbol}
        key = repr((sizes, run.densities, replayed))
        if key not in self.known:
            schedule = evaluated(self.schedule, lambda size: self._value(size, sizes))
            densities = {name: iter(each) for name, each in run.densities.items()}
            steps = [_with_density(step, densities) for step in schedule.steps]
            self.known[key] = replace(schedule, steps=steps, cuda_graphs=replayed.graphs, reason=replayed.reason)
        return self.known[key]

    def _value(self, size: Any, sizes: dict[Any, int | float]) -> int | float:
        """Evaluate a size. A symbol that the call did not show has its value at compile time, or else is 1."""
        if size.free_symbols:
            size = self.symbols.replace(size)
            symbols = self.symbols
            compiled = symbols.backed_var_to_val if hasattr(symbols, "backed_var_to_val") else symbols.var_to_val
            size = size.subs({each: sizes.get(each, compiled.get(each, 1)) for each in size.free_symbols})
        return float(size) if getattr(size, "is_Float", False) else int(size) if size.is_number else int(bool(size))


class ScheduleRecorder:
    def __init__(self, timeline: TimelineRecorder, origin: Callable[[Iterable[Any]], Origin]) -> None:
        self._timeline = timeline
        self._origin = origin
        self._generated = Generated()
        self._latest: _Graph | None = None
        self._graphs = get("torch.utils.weak:WeakIdKeyDictionary")()
        self._owned = replay.OwnedTensors()
        self._run = _Run()
        self._traced = 0
        self.passed_on: set[str] = set()
        """The names of the hand-written kernels that are part of a graph."""

    def hooks(self) -> Iterator[Hook]:
        yield find("torch._inductor.compile_fx:compile_fx"), self._compile_traced
        yield find("torch._inductor.compile_fx:compile_fx_backward"), self._compiling
        yield find("torch._inductor.compile_fx:fx_codegen_and_compile"), self._compile
        yield find("torch._inductor.codegen.triton:TritonKernel.call_kernel"), self._launch
        yield find("torch._inductor.codegen.wrapper:ReuseLine.codegen"), self._reuse
        yield find("torch._inductor.output_code:CompiledFxGraph.post_compile"), self._post_compile
        yield find("torch._inductor.output_code:CompiledFxGraph.__call__"), self._call
        yield (interpreter.LayoutInterpreter, "run_node"), self._run_node

    def kernel(self, name: str, nodes: list[Any]) -> None:
        self._generated.kernels |= {part: name for node in nodes for part in node.get_nodes()}

    def read(self, graph: Any, name: str, code: dict[str, MachineCode]) -> None:
        """Read the schedule of a graph whose code has just been generated."""
        reader, self._generated = Reader(name, graph.is_backward, self._generated, code, self._origin), Generated()
        try:
            schedule, replayed = reader.schedule(graph), replay.at_codegen(graph)
        except Exception as error:  # The compiler may be what is under test, and its code can still be compared.
            unread = Step("control", f"a graph whose schedule cannot be read ({error!r:.100})", graph.device_type, name)
            schedule, replayed = Schedule(name, [unread]), Replay()
        self.passed_on |= {step.name for step in schedule.steps if step.kind == "hand-written"}
        inputs = [node.meta.get("val") for node in graph.module.graph.find_nodes(op="placeholder")]
        self.adopt(_Graph(schedule, inputs, graph.is_backward, graph.sizevars.shape_env, replayed))

    def latest(self) -> _Graph | None:
        """Return the last graph in a form that can be stored. It must have no symbolic sizes."""
        return self._latest and replace(self._latest, inputs=[], symbols=None)

    def adopt(self, graph: _Graph) -> None:
        """Make a graph the one that was generated last."""
        self._latest = replace(graph, schedule=replace(graph.schedule, operators=0 if graph.backward else self._traced))

    def call_latest(self) -> None:
        """Record one call of the last graph at the sizes that it was compiled for. An exported model is never run."""
        if self._latest:
            self._timeline.add_graph(self._latest.at(_Run(), self._latest.replay), {}, ())

    def _compile_traced(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nodes = getattr(getattr(args[0] if args else None, "graph", None), "nodes", ())
        self._traced = sum(node.op.startswith("call_") for node in nodes)
        return self._compiling(original, *args, **kwargs)

    def _compiling(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with self._timeline.paused():
            return original(*args, **kwargs)

    def _compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._latest = None
        compiled = original(*args, **kwargs)
        if self._latest:
            self._graphs[compiled] = self._latest
        return compiled

    def _launch(self, original: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any) -> Any:
        split = getattr(kernel, "mix_order_reduction", False) or kernel.cooperative_reduction
        axes = {name: size for name, size in kernel.numels.items() if size != 1 or not name.startswith("r")}
        node = get("torch._inductor.virtualized:V").graph.scheduler.current_node
        self._generated.axes.setdefault(node, []).append(None if split else axes)
        return original(kernel, *args, **kwargs)

    def _reuse(self, original: Callable[..., Any], line: Any, code: Any) -> Any:
        self._generated.reused[line.reused_as.get_name()] = line.node.get_name()
        return original(line, code)

    def _post_compile(self, original: Callable[..., Any], compiled: Any, *args: Any) -> Any:
        result = original(compiled, *args)
        if graph := self._graphs.get(compiled):
            replay.after_compile(graph.replay, compiled, bool(args[-1]["cudagraphs"]))
        return result

    def _call(self, original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
        graph = self._graphs.get(compiled)
        if graph is None:
            return original(compiled, inputs)
        self._run = run = _Run()
        run.bind(graph.inputs, inputs)
        replayed = self._owned.at_call(graph.replay, inputs)
        first = not graph.known and not graph.backward
        call, schedule = partial(original, compiled, inputs), partial(graph.at, run, replayed)
        outputs = self._timeline.call_graph(inputs, call, schedule, first)
        self._owned.returned(replayed, outputs)
        return outputs

    def _run_node(self, original: Callable[..., Any], runner: Any, node: Any) -> Any:
        result = original(runner, node)
        if node.meta.get("unbacked_bindings"):
            self._run.bind(node.meta.get("val"), result)
        if (name := getattr(node.target, "__name__", "")) in _BLOCK_MASK:
            args, _ = runner.fetch_args_kwargs_from_env(node)
            self._run.densities.setdefault(name, []).append(_density(args[_BLOCK_MASK[name]], args[1].shape[-2]))
        return result


def _density(mask: tuple[Any, ...], keys: int) -> float | None:
    """Return the share of blocks that a block mask keeps, unless a virtual card would take long to compute it."""
    counts = [each for each in (mask[2], mask[4]) if each is not None]
    if not stream.is_quick_to_read(counts):
        return None
    with approximation.unobserved():
        kept = sum(float(each.cpu().float().mean()) for each in counts)
    return round(min(1.0, max(0.0, kept / ceil(keys / mask[-2]))), 4)


def _with_density(step: Step, densities: dict[str, Iterator[float | None]]) -> Step:
    density = next(densities[step.name], None) if step.name in densities else None
    return step if density is None else replace(step, arguments={**step.arguments, "density": density})
