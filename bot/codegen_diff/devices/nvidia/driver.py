"""Answer for NVIDIA's driver, as Triton asks it."""

from typing import Any

from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver

from codegen_diff.devices.card import Card
from codegen_diff.devices.driver import Utils, VirtualDriver
from codegen_diff.devices.nvidia.occupancy import LARGEST_BLOCK, warps_by_registers
from codegen_diff.devices.nvidia.toolchain import largest_grid, usage


class _Utils(Utils):
    def load_binary(self, name: str, cubin: bytes, *_: Any) -> tuple[int, int, int, int, int]:
        used = usage(cubin)
        warps = warps_by_registers(self.card.multiprocessor, used.registers)
        return 1, 1, used.registers, used.local_words, min(LARGEST_BLOCK, warps * 32)


class Driver(VirtualDriver, CudaDriver):  # type: ignore[misc]
    def __init__(self, card: Card) -> None:
        super().__init__(GPUTarget("cuda", card.major * 10 + card.minor, 32), _Utils(card), largest_grid)
