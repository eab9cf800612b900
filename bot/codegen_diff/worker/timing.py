"""Take one measurement for each request of the controller; `compare.timing` does the statistics.

{"decisions": [Decision, …]}    compile, and time each candidate once → {"times": [{name: ms or null}, …]}
{"decision": N, "candidate": C} → {"ms": …}
{"whole": true}                 run the case as a user would, autotuned by real timing → {"ms": …}
{"compile": true}               generate its code, and build none → {"ms": …}
{"profile": true}               run it so under torch.profiler, on a card → {"traces": [path, …], "peak_bytes": …}
"""

import math
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from codegen_diff import backends
from codegen_diff.errors import UnavailableError
from codegen_diff.harness import calls
from codegen_diff.harness.runnable import Offer
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Candidate, Decision, Verification
from codegen_diff.worker import verification

_WARM_UP_PASSES = 3
"""CUDA graphs are recorded on the second pass."""
_SAMPLE_SECONDS = 0.05
_PROFILED_PASSES = 5


@dataclass(frozen=True)
class _KeptOpen(Subject):
    """Keeps the fixture open. What it sets up, such as TensorFloat-32, must still hold when its kernels are timed."""

    stack: ExitStack

    @contextmanager
    def value(self) -> Iterator[Any]:
        yield self.stack.enter_context(super().value())


class _Timer:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._offers: dict[int, Offer] = {}

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        if "whole" in question:
            return {"ms": self._sample()}
        if "compile" in question:
            return {"ms": 1000 * backends.module(self._subject.case.backend, "capture").compile_seconds(self._subject)}
        if "profile" in question:
            return {"peak_bytes": _peak_bytes(self._once), "traces": list(_traces(self._once))}
        if "candidate" in question:
            return {"ms": _measure(self._offers[question["decision"]], question["candidate"])}
        decisions = [
            Decision(**{**fields, "candidates": [Candidate(**each) for each in fields["candidates"]]})
            for fields in question["decisions"]
        ]
        return {"times": self._screen(decisions)}

    def _screen(self, wanted: list[Decision]) -> list[dict[str, float | None]]:
        times: list[dict[str, float | None]] = [{} for _ in wanted]

        def listen(offer: Offer) -> None:
            for index, decision in enumerate(wanted):
                if index not in self._offers and _answers(offer.decision, decision):
                    self._offers[index] = offer
                    # Time them now, since a template's first run needs the graph that is being compiled.
                    times[index] = {each.name: _measure(offer, each.name) for each in decision.candidates}

        backends.module(self._subject.case.backend, "capture").offer_choices(self._subject, wanted, listen)
        return times

    @cached_property
    def _once(self) -> Callable[[], None]:
        subject, runnable = self._subject, verification.build(self._subject)
        if isinstance(runnable, Verification):
            raise UnavailableError(f"the {subject.case.backend} backend gives nothing to run")
        with runnable.settings(), subject.program(runnable.accepts) as program:
            once = calls.repeatable(runnable.compiled(program), program, subject.fixture.train)
            for _ in range(_WARM_UP_PASSES):
                once()
        return once

    def _sample(self) -> float:
        once = self._once
        wait = torch.cuda.synchronize if self._subject.case.device == "cuda" else lambda: None
        once()  # The other side has just had the caches.
        passes, batch = 0, 1
        wait()
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < _SAMPLE_SECONDS or not passes:
            for _ in range(batch):
                once()
            wait()
            passes, batch = passes + batch, batch * 2
        return 1000 * elapsed / passes


@contextmanager
def prepare(subject: Subject) -> Iterator[Callable[[dict[str, Any]], dict[str, Any]]]:
    with ExitStack() as stack:
        yield _Timer(_KeptOpen(**vars(subject), stack=stack)).answer


def _peak_bytes(once: Callable[[], None]) -> int:
    """Return the most memory that a pass holds on the card, above what stays there between passes."""
    torch.cuda.reset_peak_memory_stats()
    resident = torch.cuda.memory_allocated()
    once()
    return int(torch.cuda.max_memory_allocated() - resident)


def _traces(once: Callable[[], None]) -> Iterator[str]:
    """Profile several passes, each into a file that lasts as long as the job. A datagram would not hold one."""
    folder = Path(tempfile.mkdtemp())
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    for number in range(_PROFILED_PASSES):
        once()  # The card has been idle, and its caches are cold.
        torch.cuda.synchronize()
        with torch.profiler.profile(activities=activities) as profile:
            once()
            torch.cuda.synchronize()
        profile.export_chrome_trace(path := str(folder / f"{number}.json"))
        yield path


def _answers(offered: Decision, wanted: Decision) -> bool:
    # A user's kernel that is compiled twice gets a number after its name.
    named = offered.operator in (wanted.operator, re.sub(r"_\d+$", "", wanted.operator))
    same = named and (offered.kind, offered.shapes) == (wanted.kind, wanted.shapes)
    if wanted.kind == "template":
        return same and offered.candidates == wanted.candidates
    return same and wanted.listed in (candidate.name for candidate in offered.candidates)


def _measure(offer: Offer, candidate: str) -> float | None:
    """Time a candidate. Return None if the autotuner would drop it: it does not build, does not fit or spills."""
    try:
        milliseconds = offer.milliseconds(candidate)
    except Exception:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()  # After a fault this raises too, and nothing more can be timed.
        return None
    return milliseconds if 0 < milliseconds < math.inf else None
