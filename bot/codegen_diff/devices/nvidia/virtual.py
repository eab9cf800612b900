"""Make torch and Triton take a virtual card for a real one."""

import ctypes

import torch
from triton.runtime import driver

from codegen_diff.devices import stream
from codegen_diff.devices.card import Card
from codegen_diff.devices.nvidia.driver import Driver
from codegen_diff.probing import find, override


def install(card: Card, runtime: ctypes.CDLL) -> None:
    start_torch(card, runtime)
    driver.set_active(Driver(card))


def start_torch(card: Card, runtime: ctypes.CDLL) -> None:
    """Start `torch.cuda` on the stand-in for CUDA's runtime."""
    # A real driver does not survive a fork, but the stand-in does. And the host's own cards must stay out of sight.
    setattr(*find("torch.cuda:_is_in_bad_fork"), lambda: False)
    setattr(*find("torch.cuda:_device_count_nvml"), lambda: 1)
    override("torch._utils_internal:max_clock_rate", lambda *_: card.clock_khz // 1000)  # It asks nvidia-smi.
    stream.install(ctypes.c_long.in_dll(runtime, "codegen_diff_launches"))
    torch.cuda.init()
