"""Keep the processes that have started a real card, and give each of them case after case of its file.

The driver starts about one process a second, however many cores there are.
"""

import re
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from codegen_diff.pool.process import CancelledError, Process, Worker
from codegen_diff.pool.requests import Reply, Request, Traced
from codegen_diff.pool.side import Side
from codegen_diff.records.protocol import Target

_CASES_A_START = 8
# A case that has to wait longer than this for a process starts its own. A first case includes the card's start.
_PATIENCE, _FIRST_PATIENCE = 4, 15
_MOST_TRACES = 100
"""A result depends on all that its process has touched before, so a process does not stay for ever."""
# The allocator, the driver, Triton, cuBLAS and cuDNN raise no common type, and pytest keeps only the message.
_NO_MEMORY = re.compile(rb"out of memory|_ALLOC(ATION)?_FAILED")


def are_worthwhile(target: Target) -> bool:
    return target.gpu == "real"


def ran_out_of_memory(reply: Reply) -> bool:
    return bool(_NO_MEMORY.search(reply.answer or reply.failure.encode()))


@dataclass(frozen=True)
class Resident:
    worker: Worker
    server: Process
    process: Process
    traces: tuple[Traced, ...]
    folders: tuple[Path, ...]
    """Those of its jobs. The compiler may remember paths in them."""

    def close(self) -> None:
        self.process.close()
        self.remove_folders()

    def remove_folders(self) -> None:
        for folder in self.folders:
            shutil.rmtree(folder, ignore_errors=True)


@dataclass(eq=False)
class Turn:
    resident: Resident | None
    """The process to use, if there is one. The job leaves here the one that has stayed."""
    overdue: float


@dataclass
class _File:
    turns: list[Turn] = field(default_factory=list)
    ended: int = 0
    """How many of its processes did not stay. Waiting for one is then less likely to pay."""


class Residents:
    def __init__(self, most: int) -> None:
        self._most = most
        self._changed = threading.Condition()
        self._files: defaultdict[Hashable, _File] = defaultdict(_File)
        self._idle: list[tuple[Side, Hashable, Resident]] = []
        """The least recently used comes first."""
        self._is_cancelled = False

    @contextmanager
    def turn(self, request: Request, key: Hashable) -> Iterator[Turn | None]:
        """Wait until a process of the file is idle, or until it is better to start one. Yield None if none may stay."""
        if request.action == "open" or not are_worthwhile(request.target):
            yield None
            return
        with self._changed:
            file = self._files[key]
            while not (resident := self._take(key)) and not self._may_start(file, request):
                self._changed.wait(0.2)
            file.turns.append(turn := Turn(resident, time.monotonic() + (_PATIENCE if resident else _FIRST_PATIENCE)))
        try:
            yield turn
        finally:
            with self._changed:
                file.turns.remove(turn)
                if turn.resident and len(turn.resident.traces) > _MOST_TRACES:
                    turn.resident.close()
                elif turn.resident:
                    self._idle.append((request.side, key, turn.resident))
                else:
                    file.ended += 1
                while len(self._idle) > self._most:
                    self._idle.pop(0)[2].close()
                self._changed.notify_all()

    def cancel(self) -> None:
        self._is_cancelled = True

    def forget(self, side: Side | None) -> None:
        """End the idle processes of one side, or of all."""
        with self._changed:
            for entry in [entry for entry in self._idle if side in (None, entry[0])]:
                self._idle.remove(entry)
                entry[2].close()

    def _take(self, key: Hashable) -> Resident | None:
        if self._is_cancelled:
            raise CancelledError
        at = next((at for at, entry in enumerate(self._idle) if entry[1] == key), None)
        return None if at is None else self._idle.pop(at)[2]

    def _may_start(self, file: _File, request: Request) -> bool:
        soon_free = sum(turn.overdue > time.monotonic() for turn in file.turns)
        return soon_free < max(1, round(request.neighbours / _CASES_A_START)) + file.ended
