import copy
import json
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.backends.aoti.hooks import GeneratedModel, watching
from codegen_diff.backends.inductor.capture import offer_choices as offer_choices
from codegen_diff.backends.inductor.capture import options
from codegen_diff.backends.inductor.hooks import choices, stopping, stopwatch
from codegen_diff.backends.inductor.hooks.recording import recording
from codegen_diff.devices import gpu
from codegen_diff.errors import NoCodeError
from codegen_diff.harness import calls
from codegen_diff.harness.runnable import Runnable
from codegen_diff.harness.subject import Program, Subject
from codegen_diff.records.captures import Capture, Source, Verification
from codegen_diff.records.cases import Fixture


class _Function(torch.nn.Module):  # type: ignore[misc]
    """Wraps a function, since only a module can be exported. It keeps the parameters, which `dynamic` may name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.owner = getattr(function, "__self__", None)
        self.forward = function


def capture(subject: Subject) -> Capture:
    fixture = subject.fixture
    outputs: list[GeneratedModel] = []
    with recording(subject.places) as recorder, subject.program() as program:
        recorder.inputs.name_program(program)
        recorder.timeline.note_workload(program)
        # A callable that compiles by itself goes on to load its model, so it needs a real build.
        with watching(outputs, build=not fixture.compile):
            _compile(fixture, program)
        if fixture.compile:
            recorder.schedules.call_latest()
        captured = recorder.capture(subject.case.limits)
    if not outputs:
        raise NoCodeError("It compiled no model. With compile=False, the callable must call AOTInductor itself.")
    # Under runtime constant folding the folded graph is recorded apart, and then becomes part of the model's code.
    recorded = [source for source in captured.sources if source.format == "aoti"]
    origins = {name: origin for source in recorded for name, origin in source.origins.items()}
    resources = {name: used for source in recorded for name, used in source.resources.items()}
    constants = {name: binding for source in recorded for call in source.calls for name, binding in call.items()}
    digests = {name: digest for source in recorded for name, digest in source.digests.items()}
    model = Source("", "aoti", "", "inference", None, origins, resources, [constants], digests)
    sources = []
    for number, output in enumerate(outputs):
        for suffix, text in (("cpp", output.wrapper), ("kernels.cpp", output.kernels)):
            if text.strip():
                sources.append(replace(model, name=f"graph{number}.{suffix}", text=text))
        if output.proxied:
            sources.append(Source(f"proxied{number}.txt", "text", _proxied_calls(output.proxied)))
    return replace(captured, sources=sources)


def build(subject: Subject) -> Runnable | Verification:
    fixture = subject.fixture
    if subject.case.device == "cuda" and gpu.is_virtual():
        return Verification("none")  # The wrapper links against CUDA's driver.
    if not fixture.compile:
        return Runnable(fixed_choices=choices.fixed)
    # Otherwise a call that the first one's export does not cover reads out of bounds.
    os.environ["AOTI_RUNTIME_CHECK_INPUTS"] = "1"
    return Runnable(
        lambda program: torch._inductor.aoti_load_package(_package(fixture, program)),
        # A built model changes buffers of its own, and leaves the module's as they were.
        reference=lambda program: copy.deepcopy(program.callable),
        fixed_choices=choices.fixed,
    )


def compile_seconds(subject: Subject) -> float:
    with choices.fixed(), stopwatch.compiling() as spans, subject.program() as program, watching([], build=False):
        _compile(subject.fixture, program)
    return sum(spans)


def _compile(fixture: Fixture, program: Program) -> None:
    if fixture.compile:
        _package(fixture, program)
    else:
        list(calls.run(program.callable, program, train=False))


def _package(fixture: Fixture, program: Program) -> str:
    module = program.callable if isinstance(program.callable, torch.nn.Module) else _Function(program.callable)
    args, settings = program.calls[0], options(fixture)
    with stopping.configured(settings), torch.no_grad():
        exported = torch.export.export(module, args, program.kwargs, dynamic_shapes=_dynamic(fixture, program))
        return str(torch._inductor.aoti_compile_and_package(exported, inductor_configs=settings))


def _dynamic(fixture: Fixture, program: Program) -> Any:
    if fixture.dynamic is not True:
        return fixture.dynamic or None
    shapes = torch.export.ShapesCollection()
    for leaf in pytree.tree_leaves((program.calls[0], program.kwargs)):
        if isinstance(leaf, torch.Tensor):
            shapes[leaf] = dict.fromkeys(range(leaf.dim()), torch.export.Dim.AUTO)
    return shapes


def _proxied_calls(serialized: str) -> str:
    """List the constant arguments of custom operators, which are in no C++. The wrapper shows their tensors."""
    lines = []
    for entry in json.loads(serialized)["nodes"]:
        given = {item["name"]: json.dumps(*item["arg"].values()) for item in entry["node"]["inputs"]}
        constants = [f"{name}={value}" for name, value in given.items() if '"name"' not in value]
        lines.append(f"{entry['node']['target']}({', '.join(constants)})\n")
    return "".join(lines)
