"""Carry out one job in a process of its own: open a fixture file, or capture or verify a case."""

import faulthandler
import json
import os
import signal
import socket
import sys
import tempfile
import unittest
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from codegen_diff import backends
from codegen_diff.devices import approximation, gpu, machine
from codegen_diff.errors import (
    FixtureError,
    MachineError,
    NoCodeError,
    SkipCase,
    TooManyCasesError,
    UnavailableError,
    UsageError,
)
from codegen_diff.harness.places import Places
from codegen_diff.harness.reach import files, lines, missed_imports
from codegen_diff.harness.subject import Subject, seed
from codegen_diff.harness.usage import functions
from codegen_diff.records.captures import (
    Capture,
    Failed,
    Outcome,
    Skipped,
    Source,
    Verification,
    generated_by,
    is_a_failure,
)
from codegen_diff.records.protocol import (
    MAX_SOURCE_BYTES,
    RESULT,
    Imported,
    Job,
    Opened,
    PytestDidNotStart,
    TooManyCases,
    WorkerConfig,
    WrongOption,
    receive,
    send,
)
from codegen_diff.records.reach import INSTALLED, CaseReach
from codegen_diff.worker import discover, imports, leftovers, uncacheable, variables, verification
from codegen_diff.worker.reads import Reads
from codegen_diff.worker.server import last_task, serve, silence


class Runner:
    """In a process that is forked from this one, `job` becomes that process's own."""

    def __init__(self, config: WorkerConfig, reads: Reads, job: Job, channel: socket.socket) -> None:
        self._config = config
        self._reads = reads
        self._found: dict[str, discover.DeclaredCase] = {}
        self._run_test: Callable[[Job], Outcome] | None = None
        self._take(job, channel)

    def run(self) -> None:
        job = self.job
        try:
            _tell_preloads("check", job)
        except UsageError as error:
            return self.proceed(WrongOption(f"{error.cause}\n{error.fix}"))
        imports.enter_side(job, self._config.overlay)
        uncacheable.watch(Path(job.suite, job.file) if job.tests is None else None)
        variables.watch()
        _watch_reach(job)
        seed()
        if job.tests is None:
            return self.proceed(self._open(job))
        if not find_spec("pytest"):
            return self.proceed(PytestDidNotStart(f"pytest is not installed for {sys.executable}."))
        from codegen_diff.worker.existing_tests import session

        return session.collect(self, self._config)

    def offer(self, opened: Imported, is_of_use: bool, finish: Callable[[], None] = lambda: None) -> None:
        """Answer an `open` job. Return only in a child, which has been forked for a further job."""
        self._write(self.job, opened)
        # A child forked from a process with threads (OpenMP's, CUDA's) can deadlock.
        forkable = is_of_use and _thread_count() <= self._threads and gpu.can_fork()
        silence()
        if not forkable:
            with last_task():
                try:
                    finish()
                finally:
                    send(self._channel, {"ready": False})
        send(self._channel, {"ready": True})
        self._take(*serve(self._channel, finish))

    def proceed(
        self, opened: Imported, run_test: Callable[[Job], Outcome] | None = None, params: object = None
    ) -> None:
        """Do the job, now that the cases are known, and end the process. `params` holds those of the tests."""
        self._run_test = run_test
        with last_task():
            if self.job.action == "open":
                self.offer(opened, isinstance(opened, Opened) and bool(opened.cases))
            _tell_preloads("begin_case", self.job)
            if self.job.action == "time":
                lines.stop()
                return self._time(self.job, self._channel)
            start = None
            with suppress(Exception):  # If its state cannot be read, the process does not stay.
                start = leftovers.ProcessState([self._found, params]) if self.job.may_stay else None
            while self._run_case(opened) and start and not any(True for _ in start.restore()):
                send(self._channel, {"answer": {}})
                if (message := receive(self._channel)[0]) is None:
                    break
                self._take(Job.of(message), self._channel)
        return None

    def _take(self, job: Job, channel: socket.socket) -> None:
        self.job, self._channel, self._threads = job, channel, _thread_count()
        _confine(job)

    def _run_case(self, opened: Imported) -> bool:
        """Capture or verify the job's case, and return whether the process may be fit for another."""
        job = self.job
        if not job.records_reach:
            lines.stop()
        result = self._capture(job, opened) if job.action == "capture" else self._verify(job, opened)
        self._write(job, result)
        backend = self._found[job.case].case.backend if job.case in self._found else backends.DEFAULT
        return not is_a_failure(result) and not backends.traits(backend).keeps_native_state

    def _open(self, job: Job) -> Imported:
        try:
            self._found, stray = discover.cases_of(job)
            imports.require_own_modules(job)
        except BaseException as error:
            return self._ended_by(error, job)
        return Opened([found.case for found in self._found.values()], stray)

    def _ended_by(self, error: BaseException, job: Job) -> Failed | Skipped:
        machine.abort_if_at_fault(error)
        places = Places(job, self._config)
        if _is_skip(error):
            reason = places.scrub(str(error)) or "the fixture skipped itself"
            return Skipped(reason, unavailable=isinstance(error, (UnavailableError, SkipCase)))
        if isinstance(error, TooManyCasesError):
            return TooManyCases(str(error))
        if isinstance(error, NoCodeError):
            cause = places.scrub(str(error))
            return Failed(cause, Capture(uncompiled=cause.partition("\n")[0], timeline=error.timeline))
        return places.failure(error)

    def _subject(self, job: Job) -> Subject:
        if job.case not in self._found:
            raise FixtureError(
                f"{job.file} did not define this case when it was imported again. Make its params fixed."
            )
        found = self._found[job.case]
        return Subject(found.case, found.fixture, found.arguments, Places(job, self._config))

    def _capture(self, job: Job, opened: Imported) -> Outcome:
        if isinstance(opened, PytestDidNotStart):  # It did start when the tests were collected.
            raise MachineError(opened.error, "Run the comparison again.")
        if not isinstance(opened, Opened):
            return opened
        try:
            outcome = self._run_test(job) if self._run_test else self._capture_fixture(job)
            imports.require_own_modules(job)
            sources = generated_by(outcome).sources
            _check_size(sources)
        except BaseException as error:
            return self._ended_by(error, job)
        sources[:] = map(Places(job, self._config).scrub_source, sources)
        return outcome

    def _capture_fixture(self, job: Job) -> Capture:
        subject = self._subject(job)
        backend = subject.case.backend
        # The fixture would seem to test what it does not, unless the keyword is meant for another of its backends.
        for keyword in backends.COMPILER_KEYWORDS if len(subject.fixture.backends) == 1 else ():
            if getattr(subject.fixture, keyword) and keyword not in backends.traits(backend).keywords:
                raise FixtureError(f"The {backend} backend does not take `{keyword}`. Remove it.")
        if backends.needs_card(backend, subject.case.device):
            gpu.require(backends.traits(backend).any_vendor)
        with gpu.skipping_what_needs_hardware():
            capture: Capture = backends.module(backend, "capture").capture(subject)
        if not capture.uncompiled and not any(source.text.strip() for source in capture.sources):
            raise FixtureError("It generated no code, so there is nothing to compare.")
        notes = subject.fixture.recorded.notes if subject.fixture.recorded else []
        return replace(capture, approximate=approximation.reasons(), notes=[*capture.notes, *notes])

    def _verify(self, job: Job, opened: Imported) -> Verification:
        if isinstance(opened, Failed):
            return Verification("failed", opened.error)
        try:
            verified = verification.verify(self._subject(job))
            imports.require_own_modules(job)
        except NoCodeError:
            return Verification("none")
        except BaseException as error:
            machine.abort_if_at_fault(error)
            return Verification("failed", Places(job, self._config).describe(error))
        return verified

    def _time(self, job: Job, channel: socket.socket) -> None:
        from codegen_diff.worker import timing

        try:
            with timing.prepare(self._subject(job)) as answer:
                send(channel, {"answer": {}})
                while (question := receive(channel)[0]) is not None:
                    send(channel, {"answer": answer(question)})
        except BaseException as error:
            machine.abort_if_at_fault(error)
            send(channel, {"answer": {}, "error": Places(job, self._config).describe(error)})

    def _write(self, job: Job, result: Imported | Outcome | Verification) -> None:
        answer = {
            "kind": type(result).__name__,
            "result": asdict(result),
            "failed": is_a_failure(result),
            "uncacheable": uncacheable.noticed,
            "opened": self._reads.so_far().opened,
            "modules": list(map(vars, functions.so_far())),
            "variables": variables.set_by_the_project(job),
            "reach": asdict(CaseReach(lines.sought, lines.reached, missed_imports.so_far(), lines.at_start)),
        }
        # Lone surrogates, from a file name or a fixture's own text, are not JSON that the controller accepts.
        data = json.dumps(answer, ensure_ascii=False).encode(errors="replace")
        partial = Path(job.folder, RESULT + ".partial")
        partial.write_bytes(data)
        partial.rename(Path(job.folder, RESULT))


def _tell_preloads(function: str, job: Job) -> None:
    for preload in backends.modules("preload"):
        if hasattr(preload, function):
            getattr(preload, function)(job)


def _confine(job: Job) -> None:
    """Give the job temporary folders that no other shares, and make it the first to go if memory runs out."""
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)
    if job.tests is None:  # An interrupt from outside must not read as the fixture's own exception.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    tempfile.tempdir = os.environ["TMPDIR"] = job.folder
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{job.folder}/inductor"
    os.environ["TRITON_CACHE_DIR"] = f"{job.folder}/triton"
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _watch_reach(job: Job) -> None:
    files.own({**{entry: INSTALLED for entry in job.pythonpath if not imports.inside(entry, job.root)}, job.root: "."})
    lines.watch(job.folder)
    missed_imports.watch()


def _thread_count() -> int:
    return sum(1 for _ in Path("/proc/self/task").iterdir())


def _is_skip(error: BaseException) -> bool:
    # pytest is not imported to ask: the project may not have it.
    by_pytest = type(error).__name__ == "Skipped" and type(error).__module__ in ("builtins", "_pytest.outcomes")
    return by_pytest or isinstance(error, (unittest.SkipTest, UnavailableError, SkipCase))


def _check_size(sources: list[Source]) -> None:
    size = sum(len(source.text) for source in sources)
    if size > MAX_SOURCE_BYTES:
        raise FixtureError(
            f"It generated {size >> 20} MiB of code, and the limit is {MAX_SOURCE_BYTES >> 20} MiB. Split the fixture."
        )
