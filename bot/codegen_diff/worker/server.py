"""Serve requests by forking one process for each."""

import os
import selectors
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from codegen_diff.devices import machine
from codegen_diff.records.protocol import Job, receive, send

Handler = Callable[[Job, socket.socket], None]


def serve(requests: socket.socket, handle: Handler) -> NoReturn:
    """Fork for every request, and report how each child ends, until the controller closes `requests`."""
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
                os._exit(0)
            channel, log = socket.socket(fileno=fds[0]), fds[1]
            pid = os.fork()
            if pid == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for inherited in (requests, wakeups, alarm, *channels.values()):
                    inherited.close()
                _run_child(Job(**request), channel, log, handle)
            os.close(log)
            channels[pid] = channel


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


def _run_child(job: Job, channel: socket.socket, log: int, handle: Handler) -> NoReturn:
    status = 1
    try:
        machine.report_to(channel)
        os.setpgid(0, 0)
        _log_to(log)
        channel.set_inheritable(False)
        send(channel, {"pid": os.getpid()})
        handle(job, channel)
        status = 0
    except BaseException as error:
        machine.abort_if_at_fault(error)
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def _log_to(fd: int) -> None:
    os.dup2(fd, 1)
    os.dup2(fd, 2)
    os.close(fd)


def _flush() -> None:
    with suppress(Exception):
        sys.stdout.flush()
        sys.stderr.flush()
