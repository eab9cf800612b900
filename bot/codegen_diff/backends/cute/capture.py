from dataclasses import replace
from functools import cache, partial

import torch
from torch.utils import _pytree as pytree

from codegen_diff.backends.cute.hooks import compiling, runtime
from codegen_diff.backends.cute.hooks.tensors import taking_torch_tensors
from codegen_diff.backends.cute.launches import CuteRecorder
from codegen_diff.backends.triton.hooks.watching import watching
from codegen_diff.backends.triton.launches import LaunchRecorder
from codegen_diff.devices import gpu
from codegen_diff.errors import NoCodeError
from codegen_diff.harness import calls
from codegen_diff.harness.inputs import InputTracker
from codegen_diff.harness.runnable import Runnable
from codegen_diff.harness.subject import Program, Subject
from codegen_diff.harness.timeline.recorder import TimelineRecorder
from codegen_diff.records.captures import Capture, Verification


def capture(subject: Subject) -> Capture:
    compiling.require()
    on_card = subject.case.device == "cuda"
    inputs, timeline = InputTracker(), TimelineRecorder(subject.places)
    launches = CuteRecorder(subject.places, inputs, timeline, on_card)
    beside = LaunchRecorder(subject.places, inputs, timeline, listed=False)
    with runtime.listening(launches.launched), beside.recording(on_card), subject.program() as given:
        program = given if on_card else _moved_to_card(given)
        inputs.name_program(program)
        timeline.note_workload(program)
        function = taking_torch_tensors(program.callable)
        for result in calls.run(function, program, subject.fixture.train, timeline.calling):
            inputs.name_result(result)
        if not gpu.is_virtual():
            torch.cuda.synchronize()  # A fault shows only now.
    captured = beside.added_to(Capture(tensors=inputs.tensors, results=inputs.results, timeline=timeline.timeline()))
    captured = launches.added_to(captured)
    if not any(source.listed for source in captured.sources):
        sentences = ["It launched no @cute.kernel, so there is nothing to compare.", *captured.notes]
        raise NoCodeError(" ".join(sentences), captured.timeline)
    return captured


def build(subject: Subject) -> Runnable | Verification:
    """Run the kernels on a real card. For a virtual one they are only compiled to machine code."""
    if subject.case.device == "cuda" and not gpu.is_virtual():
        return Runnable(
            lambda program: taking_torch_tensors(program.callable),
            None,
            fixed_choices=partial(watching, subject.places),
        )
    capture(subject)
    return Verification("built", "only a real card can run a CuTe DSL kernel" if gpu.is_virtual() else "")


def _moved_to_card(program: Program) -> Program:
    """Move the arguments of a CPU case. CuTe DSL would compile other loads and stores for the host's memory."""
    move = cache(lambda tensor: tensor.detach().cuda().requires_grad_(tensor.requires_grad))
    args, kwargs = pytree.tree_map_only(torch.Tensor, move, (program.calls, program.kwargs))
    return replace(program, calls=args, kwargs=kwargs)
