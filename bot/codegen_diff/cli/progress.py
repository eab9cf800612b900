"""Show what a run is doing, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from codegen_diff.settings.options import Progress

_LOG_EVERY = 30


@contextmanager
def progress() -> Iterator[Progress]:
    """Show a bar on a terminal, and elsewhere a plain line now and then."""
    if not sys.stderr.isatty():
        lines, ended = _Lines(), threading.Event()
        threading.Thread(target=lines.log_until, args=(ended,), daemon=True).start()
        try:
            yield lines
        finally:
            ended.set()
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
        self.stage("Starting")

    def stage(self, text: str, total: int | None = None) -> None:
        self._text, self._total, self._done = text, total, 0

    def advance(self) -> None:
        with self._lock:
            self._done += 1

    def log_until(self, ended: threading.Event) -> None:
        """Print at intervals, since one large case can take minutes."""
        while not ended.wait(_LOG_EVERY):
            done = "" if self._total is None else f": {self._done} of {self._total} done"
            print(self._text + done, file=sys.stderr, flush=True)
