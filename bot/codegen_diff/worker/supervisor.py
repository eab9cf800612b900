"""The root of a worker's processes. It answers for their traces, and outlives them all."""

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

from codegen_diff.protocol import Launch, channel_pair, receive, send
from codegen_diff.worker import tracer

_PR_SET_CHILD_SUBREAPER = 36


def fork_under_supervision(control: socket.socket, requests: socket.socket, launch: Launch) -> None:
    """Return in a new child. The parent stays behind as its supervisor."""
    # Orphans come back to us, so that not even a daemon that a fixture starts is left running.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ours, theirs = channel_pair()
    server = os.fork()
    if server == 0:
        control.close()
        ours.close()
        os.setpgid(0, 0)
        listener = tracer.install() if launch.trace else None
        with theirs:
            send(theirs, {}, [] if listener is None else [listener])
        if listener is not None:
            os.close(listener)
        return
    theirs.close()
    requests.close()
    _, fds = receive(ours)
    _supervise(control, tracer.Tracer(fds[0]) if fds else None, Path(launch.scratch))


def _supervise(control: socket.socket, traces: tracer.Tracer | None, scratch: Path) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    waiting = select.poll()
    waiting.register(control, select.POLLIN)
    if traces:
        waiting.register(traces.listener, select.POLLIN)
    try:
        while True:
            for fd, event in waiting.poll():
                if fd == control.fileno():
                    _answer(control, traces, scratch)
                elif traces and event & select.POLLIN:
                    traces.step()
                else:
                    waiting.unregister(fd)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_descendants()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def _answer(control: socket.socket, traces: tracer.Tracer | None, scratch: Path) -> None:
    """Hand over one process group's trace, through a file since it may be large."""
    request, _ = receive(control)
    if request is None:
        raise EOFError
    path = None
    if traces:
        with suppress(OSError):
            file = scratch / f"trace-{request['group']}.json"
            file.write_text(json.dumps(asdict(traces.take(request["group"]))))
            path = str(file)
    send(control, {"trace": path})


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
