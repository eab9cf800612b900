"""A function that launches `@triton.jit` kernels. They are compiled for the card, real or virtual."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import replace
from importlib.util import find_spec
from itertools import count
from typing import Any

import torch

from codegen_diff.records import Binding, Candidate, Capture, Decision, Origin, Source, Verification
from codegen_diff.worker import eager, gpu
from codegen_diff.worker.backends.keywords import refuse
from codegen_diff.worker.hooks import triton_launches
from codegen_diff.worker.hooks.triton_launches import Launch, spelt
from codegen_diff.worker.inputs import InputTracker, scalar
from codegen_diff.worker.places import Places
from codegen_diff.worker.subject import NoCodeError, Subject, UnavailableError

_STAGES = ("ttgir", "ptx")
_COMMENT = re.compile(r"//.*")


def capture(subject: Subject) -> Capture:
    inputs = InputTracker()
    captured = describe(_run(subject, inputs), subject.places)
    return replace(captured, tensors=inputs.tensors, results=inputs.results)


def describe(launches: list[Launch], places: Places) -> Capture:
    by_kernel: dict[int, list[Launch]] = defaultdict(list)
    for launch in launches:
        by_kernel[id(launch.kernel)].append(launch)
    sources: list[Source] = []
    decisions: list[Decision] = []
    names: set[str] = set()
    for same in by_kernel.values():
        own = same[0].kernel.name
        name = next(name for n in count(1) if (name := own if n == 1 else f"{own}_{n}") not in names)
        names.add(name)
        sources += _sources(places, name, same)
        decisions += {shapes(launch): _decision(name, launch) for launch in same if launch.config}.values()
    return Capture(sources, decisions=decisions, approximate=gpu.approximation())


def verify(subject: Subject) -> Verification:
    """There is no eager twin to compare a kernel with. Capture has already built it, down to machine code."""
    _run(subject, InputTracker())
    if subject.case.device == "cuda" and not gpu.is_virtual():
        return Verification("ran", "a Triton kernel has no eager twin")
    return Verification("built")


def _run(subject: Subject, inputs: InputTracker) -> list[Launch]:
    refuse(subject, "options", "mode", "dynamic")
    if not find_spec("triton"):
        raise UnavailableError("triton is not installed")
    on_card = subject.case.device == "cuda"
    # The hooks go in first, since the fixture itself may launch a kernel.
    with gpu.serving(subject), triton_launches.watching(on_card) as launches, subject.program() as program:
        inputs.name_program(program)
        for result in eager.run(program.callable, program, subject.fixture.train):
            for launch in launches:
                launch.bindings = launch.bindings or _bindings(launch, inputs)
            inputs.name_result(result)
        if on_card and not gpu.is_virtual():
            torch.cuda.synchronize()  # A fault shows only now.
    if not launches:
        raise NoCodeError("It launched no @triton.jit kernel, so there is nothing to compare.")
    return launches


def _bindings(launch: Launch, inputs: InputTracker) -> dict[str, Binding]:
    """Arguments go by position, as the compiled kernel takes them. Constexprs are part of its code."""
    bindings = {}
    given = [value for name, value in launch.arguments.items() if name not in launch.constants]
    for position, argument in enumerate(given):
        value = getattr(argument, "base", argument)
        if isinstance(value, torch.Tensor):
            bindings[f"argument {position}"] = inputs.find_memory(value)
            if value.storage_offset():
                bindings[f"the offset of argument {position}"] = scalar(value.storage_offset())
        elif isinstance(value, (int, float)):
            bindings[f"argument {position}"] = scalar(value)
    return bindings


def _sources(places: Places, name: str, launches: list[Launch]) -> list[Source]:
    first = launches[0]
    kernel, code = first.kernel, first.function.__code__
    config = spelt(
        {**first.constants, "num_stages": kernel.metadata.num_stages, "num_warps": kernel.metadata.num_warps}
    )
    kernels = {label: each for launch in launches for label, each in launch.configs.items() if each is not None}
    resources = [gpu.resources(each, label) for label, each in sorted((kernels or {config: kernel}).items())]
    origin = Origin([], [[places.location(code.co_filename, code.co_firstlineno)]])
    grids = Counter(launch.grid for launch in launches if launch.grid is not None)
    lines = [f"listed: {first.config}"] if first.config else []
    lines += [f"launches: {times} with grid {grid}" for grid, times in sorted(grids.items())]
    text = "".join(f"{line}\n" for line in lines)
    calls = list({tuple(launch.bindings.items()): launch.bindings for launch in launches}.values())
    return [
        Source(f"{name}.launch", "triton", text, name, 1, {name: origin}, {name: resources}, calls),
        *(Source(f"{name}.{stage}", "triton", kernel.asm[stage], name, 0) for stage in _STAGES),
    ]


def _decision(name: str, launch: Launch) -> Decision:
    candidates = [Candidate(label, _digest(kernel)) for label, kernel in launch.configs.items() if kernel is not None]
    return Decision("hand-written", name, shapes(launch), candidates, launch.config or "")


def shapes(launch: Launch) -> str:
    tensors = [getattr(value, "base", value) for value in launch.arguments.values()]
    return ", ".join("x".join(map(str, tensor.shape)) for tensor in tensors if isinstance(tensor, torch.Tensor))


def _digest(kernel: Any) -> str:
    """Of the PTX, which holds no name from the source but the kernel's own."""
    code = _COMMENT.sub("", re.sub(rf"(?<![\w.]){re.escape(kernel.name)}(?=_param_|\()", "", kernel.asm["ptx"]))
    return hashlib.sha256(" ".join(code.split()).encode()).hexdigest()[:16]
