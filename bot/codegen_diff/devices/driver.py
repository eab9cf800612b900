"""With this driver Triton compiles for a virtual card, and launches nothing unless results are checked."""

from collections.abc import Callable
from typing import Any

import torch

from codegen_diff.devices import stream
from codegen_diff.devices.card import Card
from codegen_diff.devices.emulation import emulator
from codegen_diff.devices.interpreter.launch import InterpretedKernel

LargestGrid = Callable[[Any], tuple[int, ...]]
"""It takes a kernel's metadata, and returns the most blocks that each axis may have."""

_LAUNCH_SETTINGS = 6
"""A stream, a function, two kinds of metadata and two hooks come between a launch's grid and its arguments."""
_launch = torch._disable_dynamo(emulator.launch)


class Utils:
    """Each vendor adds `load_binary`, which returns two handles, the registers, the spills and the largest block."""

    def __init__(self, card: Card) -> None:
        self.card = card

    def get_device_properties(self, device: int) -> dict[str, Any]:
        return {
            "max_shared_mem": self.card.shared_memory,
            "max_num_regs": self.card.multiprocessor.registers,
            "multiprocessor_count": self.card.multiprocessors,
            "warpSize": self.card.multiprocessor.warp_size,
            "sm_clock_rate": self.card.clock_khz,
            "mem_clock_rate": self.card.memory_clock_khz,
            "mem_bus_width": self.card.memory_bus_bits,
        }

    def unload_module(self, module: int) -> None:
        """Nothing was loaded."""


class _Launcher:
    def __init__(self, source: Any, metadata: Any, largest_grid: tuple[int, ...]) -> None:
        self._kernel, self._largest_grid = InterpretedKernel(source, metadata), largest_grid

    def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
        arguments = rest[_LAUNCH_SETTINGS:]
        if not (stream.supervisors and _launch(self._kernel, (x, y, z), arguments, self._largest_grid)):
            # A tensor descriptor keeps its tensor as `base`.
            tensors = [getattr(value, "base", value) for value in arguments]
            stream.taint(tensors, f"the Triton kernel {self._kernel.name}")


class VirtualDriver:
    """Mix this in before a vendor's driver. It skips that driver's constructor, which builds against the real one."""

    def __init__(self, target: Any, utils: Utils, largest_grid: LargestGrid) -> None:
        self._target = target
        self.utils = utils
        self.launcher_cls = lambda source, metadata: _Launcher(source, metadata, largest_grid(metadata))
        self.get_device_capability = torch.cuda.get_device_capability
        self.get_current_device = torch.cuda.current_device
        self.set_current_device = torch.cuda.set_device
        self.get_current_stream = lambda device=None: 0

    def get_current_target(self) -> Any:
        return self._target

    def get_benchmarker(self) -> Callable[..., Any]:
        def tie(call: Callable[[], Any], quantiles: list[float] | None = None, **_: Any) -> Any:
            with emulator.not_launching():
                call()
            return [1.0] * len(quantiles) if quantiles else 1.0

        return tie
