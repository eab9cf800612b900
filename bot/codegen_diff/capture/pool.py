"""Run jobs on workers, which are started only when a job needs one."""

import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from codegen_diff.capture import environment
from codegen_diff.capture.cache import Cache, View
from codegen_diff.capture.process import CancelledError, Process, Worker
from codegen_diff.capture.side import FixtureFile, Side
from codegen_diff.errors import UsageError
from codegen_diff.protocol import RESULT, Action, Job, Launch, Target, send

# An open file spares its cases the import, and holds what the import allocated.
_MAX_IDLE_FILES = 32
_IMPORT_TIMEOUT = 30
_BUILD_TIME = 120


Ask = Callable[[dict[str, Any]], dict[str, Any]]


class TimerError(Exception):
    """A case could not be timed. The message is the cause on one line, then any traceback."""


class _Doubt(msgspec.Struct):
    doubted: bool


@dataclass(frozen=True)
class Request:
    action: Action
    side: Side
    file: FixtureFile
    target: Target
    case: str = ""


@dataclass(frozen=True)
class Reply:
    answer: bytes | None
    failure: str = ""
    """Why there is no answer."""
    layers: list[str] | None = None
    """What the answer depends on, if that is known."""
    seconds: float = 0


@dataclass
class _Compiler:
    worker: Worker
    lock: threading.Lock = field(default_factory=threading.Lock)
    traced: bool = False
    layers: list[str] | None = None


@dataclass
class _OpenFile:
    lock: threading.Lock = field(default_factory=threading.Lock)
    reply: Reply | None = None
    server: Process | None = None
    users: int = 0


class Pool:
    def __init__(self, folder: Path, cache: Cache | None, timeout: float, warm: bool) -> None:
        self._folder = folder
        self._cache = cache
        self._timeout = timeout
        self._warm = warm
        self._lock = threading.Lock()
        self._closed = False
        self._compilers: dict[tuple[str | Side, Target], _Compiler] = {}
        self._files: dict[tuple[Side, FixtureFile, Target], _OpenFile] = {}

    def start(self, side: Side, target: Target) -> _Compiler:
        """The worker for `side`, which may still be warming up. Sides that share a compiler share it."""
        overlay = side.overlay
        key = (side if overlay or side.settings.setup else side.interpreter.executable, target)
        with self._lock:
            if self._closed:
                raise CancelledError
            if key not in self._compilers:
                env = {**side.env, **environment.pinned(target)}
                if overlay:
                    env["PYTHONPATH"] = ":".join(filter(None, [str(overlay.folder), env.get("PYTHONPATH")]))
                launch = Launch(
                    target=target,
                    warm=self._warm,
                    trace=self._cache is not None,
                    scratch=str(Path(tempfile.mkdtemp(prefix="codegen-diff-")).resolve()),
                    keep=str(self._folder / "native"),
                    overlay=str(overlay.folder) if overlay else None,
                    overlaid=overlay.own if overlay else {},
                )
                self._compilers[key] = _Compiler(Worker(side.interpreter.executable, env, launch))
            return self._compilers[key]

    def run(self, request: Request) -> Reply:
        compiler = self.start(request.side, request.target)
        worker = compiler.worker
        if not worker.wait_until_ready():
            return self._failed_start(request, worker)
        with self._open(request, compiler) as (opened, server):
            if request.action == "open" or opened.answer is None:
                return opened
            if server:
                return self._job(request, worker, server, opened.layers)[0]
        # The file cannot fork, so the case imports it again for itself.
        return self._job(request, worker, worker.server, self._startup(request, compiler))[0]

    @contextmanager
    def timer(self, request: Request) -> Iterator[Ask]:
        """A process that stays, so that two sides can be timed in turns."""
        worker = self.start(request.side, request.target).worker
        if not worker.wait_until_ready():
            raise TimerError(self._failed_start(request, worker).failure)
        process = worker.server.submit(_job_for(request, worker.new_folder()))

        def answer() -> dict[str, Any]:
            process.wait(self._time_allowed(request))
            if process.failure or process.answer is None:
                raise TimerError(_scrubbed(process.explain(), request, worker))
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

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for compiler in self._compilers.values():
            compiler.worker.close()

    def release(self) -> None:
        """After `close`, free the channels, once no thread can be waiting on one."""
        for file in self._files.values():
            if file.server:
                file.server.release()
        for compiler in self._compilers.values():
            compiler.worker.release()

    def forget(self, side: Side) -> None:
        for key in [key for key in self._files if key[0] is side]:
            if server := self._files.pop(key).server:
                server.close()
        for own in [own for own in self._compilers if own[0] is side]:
            worker = self._compilers.pop(own).worker
            worker.close()
            worker.release()

    def _failed_start(self, request: Request, worker: Worker) -> Reply:
        if self._closed:
            raise CancelledError
        log = worker.server.tail.decode(errors="replace").strip()
        cause = log.splitlines()[-1] if log else worker.server.explain()
        if (
            request.side.overlay or request.side.settings.setup
        ):  # The compiler is what is under test, so this is a result.
            return Reply(None, f"The compiler does not load: {cause}\n{_scrubbed(log, request, worker)}")
        raise UsageError(
            f"torch does not load in {request.side.interpreter.executable}: {cause}",
            "Mend that installation, or name another interpreter with --python.",
        )

    def _startup(self, request: Request, compiler: _Compiler) -> list[str] | None:
        """The layer of the worker's own start."""
        with compiler.lock:
            if not compiler.traced:
                compiler.traced = True
                compiler.layers = self._layers(request, compiler.worker, compiler.worker.server, [])
            return compiler.layers

    @contextmanager
    def _open(self, request: Request, compiler: _Compiler) -> Iterator[tuple[Reply, Process | None]]:
        key = (request.side, request.file, request.target)
        with self._lock:
            file = self._files[key] = self._files.pop(key) if key in self._files else _OpenFile()
            file.users += 1
        try:
            with file.lock:
                if file.reply is None:
                    opening = replace(request, action="open", case="")
                    below = self._startup(request, compiler)
                    file.reply, file.server = self._job(opening, compiler.worker, compiler.worker.server, below)
            yield file.reply, file.server
        finally:
            with self._lock:
                file.users -= 1
                idle = [key for key, other in self._files.items() if other.server and not other.users]
                for key in idle[:-_MAX_IDLE_FILES]:
                    if server := self._files.pop(key).server:
                        server.close()

    def _job(
        self, request: Request, worker: Worker, server: Process, below: list[str] | None
    ) -> tuple[Reply, Process | None]:
        """Fork `server` for a job. Also returns the job's process, if that stays to serve a file's cases."""
        folder = worker.new_folder()
        process = server.submit(_job_for(request, folder))
        process.wait(self._time_allowed(request))
        if self._closed:
            raise CancelledError
        result = folder / RESULT
        if process.failure or not result.is_file():
            reply = Reply(None, _scrubbed(process.explain(), request, worker))
        else:
            answer = result.read_bytes()
            doubted = msgspec.json.decode(answer, type=_Doubt).doubted
            seconds = (time.time_ns() - process.started_ns) / 1e9
            reply = Reply(
                answer, layers=self._layers(request, worker, process, None if doubted else below), seconds=seconds
            )
        if process.ready:
            return reply, process
        process.close()
        shutil.rmtree(folder, ignore_errors=True)
        return reply, None

    def _time_allowed(self, request: Request) -> float:
        """`timeout` is for one capture. An import has a floor, and a build may first have headers to compile."""
        if request.action in ("verify", "time") or request.file.tests is not None:
            return self._timeout + _BUILD_TIME
        return max(self._timeout, _IMPORT_TIMEOUT) if request.action == "open" else self._timeout

    def _layers(self, request: Request, worker: Worker, process: Process, below: list[str] | None) -> list[str] | None:
        if self._cache is None:
            return None
        trace = worker.trace(process.pid)
        if below is None:
            return None
        ours = [worker.scratch, *(self._folder / name for name in ("native", "checkouts", "overlays"))]
        view = View(request.side, request.file.suite, tuple(map(str, ours)))
        layer = self._cache.layer(trace, view, process.started_ns, startup=process is worker.server)
        return [*below, layer] if layer else None


def _job_for(request: Request, folder: Path) -> Job:
    side = request.side
    return Job(
        action=request.action,
        folder=str(folder),
        root=str(side.root),
        pythonpath=[str(side.root / entry) for entry in side.pythonpath],
        others=[str(other) for other in side.others],
        suite=str(request.file.suite),
        file=request.file.path,
        name=request.file.name,
        case=request.case,
        tests=None if request.file.tests is None else list(request.file.tests),
    )


def _scrubbed(log: str, request: Request, worker: Worker) -> str:
    overlay = request.side.overlay
    spellings = {
        str(worker.scratch): "<tmp>",
        **({**overlay.own, str(overlay.folder): "<site>"} if overlay else {}),
        **dict.fromkeys(request.side.interpreter.folders, "<site>"),
        str(request.side.root): ".",
    }
    for folder, spelling in spellings.items():
        log = log.replace(folder, spelling)
    return log
