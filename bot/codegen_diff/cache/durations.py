"""How long each case took last time, so that the longest can start first."""

from contextlib import suppress
from pathlib import Path

import msgspec

from codegen_diff.store import write_atomically

_MAX_REMEMBERED = 50_000


class Durations:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._changed = False
        self._seconds: dict[str, float] = {}
        with suppress(OSError, msgspec.DecodeError, UnicodeError):
            self._seconds = msgspec.json.decode(file.read_bytes(), type=dict[str, float])

    def of(self, case_id: str) -> float:
        return self._seconds.get(case_id, 0.0)

    def note(self, case_id: str, seconds: float) -> None:
        self._seconds.pop(case_id, None)
        self._seconds[case_id] = max(round(seconds, 2), 0.01)
        self._changed = True

    def save(self) -> None:
        if self._changed:
            with suppress(OSError):
                write_atomically(self._file, msgspec.json.encode(dict(list(self._seconds.items())[-_MAX_REMEMBERED:])))
