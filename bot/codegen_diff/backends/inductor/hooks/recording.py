"""Record what Dynamo and Inductor generate and decide, whether or not the code is then built."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import choices, dependencies, kernels
from codegen_diff.backends.inductor.hooks.calls import CallRecorder
from codegen_diff.backends.inductor.hooks.dynamo import DynamoRecorder
from codegen_diff.backends.inductor.hooks.reuse.graphs import StoredGraphs
from codegen_diff.backends.inductor.hooks.schedule.recorder import ScheduleRecorder
from codegen_diff.backends.inductor.hooks.stages.recorder import StageNotes, StageRecorder
from codegen_diff.backends.triton.launches import LaunchRecorder
from codegen_diff.errors import FixtureError, suggest
from codegen_diff.harness.inputs import InputTracker
from codegen_diff.harness.places import Places
from codegen_diff.harness.timeline.recorder import TimelineRecorder
from codegen_diff.probing import Hook, all_wrapped, find, get, probe
from codegen_diff.records.captures import Capture, Decision, Dependency, PatternMatch, Resources, Source
from codegen_diff.records.cases import COUNTER_PREFIX, Limit
from codegen_diff.records.origins import Location, Origin

# Each of these modules imports the provenance function by name, so each needs its own hook.
_PROVENANCE_USERS = ("debug", "codegen.cpp", "codegen.triton")
_PATTERN_ENTRIES = ("LoweringPatternEntry", "GraphPatternEntry", "ReplacementPatternEntry")
_UNSTABLE_COUNTERS = re.compile("cache|async_compile|benchmark|triton_bundler")
_EMPTY_GRAPH = "The graph holds no operation, so Inductor generated nothing.\n"


@dataclass
class _Graph:
    kernels: dict[str, str] = field(default_factory=dict)
    """The definition of each kernel, by its name."""
    nodes: dict[str, dict[Any, None]] = field(default_factory=dict)


@dataclass
class _Notes:
    """This holds what was recorded as code was generated, for a whole case or for one graph."""

    sources: list[Source] = field(default_factory=list)
    patterns: list[PatternMatch] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    needs: set[dependencies.Named] = field(default_factory=set)

    def extend(self, later: "_Notes") -> None:
        self.sources += later.sources
        self.patterns += later.patterns
        self.decisions += [decision for decision in later.decisions if decision not in self.decisions]
        self.needs |= later.needs


class Recorder:
    def __init__(self, places: Places, whole: bool, reuses: bool) -> None:
        self.places = places
        self.timeline = TimelineRecorder(places, whole)
        self.schedules = ScheduleRecorder(self.timeline, self._origin)
        self.dynamo = DynamoRecorder(places)
        self.stages = StageRecorder()
        self.inputs = InputTracker()
        self.calls = CallRecorder(self.inputs)
        self.launches = LaunchRecorder(places, self.inputs, self.timeline, listed=not whole)
        self._notes = _Notes()
        self._numbered = 0
        """How many graphs have a source."""
        self._stored = StoredGraphs(places, self.inputs, self._parsed) if reuses and places.job.graphs else None
        self._measure = cache(kernels.measure)
        self._parse_stack = cache(lambda trace: tuple(places.parse_stack(trace)))
        self._graphs: list[_Graph] = []
        self._compiles = 0
        self._counters_before = dict(get("torch._dynamo.utils:counters")["inductor"])

    def hooks(self) -> Iterator[Hook]:
        if self._stored:  # This comes first, so that the other hooks also see a graph that is reused.
            yield find("torch._inductor.compile_fx:fx_codegen_and_compile"), self._reusing
        yield from self.dynamo.hooks()
        yield from self.stages.hooks()
        yield from self.calls.hooks()
        yield from self.schedules.hooks()  # These come later, so that what the others run is not in the timeline.
        yield find("torch._inductor.compile_fx:compile_fx"), self._compile
        yield find("torch._inductor.graph:GraphLowering.codegen"), self._codegen
        yield find("torch._inductor.codegen.wrapper:PythonWrapperCodegen.define_kernel"), self._define_kernel
        yield find("torch._inductor.scheduler:Scheduler.codegen_extern_call"), self._extern_call
        find("torch._inductor.debug:set_kernel_post_grad_provenance_tracing")
        for module in _PROVENANCE_USERS:
            if target := probe(f"torch._inductor.{module}:set_kernel_post_grad_provenance_tracing"):
                yield target, self._provenance
        if probe("torch._inductor.codegen.simd:set_kernel_post_grad_provenance_tracing"):
            # torch 2.9 calls that function only under a setting which also changes the generated code.
            yield find("torch._inductor.codegen.triton:TritonScheduling.define_kernel"), self._triton_kernel
            yield find("torch._inductor.codegen.cpp:KernelGroup.call_kernel"), self._cpp_kernel
        for entry in _PATTERN_ENTRIES:
            yield find(f"torch._inductor.pattern_matcher:{entry}.apply"), self._pattern

    def capture(self, limits: Iterable[Limit] = ()) -> Capture:
        counted = get("torch._dynamo.utils:counters")["inductor"]
        counters = {str(name): int(count - self._counters_before.get(name, 0)) for name, count in counted.items()}
        for limit in limits:
            name = limit.metric.removeprefix(COUNTER_PREFIX)
            if name != limit.metric and name not in counters and not limit.lowest:
                _require_counter(name)
        empty = [Source("graph0.txt", "text", _EMPTY_GRAPH, "empty graph")] if self._compiles else []
        needs: dict[str, set[Dependency]] = {}
        for title, dependency in self._notes.needs:
            needs.setdefault(title, set()).add(dependency)
        captured = Capture(
            sources=self._notes.sources or empty,
            graph_breaks=self.dynamo.graph_breaks,
            recompiles=self.dynamo.recompiles,
            functions=sorted(self.dynamo.functions),
            specializations=self.dynamo.specializations,
            patterns=self._notes.patterns,
            decisions=self._notes.decisions,
            tensors=self.inputs.tensors,
            results=self.inputs.results,
            timeline=self.timeline.timeline(),
            stages=self.stages.stages(self.places.scrub),
            dependencies={title: dependencies.joined(found) for title, found in sorted(needs.items())},
            counters={name: count for name, count in sorted(counters.items()) if not _UNSTABLE_COUNTERS.search(name)},
        )
        return self.launches.added_to(captured, self.schedules.passed_on)

    def decided(self, decision: Decision) -> None:
        if decision not in self._notes.decisions:
            self._notes.decisions.append(decision)

    def _compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        compiled = original(*args, **kwargs)
        self._compiles += 1
        return compiled

    def _reusing(self, original: Callable[..., Any], module: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        """Take a graph's code and all that was recorded of it from the store, or else generate it and store that."""
        assert self._stored
        entry = None if self._graphs else self._stored.entry(module, args, kwargs, self._numbered)
        if entry is None:
            return original(module, *args, **kwargs)
        if found := entry.load():
            compiled, (notes, stages, counts, schedule, self.calls.latest) = found
            self.schedules.adopt(schedule)
            self._numbered += len(notes.sources)
            self._add(notes, stages, counts)
            return compiled
        with self._apart() as recorded:
            compiled = original(module, *args, **kwargs)
            sources = self._notes.sources
            sources[:] = map(self.places.scrub_source, sources)
        if len(sources) == 1:
            entry.save(compiled, (*recorded, self.schedules.latest(), self.calls.latest), sources[0].text)
        return compiled

    @contextmanager
    def _apart(self) -> Iterator[tuple[_Notes, StageNotes, Counter[str]]]:
        """Yield what is recorded within the block, apart from all that was recorded before."""
        counters = get("torch._dynamo.utils:counters")
        whole = self._notes, self.stages.notes, counters["inductor"]
        self._notes, self.stages.notes, counters["inductor"] = part = _Notes(), StageNotes(), Counter[str]()
        try:
            yield part
        finally:
            self._notes, self.stages.notes, counters["inductor"] = whole
            self._add(*part)

    def _add(self, notes: _Notes, stages: StageNotes, counts: Counter[str]) -> None:
        self._notes.extend(notes)
        self.stages.notes.extend(stages)
        get("torch._dynamo.utils:counters")["inductor"].update(counts)

    def _codegen(self, original: Callable[..., Any], lowering: Any) -> Any:
        self._graphs.append(graph := _Graph())
        try:
            wrapper, apart = original(lowering)
        finally:
            self._graphs.pop()
        if str(lowering.name).startswith("benchmark"):  # It is a candidate that is only being timed.
            return wrapper, apart
        if self._graphs:  # It is a subgraph, whose kernels go into its parent's module.
            self._graphs[-1].kernels |= graph.kernels
            self._graphs[-1].nodes |= graph.nodes
            return wrapper, apart
        title = "backward" if lowering.is_backward else "inference" if lowering.is_inference else "forward"
        origins = {name: self._origin(nodes) for name, nodes in graph.nodes.items()}
        resources = self._resources(graph)
        cpp = "".join(text for text in graph.kernels.values() if 'extern "C"' in text)
        if lowering.cpp_wrapper:
            self._notes.needs.update(dependencies.of_cpp(cpp + apart.value, wrapper=True, exported=lowering.aot_mode))
        elif cpp:
            self._notes.needs.update(dependencies.of_cpp(cpp, wrapper=False, exported=False))
        number = self._numbered
        self._numbered += 1
        calls, digests = self.calls.watch(lowering, f"graph {number}")
        measured = {name: self._measure(definition) for name, definition in graph.kernels.items()}
        self.schedules.read(lowering, f"graph {number}", {name: each.code for name, each in measured.items() if each})
        name, defined = f"graph{number}", len(graph.kernels)
        source = Source(f"{name}.py", "inductor", wrapper.value, title, defined, origins, resources, calls, digests)
        if lowering.aot_mode:
            source = replace(source, name=f"{name}.cpp", format="aoti", kernels=None)
        self._notes.sources.append(source)
        if lowering.aot_mode and apart.value.strip():
            self._notes.sources.append(Source(f"{name}.kernels.cpp", "aoti", apart.value, title, origins=origins))
        return wrapper, apart

    def _resources(self, graph: _Graph) -> dict[str, list[Resources]]:
        resources = {}
        for name, definition in graph.kernels.items():
            if measured := self._measure(definition):
                resources[name] = measured.resources
                self._notes.needs.update(measured.dependencies)
                if measured.decision:
                    self.decided(measured.decision)
                if measured.decision and measured.specialisation:
                    self.launches.specialisations[measured.decision.operator].append(measured.specialisation)
        return resources

    def _define_kernel(
        self, original: Callable[..., Any], wrapper: Any, kernel_name: str, kernel_body: str, *args: Any, **kwargs: Any
    ) -> Any:
        if self._graphs:
            self._graphs[-1].kernels[kernel_name] = kernel_body
        return original(wrapper, kernel_name, kernel_body, *args, **kwargs)

    def _provenance(
        self, original: Callable[..., Any], schedule: Any, kernel_name: str, *args: Any, **kwargs: Any
    ) -> Any:
        if isinstance(schedule, (list, tuple)):
            self._made_of(kernel_name, schedule)
        return original(schedule, kernel_name, *args, **kwargs)

    def _triton_kernel(
        self, original: Callable[..., Any], scheduling: Any, code: str, schedule: Any, kernel: Any
    ) -> Any:
        self._made_of(name := original(scheduling, code, schedule, kernel), schedule)
        return name

    def _cpp_kernel(self, original: Callable[..., Any], group: Any, wrapper: Any, name: str, **kwargs: Any) -> Any:
        self._made_of(name, group.scheduled_nodes)
        return original(group, wrapper, name, **kwargs)

    def _made_of(self, kernel_name: str, schedule: Iterable[Any]) -> None:
        nodes = [node for node in schedule if hasattr(node, "get_nodes")]
        self._note(kernel_name, nodes)
        self.schedules.kernel(kernel_name, nodes)

    def _extern_call(self, original: Callable[..., Any], scheduler: Any, node: Any) -> Any:
        for output in node.get_outputs():
            self._note(output.get_name(), [node])
        return original(scheduler, node)

    def _note(self, name: str, scheduled: list[Any]) -> None:
        if self._graphs:
            parts = (part.node for node in scheduled for part in node.get_nodes() if part.node is not None)
            nodes = self._graphs[-1].nodes.setdefault(name, {})
            nodes.update(dict.fromkeys(origin for part in parts for origin in part.origins))

    def _pattern(self, original: Callable[..., Any], entry: Any, match: Any, graph: Any, node: Any) -> Any:
        stacks = self._stacks(match.nodes)
        size = len(graph.nodes)
        name = _pattern_name(entry, match)
        result = original(entry, match, graph, node)
        # A handler may look at its match and decline.
        if len(graph.nodes) != size or any(matched._erased or not matched.users for matched in match.nodes):
            self._notes.patterns.append(PatternMatch(name, stacks))
        return result

    def _origin(self, nodes: Iterable[Any]) -> Origin:
        calls = [node for node in nodes if node.op == "call_function"]
        operators = {_operator(node.meta.get("original_aten") or node.target) for node in calls}
        return Origin(sorted(operators), self._stacks(calls))

    def _stacks(self, nodes: Iterable[Any]) -> list[list[Location]]:
        last_first = sorted(nodes, key=lambda node: (node._sort_key, node.name), reverse=True)
        return [list(stack) for stack in dict.fromkeys(map(self._parsed, last_first)) if stack]

    def _parsed(self, node: Any) -> tuple[Location, ...]:
        return self._parse_stack(node.meta.get("stack_trace") or "")


@contextmanager
def recording(places: Places, whole: bool = True, reuses: bool = False) -> Iterator[Recorder]:
    """Unless `whole`, the timeline leaves out eager work and memory, and the listing has hand-written kernels too.

    With `reuses`, a graph whose code is stored is not generated again. That is only for code that is not to be built.
    """
    recorder = Recorder(places, whole, reuses)
    with (
        choices.fixed(lambda offer: recorder.decided(offer.decision)),
        all_wrapped(recorder.hooks()),
        recorder.launches.recording(),
    ):
        yield recorder


def _operator(target: Any) -> str:
    packet = getattr(target, "_overloadpacket", None)
    return str(packet) if packet is not None else str(getattr(target, "__name__", type(target).__name__))


def _pattern_name(entry: Any, match: Any) -> str:
    """Return the name of the pattern's handler or search function, else the operators that it matches."""
    handler = getattr(entry, "handler", None)
    name = getattr(entry, "pattern_name", None) or getattr(getattr(handler, "func", handler), "__name__", None)
    if not name:
        # `register_replacement` keeps the search function only in the closure of its check.
        cells = (cell.cell_contents for cell in getattr(entry.extra_check, "__closure__", None) or ())
        variables = dict(zip(entry.extra_check.__code__.co_freevars, cells, strict=True))
        name = getattr(variables.get("search_fn"), "__name__", None)
    return str(name or "+".join(_operator(node.target) for node in match.nodes))


def _require_counter(name: str) -> None:
    """Refuse an unknown counter. One that never fires reads as zero, so a misspelled one would never fail."""
    folder = Path(torch._inductor.__file__).parent
    text = "".join(file.read_text(errors="replace") for file in folder.rglob("*.py"))
    if f'"{name}"' not in text:
        known = set(re.findall(r'counters\["inductor"\]\[\s*"(\w+)"', text))
        raise FixtureError(
            f"Inductor has no counter {name!r}. {suggest(name, known)[:200]} "
            "A counter of your own that may stay at zero must be set to zero first."
        )
