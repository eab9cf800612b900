"""Hook Triton's compiler for NVIDIA's cards, and read a kernel's resources from its machine code."""

import hashlib
import re
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
import triton

from codegen_diff.devices.elf import code_digest
from codegen_diff.devices.nvidia import dialect, ptx
from codegen_diff.devices.nvidia.occupancy import multiprocessor_of, occupancy
from codegen_diff.probing import all_wrapped, find, probe, wrap_for_good
from codegen_diff.records.captures import Resources
from codegen_diff.records.machine_code import Instructions, MachineCode

ASSEMBLY = dialect.PTX
OPTIONS = "triton.backends.nvidia.compiler:CUDAOptions"
_BACKEND = "triton.backends.nvidia.compiler:CUDABackend"
_READER = hashlib.sha256(Path(ptx.__file__).read_bytes()).hexdigest()
_USAGE = re.compile(r"REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)")
_LOCAL_ARRAY = re.compile(r"__local_depot\d+\[(\d+)\]")


class Usage(NamedTuple):
    registers: int
    local_words: int
    """Triton reports this as the spills."""
    static_shared_memory: int
    """From capability 9.0 on, it includes what the system reserves, unless the kernel uses no shared memory at all."""


@lru_cache(maxsize=256)
def usage(cubin: bytes, *only: str) -> Usage:
    """Return what Triton would report once a real driver had loaded the kernel. `only` names one of several."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        flags = ["-res-usage", *(word for name in only for word in ("-fun", name))]
        listed = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, *flags, file.name], text=True)
    registers, stack, shared, local = max(tuple(map(int, figures)) for figures in _USAGE.findall(listed))
    return Usage(registers, (stack + local) // 4, shared)


def local_arrays(text: str) -> int:
    """Return the size of a kernel's local arrays in 32-bit words. A stack frame is a whole number of 64-bit ones."""
    return sum(-(-int(size) // 8) * 2 for size in _LOCAL_ARRAY.findall(text))


def resources(kernel: Any, config: str) -> Resources:
    """Read what a kernel needs from its machine code, so a virtual card and a real one give the same.

    Spills are in 32-bit words. Triton's own figure also counts arrays that the code asks for, as every sine does.
    """
    registers, words, static = usage(kernel.asm["cubin"])
    declared = local_arrays(kernel.asm["ptx"]) if "ptx" in kernel.asm else kernel.metadata.local_arrays
    device = torch.cuda.get_device_properties()
    multiprocessor = multiprocessor_of(device)
    if static and device.major >= 9:
        static -= multiprocessor.reserved_shared_memory
    # Triton has added the warps of any specialised partitions to `num_warps` by now.
    filled = occupancy(multiprocessor, kernel.metadata.num_warps, registers, static + kernel.metadata.shared)
    code = code_digest(kernel.asm["cubin"])
    return Resources(config, registers, max(0, words - declared), kernel.metadata.shared, filled, code)


def largest_grid(metadata: Any) -> tuple[int, ...]:
    """Return the most blocks that each axis may have. CUDA's limits are the same for every kernel."""
    return 2**31 - 1, 65535, 65535


def entry_resources(cubin: bytes, entry: str, text: str, config: str, threads: int, shared_memory: int) -> Resources:
    """Do as `resources` does for a kernel that Triton did not compile. `shared_memory` is what its launch asks for."""
    registers, words, static = usage(cubin, entry)
    device = torch.cuda.get_device_properties()
    multiprocessor = multiprocessor_of(device)
    shared_memory += static - multiprocessor.reserved_shared_memory * bool(static and device.major >= 9)
    filled = occupancy(multiprocessor, -(-threads // multiprocessor.warp_size), registers, shared_memory)
    return Resources(config, registers, max(0, words - local_arrays(text)), shared_memory, filled)


def machine_code(kernel: Any, used: Resources, configs: list[dict[str, int]]) -> MachineCode:
    """Describe a kernel that was built with the first of `configs`."""
    found = ptx.figures(kernel.asm["ptx"]) if "ptx" in kernel.asm else kernel.metadata.figures
    once, *loops = (Instructions(**counts) for counts in (found["once"], *found["loops"]))
    needs, widths = (used.registers, used.spills, used.shared_memory), (found["load_bits"], found["store_bits"])
    return MachineCode(configs[0], *needs, *widths, once, tuple(loops), configs[1:])


def keeping_figures() -> AbstractContextManager[None]:
    """Copy what is read from the PTX into each kernel's metadata, so that the PTX can be dropped.

    The reader's source joins Triton's cache key, so a binary with the figures of another release is never found.
    """

    def note(original: Callable[..., Any], backend: Any, text: str, metadata: Any, *args: Any) -> Any:
        metadata |= {"local_arrays": local_arrays(text), "figures": ptx.figures(text)}
        return original(backend, text, metadata, *args)

    def key(original: Callable[..., Any], backend: Any) -> str:
        return f"{original(backend)}-{_READER}"

    return all_wrapped([(find(f"{_BACKEND}.make_cubin"), note), (find(f"{_BACKEND}.hash"), key)])


def keep_host_modules(folder: str) -> None:
    """Cache the C modules that Triton builds for a real GPU's driver and launchers. Each build takes seconds."""

    def build_once(build: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with triton.knobs.cache.scope():
            triton.knobs.cache.dir = folder
            return build(*args, **kwargs)

    if target := probe(*(f"triton.backends.nvidia.driver:compile_module_from_{kind}" for kind in ("file", "src"))):
        wrap_for_good([(target, build_once)])
