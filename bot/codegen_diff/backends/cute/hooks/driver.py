"""Answer for a virtual card what CuTe DSL, and projects that use it, ask through `cuda.bindings`.

Those bindings look each function up in the real driver, so they never reach the stand-in for CUDA's runtime.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch

from codegen_diff.errors import UnavailableError
from codegen_diff.probing import override

# Each of torch's properties of a device stands under its value in `CUdevice_attribute`, which `cudaDeviceAttr` shares.
_PROPERTIES = {
    8: "shared_memory_per_block",
    10: "warp_size",
    16: "multi_processor_count",
    38: "L2_cache_size",
    39: "max_threads_per_multi_processor",
    75: "major",
    76: "minor",
    81: "shared_memory_per_multiprocessor",
    82: "regs_per_multiprocessor",
    97: "shared_memory_per_block_optin",
}


def attribute(number: int) -> int:
    if number not in _PROPERTIES:
        raise UnavailableError(f"it needs a real GPU: a virtual one lacks the device attribute {number}")
    return int(getattr(torch.cuda.get_device_properties(), _PROPERTIES[number]))


def install() -> None:
    driver, runtime = import_module("cuda.bindings.driver"), import_module("cuda.bindings.runtime")
    major, minor = map(int, torch.version.cuda.split(".")[:2])
    of_driver: dict[str, Callable[..., tuple[Any, ...]]] = {
        "cuInit": lambda flags: (),
        "cuDriverGetVersion": lambda: (1000 * major + 10 * minor,),
        "cuDeviceGetCount": lambda: (1,),
        "cuDeviceGet": lambda ordinal: (driver.CUdevice(ordinal),),
        "cuDeviceGetAttribute": lambda which, device: (attribute(int(which)),),
        "cuCtxGetCurrent": lambda: (driver.CUcontext(1),),
        "cuCtxGetDevice": lambda: (driver.CUdevice(0),),
    }
    of_runtime: dict[str, Callable[..., tuple[Any, ...]]] = {
        "cudaGetDeviceCount": lambda: (1,),
        "cudaGetDevice": lambda: (0,),
        "cudaLibraryUnload": lambda library: (),
    }
    for module, success, answers in (
        (driver, driver.CUresult(0), of_driver),
        (runtime, runtime.cudaError_t(0), of_runtime),
    ):
        for name, answer in answers.items():
            setattr(module, name, partial(_succeed, success, answer))
    override("cutlass.utils:HardwareInfo.get_max_active_clusters", _clusters)


def _succeed(success: Any, answer: Callable[..., tuple[Any, ...]], *args: Any) -> tuple[Any, ...]:
    return success, *answer(*args)


def _clusters(hardware: Any, cluster_size: int, stream: Any = None) -> int:
    """A real card may hold a few less, since no cluster spans two of its groups of multiprocessors."""
    return int(torch.cuda.get_device_properties().multi_processor_count) // cluster_size
