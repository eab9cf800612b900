"""The worker's half of timing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from codegen_diff.worker.subject import Subject, UnavailableError


@contextmanager
def prepare(subject: Subject) -> Iterator[Callable[[dict[str, Any]], dict[str, Any]]]:
    raise UnavailableError("timing is not implemented")
    yield
