"""The compiler's state in a worker: loaded and pinned once, then made ready for each case."""

import os
import random
import sys
import traceback
from importlib import import_module

import torch

from codegen_diff.protocol import Launch
from codegen_diff.worker import gpu
from codegen_diff.worker.hooks import choices, get, inductor, pins

# What a first compile imports. On a real GPU that is all the warm-up there can be, since any compile starts CUDA.
_LAZY_MODULES = ("compile_fx", "graph", "scheduler", "select_algorithm", "codegen.cuda_combined_scheduling")


def load(launch: Launch) -> None:
    gpu.after_torch()
    pins.pin(launch)
    if launch.target.gpu == "real":
        gpu.require_a_driver()
    if launch.warm:
        try:
            if launch.target.gpu == "real":
                _import_ahead()
            else:
                _warm_up()
        except Exception:  # The compiler may be what is under test. Its cases will say what is wrong with it.
            traceback.print_exc()
        inductor.reset()


def can_fork(launch: Launch) -> bool:
    """A real driver does not survive a fork. torch marks the child of a process that has so much as counted cards."""
    if launch.target.gpu != "real" or not torch.backends.cuda.is_built():
        return True
    if (child := os.fork()) == 0:
        os._exit(torch.cuda._is_in_bad_fork())
    return os.waitpid(child, 0)[1] == 0


def begin_case() -> None:
    pins.start_threads()


def seed() -> None:
    """Small constants are inlined into kernels, so generated code depends on the seed."""
    random.seed(0)
    torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)


def _import_ahead() -> None:
    for name in _LAZY_MODULES:
        import_module(f"torch._inductor.{name}")
    get("triton.runtime.cache:triton_key")()  # It hashes all of Triton.


def _warm_up() -> None:
    """Compile a small graph, so that the lazy imports and tables of a first compile are paid for once."""

    def sample(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.softmax(torch.nn.functional.linear(x, weight).relu() * 2 + 1, dim=-1)

    device = "cuda" if gpu.is_virtual() else "cpu"
    with inductor.stopping_before_the_build(), choices.fixed(), torch.no_grad():
        torch.compile(sample)(torch.ones(4, 32, device=device), torch.ones(24, 32, device=device))
    if device == "cpu":  # The C++ compiler's flags need it. It takes 0.2 s, and searches the installed distributions.
        import_module("torch.utils.cpp_extension")
