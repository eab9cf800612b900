from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from codegen_diff import backends
from codegen_diff.backends.inductor.hooks import canaries, choices, launches, side_options, stopping, stopwatch
from codegen_diff.backends.inductor.hooks.recording import recording
from codegen_diff.backends.triton.hooks.watching import watching
from codegen_diff.devices import gpu
from codegen_diff.errors import NoCodeError
from codegen_diff.harness import calls
from codegen_diff.harness.runnable import Offer, Runnable
from codegen_diff.harness.subject import Program, Subject
from codegen_diff.records.captures import Capture, Decision
from codegen_diff.records.cases import Fixture


def capture(subject: Subject) -> Capture:
    fixture = subject.fixture
    # The hooks go in first, since the fixture itself may compile something.
    with stopping.before_the_build(), recording(subject.places, reuses=True) as recorder:
        with subject.program() as program, _configured(fixture):
            recorder.inputs.name_program(program)
            recorder.timeline.note_workload(program)
            for result in calls.run(_compiled(fixture, program), program, fixture.train, recorder.timeline.calling):
                recorder.inputs.name_result(result)
                recorder.inputs.name_stored(program)
        captured = recorder.capture(subject.case.limits)
    if any(source.listed for source in captured.sources):
        return captured
    if not captured.graph_breaks:
        advice = (
            "The callable must run a tensor operation, outside torch.compiler.disable."
            if fixture.compile
            else "With compile=False, the callable must call something that torch.compile made."
        )
        raise NoCodeError(f"It compiled no graph. {advice}", captured.timeline)
    first = captured.graph_breaks[0]
    where = "".join(f" at `{frame.file}:{frame.line}`" for frame in first.stack[:1])
    reason = f"It compiled no graph. Dynamo gave up after a break{where}: {first.reason}"
    return replace(captured, sources=[], kernels=[], uncompiled=reason)


def build(subject: Subject) -> Runnable:
    fixture = subject.fixture
    emulated = gpu.is_virtual() and subject.case.device == "cuda"
    return Runnable(
        partial(_compiled, fixture),
        settings=partial(_configured, fixture),
        fixed_choices=partial(_fixed_choices, subject),
        checked=stopping.on_an_emulated_card if emulated else canaries.around_buffers,
    )


def compile_seconds(subject: Subject) -> float:
    fixture = subject.fixture
    with (
        stopping.before_the_build(),
        choices.fixed(),
        stopwatch.compiling() as spans,
        subject.program() as program,
        _configured(fixture),
    ):
        deque(calls.run(_compiled(fixture, program), program, fixture.train), maxlen=0)
    return sum(spans)


def offer_choices(subject: Subject, wanted: list[Decision], listen: Callable[[Offer], None]) -> None:
    """Offer each decision for timing. Templates are chosen as code is generated, launch configs only when it runs."""
    backend = backends.module(subject.case.backend, "capture")

    def timed(offer: Offer) -> None:
        listen(replace(offer, milliseconds=choices.really_timing()(offer.milliseconds)))

    with choices.fixed(timed):
        if all(decision.kind in ("template", "padding") for decision in wanted):
            backend.capture(subject)
        else:
            with launches.offering(timed):
                backend.build(subject).run(subject)


def options(fixture: Fixture) -> dict[str, Any]:
    """Return Inductor's settings for the fixture's `mode`, with its `options` on top, and then the side's."""
    from_mode = torch._inductor.list_mode_options(fixture.mode, fixture.dynamic is True) if fixture.mode else {}
    own = {name.replace("-", "_"): value for name, value in fixture.options.items()}
    return {**from_mode, **own, **side_options.applied}


@contextmanager
def _fixed_choices(subject: Subject) -> Iterator[None]:
    with choices.fixed(), watching(subject.places) if subject.case.device == "cuda" else nullcontext():
        yield


def _compiled(fixture: Fixture, program: Program) -> Callable[..., Any]:
    if not fixture.compile:
        return program.callable
    compiled: Callable[..., Any] = torch.compile(program.callable, options=options(fixture), dynamic=fixture.dynamic)
    return compiled


def _configured(fixture: Fixture) -> AbstractContextManager[Any]:
    """Apply the options around the call too: Dynamo reads some, such as `freezing`, before it calls Inductor."""
    settings = options(fixture)
    return stopping.configured(settings) if settings else nullcontext()
