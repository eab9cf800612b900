"""Give a test the random numbers that it would get if it set up all its fixtures itself, straight after the seed."""

import random
import sys
from collections.abc import Callable
from functools import partial

import torch

from codegen_diff.harness.subject import seed

_restoring: list[Callable[[], object]] = []


def pause() -> None:
    """Note each generator's state. Before `resume`, a file's import may draw numbers, and a fork seeds `random`."""
    _restoring[:] = [
        partial(random.setstate, random.getstate()),
        partial(torch.manual_seed, torch.initial_seed()),
        partial(torch.set_rng_state, torch.get_rng_state()),
    ]
    if torch.cuda.is_initialized():
        _restoring.append(partial(torch.cuda.set_rng_state, torch.cuda.get_rng_state()))
    if numpy := sys.modules.get("numpy"):
        _restoring.append(partial(numpy.random.set_state, numpy.random.get_state()))


def resume() -> None:
    seed()
    for restore in _restoring:
        restore()
