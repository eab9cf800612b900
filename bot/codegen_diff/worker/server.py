"""Serve requests by forking one process for each."""

import os
import selectors
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from codegen_diff.devices import machine
from codegen_diff.records.protocol import Job, receive, send


def serve(requests: socket.socket, finish: Callable[[], None] = lambda: None) -> tuple[Job, socket.socket]:
    """Fork for every request, and return in the child with its job and its channel.

    The parent never returns. It reports how each child ends, and calls `finish` once the controller has no more.
    """
    channels: dict[int, socket.socket] = {}
    wakeups, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
    selector = selectors.PollSelector()
    selector.register(requests, selectors.EVENT_READ)
    selector.register(wakeups, selectors.EVENT_READ)

    while True:
        for key, _ in selector.select():
            if key.fileobj is wakeups:
                wakeups.recv(4096)
                _report_exits(channels)
                continue
            request, fds = receive(requests)
            if request is None:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # It would interrupt a call that the tracer has paused.
                with last_task():
                    finish()
            assert request
            channel, log = socket.socket(fileno=fds[0]), fds[1]
            pid = os.fork()
            if pid == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in (requests, wakeups, alarm, *channels.values()):
                    inherited.close()
                machine.report_to(channel)
                os.setpgid(0, 0)
                _log_to(log)
                channel.set_inheritable(False)
                send(channel, {"pid": os.getpid()})
                return Job.of(request), channel
            os.close(log)
            channels[pid] = channel


@contextmanager
def last_task() -> Iterator[None]:
    """End the process after the block, so that it never returns into the code that it was forked from."""
    status = 1
    try:
        yield
        status = 0
    except BaseException as error:
        machine.abort_if_at_fault(error)
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def silence() -> None:
    """Let go of the log, which nobody reads while a server waits."""
    _flush()
    _log_to(os.open(os.devnull, os.O_WRONLY))


def _report_exits(channels: dict[int, socket.socket]) -> None:
    for pid in list(channels):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with channels.pop(pid) as channel, suppress(OSError):
                send(channel, {"exit": os.waitstatus_to_exitcode(status)})


def _log_to(fd: int) -> None:
    os.dup2(fd, 1)
    os.dup2(fd, 2)
    os.close(fd)


def _flush() -> None:
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
