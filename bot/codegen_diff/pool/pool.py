"""Run jobs on workers, which are started only when a job needs one."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from codegen_diff import devices
from codegen_diff.devices import cpu
from codegen_diff.errors import MachineError, UsageError, with_one_retry
from codegen_diff.pool.process import CancelledError, Process, Worker, lost_worker
from codegen_diff.pool.requests import Reply, Request, Traced, Variables, job_for, list_watched, scrubbed
from codegen_diff.pool.residents import Resident, Residents, Turn, ran_out_of_memory
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.pool.slots import Slots
from codegen_diff.records.cases import Ancestor
from codegen_diff.records.modules import UsedModule
from codegen_diff.records.protocol import (
    RESULT,
    THREAD_VARIABLES,
    Target,
    WorkerConfig,
    send,
)
from codegen_diff.records.tracebacks import without_our_frames

# An open file spares its cases the import, and holds what the import allocated.
_MAX_IDLE_FILES = 32
# Each set of variables needs a worker of its own, which holds a whole torch.
_MAX_IDLE_VARIANTS = 3
_IMPORT_TIMEOUT = 30
_SEARCH_TIMEOUT = 30
_BUILD_TIME = 120
_TEARDOWN_TIMEOUT = 30
_SPARE_BYTES = 1 << 20

_FileKey = tuple[Side, FixtureFile, Target, Variables, tuple[Ancestor, ...]]
Ask = Callable[[dict[str, Any]], dict[str, Any]]


class TimerError(Exception):
    """A case could not be timed. The message is the cause on one line, then any traceback."""


class _Hints(msgspec.Struct):
    failed: bool
    uncacheable: bool
    opened: list[str]
    """The files that the job opened, if the kernel cannot trace it."""
    modules: list[UsedModule]


@dataclass
class _Compiler:
    worker: Worker
    lock: threading.Lock = field(default_factory=threading.Lock)
    traced: Traced | None = None
    users: int = 0

    def startup(self) -> Traced:
        with self.lock:
            server = self.worker.server
            self.traced = self.traced or Traced(
                self.worker.trace(server.pid), server.started_ns, self.worker.scratch, True
            )
            return self.traced


@dataclass
class _OpenFile:
    lock: threading.Lock = field(default_factory=threading.Lock)
    worker: Worker | None = None
    reply: Reply | None = None
    server: Process | None = None
    users: int = 0
    may_hold_fixtures: bool = False

    def end(self) -> None:
        if self.server and self.may_hold_fixtures:
            self.server.finish(_TEARDOWN_TIMEOUT)
        if self.server:
            self.server.close()


class Pool:
    def __init__(self, folder: Path, timeout: float, jobs: int, warm: bool) -> None:
        self._keep = folder / "native"
        self._slots = Slots(jobs, self._keep / "headers")
        self._timeout = timeout
        self._warm = warm
        self._lock = threading.RLock()
        self._closed = False
        self._compilers: dict[tuple[str | Side, Target, frozenset[tuple[str, str]]], _Compiler] = {}
        self._files: dict[_FileKey, _OpenFile] = {}
        self._residents = Residents(jobs)
        self._lost: list[Worker | Process] = []
        """These have been replaced, but a thread may still be using their channels."""

    def start(self, request: Request) -> _Compiler:
        """Return the worker for `request`, which may still be warming up. Sides that share a compiler share it."""
        side, target, overlay = request.side, request.target, request.side.overlay
        variables = {name: str(side.root).join(parts) for name, parts in request.variables}
        key = (
            side if overlay or side.settings.setup else side.interpreter.executable,
            target,
            frozenset(variables.items()),
        )
        with self._lock:
            if self._closed:
                raise CancelledError
            if key in self._compilers and self._compilers[key].worker.is_lost:
                self._lost.append(lost := self._compilers.pop(key).worker)
                lost.close()
            if key not in self._compilers:
                for name in THREAD_VARIABLES:
                    threads = variables.pop(name, "").partition(",")[0]
                    if threads.isdecimal() and int(threads):
                        target = replace(target, threads=int(threads))
                env = {**side.env, **pinned(target), **variables}
                if overlay:
                    env["PYTHONPATH"] = ":".join(filter(None, [str(overlay.folder), env.get("PYTHONPATH")]))
                config = WorkerConfig(
                    target=target,
                    warm=self._warm,
                    scratch=str(Path(tempfile.mkdtemp(prefix="codegen-diff-")).resolve()),
                    keep=str(self._keep),
                    overlay=str(overlay.folder) if overlay else None,
                    overlaid=overlay.own if overlay else {},
                    variables=[*variables],
                )
                if overlay:
                    list_watched(request, Path(config.scratch))
                self._compilers[key] = _Compiler(Worker(side.interpreter.executable, env, config))
            self._compilers[key] = self._compilers.pop(key)  # The least recently used stays first.
            return self._compilers[key]

    def run(self, request: Request) -> Reply:
        """Run a job. Run it once more if the machine fails, or alone if other jobs may have filled the card."""
        self.start(request)  # It warms up while the job waits for a slot.
        try:
            with (
                self._residents.turn(request, _key(request)) as turn,
                self._slots.take_for_cpp() if request.builds_cpp else self._slots.take(request.action == "verify"),
            ):
                reply = with_one_retry(lambda: self._run(request, turn))
            if turn and ran_out_of_memory(reply):
                with self._slots.take_all():
                    self._residents.forget(None)
                    return with_one_retry(lambda: self._run(request, None))
            return reply
        except MachineError as fault:
            subject = request.case or request.file.path or "the tests"
            raise MachineError(
                f"The machine failed twice to run {subject} on {request.side.name}. {fault.cause}", fault.fix
            ) from None

    def _run(self, request: Request, turn: Turn | None) -> Reply:
        with self._using(request) as compiler, self._watching(worker := compiler.worker), ExitStack() as stack:
            if not worker.wait_until_ready():
                return self._failed_start(request, worker)
            if turn and (reply := self._in_a_resident(request, turn, worker)):
                return reply
            server = worker.server
            below: tuple[Traced, ...] = (compiler.startup(),)
            for ancestors in _lineage(request):
                opening = replace(request, action="open", case="", unshared_configs=(), ancestors=ancestors)
                opened, forks = stack.enter_context(self._open(opening, worker, server, below))
                if request.action == "open" or (opened.answer is None and not _is_optional(opening)):
                    return opened
                if forks:
                    server, below = forks, opened.traces
                elif not _is_optional(opening) or (ancestors[-1].kind == "imports" and not opened.failed):
                    break  # An import has started threads or a card, so the case imports its file for itself.
            folder = self._new_folder(request, worker, server)
            process = server.submit(job_for(request, folder, may_stay=bool(turn)))
            reply = self._outcome(request, worker, server, process, folder, below)
            if turn and process.answer is not None:
                turn.resident = Resident(worker, server, process, reply.traces, (folder,))
            return reply

    def _in_a_resident(self, request: Request, turn: Turn, worker: Worker) -> Reply | None:
        """Run a job in a process that has run others. Return None if it fails there, which may be their doing."""
        resident, turn.resident = turn.resident, None
        if resident is None:
            return None
        if resident.worker is not worker or resident.process.is_gone:
            resident.close()
            return None
        resident.process.hand_over(job_for(request, folder := worker.new_folder(), may_stay=True))
        try:
            reply = self._outcome(request, worker, resident.server, resident.process, folder, resident.traces)
        except MachineError:
            reply = Reply(None)
        if reply.answer and resident.process.answer is not None:
            turn.resident = replace(resident, traces=reply.traces, folders=(*resident.folders, folder))
        else:
            resident.remove_folders()
        return None if reply.failed else reply

    @contextmanager
    def _using(self, request: Request) -> Iterator[_Compiler]:
        with self._lock:
            compiler = self.start(request)
            compiler.users += 1
        try:
            yield compiler
        finally:
            with self._lock:
                compiler.users -= 1
                idle = [key for key, other in self._compilers.items() if key[2] and not other.users]
                for key in [] if self._closed else idle[:-_MAX_IDLE_VARIANTS]:
                    self._lost.append(worker := self._compilers.pop(key).worker)
                    worker.close()

    @contextmanager
    def _watching(self, worker: Worker) -> Iterator[None]:
        """Name the real cause of an error that only follows from the end of the run or of `worker`."""
        try:
            yield
        except (MachineError, OSError) as error:
            if self._closed:
                raise CancelledError from None
            if isinstance(error, OSError) and worker.is_lost:
                raise lost_worker() from None
            raise

    @contextmanager
    def timer(self, request: Request) -> Iterator[Ask]:
        """Start a process that stays alive, so that two sides can be timed in turns."""
        worker = self.start(request).worker
        if not worker.wait_until_ready():
            raise TimerError(self._failed_start(request, worker).failure)
        process = worker.server.submit(job_for(request, worker.new_folder()))

        def answer() -> dict[str, Any]:
            process.wait(self._time_allowed(request))
            _require_a_sound_machine(worker, worker.server, process, failed=process.answer is None)
            if process.failure or process.answer is None:
                raise TimerError(scrubbed(process.explain(), request, worker))
            return process.answer

        def ask(question: dict[str, Any]) -> dict[str, Any]:
            with suppress(OSError):  # If it is gone, the wait says how it ended.
                send(process.channel, question)
            return answer()

        try:
            answer()
            yield ask
        finally:
            process.close()

    def finish(self) -> None:
        """Let the tests' shared fixtures be torn down. Call this before `close`, unless the run was cut short."""
        for side in {key[0] for key in self._files}:
            self._end_files(side)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._residents.cancel()
        for compiler in self._compilers.values():
            compiler.worker.close()

    def release(self) -> None:
        """After `close`, free the channels, once no thread can be waiting on one."""
        self._residents.forget(None)
        for file in self._files.values():
            if file.server:
                file.server.release()
        for compiler in self._compilers.values():
            compiler.worker.release()
        for lost in self._lost:
            lost.release()

    def forget_file(self, request: Request) -> None:
        """Forget a file whose import has failed, so that the next request imports it again."""
        with self._lock:
            if (key := _key(request)) in self._files and self._files[key].server is None:
                del self._files[key]

    def forget(self, side: Side) -> None:
        self._end_files(side)
        for own in [own for own in self._compilers if own[0] is side]:
            worker = self._compilers.pop(own).worker
            worker.close()
            worker.release()

    def _end_files(self, side: Side) -> None:
        self._residents.forget(side)
        for key in sorted((key for key in self._files if key[0] is side), key=lambda key: -len(key[-1])):
            self._files.pop(key).end()

    def _failed_start(self, request: Request, worker: Worker) -> Reply:
        if self._closed:
            raise CancelledError
        log = worker.server.tail.decode(errors="replace").strip()
        cause = log.splitlines()[-1] if log else worker.server.explain()
        # The compiler, or the project's settings for it, are what is under test, so this is a result.
        if request.side.overlay or request.side.settings.setup or request.variables:
            return Reply(
                None, f"The compiler does not load: {cause}\n{scrubbed(without_our_frames(log), request, worker)}"
            )
        raise UsageError(
            f"torch does not load in {request.side.interpreter.executable}: {cause}",
            "Mend that installation, or name another interpreter with --python.",
        )

    @contextmanager
    def _open(
        self, request: Request, worker: Worker, server: Process, below: tuple[Traced, ...]
    ) -> Iterator[tuple[Reply, Process | None]]:
        """Yield the reply to an `open` request, and its process if that can fork. Only the first request runs."""
        with self._lock:
            file = self._files.setdefault(key := _key(request), _OpenFile(may_hold_fixtures=_is_optional(request)))
            file.users += 1
        try:
            with file.lock:
                if worker.is_lost:
                    raise lost_worker()
                if file.server and (file.worker is not worker or file.server.is_gone):
                    file.server.kill()
                    self._lost.append(file.server)
                    file.reply = file.server = None
                if file.reply is None:
                    file.worker, folder = worker, self._new_folder(request, worker, server)
                    process = server.submit(job_for(request, folder))
                    file.reply = self._outcome(request, worker, server, process, folder, below)
                    file.server = process if process.ready else None
                opened = file.reply, file.server
            yield opened
        finally:
            with self._lock:
                file.users -= 1
                # The least recently used comes first, and a process before the one that it was forked from.
                self._files[key] = self._files.pop(key, file)
                idle = [key for key, other in self._files.items() if other.server and not other.users]
                ending = [self._files.pop(key) for key in idle[:-_MAX_IDLE_FILES]]
            for other in ending:
                other.end()

    def _new_folder(self, request: Request, worker: Worker, server: Process) -> Path:
        folder = worker.new_folder()
        if server is worker.server:
            list_watched(request, folder)
        return folder

    def _outcome(
        self,
        request: Request,
        worker: Worker,
        server: Process,
        process: Process,
        folder: Path,
        below: tuple[Traced, ...],
    ) -> Reply:
        """Wait for a job. Its process is ended, unless it stays for further jobs."""
        process.wait(self._time_allowed(request))
        if self._closed:
            raise CancelledError
        result = folder / RESULT
        failed = bool(process.failure) or not result.is_file()
        try:
            _require_a_sound_machine(worker, server, process, failed)
        except MachineError:
            process.close()
            shutil.rmtree(folder, ignore_errors=True)
            raise
        if failed:
            reply = Reply(None, scrubbed(process.explain(), request, worker), below)
        else:
            answer = result.read_bytes()
            hints = msgspec.json.decode(answer, type=_Hints)
            seconds = (time.time_ns() - process.started_ns) / 1e9
            trace = worker.trace(process.pid)
            trace.paths.extend(hints.opened)
            trace.opened.extend(hints.opened)
            trace = replace(trace, complete=trace.complete and not hints.uncacheable, modules=hints.modules)
            traces = (*below, Traced(trace, process.started_ns, worker.scratch))
            reply = Reply(answer, "", traces, seconds, hints.failed)
        if not process.ready and process.answer is None:
            process.close()
            shutil.rmtree(folder, ignore_errors=True)
        return reply

    def _time_allowed(self, request: Request) -> float:
        """Adjust `timeout`, which is for a capture: an import has a minimum, and a build may compile headers first."""
        if request.action == "capture" and request.test_run == "until it compiles":
            return _SEARCH_TIMEOUT
        if request.action in ("verify", "time") or request.file.tests is not None:
            return self._timeout + _BUILD_TIME
        return max(self._timeout, _IMPORT_TIMEOUT) if request.action == "open" else self._timeout


def _key(request: Request) -> _FileKey:
    return request.side, request.file, request.target, request.variables, request.ancestors


def _lineage(request: Request) -> Iterator[tuple[Ancestor, ...]]:
    """Name each process between the server and a job. `()` is the one that imports a fixture file, or all tests."""
    for length in range(request.is_apart, len(request.ancestors) + 1):
        yield request.ancestors[:length]


def _is_optional(request: Request) -> bool:
    """Tell whether an `open` request only saves time. If it fails, the next process does its work and reports why."""
    return bool(request.ancestors) and request.ancestors[-1].kind != "file"


def _require_a_sound_machine(worker: Worker, server: Process, process: Process, failed: bool) -> None:
    """Raise `MachineError` unless the way that `process` ended is its own doing. `failed` means no answer."""
    if process.fault:
        raise process.fault
    if process.hung_up or worker.is_lost or (failed and server.is_gone):
        raise lost_worker()
    if failed:  # Native code may simply crash on a full disk.
        try:
            with tempfile.TemporaryFile(dir=worker.scratch) as file:
                file.write(bytes(_SPARE_BYTES))
        except OSError as error:
            raise MachineError(
                f"{worker.scratch.parent} cannot be written to: {error.strerror}.", "Free some space, or move TMPDIR."
            ) from None


def pinned(target: Target) -> dict[str, str]:
    """Return the variables under which a worker generates code for `target`."""
    return {
        # One thread until a case begins, since a process with threads cannot fork.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "JE_ARROW_MALLOC_CONF": "background_thread:false",  # pandas and datasets import pyarrow.
        "OMP_WAIT_POLICY": "PASSIVE",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        **cpu.variables(target.cpu_isa),
        **devices.vendor(target.gpu).variables(target.gpu),
    }
