"""Record what the server reads while it loads the compiler.

The tracer would add half again to that time, so it starts only afterwards. Up to then Python's audit events name the
files and folders, and the memory map names the native libraries. The compiler's fingerprint covers the rest.
Where the kernel cannot trace, the recording goes on, and tells which files each job opened.
"""

import os
import sys
from pathlib import Path
from typing import Any

from codegen_diff.records.protocol import Trace, source_of_bytecode
from codegen_diff.worker import loaders

_WATCHED = frozenset({"open", "os.listdir", "os.scandir"})


class Reads:
    def __init__(self) -> None:
        self._watched = _WATCHED
        self._opened: set[str] = set()
        self._listed: set[str] = set()
        sys.addaudithook(self._audit)

    def stop(self) -> None:
        """Leave the audit hook with nothing to watch, since it cannot be removed."""
        self._watched = frozenset()

    def so_far(self) -> Trace:
        """Return what has been read, which is nothing once the tracer has taken over."""
        if not self._watched:
            return Trace()
        maps = Path("/proc/self/maps").read_text(errors="replace")
        mapped = (line.split(maxsplit=5)[-1] for line in maps.splitlines())
        paths = {*self._opened, *(path for path in mapped if path.startswith("/") and ".so" in path)}
        paths = {*map(source_of_bytecode, paths)}
        # An overlay's folders are asked for one name at a time, which raises no event.
        return Trace(sorted(paths), sorted({*self._listed, *loaders.searched()}), opened=sorted(paths))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in self._watched and isinstance(arguments[0], (str, bytes, os.PathLike)):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            if event != "open":
                self._listed.add(path)
            elif arguments[2] & os.O_ACCMODE != os.O_WRONLY:
                self._opened.add(path)
