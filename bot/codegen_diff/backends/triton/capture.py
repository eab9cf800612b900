from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch

from codegen_diff.backends.triton.arguments import shapes
from codegen_diff.backends.triton.hooks import watching
from codegen_diff.backends.triton.launches import LaunchRecorder
from codegen_diff.devices import gpu
from codegen_diff.errors import NoCodeError, UnavailableError
from codegen_diff.harness import calls
from codegen_diff.harness.inputs import InputTracker
from codegen_diff.harness.runnable import Offer, Runnable
from codegen_diff.harness.subject import Subject
from codegen_diff.harness.timeline.recorder import TimelineRecorder
from codegen_diff.records.captures import Candidate, Capture, Decision, Verification


def capture(subject: Subject) -> Capture:
    if not find_spec("triton"):
        raise UnavailableError("triton is not installed")
    on_card = subject.case.device == "cuda"
    inputs, timeline = InputTracker(), TimelineRecorder(subject.places)
    launches = LaunchRecorder(subject.places, inputs, timeline, listed=True)
    # The hooks go in first, since the fixture itself may launch a kernel.
    with launches.recording(launching=on_card), subject.program() as program:
        inputs.name_program(program)
        timeline.note_workload(program)
        for result in calls.run(program.callable, program, subject.fixture.train, timeline.calling):
            inputs.name_result(result)
        if on_card and not gpu.is_virtual():
            torch.cuda.synchronize()  # A fault shows only now.
    captured = launches.added_to(Capture(tensors=inputs.tensors, results=inputs.results, timeline=timeline.timeline()))
    if not captured.sources:
        sentences = ["It launched no @triton.jit kernel, so there is nothing to compare.", *captured.notes]
        raise NoCodeError(" ".join(sentences), captured.timeline)
    return captured


def build(subject: Subject) -> Runnable | Verification:
    """Run the kernels on a card, or else compile them to machine code. No eager code exists to compare with."""
    if subject.case.device == "cuda":
        return Runnable(reference=None, fixed_choices=partial(watching.watching, subject.places))
    capture(subject)
    return Verification("built")


def offer_choices(subject: Subject, wanted: list[Decision], listen: Callable[[Offer], None]) -> None:
    with watching.tuning(subject.places) as tuned:
        Runnable().run(subject)
    for launch, milliseconds in tuned:
        candidates = list(map(Candidate, launch.tuned.trials if launch.tuned else ()))
        listen(Offer(Decision("hand-written", launch.kernel.name, shapes(launch), candidates, ""), milliseconds))
