"""Tell a fault of the machine from a failure of the case, and end the job when it is the machine's."""

import errno
import os
import re
import shlex
import signal
import socket
import subprocess
import sysconfig
from collections.abc import Iterator
from typing import NoReturn

from codegen_diff.errors import MachineError
from codegen_diff.records.protocol import send

_FREE_SPACE = "Free some space, or move TMPDIR or --cache-dir."
_FEWER_JOBS = "Lower --jobs, or give the machine more memory."
_FIX_THE_GPU = "Mend the GPU or its driver, or pass --gpu h100 for a virtual card or --gpu none."
_FIXES = {
    errno.ENOSPC: _FREE_SPACE,
    errno.EDQUOT: _FREE_SPACE,
    errno.EFBIG: "Raise the limit on a file's size, `ulimit -f`.",
    errno.EIO: "Check the disk.",
    errno.EMFILE: "Raise the limit on open files, `ulimit -n`.",
    errno.ENFILE: "Lower --jobs, or raise the system's limit on open files.",
}
# A compiler or native code has no exception of Python's to raise, so these faults arrive as text.
_IN_TEXT = {
    **{os.strerror(number): _FIXES[number] for number in (errno.ENOSPC, errno.EDQUOT)},
    "File size limit exceeded": _FIXES[errno.EFBIG],
    "Killed signal terminated program": _FEWER_JOBS,
    "Terminated signal terminated program": _FEWER_JOBS,
    "unable to execute command: Killed": _FEWER_JOBS,
    "can't start new thread": "Lower --jobs, or raise the limit on processes.",
    "Failed to find C compiler": "Install gcc, or set CC to another compiler.",
}
_LINE_OF_FAULT = re.compile(f".{{0,200}}({'|'.join(_IN_TEXT)}).*")
# In cudaError_t these mean an old driver, a busy card, no card, an ECC error, an unready system, and two mismatches.
_GPU_ERRORS = frozenset({35, 46, 100, 214, 802, 803, 804})

_channel: socket.socket | None = None


def report_to(channel: socket.socket) -> None:
    """Name the channel on which this process reports a fault."""
    global _channel
    _channel = channel


def abort(fault: MachineError) -> NoReturn:
    """Report `fault` and exit. That needs no disk, and no handler in the compiler or the project can swallow it."""
    assert _channel
    try:
        send(_channel, {"fault": fault.cause[:2000], "fix": fault.fix})
    finally:
        os._exit(1)


def abort_if_at_fault(error: BaseException) -> None:
    """Return only if neither `error` nor any error that led to it is the machine's."""
    for each in chain(error):
        if fault := _fault(each):
            abort(fault)


def gpu_fault(error: BaseException) -> MachineError:
    return MachineError(f"The GPU cannot be used: {_summary(error)}", _FIX_THE_GPU)


def chain(error: BaseException) -> Iterator[BaseException]:
    """Yield `error` and every error that led to it."""
    waiting: list[object] = [error]
    seen = set()
    while waiting:
        if isinstance(each := waiting.pop(), BaseException) and id(each) not in seen:
            seen.add(id(each))
            yield each
            waiting += [each.__cause__, each.__context__, vars(each).get("inner_exception")]
            waiting += each.exceptions if _is(each, "BaseExceptionGroup") else []  # type: ignore[attr-defined]


def _fault(error: BaseException) -> MachineError | None:
    if isinstance(error, MachineError):
        return error
    if isinstance(error, OSError) and error.errno in _FIXES:
        return MachineError(_summary(error), _FIXES[error.errno])
    if isinstance(error, OSError) and error.errno in (errno.EAGAIN, errno.ENOMEM) and _was_forking(error):
        return MachineError(f"No process can be started: {error.strerror}.", _FEWER_JOBS)
    if isinstance(error, subprocess.CalledProcessError) and -error.returncode in (signal.SIGKILL, signal.SIGTERM):
        return MachineError(f"A program that the case started was killed: {_summary(error)}", _FEWER_JOBS)
    if _is(error, "AcceleratorError") and getattr(error, "error_code", None) in _GPU_ERRORS:
        return gpu_fault(error)
    if _is(error, "InvalidCxxCompiler"):
        return _no_cxx("")
    if _is(error, "CppCompileError") and (complaint := _cxx_complaint()):
        return _no_cxx(f"\n{complaint}")
    if not isinstance(error, AssertionError) and (found := _LINE_OF_FAULT.search(_text(error))):
        return MachineError(found[0].strip(), _IN_TEXT[found[1]])
    return None


def _is(error: BaseException, name: str) -> bool:
    """Test an error's class by its name, without importing it: torch may be what failed to load."""
    return any(kind.__name__ == name for kind in type(error).__mro__)


def _was_forking(error: BaseException) -> bool:
    frames = error.__traceback__
    while frames and frames.tb_next:
        frames = frames.tb_next
    return bool(frames and frames.tb_frame.f_globals.get("__name__") == "subprocess")


def _text(error: BaseException) -> str:
    try:
        return str(error)[-20_000:]
    except Exception:
        return ""


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {_text(error).strip().partition(os.linesep)[0]}"


def _cxx_complaint() -> str | None:
    """Return what the C++ compiler says, if it cannot even build an empty extension with OpenMP."""
    includes = [f"-I{sysconfig.get_path('include', scheme)}" for scheme in ("posix_prefix", "posix_user")]
    command = [*shlex.split(cxx()), *includes, "-xc++", "-", "-shared", "-fPIC", "-fopenmp", "-o", os.devnull]
    source = "#include <Python.h>\n#include <omp.h>\n#include <cmath>\n"
    try:
        done = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace")
    except OSError as error:
        return _summary(error)
    return (done.stderr.strip()[-500:] or f"It exits with status {done.returncode}.") if done.returncode else None


def cxx() -> str:
    return os.environ.get("CXX", "g++")


def _no_cxx(detail: str) -> MachineError:
    return MachineError(
        f"There is no working C++ compiler ({cxx()}), and one is needed to build kernels.{detail}",
        "Install g++ and Python's headers, set CXX to another compiler, or pass --verify none.",
    )
