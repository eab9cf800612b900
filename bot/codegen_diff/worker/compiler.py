"""The compiler's state in a worker: loaded and pinned once, then made ready for each case."""

import random
import sys
import traceback

import torch

from codegen_diff.protocol import Launch
from codegen_diff.worker import gpu
from codegen_diff.worker.hooks import inductor, pins


def load(launch: Launch) -> None:
    gpu.after_torch()
    pins.pin(launch)
    if launch.warm and launch.target.gpu != "real":
        try:
            _warm_up()
        except Exception:  # The compiler may be what is under test. Its cases will say what is wrong with it.
            traceback.print_exc()
        inductor.reset()


def can_fork(launch: Launch) -> bool:
    return launch.target.gpu != "real" or not torch.cuda.is_initialized()


def begin_case(launch: Launch) -> None:
    # Only now: a process that has started OpenMP's threads cannot fork. Some of eager's choices follow this count.
    torch.set_num_threads(launch.target.threads)


def seed() -> None:
    """Small constants are inlined into kernels, so generated code depends on the seed."""
    random.seed(0)
    torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)


def _warm_up() -> None:
    """Compile a small graph, so that the lazy imports and tables of a first compile are paid for once."""

    def sample(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.softmax(torch.nn.functional.linear(x, weight).relu() * 2 + 1, dim=-1)

    device = "cuda" if gpu.is_virtual() else "cpu"
    with inductor.stopping_before_the_build(), torch.no_grad():
        torch.compile(sample)(torch.ones(4, 32, device=device), torch.ones(24, 32, device=device))
