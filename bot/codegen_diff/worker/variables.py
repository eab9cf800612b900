"""Notice the environment variables that a project sets for the compiler.

torch reads most of them once, as it loads, and a worker has loaded it before any code of the project runs. So a job
reports them, and the controller repeats the job in a worker that was started with them.
"""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from codegen_diff.records.protocol import COMPILER_VARIABLE, HARMLESS_VARIABLE, THREAD_VARIABLES, Job, WorkerConfig

_COMPILERS = ("torch", "torchgen", "triton", "codegen_diff")
_READ_NATIVELY = re.compile(r"TORCH_(ALLOW|BLAS|CUDNN|LINALG|MKLDNN)_.*")

_looked_for: set[str] = set()
_initial: dict[str, str] = {}
_assigned: set[str] = set()


@contextmanager
def loading_the_compiler(config: WorkerConfig) -> Iterator[None]:
    """Note the variables that the compiler looks for in vain, since not all of them have its prefixes."""
    look_up = os._Environ.__getitem__

    def noting(environ: Any, name: str) -> Any:
        try:
            return look_up(environ, name)
        except KeyError:
            if _is_compiler(sys._getframe(1)):
                _looked_for.add(name)
            raise

    os._Environ.__getitem__ = noting  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        os._Environ.__getitem__ = look_up  # type: ignore[method-assign]
    # The project must find them unset, as it did when it set them. Native code still sees one thread, and so can fork.
    for name in {*config.variables, *THREAD_VARIABLES}:
        os.environ.pop(name, None)
    os.putenv("OMP_NUM_THREADS", "1")
    _looked_for.update(config.variables)


def watch() -> None:
    """Start to note the variables that are set, since the project's code runs from here on."""
    _initial.update(os.environ)
    sys.addaudithook(_audit)


def assigned() -> set[str]:
    return _assigned


def set_by_the_project(job: Job) -> dict[str, list[str]]:
    """Return the project's variables that the compiler reads as it loads, each value split at the side's root."""
    return {
        name: value.split(job.root)
        for name in sorted(_assigned)
        if name in _looked_for or COMPILER_VARIABLE.fullmatch(name) or _READ_NATIVELY.fullmatch(name)
        if name in THREAD_VARIABLES or not HARMLESS_VARIABLE.fullmatch(name)
        # A job's own folder is gone before another worker could use it.
        if (value := os.environ.get(name)) is not None and value != _initial.get(name) and job.folder not in value
    }


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "os.putenv" and not _is_compiler(sys._getframe(1)):
        _assigned.add(os.fsdecode(arguments[0]))


def _is_compiler(frame: FrameType | None) -> bool:
    """Return whether the nearest caller outside the standard library is the compiler, or the worker."""
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in sys.stdlib_module_names:
            return package in _COMPILERS
        frame = frame.f_back
    return False
