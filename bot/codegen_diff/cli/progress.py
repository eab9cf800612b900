"""Show what a run is doing, on standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from codegen_diff.settings.options import Progress

_LOG_EVERY = 15


@contextmanager
def progress() -> Iterator[Progress]:
    """Show a bar on a terminal, and elsewhere a plain line now and then."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    bar = _Bar()
    with bar.display:
        yield bar


class _Bar(Progress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self.display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn("{task.completed:.0f}/{task.total:.0f}"),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        self._task = self.display.add_task("Starting", total=None)

    def stage(self, text: str, total: int | None = None) -> None:
        self.display.remove_task(self._task)
        self._task = self.display.add_task(text, total=total)

    def advance(self) -> None:
        self.display.advance(self._task)


class _Lines(Progress):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logged = time.monotonic()
        self.stage("")

    def stage(self, text: str, total: int | None = None) -> None:
        self._text, self._total, self._done = text, total, 0

    def advance(self) -> None:
        with self._lock:
            self._done += 1
            if time.monotonic() - self._logged > _LOG_EVERY:
                self._logged = time.monotonic()
                print(f"{self._text}: {self._done} of {self._total}", file=sys.stderr, flush=True)
