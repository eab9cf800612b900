"""The GPU that a worker generates code for: none, a real one, or a virtual card.

A virtual card is a stand-in for CUDA's runtime (`library`), eager operators that run on the CPU (`stream`) and a driver
for Triton that compiles but does not launch (`driver`). So `torch.cuda` and `triton` work on it as they are.

A backend needs only this module, which imports torch no sooner than it must:

    with gpu.serving(subject):              around all of `capture` and `verify`
        gpu.is_virtual()                    nothing can run, so `verify` builds and says `built`
        gpu.target()                        Triton's `GPUTarget`
        gpu.resources(kernel, config)       of a `triton.compiler.CompiledKernel`
        gpu.not_computed(values, cause)     a kernel would have written these tensors
        gpu.approximate(reason)             the card itself might generate other code
        Capture(..., approximate=gpu.approximation())
"""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_diff.protocol import Launch
from codegen_diff.records import Resources
from codegen_diff.worker import machine
from codegen_diff.worker.gpu import library
from codegen_diff.worker.gpu.cards import CARDS, Card

if TYPE_CHECKING:
    from codegen_diff.worker.subject import Subject

# What CUDA's libraries say when they find no driver behind the stand-in.
_NO_DRIVER = re.compile(
    r"CUDA (driver )?error: .*|CU(BLAS|DNN|SOLVER|SPARSE|FFT|RAND)_(STATUS|INTERNAL)\w+|"
    r"undefined symbol: cu\w+|Can't find cu\w+|NVML_SUCCESS|NVML Shared Library|no way to run \S+"
)


@dataclass
class _State:
    card: Card | None = None
    runtime: ctypes.CDLL | None = None
    missing: str | None = None
    """Why there is no GPU."""
    reasons: dict[str, None] = field(default_factory=dict)


_state = _State()


def before_torch(launch: Launch) -> None:
    """Put a virtual card in place, or note why it cannot be."""
    name = launch.target.gpu
    if name == "none":
        _state.missing = "it needs a GPU, and --gpu is none"
    elif name != "real":
        try:
            _state.runtime, _state.card = library.load(CARDS[name], Path(launch.keep)), CARDS[name]
        except library.NoCardError as error:
            _state.missing = str(error)
            os.environ["CUDA_VISIBLE_DEVICES"] = ""


def after_torch() -> None:
    if _state.card and _state.runtime:
        from codegen_diff.worker.gpu import virtual

        virtual.install(_state.card, ctypes.c_long.in_dll(_state.runtime, "codegen_diff_launches"))


def require_a_driver() -> None:
    """End the worker unless the real GPU starts. A child tries it, since CUDA does not survive a fork."""
    import torch

    if not torch.backends.cuda.is_built():
        return
    if (child := os.fork()) == 0:
        try:
            torch.cuda.init()
            torch.cuda.synchronize()
        except Exception as error:
            machine.abort(machine.gpu_fault(error))
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise machine.gpu_fault(RuntimeError(f"starting its driver ended with status {status}"))


def is_virtual() -> bool:
    return _state.card is not None


@contextmanager
def serving(subject: "Subject") -> Iterator[None]:
    """Skips a CUDA case, with the reason, if there is no GPU or the case does what a virtual one cannot."""
    import torch

    from codegen_diff.worker.subject import UnavailableError

    if subject.case.device == "cuda" or subject.case.backend in ("triton", "nvfuser"):
        if _state.missing:
            raise UnavailableError(_state.missing)
        if not torch.backends.cuda.is_built():
            raise UnavailableError("it needs a CUDA build of torch, and this one has no CUDA")
    try:
        yield
    except Exception as error:
        if is_virtual() and (found := _NO_DRIVER.search(str(error))):
            raise UnavailableError(f"it needs a real GPU: on a virtual one it ends with {found[0]!r}") from error
        raise


def target() -> Any:
    from triton.runtime import driver

    return driver.active.get_current_target()


def resources(kernel: Any, config: str) -> Resources:
    """Read from the machine code, so a virtual card and a real one give the same.

    Spills are in 32-bit words. Triton's own figure also counts arrays that the code asks for, as every sine does.
    """
    from codegen_diff.worker.gpu.driver import local_arrays, usage

    registers, words = usage(kernel.asm["cubin"])
    declared = local_arrays(kernel.asm["ptx"]) if "ptx" in kernel.asm else kernel.metadata.local_arrays
    return Resources(config, registers, max(0, words - declared), kernel.metadata.shared)


def not_computed(values: Any, cause: str) -> None:
    """If host code later reads a tensor in `values`, the capture is approximate. `cause`: "the Triton kernel add"."""
    if is_virtual():
        from codegen_diff.worker.gpu import stream

        stream.doubt(values, cause)


def approximate(reason: str) -> None:
    """`reason` is a sentence. On a real GPU it is ignored."""
    if is_virtual():
        _state.reasons[reason] = None


@contextmanager
def unobserved() -> Iterator[None]:
    """A value that is read within the block does not reach the case, so it cannot make the capture approximate."""
    reasons = dict(_state.reasons)
    yield
    _state.reasons.clear()
    _state.reasons.update(reasons)


def approximation() -> str | None:
    return " ".join(list(_state.reasons)[:3]) or None
