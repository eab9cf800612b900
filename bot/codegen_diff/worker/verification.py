"""Build a case, and check what it computes against eager."""

import torch

from codegen_diff import backends
from codegen_diff.devices import gpu, machine
from codegen_diff.harness import process_group
from codegen_diff.harness.runnable import Runnable
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Verification
from codegen_diff.worker import results


def build(subject: Subject) -> Runnable | Verification:
    """Ask the case's backend for something to run. One that has nothing says how far it could verify the case."""
    backend = backends.module(subject.case.backend, "capture")
    return backend.build(subject) if hasattr(backend, "build") else Verification("none")


def verify(subject: Subject) -> Verification:
    built = build(subject)
    if isinstance(built, Verification):
        return built
    if subject.fixture.recorded and (reason := subject.fixture.recorded.why_unverifiable()):
        return Verification("none", reason)
    with built.settings():
        if gpu.is_virtual() and subject.case.device == "cuda":
            from codegen_diff.worker import emulated

            return emulated.verify(subject, built)
        return _compare(subject, built)


def _compare(subject: Subject, runnable: Runnable) -> Verification:
    """Run the compiled code and its reference, and compare results, changed inputs and gradients.

    The fixture is called once for each, so that they share no state: not even an optimizer's or a closure's.
    """
    train, wanted, device = subject.fixture.train, subject.fixture.verify, subject.case.device
    with runnable.fixed_choices(), runnable.checked() as faults, subject.program(runnable.accepts) as program:
        start = results.StartingState(program)
        actual = results.observe(runnable.compiled(program), program, train)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()  # A kernel's fault shows only now, and must not be taken for eager's.
    if faults:
        return Verification("mismatch", faults[0], "device", is_kernel_fault=True)
    if wanted is False or runnable.reference is None:
        return Verification("ran")
    if process_group.is_fake():
        return Verification("ran", "its process group communicates nothing")
    with subject.program(runnable.accepts) as program, torch.compiler.set_stance("force_eager"):
        start.restore(program)
        chance = results.random_state()
        try:
            expected = results.observe(runnable.reference(program), program, train)
        except Exception as error:
            machine.abort_if_at_fault(error)
            return Verification("ran", f"eager cannot run it: {subject.places.describe(error).splitlines()[0]}")
        if not all(map(torch.equal, chance, results.random_state())):
            return Verification("ran", "it draws random numbers")
        dtypes = results.dtypes_of(expected, device)
    dtypes.update(subject.fixture.recorded.dtypes if subject.fixture.recorded else ())
    if device == "cuda" and torch.float32 in dtypes:
        dtypes.add(torch.float16)  # TensorFloat-32, which convolutions use by default, has float16's mantissa.
    expectation = results.Expectation(expected, results.loosest(dtypes), wanted if isinstance(wanted, dict) else {})
    difference = next(iter(expectation.differences(actual).values()), "")
    return Verification("mismatch" if difference else "matched", difference, "device")
