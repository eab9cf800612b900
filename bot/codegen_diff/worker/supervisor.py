"""The supervisor is the root of a worker's processes. It keeps their traces, and outlives them all."""

import ctypes
import json
import os
import select
import shutil
import signal
import socket
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

from codegen_diff.records.protocol import Trace, WorkerConfig, channel_pair, receive, send
from codegen_diff.worker import tracer

_PR_SET_CHILD_SUBREAPER = 36
_EARLIER = "earlier.json"


def fork_under_supervision(control: socket.socket, requests: socket.socket, config: WorkerConfig) -> socket.socket:
    """Return in a new child, with its line to the parent, which stays behind as its supervisor."""
    # Orphans come back to us, so that not even a daemon that a fixture starts is left running.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours, theirs = channel_pair()
    if (child := os.fork()) != 0:
        theirs.close()
        requests.close()
        _supervise(control, ours, child, Path(config.scratch))
    control.close()
    ours.close()
    os.setpgid(0, 0)
    return theirs


def start_tracing(line: socket.socket, scratch: str, earlier: Trace) -> bool:
    """Trace this process and its descendants, and return whether the kernel can. `earlier` is the trace so far."""
    Path(scratch, _EARLIER).write_text(json.dumps(asdict(earlier)))
    if (listener := tracer.install()) is not None:
        send(line, {"pid": os.getpid()}, [listener])
        os.close(listener)
    return listener is not None


def _supervise(control: socket.socket, server: socket.socket, child: int, scratch: Path) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    traces = None
    waiting = select.poll()
    waiting.register(server, select.POLLIN)
    waiting.register(control, select.POLLIN)
    try:
        while True:
            for fd, event in waiting.poll():
                if fd == control.fileno():
                    _answer(control, traces, child, scratch)
                elif fd == server.fileno():
                    waiting.unregister(server)
                    if traces := _take_over(server, scratch):
                        waiting.register(traces.listener, select.POLLIN)
                elif traces and event & select.POLLIN:
                    traces.step()
                else:
                    waiting.unregister(fd)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_descendants()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def _take_over(server: socket.socket, scratch: Path) -> tracer.Tracer | None:
    message, fds = receive(server)
    if message is None:
        return None
    return tracer.Tracer(fds[0], message["pid"], Trace(**json.loads((scratch / _EARLIER).read_text())))


def _answer(control: socket.socket, traces: tracer.Tracer | None, child: int, scratch: Path) -> None:
    """Say how the server ended, or hand over one process group's trace, through a file since it may be large."""
    request, _ = receive(control)
    if request is None:
        raise EOFError
    if "group" not in request:
        return send(control, {"exit": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])})
    path = None
    if traces:
        with suppress(OSError):
            file = scratch / f"trace-{request['group']}.json"
            file.write_text(json.dumps(asdict(traces.take(request["group"]))))
            path = str(file)
    return send(control, {"trace": path})


def _end_descendants() -> None:
    """Kill our children until none is left: each one's own children become ours as it dies."""
    while children := _children():
        for pid in children:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        for pid in children:
            with suppress(OSError):
                os.waitpid(pid, 0)


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.parent.name))
    return children
