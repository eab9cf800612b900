"""Judge how an existing test ended on a virtual card. What may be that card's doing is never a failure."""

import traceback
from dataclasses import replace

from codegen_diff.devices import approximation, gpu, machine, stream
from codegen_diff.errors import SkipCase, UnavailableError
from codegen_diff.harness.places import Places
from codegen_diff.harness.unknown.reads import Reads
from codegen_diff.records.captures import Capture, Failed, Skipped, Verification


def completed(capture: Capture, reads: Reads, places: Places) -> Capture:
    """Add what became of the checks of a test that passed."""
    if fault := reads.emulator.fault:
        checks = Verification("mismatch", places.scrub(fault), "interpreter", is_kernel_fault=True)
    elif reads.unchecked:
        checks = Verification("built", f"its checks need the values of {next(iter(reads.unchecked))}")
    elif reads.emulator.launches or reads.known:
        checks = Verification("ran", on="interpreter" if reads.known else None)
    else:
        checks = None
    return replace(capture, own_checks=checks, approximate=approximation.reasons())


def failure(failed: Failed, errors: list[BaseException], reads: Reads, places: Places) -> Failed | Skipped:
    """`errors` holds the exception with which the test failed, if there was one."""
    if reason := why_it_cannot_run(errors) or _why_it_may_be_a_placeholders_fault(errors, reads):
        return Skipped(places.scrub(reason))
    return replace(failed, read_values=bool(reads.known) and places.job.test_run == "with values")


def why_it_cannot_run(errors: list[BaseException]) -> str | None:
    for error in (each for outer in errors for each in machine.chain(outer) if gpu.is_virtual()):
        if (
            reason := str(error)
            if isinstance(error, (UnavailableError, SkipCase))
            else gpu.why_it_needs_hardware(error)
        ):
            return reason
    return None


def _why_it_may_be_a_placeholders_fault(errors: list[BaseException], reads: Reads) -> str | None:
    if reads.guess:
        return f"it needs a real GPU: it fails after {reads.guess}"
    if stream.native_launches() and reads.known:
        return f"it needs a real GPU: it fails after it reads what {stream.EXTENSION} may have written"
    # `pytest.raises` and its like fail as their block ends.
    frames = (frame for error in errors for frame, _ in traceback.walk_tb(error.__traceback__))
    if reads.unchecked and any(frame.f_code.co_name == "__exit__" for frame in frames):
        return f"it needs a real GPU: it expects an error from a check of the values of {next(iter(reads.unchecked))}"
    return None
