"""The state of a path, as a short string that changes whenever a program could tell the difference."""

# Thousands of paths are checked on every run, and pathlib would take most of that time.
# ruff: noqa: PTH116, PTH123, PTH208
import hashlib
import os
import re
import stat
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from codegen_diff.capture.store import digest, write_atomically

MISSING = "-"
_LIBRARY = re.compile(r"/(?:site-packages|usr|lib|lib64)/.*(?:\.so[.\d]*|/bin/[^/]+)$")
_SAMPLE = 1 << 17
# A file that changed this recently could change again within the same tick of its clock.
_SETTLED_NS = 2 * 10**9
_MAX_REMEMBERED = 100_000
Signature = tuple[int, int, int, int]


class States:
    """Remembers each file's digest by its size, times and inode, as git does."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._digests: dict[str, tuple[Signature, str]] = {}
        self._fresh: dict[str, tuple[Signature, str]] = {}
        with suppress(OSError, msgspec.DecodeError):
            data = memo.read_bytes()
            if data[:40] == digest(data[40:]).encode():
                self._digests = msgspec.msgpack.decode(data[40:], type=dict[str, tuple[Signature, str]])

    def of(self, path: str, own: bool) -> tuple[str, int]:
        """The state of `path`, and when it last changed. `own`: it belongs to a side."""
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return MISSING, 0
        except OSError as error:
            return f"error {error.errno}", 0
        if not stat.S_ISREG(status.st_mode):
            return "folder" if stat.S_ISDIR(status.st_mode) else "special", 0
        signature = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        known = self._digests.get(path)
        if known is None or known[0] != signature:
            try:
                known = signature, _content(path, status.st_size, sampled=not own and bool(_LIBRARY.search(path)))
            except OSError as error:
                return f"error {error.errno}", status.st_ctime_ns
            if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
                self._digests[path] = self._fresh[path] = known
        return known[1], status.st_ctime_ns

    def listing(self, path: str, only: tuple[str, ...] = ("",)) -> tuple[str, int]:
        """As `of`, for the names in a folder that end in one of `only`."""
        try:
            names = sorted(name for name in os.listdir(path) if name.endswith(only) and name != "__pycache__")
            return digest(os.fsencode("/".join(names))), os.stat(path).st_ctime_ns
        except OSError:
            return MISSING, 0

    def save(self) -> None:
        if self._fresh:
            with suppress(OSError, UnicodeError):
                data = msgspec.msgpack.encode(self._digests if len(self._digests) < _MAX_REMEMBERED else self._fresh)
                write_atomically(self._memo, digest(data).encode() + data)


def _content(path: str, size: int, sampled: bool) -> str:
    """Installed native libraries run to gigabytes, so their two ends stand for them: those hold the build id."""
    content = hashlib.sha256(str(size).encode())
    with open(path, "rb") as file:
        if sampled and size > 8 * _SAMPLE:
            content.update(file.read(_SAMPLE))
            file.seek(-_SAMPLE, os.SEEK_END)
        while block := file.read(1 << 20):
            content.update(block)
    return content.hexdigest()[:24]
