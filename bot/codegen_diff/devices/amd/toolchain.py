"""Read a kernel's resources from what Triton's compiler for AMD's cards says of it."""

import re
from typing import Any, NamedTuple

from codegen_diff.devices.amd.cards import CDNA3
from codegen_diff.devices.amd.dialect import AMDGCN
from codegen_diff.devices.elf import code_digest
from codegen_diff.records.captures import Resources

ASSEMBLY = AMDGCN
LARGEST_BLOCK = 1024
OPTIONS = "triton.backends.amd.compiler:HIPOptions"
_SIMDS = 4
_LDS_UNIT = 512
_WAVES_A_SIMD = re.compile(r"(?m)^; Occupancy: (\d+)$")
# In MessagePack these bytes come before an unsigned number of so many bytes. A byte below 128 is the number itself.
_NUMBER_SIZES = {0xCC: 1, 0xCD: 2, 0xCE: 4}


class CodeObjectUsage(NamedTuple):
    registers: int
    """The vector registers of a thread, with those that accumulate matrix products."""
    scratch_words: int
    """Triton reports this as the spills. It also holds the stack frames of calls."""
    has_spills: bool


def usage(code_object: bytes) -> CodeObjectUsage:
    """Return what Triton would report once a real driver had loaded the kernel."""
    registers, scratch, spilt = (
        _noted(code_object, key) for key in (b".vgpr_count", b".private_segment_fixed_size", b".vgpr_spill_count")
    )
    return CodeObjectUsage(registers, scratch // 4, bool(spilt))


def resources(kernel: Any, config: str) -> Resources:
    """Read what a kernel needs. Spills are the 32-bit words of scratch memory, so not those kept in other registers."""
    used, metadata = usage(kernel.asm["hsaco"]), kernel.metadata
    waves = _WAVES_A_SIMD.search(kernel.asm[ASSEMBLY.stage])
    filled = occupancy(metadata.num_warps, int(waves[1]), metadata.shared) if waves else None
    code = code_digest(kernel.asm["hsaco"])
    return Resources(config, used.registers, used.scratch_words * used.has_spills, metadata.shared, filled, code)


def occupancy(warps: int, waves_a_simd: int, shared_memory: int) -> int:
    """Return the share of the wavefront slots that blocks of this size fill, in percent.

    `waves_a_simd` is the compiler's figure. It covers the registers and `waves_per_eu`, but not the LDS, which Triton
    asks for only at the launch.
    """
    lds = -(-shared_memory // _LDS_UNIT) * _LDS_UNIT
    blocks = min(waves_a_simd * _SIMDS // warps, CDNA3.shared_memory // max(1, lds))
    return round(100 * blocks * warps * CDNA3.warp_size / CDNA3.threads)


def largest_grid(metadata: Any) -> tuple[int, ...]:
    """Return HIP's limits. It counts the first axis in threads, and in 32 bits."""
    return (2**32 - 1) // (metadata.num_warps * metadata.target.warp_size), 1 << 16, 1 << 16


def _noted(code_object: bytes, key: bytes) -> int:
    """Read a number from the code object's metadata, in which each key follows a byte that holds its length."""
    at = code_object.index(bytes([0xA0 + len(key)]) + key) + 1 + len(key)
    size = _NUMBER_SIZES.get(code_object[at])
    return int.from_bytes(code_object[at + 1 : at + 1 + size], "big") if size else code_object[at]
