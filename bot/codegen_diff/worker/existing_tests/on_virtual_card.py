"""Judge how an existing test ended on a virtual card, and name what may be that card's doing."""

import traceback
from dataclasses import replace

from codegen_diff.devices import approximation, gpu, machine, stream
from codegen_diff.errors import SkipCase, UnavailableError
from codegen_diff.harness.places import Places
from codegen_diff.harness.unknown.reads import CardReads
from codegen_diff.records.captures import Capture, Failed, Outcome, Skipped, Verification


def completed(capture: Capture, reads: CardReads, places: Places) -> Capture:
    """Add what became of a test's checks."""
    if fault := reads.emulator.fault:
        checks = Verification("mismatch", places.scrub(fault), "interpreter", is_kernel_fault=True)
    elif reads.unchecked:
        checks = Verification("built", f"its checks need the values of {next(iter(reads.unchecked))}")
    elif reads.emulator.launches or reads.known:
        checks = Verification("ran", on="interpreter" if reads.known else None)
    else:
        checks = None
    placeholders = [*_placeholders(reads), *reads.answered]
    return replace(capture, own_checks=checks, approximate=approximation.reasons(), placeholders=placeholders)


def failure(failed: Failed, errors: list[BaseException], reads: CardReads, places: Places) -> Outcome:
    """`errors` holds the exception with which the test failed. It is empty if it passed, and was expected to fail."""
    faulty = completed(failed.generated, reads, places) if reads.emulator.fault else None
    if reason := why_it_cannot_run(errors):
        return faulty or Skipped(places.scrub(reason))
    # `pytest.raises` and its like fail as their block ends.
    frames = (frame for error in errors for frame, _ in traceback.walk_tb(error.__traceback__))
    lacks_an_error = not errors or any(frame.f_code.co_name == "__exit__" for frame in frames)
    generated = replace(
        faulty or failed.generated, placeholders=[*_placeholders(reads), *(reads.answered if lacks_an_error else ())]
    )
    may_run_again = places.job.test_run == "with values" and not faulty
    return replace(failed, generated=generated, values_read=reads.known if may_run_again else 0)


def why_it_cannot_run(errors: list[BaseException]) -> str | None:
    for error in (each for outer in errors for each in machine.chain(outer) if gpu.is_virtual()):
        is_a_skip = isinstance(error, (UnavailableError, SkipCase))
        if reason := str(error) if is_a_skip else gpu.why_it_needs_hardware(error):
            return reason
    return None


def _placeholders(reads: CardReads) -> list[str]:
    return [*reads.placeholders, *[f"it launches {stream.EXTENSION}"] * bool(stream.native_launches())]
