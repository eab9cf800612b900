"""Files named by their content, safe to share between concurrent runs and to restore from an archive.

Nothing here ever fails a run: what cannot be written is not kept, and what does not match its name is not there.
"""

import hashlib
import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 1 << 30
_MAX_VARIANTS = 24


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:40]


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft")
    try:
        with os.fdopen(handle, "wb") as file:
            os.fchmod(handle, 0o644)
            file.write(data)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


class Store:
    def __init__(self, folder: Path, max_bytes: int = MAX_BYTES) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._grew = False

    def put(self, data: bytes) -> str:
        name = digest(data)
        if self.get(name) is None:
            self._write(self._blob(name), zlib.compress(data, 1))
        return name

    def get(self, name: str) -> bytes | None:
        try:
            data = zlib.decompress(self._blob(name).read_bytes())
        except (OSError, zlib.error):
            return None
        self._touch(self._blob(name))
        return data if digest(data) == name else None

    def add(self, key: str, variant: bytes) -> None:
        """Keep one more variant under `key`. The least recently used make room."""
        self._write(self._variant(key, variant), variant)
        for file in self._files(key)[_MAX_VARIANTS:]:
            with suppress(OSError):
                file.unlink()

    def variants(self, key: str) -> list[bytes]:
        """Return the variants under `key`, the most recently used first."""
        found = []
        for file in self._files(key):
            with suppress(OSError):
                if self._variant(key, data := file.read_bytes()) == file:
                    found.append(data)
        return found

    def used(self, key: str, variant: bytes) -> None:
        self._touch(self._variant(key, variant))

    def remember(self, key: str, data: bytes) -> None:
        """Keep something that depends on nothing but its key."""
        self.add(key, self.put(data).encode())

    def recall(self, key: str) -> bytes | None:
        for variant in self.variants(key):
            if data := self.get(variant.decode()):
                self.used(key, variant)
                return data
        return None

    def trim(self) -> None:
        """Drop the least recently used files until the store is within its size."""
        if not self._grew:
            return
        files = []
        for parent, _, names in os.walk(self.folder):
            for name in names:
                with suppress(OSError):
                    status = Path(parent, name).stat()
                    files.append((status.st_mtime, max(status.st_size, 4096), Path(parent, name)))
        excess = sum(size for _, size, _ in files) - self._max_bytes
        for _, size, file in sorted(files):
            if excess <= 0:
                break
            excess -= size
            with suppress(OSError):
                file.unlink()
                file.parent.rmdir()

    def _blob(self, name: str) -> Path:
        return self.folder / "blobs" / name[:2] / name

    def _variant(self, key: str, data: bytes) -> Path:
        return self.folder / "keys" / key / digest(key.encode() + data)

    def _files(self, key: str) -> list[Path]:
        try:
            files = [file for file in (self.folder / "keys" / key).iterdir() if not file.name.startswith(".")]
            return sorted(files, key=lambda file: -file.stat().st_mtime_ns) if len(files) > 1 else files
        except OSError:
            return []

    def _write(self, path: Path, data: bytes) -> None:
        self._grew = True
        with suppress(OSError):
            write_atomically(path, data)

    def _touch(self, path: Path) -> None:
        with suppress(OSError):
            os.utime(path)
