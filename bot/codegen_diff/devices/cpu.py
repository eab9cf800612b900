"""List the instruction sets that CPU code can be generated for, and find whether this host runs them."""

import platform
from functools import cache
from pathlib import Path

CPU_ISAS = {"x86_64": ("avx2", "avx512", "none"), "aarch64": ("neon", "none")}.get(platform.machine(), ("none",))


def host_runs(cpu_isa: str) -> bool:
    needed = {"avx2": {"avx2", "fma"}, "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}}
    return needed.get(cpu_isa, set()) <= cpu_features()


@cache
def cpu_features() -> set[str]:
    with Path("/proc/cpuinfo").open() as info:
        line = next((line for line in info if line.startswith(("flags", "Features"))), "")
    return set(line.partition(":")[2].split())


def variables(cpu_isa: str) -> dict[str, str]:
    """Return the environment in which eager operators use that instruction set, and no later one."""
    onednn = {"avx2": "AVX2", "avx512": "AVX512_CORE"}.get(cpu_isa)
    return {"ATEN_CPU_CAPABILITY": cpu_isa, "ONEDNN_MAX_CPU_ISA": onednn} if onednn and host_runs(cpu_isa) else {}
