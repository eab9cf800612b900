"""Make torch's CUDA wheel answer as its ROCm build would, and Triton compile for an AMD card."""

import ctypes
from typing import Any

import torch
from triton.backends.amd.driver import HIPDriver
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from codegen_diff.devices.amd.cards import AmdCard
from codegen_diff.devices.amd.toolchain import LARGEST_BLOCK, largest_grid, usage
from codegen_diff.devices.driver import Utils, VirtualDriver
from codegen_diff.devices.nvidia.virtual import start_torch
from codegen_diff.probing import get, override

_HIP, _ROCM = "7.1.25424", "7.1.0"


class _Utils(Utils):
    card: AmdCard

    def get_device_properties(self, device: int) -> dict[str, Any]:
        return super().get_device_properties(device) | {
            "arch": self.card.architecture,
            "max_threads_per_sm": self.card.multiprocessor.threads,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, code_object: bytes, *_: Any) -> tuple[int, int, int, int, int]:
        used = usage(code_object)
        return 1, 1, used.registers, used.scratch_words, LARGEST_BLOCK


class _Driver(VirtualDriver, HIPDriver):  # type: ignore[misc]
    def __init__(self, card: AmdCard) -> None:
        target = GPUTarget("hip", card.architecture.partition(":")[0], card.multiprocessor.warp_size)
        super().__init__(target, _Utils(card), largest_grid)


def install(card: AmdCard, runtime: ctypes.CDLL) -> None:
    torch.version.hip, torch.version.cuda = _HIP, None
    override("torch.version:rocm", _ROCM)
    override("torch.cuda:_device_count_amdsmi", lambda: 1)
    # Under HIP a fake tensor starts the card with an operator, which would make a fake tensor in its turn.
    override("torch._subclasses.fake_tensor:init_gpu_context", lambda _: None)
    start_torch(card, runtime)
    properties = get("torch._C:_CudaDeviceProperties")
    properties.gcnArchName = card.architecture
    properties.shared_memory_per_block = card.shared_memory
    driver.set_active(_Driver(card))
