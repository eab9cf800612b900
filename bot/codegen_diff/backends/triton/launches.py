"""Record the launches of a case's `@triton.jit` kernels, under any backend. No tensor is kept alive."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.triton import arguments, work
from codegen_diff.backends.triton.arguments import Binder
from codegen_diff.backends.triton.compiled import CompiledConfig
from codegen_diff.backends.triton.hooks import building, helion
from codegen_diff.backends.triton.hooks.building import Specialisation
from codegen_diff.backends.triton.hooks.watching import KernelLaunch, label_of, watching
from codegen_diff.devices import gpu, stream
from codegen_diff.harness.inputs import InputTracker, scalar
from codegen_diff.harness.places import Places
from codegen_diff.harness.timeline import memory, operators
from codegen_diff.harness.timeline.recorder import TimelineRecorder
from codegen_diff.listing.hand_written import without_unit_axes
from codegen_diff.records.captures import Binding, Candidate, Capture, Decision, Source
from codegen_diff.records.hand_written import HandWrittenKernel, KernelWork, Stack
from codegen_diff.records.origins import Origin
from codegen_diff.records.timeline import Step
from codegen_diff.words import names

_COMMENT = re.compile(r"//.*|; .*")
_TORCH = f"{Path(torch.__file__).parent}/"
_MOST_VALUES = 8
_GRID = "the grid"


@dataclass
class _Variant:
    """This gathers the launches of one compiled kernel."""

    name: str
    jit: Any
    listed: CompiledConfig
    tuned: bool
    in_graph: bool
    configs: dict[str, CompiledConfig] = field(default_factory=dict)
    grids: Counter[tuple[int, ...]] = field(default_factory=Counter)
    scalars: dict[str, dict[str, None]] = field(default_factory=dict)
    calls: dict[tuple[Any, ...], dict[str, Binding]] = field(default_factory=dict)
    decisions: dict[str, Decision] = field(default_factory=dict)
    overflow: Stack | None = None

    @property
    def function(self) -> str:
        return str(self.jit.fn.__name__)

    def note(self, launch: KernelLaunch, bindings: dict[str, Binding]) -> None:
        """Keep what a launch is given. Equal launches are kept once, and counted by their grids."""
        grid = without_unit_axes(str(launch.grid))
        self.calls[(grid, *bindings.items())] = {**bindings, _GRID: Binding("other", grid)}
        if launch.grid is not None:
            self.grids[launch.grid] += 1
            values = {name: repr(value) for name, value in arguments.numbers(launch).items()}
            for name, value in {"options": label_of(launch.options) or "none", **values}.items():
                self.scalars.setdefault(name, {})[value] = None

    @property
    def bindings(self) -> list[dict[str, Binding]]:
        """Return the bindings of each distinct launch. A grid that all share stands elsewhere."""
        shared = len({call[_GRID] for call in self.calls.values()}) == 1
        return [{name: call[name] for name in call if not (shared and name == _GRID)} for call in self.calls.values()]

    @property
    def left_out(self) -> set[str]:
        return {name for decision in self.decisions.values() for name in decision.left_out} - self.configs.keys()

    @property
    def unfit(self) -> dict[str, str]:
        return {name: why for decision in self.decisions.values() for name, why in decision.unfit.items()}


class LaunchRecorder:
    def __init__(self, places: Places, inputs: InputTracker, timeline: TimelineRecorder, listed: bool) -> None:
        """`listed`: the kernels are what the case is about, and do not just run beside another backend's code."""
        self._places, self._binder, self._timeline, self._listed = places, Binder(inputs), timeline, listed
        self._variants: dict[tuple[Any, bool], _Variant] = {}
        self._configs: dict[tuple[Any, str], CompiledConfig] = {}
        self._measure = cache(work.measure)
        self._unseen: list[str] = []
        self.specialisations: dict[str, list[Specialisation]] = defaultdict(list)
        """For each function that is part of a graph, what the graph's compiler has compiled it for."""
        self._native = stream.native_launches()

    @contextmanager
    def recording(self, launching: bool = True) -> Iterator[None]:
        if not (gpu.is_present() and find_spec("triton")):
            yield
            return
        with watching(self._places, launching, self._launched):
            yield

    def added_to(self, capture: Capture, passed_on: Collection[str] = ()) -> Capture:
        """`passed_on` names the functions that are part of the capture's graphs, whose sources it has already."""
        sources, decisions, kernels = list(capture.sources), list(capture.decisions), []
        for variant in self._variants.values():
            in_graph = variant.in_graph and variant.function in passed_on
            kernels.append(_described(variant, in_graph))
            if in_graph:
                decisions = [_completed(decision, variant) for decision in decisions]
            else:
                sources += (replace(source, listed=self._listed) for source in self._sources(variant))
                decisions += variant.decisions.values()
        return replace(capture, sources=sources, decisions=decisions, kernels=kernels, notes=list(self._notes()))

    def _notes(self) -> Iterator[str]:
        unseen = "so a change to {} is not seen"
        if self._unseen:
            yield f"It launches {names(self._unseen)} without `@triton.jit`, {unseen.format('that code')}."
        if stream.native_launches() > self._native:
            sources = "an extension, NVRTC or CuTe DSL"
            yield f"It launches a CUDA kernel that is not captured, from {sources}, {unseen.format('it')}."
        yield from helion.notes
        if cut := {variant.function: variant for variant in self._variants.values() if variant.left_out}:
            left = sum(len(variant.left_out) for variant in cut.values())
            every = left + sum(len(variant.configs) + len(variant.unfit) for variant in cut.values())
            yield f"`max-configs` left out {left:,} of the {every:,} configs of {names(cut)}."

    def _launched(self, launch: KernelLaunch | str) -> None:
        if isinstance(launch, str):
            self._unseen.append(launch)
            return
        if not self._listed and launch.jit.fn.__code__.co_filename.startswith(_TORCH):
            return  # It implements one of torch's operators, which is a step already.
        if self._timeline.is_in_graph:
            launch = _as_in_its_graph(launch, self.specialisations[launch.jit.fn.__name__])
        variant = self._variant(launch)
        trials = launch.tuned.trials if launch.tuned else {variant.listed.label: launch}
        configs = {label: self._config(trial, label) for label, trial in trials.items()}
        variant.configs |= configs if launch.tuned or not variant.configs else {}
        if launch.tuned:
            decision = _decision(variant.name, launch, configs)
            variant.decisions[decision.shapes] = decision
        variant.note(launch, self._binder.bind(launch) if not variant.in_graph else _scalars(launch))
        if launch.grid is None or not all(launch.grid):
            return
        found = [self._work(variant, configs[label], trial) for label, trial in trials.items()]
        tensors = arguments.tensors(launch)
        device = next((tensor.device.type for tensor in tensors.values()), "cuda")
        known = device != "cpu" and all(found)  # An autotuner may choose any config.
        inputs = {str(at): operators.operand(tensor) for at, tensor in enumerate(tensors.values())}
        priced = tuple(filter(None, found)) if known else ()
        written = [tensor for name, tensor in tensors.items() if variant.listed.may_write(name)]
        self._binder.wrote(written)
        step = Step("hand-written", variant.function, device, inputs=inputs, kernel=variant.name, work=priced)
        self._timeline.launched(step, written)

    def _variant(self, launch: KernelLaunch) -> _Variant:
        key = launch.kernel, self._timeline.is_in_graph
        if key not in self._variants:
            own, metadata, taken = (
                launch.kernel.name,
                launch.kernel.metadata,
                {each.name for each in self._variants.values()},
            )
            name = next(name for n in count(1) if (name := own if n == 1 else f"{own}_{n}") not in taken)
            settings = {**launch.constants, "num_stages": metadata.num_stages, "num_warps": metadata.num_warps}
            label = next(iter(launch.tuned.trials)) if launch.tuned else label_of(settings)
            self._variants[key] = _Variant(name, launch.jit, self._config(launch, label), bool(launch.tuned), key[1])
        return self._variants[key]

    def _config(self, launch: KernelLaunch, label: str) -> CompiledConfig:
        if (launch.kernel, label) not in self._configs:
            self._configs[launch.kernel, label] = CompiledConfig(
                launch.kernel, label, list(arguments.flat(launch)), self._places
            )
        return self._configs[launch.kernel, label]

    def _work(self, variant: _Variant, config: CompiledConfig, launch: KernelLaunch) -> KernelWork | None:
        given = tuple(
            work.passed(each) if memory.is_dense(each) else _number(each) for each in arguments.flat(launch).values()
        )
        found, overflow = self._measure(config, launch.grid or (), given)
        variant.overflow = variant.overflow or overflow
        return found

    def _sources(self, variant: _Variant) -> list[Source]:
        name, listed, code = variant.name, variant.listed, variant.jit.fn.__code__
        resources = [config.resources for _, config in sorted(variant.configs.items())]
        origin = Origin([], [[self._places.location(code.co_filename, code.co_firstlineno)]])
        lines = [f"listed: {listed.label}"] if variant.tuned else []
        lines += [f"launches: {times} with grid {grid}" for grid, times in sorted(variant.grids.items())]
        text, calls = "".join(f"{line}\n" for line in lines), variant.bindings
        return [
            Source(f"{name}.launch", "triton", text, name, 1, {name: origin}, {name: resources}, calls),
            Source(f"{name}.ttgir", "triton", listed.kernel.asm["ttgir"], name, 0),
            Source(f"{name}.{gpu.toolchain().ASSEMBLY.stage}", "triton", listed.assembly, name, 0),
        ]


def _as_in_its_graph(launch: KernelLaunch, known: list[Specialisation]) -> KernelLaunch:
    """Compile a launch of a graph's stand-in as the graph's compiler did, whose latest specialisation fits it."""
    if tuned := launch.tuned:
        tuned = replace(tuned, trials={name: _as_in_its_graph(each, known) for name, each in tuned.trials.items()})
    fitting = next((each for each in reversed(known) if building.fits(each, launch.arguments)), None)
    return replace(launch, kernel=building.specialised(launch.kernel, fitting), tuned=tuned) if fitting else launch


def _scalars(launch: KernelLaunch) -> dict[str, Binding]:
    """Bind only the numbers. Inside a graph the tensors are its stand-in's, and not the generated code's buffers."""
    return {f"argument {at}": scalar(value) for at, value in enumerate(arguments.numbers(launch).values())}


def _number(value: Any) -> int | float | None:
    return value if isinstance(value, (int, float)) else None


def _described(variant: _Variant, in_graph: bool) -> HandWrittenKernel:
    listed = variant.listed
    builds = {listed.label: listed, **variant.configs}.values()
    values = {
        "grid": sorted({without_unit_axes(str(grid)) for grid in variant.grids}),
        **{name: sorted(each) for name, each in variant.scalars.items()},
    }
    return HandWrittenKernel(
        variant.name,
        variant.function,
        [config.build() for config in builds],
        {name: ", ".join(each[:_MOST_VALUES]) for name, each in values.items() if each},
        dict(_assumptions(variant.jit, listed.kernel.src)),
        variant.overflow,
        dict(Counter[str](each.kind for each in listed.instructions)),
        listed.lines(),
        len(variant.left_out),
        in_graph,
    )


def _assumptions(jit: Any, source: Any) -> Iterator[tuple[str, str]]:
    for position, param in enumerate(jit.params):
        constant = source.constants.get((position,))
        if param.is_constexpr:
            yield param.name, "a `constexpr`"
        elif type(constant) is int:
            yield param.name, str(constant)
        elif (position,) not in source.constants:
            divisor = dict(source.attrs.get((position,), ())).get("tt.divisibility")
            yield param.name, f"a multiple of {divisor}" if divisor else ""


def _decision(name: str, launch: KernelLaunch, configs: dict[str, CompiledConfig]) -> Decision:
    tuned = launch.tuned
    assert tuned
    candidates = [
        Candidate(label, _digest(config, tuned.trials[label], label in tuned.hooked))
        for label, config in configs.items()
    ]
    extras = dict(sorted(tuned.unfit.items())), sorted(tuned.left_out), tuned.settings
    return Decision("hand-written", name, arguments.shapes(launch), candidates, candidates[0].name, *extras)


def _completed(decision: Decision, variant: _Variant) -> Decision:
    """Inductor lists a kernel's configs without building them all. Add which do not fit, and the tuner's settings."""
    if decision.operator != variant.function or not (own := next(iter(variant.decisions.values()), None)):
        return decision
    fitting = [each for each in decision.candidates if each.name not in variant.unfit]
    return replace(decision, candidates=fitting, unfit=variant.unfit, settings=own.settings)


def _digest(config: CompiledConfig, launch: KernelLaunch, has_hook: bool) -> str:
    """Hash what a config runs: its code, its grid and its scalars, and whether it has a `pre_hook`."""
    given = without_unit_axes(str(launch.grid)), list(arguments.numbers(launch).values()), has_hook
    return hashlib.sha256(f"{_code(config)}{given}".encode()).hexdigest()[:16]


@cache
def _code(config: CompiledConfig) -> str:
    """Hash the assembly, which holds no name from the source but the kernel's own."""
    code = re.sub(rf"(?<![\w.]){re.escape(config.kernel.name)}(?![^\W_])", "", _COMMENT.sub("", config.assembly))
    return hashlib.sha256(" ".join(code.split()).encode()).hexdigest()
