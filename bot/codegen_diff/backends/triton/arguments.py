"""Say what a launch gives its kernel, in terms that are the same on both sides and hold no tensor."""

import weakref
from collections.abc import Iterable
from typing import Any

import torch

from codegen_diff.backends.triton.hooks.watching import KernelLaunch
from codegen_diff.devices.interpreter.launch import InterpretedKernel
from codegen_diff.harness.inputs import InputTracker, scalar
from codegen_diff.harness.timeline import memory
from codegen_diff.records.captures import Binding

_MOST_WRITES = 32
"""Writes are counted up to here, so that the launches of a long loop come to read alike."""


def flat(launch: KernelLaunch) -> dict[str, Any]:
    """Return the arguments as the compiled kernel takes them: without constants, and with tuples taken apart."""
    return InterpretedKernel(launch.kernel.src, launch.kernel.metadata).arguments(list(launch.arguments.values()))


def tensors(launch: KernelLaunch) -> dict[str, torch.Tensor]:
    return {name: value for name, value in flat(launch).items() if memory.is_dense(value)}


def numbers(launch: KernelLaunch) -> dict[str, int | float]:
    """Return the scalar arguments, also those that the kernel is specialised for."""
    given, constants = {**launch.arguments, **flat(launch)}, launch.constants
    return {name: value for name, value in given.items() if isinstance(value, (int, float)) and name not in constants}


def shapes(launch: KernelLaunch) -> str:
    return ", ".join("x".join(map(str, tensor.shape)) for tensor in tensors(launch).values())


class Binder:
    """This binds a launch's arguments by position.

    It counts the launches that have written to each tensor. So two launches that depend on each other cannot change
    places unseen, and two that do not can.
    """

    def __init__(self, inputs: InputTracker) -> None:
        self._inputs = inputs
        self._writes: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def bind(self, launch: KernelLaunch) -> dict[str, Binding]:
        bindings = {}
        for position, value in enumerate(flat(launch).values()):
            if isinstance(value, (int, float)):
                bindings[f"argument {position}"] = scalar(value)
            elif memory.is_dense(value):
                bindings[f"argument {position}"] = self._inputs.find_memory(value)
                if value.storage_offset():
                    bindings[f"the offset of argument {position}"] = scalar(value.storage_offset())
                if writes := self._writes.get(value.untyped_storage()):
                    bindings[f"the number of earlier writes to argument {position}"] = scalar(writes)
        return bindings

    def wrote(self, written: Iterable[torch.Tensor]) -> None:
        for storage in {tensor.untyped_storage() for tensor in written}:
            self._writes[storage] = min(_MOST_WRITES, self._writes.get(storage, 0) + 1)
