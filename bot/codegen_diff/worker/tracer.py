"""Record every path that a process group touches, from Python or from native code.

A seccomp filter pauses each system call that takes a path, the supervisor notes the path, and the call goes on
unchanged. That needs no privilege and works inside a default container. Where it does not work (gVisor, Linux before
5.5), there are no traces and so nothing is cached.
"""

import ctypes
import fcntl
import os
import platform
import socket
import struct
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from codegen_diff.records.protocol import DISTRIBUTIONS, EVERY_GROUP, Trace


@dataclass(frozen=True)
class _Call:
    """Says which arguments of a system call hold its path, the folder that the path starts from, and open's flags."""

    path: int
    folder: int | None = None
    flags: int | None = None
    makes_link: bool = False
    opens: bool = False
    """It reads the file's content, though it has no flags that say so."""


_PLAIN, _AT, _OPENAT = _Call(0), _Call(1, folder=0), _Call(1, folder=0, flags=2)
_CONNECT, _GETDENTS, _OPAQUE = _Call(-1), _Call(-2), _Call(-3)
_OPENS, _OPENS_AT = _Call(0, opens=True), _Call(1, folder=0, opens=True)
_SYMLINK, _SYMLINKAT = _Call(1, makes_link=True), _Call(2, folder=1, makes_link=True)
# openat2, faccessat2 and io_uring_setup have one number on every architecture.
_NEWER = {437: _OPENS_AT, 439: _AT, 425: _OPAQUE}
# Each machine has its audit architecture, the number of seccomp(2), and the calls to watch.
_ARCHITECTURES = {
    "x86_64": (
        0xC000003E,
        317,
        {2: _Call(0, flags=1), 4: _PLAIN, 6: _PLAIN, 21: _PLAIN, 59: _OPENS, 80: _PLAIN, 89: _PLAIN}
        | {257: _OPENAT, 262: _AT, 267: _AT, 269: _AT, 322: _OPENS_AT, 332: _AT, 42: _CONNECT, 217: _GETDENTS}
        # Calls that change a path also tell whether it was there: rename, mkdir, rmdir, link, unlink, and their kin.
        | dict.fromkeys((76, 82, 83, 84, 86, 87, 90, 137, 191, 192, 194, 195), _PLAIN)
        | dict.fromkeys((258, 263, 264, 265, 268, 316), _AT)
        | {88: _SYMLINK, 266: _SYMLINKAT}
        | _NEWER,
    ),
    "aarch64": (
        0xC00000B7,
        277,
        {49: _PLAIN, 221: _OPENS, 56: _OPENAT, 48: _AT, 78: _AT, 79: _AT, 281: _OPENS_AT, 291: _AT}
        | dict.fromkeys((8, 9, 11, 12, 43, 45), _PLAIN)
        | dict.fromkeys((34, 35, 37, 38, 53, 276), _AT)
        | {203: _CONNECT, 61: _GETDENTS, 36: _SYMLINKAT}
        | _NEWER,
    ),
}
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER, _NEW_LISTENER = 38, 1, 8
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE, _SYNC_WAKE_UP = 1, 1
_AT_FDCWD = -100
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_RESPONSE = struct.Struct("QqiI")
_MAX_PATHS = 500_000
_ALONE_AFTER = 200
_DISTRIBUTIONS = DISTRIBUTIONS.encode()


def install() -> int | None:
    """Put this process and its descendants under the filter. Return the supervisor's end, if the kernel can."""
    release = tuple(int(part) for part in platform.release().split("-")[0].split(".")[:2] if part.isdigit())
    if platform.machine() not in _ARCHITECTURES or release < (5, 5):
        return None
    architecture, seccomp, calls = _ARCHITECTURES[platform.machine()]
    program = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, len(calls) + 1, architecture), (_LOAD, 0, 0, 0)]
    program += [(_JUMP_IF_EQUAL, len(calls) - index, 0, number) for index, number in enumerate(calls)]
    program += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    listener: int = libc.syscall(seccomp, _SET_MODE_FILTER, _NEW_LISTENER, header)
    return listener if listener >= 0 else None


@dataclass
class _Touched:
    paths: set[bytes] = field(default_factory=set)
    listed: set[bytes] = field(default_factory=set)
    indirect: set[bytes] = field(default_factory=set)
    opened: set[bytes] = field(default_factory=set)
    complete: bool = True
    online: bool = False
    searching: dict[int, bytes] = field(default_factory=dict)


class Tracer:
    def __init__(self, listener: int, group: int, earlier: Trace) -> None:
        """Start from `earlier`, which is what `group` touched before the filter was in place."""
        self.listener = listener
        self._calls = _ARCHITECTURES[platform.machine()][2]
        self._groups: defaultdict[int, _Touched] = defaultdict(_Touched)
        paths, listed = {*map(os.fsencode, earlier.paths)}, {*map(os.fsencode, earlier.listed)}
        self._groups[group] = _Touched(paths, listed, opened={*map(os.fsencode, earlier.opened)})
        self._links: tuple[bytes, ...] = ()
        """The links that the processes made. Most lie in temporary folders, and are gone when a trace is read."""
        self._read = ctypes.CDLL(None).process_vm_readv
        self._buffer = ctypes.create_string_buffer(4096)
        self._local = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), 4096)
        self._remote = (ctypes.c_size_t * 4)()
        self._caller = self._calls_in_a_row = 0

    def step(self) -> None:
        """Note one paused call and let it go on."""
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(self.listener, _RECEIVE, notification)
        except OSError:  # The caller was interrupted or killed first.
            return
        cookie, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        self._choose_how_to_wake(thread)
        with suppress(ProcessLookupError):
            group = os.getpgid(thread)
            touched = self._groups[group]
            try:
                self._note(touched, thread, group, self._calls[number], arguments)
            except OSError:
                touched.complete = False
        with suppress(OSError):
            fcntl.ioctl(self.listener, _SEND, _RESPONSE.pack(cookie, 0, 0, _CONTINUE))

    def take(self, group: int) -> Trace:
        groups = list(self._groups) if group == EVERY_GROUP else [group]
        taken = [self._groups.pop(group, _Touched(complete=False)) for group in groups]
        paths, listed, indirect, opened = (
            sorted({os.fsdecode(path) for touched in taken for path in getattr(touched, kind)})
            for kind in ("paths", "listed", "indirect", "opened")
        )
        complete, online = all(touched.complete for touched in taken), any(touched.online for touched in taken)
        return Trace(paths, listed, indirect, complete, online, opened)

    def _choose_how_to_wake(self, thread: int) -> None:
        """Hand the core directly to a lone caller (Linux 6.6). That is quicker, but would put several on one core."""
        was_alone = self._calls_in_a_row >= _ALONE_AFTER
        self._calls_in_a_row = self._calls_in_a_row + 1 if thread == self._caller else 0
        self._caller = thread
        if (is_alone := self._calls_in_a_row >= _ALONE_AFTER) != was_alone:
            with suppress(OSError):
                fcntl.ioctl(self.listener, _SET_FLAGS, _SYNC_WAKE_UP * is_alone)

    def _note(self, touched: _Touched, thread: int, group: int, call: _Call, arguments: list[int]) -> None:
        if call is _CONNECT:
            (family,) = struct.unpack_from("H", self._memory(thread, arguments[1]))
            touched.online |= family in (socket.AF_INET, socket.AF_INET6)
        elif call is _OPAQUE or len(touched.paths) + len(touched.indirect) > _MAX_PATHS:
            touched.complete = False
        elif call is _GETDENTS:
            folder = _folder(thread, arguments[0])
            if touched.searching.get(thread) != folder:
                touched.listed.add(folder)
        elif arguments[call.path] and (path := self._memory(thread, arguments[call.path]).partition(b"\0")[0]):
            if not path.startswith(b"/"):
                path = _folder(thread, _AT_FDCWD if call.folder is None else arguments[call.folder]) + b"/" + path
            if path.endswith(_DISTRIBUTIONS) and not touched.searching.pop(thread, None):
                touched.searching[thread] = path.removesuffix(_DISTRIBUTIONS)
            if call.makes_link:
                self._links += (path + b"/",)
            # A file that is only written, such as a log, tells the process no more than that its folder is there.
            if call.flags is not None and arguments[call.flags] & (os.O_ACCMODE | os.O_EXCL) == os.O_WRONLY:
                path = path.rpartition(b"/")[0] or b"/"
            paths = {path, os.path.realpath(path)} if (path + b"/").startswith(self._links) else {path}
            (touched.paths if _is_own(thread, group) else touched.indirect).update(paths)
            if call.opens or (call.flags is not None and not arguments[call.flags] & (os.O_WRONLY | os.O_PATH)):
                touched.opened.update(paths)

    def _memory(self, thread: int, address: int) -> bytes:
        # Read in two pieces, split where the page ends: the next page may not be mapped.
        first = 4096 - address % 4096
        self._remote[:] = [address, first, address + first, 4096 - first]
        size = self._read(thread, self._local, 1, self._remote, 2, 0)
        if size < 2:
            raise OSError("the process's memory cannot be read")
        return self._buffer.raw[:size]


def _is_own(thread: int, group: int) -> bool:
    """Return whether a thread belongs to the group's leader, and not to a program that it started."""
    return thread == group or os.access(f"/proc/{group}/task/{thread}", os.F_OK)


def _folder(thread: int, argument: int) -> bytes:
    fd = ctypes.c_int(argument).value
    link = b"/proc/%d/cwd" % thread if fd == _AT_FDCWD else b"/proc/%d/fd/%d" % (thread, fd)
    return os.readlink(link)  # noqa: PTH115 (bytes, on a hot path)
