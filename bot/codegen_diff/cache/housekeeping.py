"""Keep the machine-local folders of the cache from growing for ever. The store bounds itself."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

_HOUR = 3600
# Each folder keeps this many of its most recently used entries, and also whatever a run may still be using.
_KEPT = {
    "checkouts": 16,
    "environments": 8,
    "overlays": 16,
    "native/headers": 24,
    "native/bytecode": 40_000,
    "native/triton": 20_000,
}
_IN_USE = 8 * _HOUR


def tidy(cache: Path) -> None:
    """Delete the least recently used entries. This runs at most once an hour, since it lists every folder."""
    stamp, now = cache / "tidied", time.time()
    with suppress(OSError):
        if stamp.exists() and now - stamp.stat().st_mtime < _HOUR:
            return
        stamp.touch()
        for name, kept in _KEPT.items():
            entries = list((cache / name).iterdir()) if (cache / name).is_dir() else []
            for used, entry in sorted(((_last_used(entry), entry) for entry in entries), reverse=True)[kept:]:
                if now - used > _IN_USE:
                    shutil.rmtree(entry, ignore_errors=True) if entry.is_dir() else entry.unlink()


def _last_used(entry: Path) -> float:
    status = entry.stat()
    return status.st_mtime if entry.is_dir() else max(status.st_mtime, status.st_atime)
