"""Record the launches of a case's `@triton.jit` kernels, under any backend. No tensor is kept alive."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.triton import work
from codegen_diff.backends.triton.compiled import CompiledConfig
from codegen_diff.backends.triton.hooks import building, helion
from codegen_diff.backends.triton.hooks.watching import KernelLaunch, label_of, watching
from codegen_diff.devices import gpu, stream
from codegen_diff.devices.interpreter.launch import InterpretedKernel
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

    @property
    def left_out(self) -> set[str]:
        return {name for decision in self.decisions.values() for name in decision.left_out} - self.configs.keys()

    @property
    def unfit(self) -> dict[str, str]:
        return {name: why for decision in self.decisions.values() for name, why in decision.unfit.items()}


class LaunchRecorder:
    def __init__(self, places: Places, inputs: InputTracker, timeline: TimelineRecorder, listed: bool) -> None:
        """`listed`: the kernels are what the case is about, and do not just run beside another backend's code."""
        self._places, self._inputs, self._timeline, self._listed = places, inputs, timeline, listed
        self._variants: dict[tuple[Any, bool], _Variant] = {}
        self._configs: dict[tuple[Any, str], CompiledConfig] = {}
        self._measure = cache(work.measure)
        self._unseen: list[str] = []
        self.doubles: dict[str, frozenset[str]] = {}
        """For each function that is part of a graph, the parameters that the graph's compiler passes as float64."""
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
        if self._timeline.is_in_graph and (doubles := self.doubles.get(launch.jit.fn.__name__)):
            launch = _with_doubles(launch, doubles)
        variant = self._variant(launch)
        trials = launch.tuned.trials if launch.tuned else {variant.listed.label: launch}
        configs = {label: self._config(trial, label) for label, trial in trials.items()}
        variant.configs |= configs if launch.tuned or not variant.configs else {}
        if launch.tuned:
            decision = _decision(variant.name, launch, configs)
            variant.decisions[decision.shapes] = decision
        bindings = self._bindings(launch, variant.in_graph)
        variant.calls[tuple(bindings.items())] = bindings
        if launch.grid is None:
            return
        variant.grids[launch.grid] += 1
        variant.scalars.setdefault("options", {})[label_of(launch.options) or "none"] = None
        for name, value in launch.arguments.items():
            if isinstance(value, (int, float)) and name not in launch.constants:
                variant.scalars.setdefault(name, {})[repr(value)] = None
        found = [self._work(variant, configs[label], trial) for label, trial in trials.items()]
        tensors = [each for each in map(_tensor_of, launch.arguments.values()) if memory.is_dense(each)]
        device = tensors[0].device.type if tensors else "cuda"
        known = device != "cpu" and all(found)  # An autotuner may choose any config.
        inputs = {str(at): operators.operand(tensor) for at, tensor in enumerate(tensors)}
        priced = tuple(filter(None, found)) if known else ()
        self._timeline.launched(
            Step("hand-written", variant.function, device, inputs=inputs, kernel=variant.name, work=priced)
        )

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
                launch.kernel, label, list(_flat(launch)), self._places
            )
        return self._configs[launch.kernel, label]

    def _work(self, variant: _Variant, config: CompiledConfig, launch: KernelLaunch) -> KernelWork | None:
        given = tuple(work.passed(each) if memory.is_dense(each) else _number(each) for each in _flat(launch).values())
        found, overflow = self._measure(config, launch.grid or (), given)
        variant.overflow = variant.overflow or overflow
        return found

    def _bindings(self, launch: KernelLaunch, in_graph: bool) -> dict[str, Binding]:
        """Bind the arguments by position, as the compiled kernel takes them. Constexprs are part of its code.

        Inside a graph the tensors are those of its stand-in, and say nothing of the generated code's buffers.
        """
        bindings, constants = {}, launch.constants
        given = [_tensor_of(value) for name, value in launch.arguments.items() if name not in constants]
        for position, value in enumerate(given):
            if isinstance(value, torch.Tensor) and not in_graph:
                bindings[f"argument {position}"] = self._inputs.find_memory(value)
                if value.storage_offset():
                    bindings[f"the offset of argument {position}"] = scalar(value.storage_offset())
            elif isinstance(value, (int, float)) or (
                isinstance(value, tuple) and all(type(each) in (int, float) for each in value)
            ):
                bindings[f"argument {position}"] = scalar(value)
        for position, value in enumerate(value for name, value in launch.arguments.items() if name not in constants):
            if hasattr(value, "block_shape"):  # A tensor descriptor's bounds are not in the kernel's code.
                bounds = tuple(value.shape), tuple(value.strides), value.padding
                bindings[f"the descriptor of argument {position}"] = scalar(bounds)
        return bindings

    def _sources(self, variant: _Variant) -> list[Source]:
        name, listed, code = variant.name, variant.listed, variant.jit.fn.__code__
        resources = [config.resources for _, config in sorted(variant.configs.items())]
        origin = Origin([], [[self._places.location(code.co_filename, code.co_firstlineno)]])
        lines = [f"listed: {listed.label}"] if variant.tuned else []
        lines += [f"launches: {times} with grid {grid}" for grid, times in sorted(variant.grids.items())]
        text, calls = "".join(f"{line}\n" for line in lines), list(variant.calls.values())
        return [
            Source(f"{name}.launch", "triton", text, name, 1, {name: origin}, {name: resources}, calls),
            Source(f"{name}.ttgir", "triton", listed.kernel.asm["ttgir"], name, 0),
            Source(f"{name}.{gpu.toolchain().ASSEMBLY.stage}", "triton", listed.assembly, name, 0),
        ]


def shapes(launch: KernelLaunch) -> str:
    tensors = map(_tensor_of, launch.arguments.values())
    return ", ".join("x".join(map(str, tensor.shape)) for tensor in tensors if isinstance(tensor, torch.Tensor))


def _with_doubles(launch: KernelLaunch, doubles: frozenset[str]) -> KernelLaunch:
    if tuned := launch.tuned:
        tuned = replace(tuned, trials={name: _with_doubles(each, doubles) for name, each in tuned.trials.items()})
    return replace(launch, kernel=building.with_doubles(launch.kernel, doubles), tuned=tuned)


def _tensor_of(value: Any) -> Any:
    """A tensor descriptor keeps its tensor as `base`."""
    return getattr(value, "base", value)


def _number(value: Any) -> int | float | None:
    return value if isinstance(value, (int, float)) else None


def _flat(launch: KernelLaunch) -> dict[str, Any]:
    return InterpretedKernel(launch.kernel.src, launch.kernel.metadata).arguments(list(launch.arguments.values()))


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
    candidates = [Candidate(label, _digest(config)) for label, config in configs.items()]
    extras = dict(sorted(tuned.unfit.items())), sorted(tuned.left_out), tuned.settings
    return Decision("hand-written", name, shapes(launch), candidates, candidates[0].name, *extras)


def _completed(decision: Decision, variant: _Variant) -> Decision:
    """Inductor lists a kernel's configs without building them all. Add which do not fit, and the tuner's settings."""
    if decision.operator != variant.function or not (own := next(iter(variant.decisions.values()), None)):
        return decision
    fitting = [each for each in decision.candidates if each.name not in variant.unfit]
    return replace(decision, candidates=fitting, unfit=variant.unfit, settings=own.settings)


@cache
def _digest(config: CompiledConfig) -> str:
    """Hash the assembly, which holds no name from the source but the kernel's own."""
    code = re.sub(rf"(?<![\w.]){re.escape(config.kernel.name)}(?![^\W_])", "", _COMMENT.sub("", config.assembly))
    return hashlib.sha256(" ".join(code.split()).encode()).hexdigest()[:16]
