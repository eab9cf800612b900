"""Decide when a job may start."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


class Slots:
    """At most `count` jobs run at once. Builds take longest, so they go first."""

    def __init__(self, count: int, headers: Path) -> None:
        self._count = self._free = count
        self._gathering = threading.Lock()
        self._waiting_builds = 0
        self._changed = threading.Condition()
        self._first_build = threading.Lock()
        self._has_headers = any(headers.glob("*.[gp]ch"))

    @contextmanager
    def take(self, build: bool) -> Iterator[None]:
        with self._changed:
            self._waiting_builds += build
            self._changed.wait_for(lambda: self._free and (build or not self._waiting_builds))
            self._waiting_builds -= build
            self._free -= 1
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify_all()

    @contextmanager
    def take_all(self) -> Iterator[None]:
        """Wait until no other job runs, and let none start."""
        with self._gathering, ExitStack() as stack:
            for _ in range(self._count):
                stack.enter_context(self.take(build=True))
            yield

    @contextmanager
    def take_for_cpp(self) -> Iterator[None]:
        """Take a slot for a C++ build. The first precompiles the headers, and the others wait for it without a slot."""
        with self._first_build:
            if not self._has_headers:
                with self.take(build=True):
                    yield
                self._has_headers = True
                return
        with self.take(build=True):
            yield
