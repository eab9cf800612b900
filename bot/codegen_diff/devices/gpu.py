"""Set up the GPU that this worker generates code for: none, a real one, or a virtual card.

A virtual card is a stand-in for the vendor's runtime, eager operators that run on the CPU (`stream`), and a driver for
Triton that compiles but does not launch. So `torch.cuda` and `triton` work on it as they are. The stand-in must be
loaded before torch, so this module imports torch no sooner than it must.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from codegen_diff import devices
from codegen_diff.devices import machine
from codegen_diff.errors import UnavailableError


@dataclass
class _State:
    name: str = "none"
    runtime: Any = None
    """The stand-in, if the card is virtual."""
    missing: str | None = None
    """The reason why there is no GPU."""


_state = _State()


def before_torch(name: str, keep: Path) -> None:
    """Put a virtual card in place, or note why it cannot be."""
    _state.name = name
    if name == "none":
        _state.missing = "it needs a GPU, and --gpu is none"
    elif name != "real":
        try:
            _state.runtime = _of_vendor("library").load(devices.CARDS[name], keep)
        except UnavailableError as error:
            _state.missing = str(error)
            os.environ.update(devices.vendor(name).variables("none"))


def after_torch() -> None:
    if is_virtual():
        _of_vendor("virtual").install(devices.CARDS[_state.name], _state.runtime)


@contextmanager
def trying_a_real_card(keep: Path) -> Iterator[None]:
    """Start a real card while the block runs, and end the worker if it does not start."""
    child = _try_the_driver(keep) if _is_real() else None
    yield
    if child and (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])):
        raise machine.gpu_fault(RuntimeError(f"starting its driver ended with status {status}"))


def is_virtual() -> bool:
    return _state.runtime is not None


def is_present() -> bool:
    return not _state.missing and (is_virtual() or _is_real())


def toolchain() -> Any:
    return _of_vendor("toolchain")


def can_fork() -> bool:
    """Return whether a child could use the GPU. torch forbids that once a process has so much as counted real cards."""
    import torch

    if not _is_real():
        return True
    if (child := os.fork()) == 0:
        os._exit(torch.cuda._is_in_bad_fork())
    return os.waitpid(child, 0)[1] == 0


def require(any_vendor: bool = False) -> None:
    """Skip the case, with the reason, if there is no GPU that its compiler can generate code for."""
    if not is_present():
        raise UnavailableError(_state.missing or "it needs a CUDA build of torch, and this one has no CUDA")
    if not any_vendor and (reason := why_only_hand_written()):
        raise UnavailableError(reason)


def why_only_hand_written() -> str | None:
    """Return the reason, if torch cannot generate code for this card."""
    if not (is_virtual() and (lack := devices.vendor(_state.name).TORCH_LACKS)):
        return None
    return f"a virtual {_state.name.upper()} takes only hand-written Triton kernels, since {lack}"


@contextmanager
def skipping_what_needs_hardware() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if reason := why_it_needs_hardware(error):
            raise UnavailableError(reason) from error
        raise


def why_it_needs_hardware(error: BaseException) -> str | None:
    """Return the reason to skip a case, if `error` comes from what a virtual card lacks."""
    found = _of_vendor("library").NO_DRIVER.search(str(error)) if is_virtual() else None
    return f"it needs a real GPU: on a virtual one it ends with {found[0]!r}" if found else None


def _of_vendor(file: str) -> Any:
    return import_module(f"{devices.vendor(_state.name).__name__}.{file}")


def _is_real() -> bool:
    import torch

    return _state.name == "real" and bool(torch.backends.cuda.is_built())


def _try_the_driver(keep: Path) -> int:
    """Start the real GPU in a child, since CUDA does not survive a fork. Return the child's id."""
    import torch

    if child := os.fork():
        return child
    try:
        torch.cuda.init()
        torch.cuda.synchronize()
    except Exception as error:
        machine.abort(machine.gpu_fault(error))
    with suppress(Exception):  # Each of the first cases would build Triton's driver. They will say what is wrong.
        toolchain().keep_host_modules(str(keep / "triton"))
        import_module("triton").runtime.driver.active.get_current_target()
    os._exit(0)
