"""One module a backend. Each is imported only when a case needs it."""

from importlib import import_module
from typing import Protocol, cast

from codegen_diff.records import Capture, Verification
from codegen_diff.worker.subject import Subject


class Backend(Protocol):
    """What a backend's module defines. An error that either function raises makes the case `broken`."""

    def capture(self, subject: Subject) -> Capture:
        """Generate the case's code without building it. Raises `UnavailableError` if the generator is missing."""

    def verify(self, subject: Subject) -> Verification:
        """Build the case's code and, where it can run here, compare it with eager."""


def load(name: str) -> Backend:
    return cast(Backend, import_module(f"{__name__}.{name.replace('-', '_')}"))
