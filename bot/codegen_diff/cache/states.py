"""The state of a path, as a short string that changes whenever a program could tell the difference."""

# Thousands of paths are checked on every run, and pathlib would take most of that time.
# ruff: noqa: PTH114, PTH115, PTH116, PTH118, PTH120, PTH123
import hashlib
import os
import re
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from codegen_diff.store import digest, write_atomically

MISSING = "-"
SPECIAL = "special"
"""The state of a device, a pipe or a socket, whose content cannot be known."""
_MAX_LINKS = 40
_LIBRARY = re.compile(r"/(?:site-packages|usr|lib|lib64)/.*(?:\.so[.\d]*|/bin/[^/]+)$")
_SAMPLE = 1 << 17
# A file that changed this recently could change again within the same tick of its clock.
_SETTLED_NS = 2 * 10**9
_MAX_REMEMBERED = 100_000
Signature = tuple[int, int, int, int]


class States:
    """Each file's digest is remembered by its size, times and inode, as git does."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._digests: dict[str, tuple[Signature, str]] = {}
        self._fresh: dict[str, tuple[Signature, str]] = {}
        with suppress(OSError, msgspec.DecodeError):
            data = memo.read_bytes()
            if data[:40] == digest(data[40:]).encode():
                self._digests = msgspec.msgpack.decode(data[40:], type=dict[str, tuple[Signature, str]])

    def of(self, path: str, own: bool) -> tuple[str, int]:
        """Return the state of what `path` leads to, and when it last changed. `own` says that it belongs to a side."""
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return MISSING, 0
        except OSError as error:
            return f"error {error.errno}", 0
        # What a checkout allows other users follows the umask, and is no part of a commit.
        mode = f"{status.st_mode & (stat.S_IRWXU if own else 0o7777):o}"
        if not stat.S_ISREG(status.st_mode):
            return f"folder {mode}" if stat.S_ISDIR(status.st_mode) else SPECIAL, 0
        signature = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
        known = self._digests.get(path)
        if known is None or known[0] != signature:
            try:
                known = signature, _content(path, status.st_size, sampled=not own and bool(_LIBRARY.search(path)))
            except OSError as error:
                return f"error {error.errno}", status.st_ctime_ns
            if time.time_ns() - status.st_ctime_ns > _SETTLED_NS:
                self._digests[path] = self._fresh[path] = known
        return f"{known[1]} {mode}", status.st_ctime_ns

    def listing(self, path: str, is_ours: Callable[[str], bool], only: tuple[str, ...] = ("",)) -> tuple[str, int]:
        """Return the state of a folder's entries that end in one of `only`, with their types, and when it changed."""
        try:
            with os.scandir(path) as entries:
                wanted = (entry for entry in entries if entry.name.endswith(only) and entry.name != "__pycache__")
                names = sorted(f"{entry.name} {_type(entry, is_ours)}" for entry in wanted)
            return digest(os.fsencode("/".join(names))), os.stat(path).st_ctime_ns
        except OSError:
            return MISSING, 0

    def save(self) -> None:
        if self._fresh:
            with suppress(OSError, UnicodeError):
                data = msgspec.msgpack.encode(self._digests if len(self._digests) < _MAX_REMEMBERED else self._fresh)
                write_atomically(self._memo, digest(data).encode() + data)


class Links:
    """This resolves symlinks as the kernel does. It remembers what it has seen, so it serves one moment only."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[str, tuple[tuple[str, str], ...]]] = {"": ("", ())}

    def follow(self, path: str, depth: int = 0) -> tuple[str, tuple[tuple[str, str], ...]]:
        """Return where an absolute path leads, and each link on the way with its text.

        If `/a/latest` is a link to `v2`, then `/a/latest/n` gives `("/a/v2/n", (("/a/latest", "v2"),))`.
        """
        if path not in self._known:
            folder, _, name = path.rpartition("/")
            real, links = self.follow(folder, depth)
            real = real.rpartition("/")[0] if name == ".." else real if name in ("", ".") else f"{real}/{name}"
            if depth < _MAX_LINKS and os.path.islink(real):
                with suppress(OSError):
                    text = os.readlink(real)
                    end, further = self.follow(os.path.join(os.path.dirname(real), text), depth + 1)
                    real, links = end, (*links, (real, text), *further)
            self._known[path] = real, links
        return self._known[path]


def _type(entry: os.DirEntry[str], is_ours: Callable[[str], bool]) -> str:
    if entry.is_symlink() and not is_ours(entry.path):
        return "link"
    return "folder" if entry.is_dir() else "file"


def _content(path: str, size: int, sampled: bool) -> str:
    """Digest a file. Of a large installed library, `sampled` reads only the two ends, which hold the build id."""
    content = hashlib.sha256(str(size).encode())
    with open(path, "rb") as file:
        if sampled and size > 8 * _SAMPLE:
            content.update(file.read(_SAMPLE))
            file.seek(-_SAMPLE, os.SEEK_END)
        while block := file.read(1 << 20):
            content.update(block)
    return content.hexdigest()[:24]
