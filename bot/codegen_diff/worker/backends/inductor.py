"""`torch.compile` with Inductor."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import torch

from codegen_diff.decorator import Fixture
from codegen_diff.records import Capture, Verification
from codegen_diff.worker import eager, gpu
from codegen_diff.worker.hooks import choices, inductor
from codegen_diff.worker.hooks.recording import recording
from codegen_diff.worker.subject import NoCodeError, Program, Subject


def capture(subject: Subject) -> Capture:
    fixture = subject.fixture
    # The hooks go in first, since the fixture itself may compile something.
    with gpu.serving(subject), inductor.stopping_before_the_build(), recording(subject.places) as recorder:
        with subject.program() as program, _configured(fixture):
            recorder.inputs.name_program(program)
            for result in eager.run(_compiled(fixture, program), program, fixture.train):
                recorder.inputs.name_result(result)
                recorder.inputs.name_stored(program)
        captured = recorder.capture(subject.case.limits)
    if captured.sources:
        return captured
    if not captured.graph_breaks:
        advice = (
            "The callable must run a tensor operation, outside torch.compiler.disable."
            if fixture.compile
            else "With compile=False, the callable must call something that torch.compile made."
        )
        raise NoCodeError(f"It compiled no graph. {advice}")
    first = captured.graph_breaks[0]
    where = "".join(f" at `{frame.file}:{frame.line}`" for frame in first.stack[:1])
    return replace(captured, uncompiled=f"It compiled no graph. Dynamo gave up after a break{where}: {first.reason}")


def verify(subject: Subject) -> Verification:
    fixture = subject.fixture
    with _configured(fixture):
        if not (gpu.is_virtual() and subject.case.device == "cuda"):
            return eager.verify(subject, lambda program: _compiled(fixture, program))
        with inductor.stopping_before_the_run(), choices.fixed(), subject.program() as program:
            for _ in eager.run(_compiled(fixture, program), program, fixture.train):
                pass
    return Verification("built", "the GPU is virtual")


def options(fixture: Fixture) -> dict[str, Any]:
    """Inductor's settings for the fixture's `mode`, with its `options` on top."""
    from_mode = torch._inductor.list_mode_options(fixture.mode, fixture.dynamic is True) if fixture.mode else {}
    return {**from_mode, **{name.replace("-", "_"): value for name, value in fixture.options.items()}}


def _compiled(fixture: Fixture, program: Program) -> Callable[..., Any]:
    if not fixture.compile:
        return program.callable
    compiled: Callable[..., Any] = torch.compile(program.callable, options=options(fixture), dynamic=fixture.dynamic)
    return compiled


def _configured(fixture: Fixture) -> AbstractContextManager[Any]:
    """Apply the options around the call too: Dynamo reads some, such as `freezing`, before it calls Inductor."""
    settings = options(fixture)
    return inductor.configured(settings) if settings else nullcontext()
