"""Read what native code prints."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def overhearing(descriptor: int) -> Iterator[Callable[[], str]]:
    """Gives a function that returns what was written to the file descriptor so far. It goes to the log afterwards."""
    with tempfile.TemporaryFile() as file:

        def heard() -> bytes:
            return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)

        log = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield lambda: heard().decode(errors="replace")
        finally:
            os.dup2(log, descriptor)
            os.close(log)
            os.write(descriptor, heard())
