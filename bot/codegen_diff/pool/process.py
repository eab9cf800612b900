"""The controller's end of a worker: start it, give it jobs, and say how a job ended."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from codegen_diff.errors import MachineError
from codegen_diff.records import tracebacks
from codegen_diff.records.protocol import Job, Trace, WorkerConfig, channel_pair, receive, send

_MAIN = Path(__file__).resolve().parents[1] / "worker" / "main.py"
_LOG_TAIL = 6000
_LOG_KEPT = 100_000
"""The stacks of a crashed process follow its last message, and must not push that out."""
_START_TIMEOUT = 600
_MEMORY_SHARE = 0.75
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# The kernel or another program sends these. The signals of a crash, such as SIGSEGV and SIGABRT, are the case's own.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGXCPU)
_IF_KILLED = "If memory ran out, lower --jobs or give the machine more. Otherwise find what ends these processes."


def lost_worker() -> MachineError:
    return MachineError("A process of the worker was killed.", _IF_KILLED)


class CancelledError(Exception):
    """The run is being shut down."""


@dataclass
class Process:
    """A process of a worker's, watched through its channel and its log."""

    channel: socket.socket
    log: int
    pid: int | None = None
    ready: bool | None = None
    answer: dict[str, Any] | None = None
    failure: str | None = None
    """How it ended, if that was its own doing and not by exiting with status 0."""
    fault: MachineError | None = None
    """How it ended, if that was the machine's doing."""
    hung_up: bool = False
    """Its channel closed with no word of how it ended."""
    output: bytes = b""
    started_ns: int = field(default_factory=time.time_ns)

    def wait(self, timeout: float) -> None:
        """Wait until the process is ready, answers or ends. Kill it if it exceeds `timeout` or the memory limit."""
        self.answer = None
        waiting = select.poll()
        waiting.register(self.channel, select.POLLIN)
        waiting.register(self.log, select.POLLIN)
        deadline, next_look = time.monotonic() + timeout, 0.0
        try:
            while True:
                for fd, _ in waiting.poll(250):
                    if fd == self.log:
                        if not self._read_log():
                            waiting.unregister(fd)
                    elif self._read_message():
                        return None
                if (now := time.monotonic()) > deadline:
                    return self._stop(f"It did not finish within {timeout:g} s. If it needs longer, raise `timeout`.")
                if now > next_look:
                    next_look = now + 0.25
                    if self._memory() > memory_limit():
                        return self._stop(f"It used over {memory_limit() / 2**30:.1f} GiB of memory. Make it smaller.")
        finally:
            os.set_blocking(self.log, False)
            with suppress(BlockingIOError):
                self._read_log()

    @property
    def is_gone(self) -> bool:
        """Whether a server that was ready has ended. Nothing else makes its channel readable."""
        try:
            self.channel.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    def note_exit(self, status: int) -> None:
        """Record how the process ended. A negative `status` is a signal."""
        name = next((known.name for known in signal.Signals if known == -status), "a signal")
        if -status in _FROM_OUTSIDE:
            self.fault = MachineError(f"The process was killed by {name}.", _IF_KILLED)
        elif status < 0:
            self.failure = f"The process was killed by {name} ({signal.strsignal(-status)})."
        elif status > 0:
            self.failure = f"The process exited with status {status} before the case was finished."

    def submit(self, job: Job) -> "Process":
        """Have this process fork for `job`."""
        ours, theirs = channel_pair()
        log, their_log = os.pipe()
        # If it is gone, the new channel closes at once, and that is reported.
        with theirs, suppress(OSError):
            send(self.channel, asdict(job), [theirs.fileno(), their_log])
        os.close(their_log)
        return Process(ours, log)

    def hand_over(self, job: Job) -> None:
        """Give a process that has stayed its next job."""
        self.started_ns, self.output = time.time_ns(), b""
        with suppress(OSError):  # If it is gone, the wait says how it ended.
            send(self.channel, asdict(job))

    def finish(self, timeout: float) -> None:
        """Tell a server that no more jobs will come, and give it time to end by itself."""
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)
            self.wait(timeout)

    def close(self) -> None:
        """End the process, with whatever it started."""
        self.kill()
        self.release()

    def kill(self) -> None:
        if self.pid:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def release(self) -> None:
        self.channel.close()
        os.close(self.log)

    @property
    def tail(self) -> bytes:
        return self.output[-_LOG_TAIL:]

    def explain(self) -> str:
        """Say why there is no result, and append the end of the log."""
        cause = self.failure or "The process exited with status 0 before the case was finished."
        return tracebacks.of_process(cause, self.output.decode(errors="replace"), _LOG_TAIL)

    def _read_log(self) -> bool:
        data = os.read(self.log, 1 << 20)
        self.output = (self.output + data)[-_LOG_KEPT:]
        return bool(data)

    def _read_message(self) -> bool:
        """Read one message, and return whether there is nothing more to wait for."""
        message, _ = receive(self.channel)
        if message is None:
            self.hung_up = True
        elif "pid" in message:
            self.pid = message["pid"]
            return False
        elif "ready" in message:
            self.ready = message["ready"]
        elif "answer" in message:
            self.answer, self.failure = message["answer"], message.get("error")
        elif "fault" in message:
            self.fault = MachineError(message["fault"], message["fix"])
        else:
            self.note_exit(message["exit"])
        return True

    def _stop(self, failure: str) -> None:
        if self.pid is None:
            self.fault = MachineError("The worker does not answer.", "Find what has stopped it, or lower --jobs.")
            return
        self.failure = failure
        with suppress(OSError):  # It answers this signal by logging where it stands.
            os.kill(self.pid, signal.SIGUSR2)
            time.sleep(0.1)
        self.kill()

    def _memory(self) -> int:
        try:
            _, resident, shared, *_ = map(int, Path(f"/proc/{self.pid}/statm").read_text().split())
        except OSError:
            return 0
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


class Worker:
    """A supervisor, and under it a server that holds a warm compiler."""

    def __init__(self, python: str, env: Mapping[str, str], config: WorkerConfig) -> None:
        self.scratch = Path(config.scratch)
        self._lock = threading.Lock()
        self._starting = threading.Lock()
        self._started = False
        requests, their_requests = channel_pair()
        self._control, their_control = channel_pair()
        log, their_log = os.pipe()
        self.server = Process(requests, log)
        fds = [their_requests.fileno(), their_control.fileno()]
        with their_requests, their_control:
            self._supervisor = subprocess.Popen(
                [python, str(_MAIN), *map(str, fds), json.dumps(asdict(config))],
                env={**env, "TMPDIR": config.scratch, "TORCHINDUCTOR_CACHE_DIR": f"{config.scratch}/inductor"},
                cwd=config.scratch,
                stdin=subprocess.DEVNULL,
                stdout=their_log,
                stderr=their_log,
                pass_fds=fds,
                start_new_session=True,
            )
        os.close(their_log)

    def wait_until_ready(self) -> bool:
        """Return False if the compiler does not load. Raise `MachineError` if that is the machine's doing."""
        with self._starting:
            if not self._started:
                self._started = True
                self.server.wait(_START_TIMEOUT)
                if self.server.hung_up:
                    self._ask_how_it_ended()
        if self.server.fault:
            raise self.server.fault
        return bool(self.server.ready)

    @property
    def is_lost(self) -> bool:
        """Whether a process or the scratch folder is gone. Without the supervisor, a traced process opens no file."""
        if self._supervisor.poll() is not None or not self.scratch.is_dir():
            return True
        return self.server.is_gone if self.server.ready else bool(self.server.fault)

    def _ask_how_it_ended(self) -> None:
        answer = None
        with self._lock, suppress(OSError):
            send(self._control, {})
            answer, _ = receive(self._control)
        if answer:
            self.server.note_exit(answer["exit"])
        else:
            self.server.fault = lost_worker()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch, prefix="job"))

    def trace(self, group: int | None) -> Trace:
        """Return what a process group has touched since it started, or since it was last asked."""
        with self._lock, suppress(OSError):
            send(self._control, {"group": group})
            answer, _ = receive(self._control)
            if answer and answer["trace"]:
                file = Path(answer["trace"])
                with suppress(msgspec.DecodeError):
                    return msgspec.json.decode(file.read_bytes(), type=Trace)
        return Trace(complete=False)

    def close(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        try:
            self._supervisor.wait(10)
        except subprocess.TimeoutExpired:
            self._supervisor.kill()
        if self._supervisor.returncode != 0:  # It has not ended the server.
            self.server.kill()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def release(self) -> None:
        self._control.close()
        self.server.release()


@cache
def memory_limit() -> int:
    """Return the bytes that one case may use, which is most of what the machine, or its container, has."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for limit in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text()))
    return int(total * _MEMORY_SHARE)
