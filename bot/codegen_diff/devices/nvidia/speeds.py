"""List the speeds of NVIDIA's cards, by their keys in `CARDS`. `benchmarks/calibrate.py` measures the H100's."""

from dataclasses import replace
from typing import Any

from codegen_diff.devices.speeds import Speeds

_H100 = Speeds(
    measured=True,
    launch_ns=1070.0,
    bytes_per_ns=3060.0,
    cache_bytes_per_ns=5600.0,
    cache_bytes=24.6e6,
    multiprocessors=132,
    cycles_per_ns=1.98,
    float32_lanes=128,
    float64_lanes=64,
    threads=2048,
    blocks=32,
    shared_memory=228 << 10,
    matmul_flops_per_ns={
        "half": 866e3,
        "tf32": 527e3,
        "float32": 53.2e3,
        "float64": 61.9e3,
        "float8": 1630e3,
        "int8": 1130e3,
    },
    portable_flops_per_ns=620e3,
    link_bytes_per_ns=450,
    host_bytes_per_ns=50,
)
# The data sheet of the H100 SXM: GB/s of memory, MB of L2 cache, and dense TFLOP/s.
_MEMORY, _CACHE = 3350, 50
_TERAFLOPS = {"half": 989, "tf32": 495, "float32": 67, "float64": 67, "float8": 1979, "int8": 1979}
# These cards reach each other over PCIe. Their matmul rates are those that accumulate in float32.
_ADA = {
    "float64_lanes": 2,
    "threads": 1536,
    "blocks": 24,
    "shared_memory": 100 << 10,
    "link_bytes_per_ns": 25,
    "host_bytes_per_ns": 25,
}


def scaled_from_h100(memory: int, cache: int, teraflops: dict[str, float], **others: Any) -> Speeds:
    """Assume that a card reaches the same share of its data sheet as the H100 does."""
    card = replace(_H100, measured=False, **others)
    cycles = card.multiprocessors * card.cycles_per_ns / (_H100.multiprocessors * _H100.cycles_per_ns)
    shares = {kind: rate / _TERAFLOPS[kind] for kind, rate in _H100.matmul_flops_per_ns.items()}
    return replace(
        card,
        bytes_per_ns=_H100.bytes_per_ns * memory / _MEMORY,
        cache_bytes_per_ns=max(cycles, memory / _MEMORY) * _H100.cache_bytes_per_ns,
        cache_bytes=_H100.cache_bytes * cache / _CACHE,
        matmul_flops_per_ns={kind: share * teraflops.get(kind, _TERAFLOPS[kind]) for kind, share in shares.items()},
    )


SPEEDS = {
    "a100": scaled_from_h100(
        2039,
        40,
        {"half": 312, "tf32": 156, "float32": 19.5, "float64": 19.5, "float8": 312, "int8": 624},
        multiprocessors=108,
        cycles_per_ns=1.41,
        float32_lanes=64,
        float64_lanes=32,
        shared_memory=164 << 10,
        portable_flops_per_ns=312e3,
        link_bytes_per_ns=300,
        host_bytes_per_ns=25,
    ),
    "h100": _H100,
    "h200": scaled_from_h100(4800, 60, {}),
    "b200": scaled_from_h100(
        7700,
        126,
        {"half": 2250, "tf32": 1100, "float32": 75, "float64": 37, "float8": 4500, "int8": 4500},
        multiprocessors=148,
        cycles_per_ns=1.965,
        portable_flops_per_ns=690e3,
        link_bytes_per_ns=900,
    ),
    "l4": scaled_from_h100(
        300,
        48,
        {"half": 121, "tf32": 60, "float32": 30.3, "float64": 0.47, "float8": 242, "int8": 242},
        multiprocessors=58,
        cycles_per_ns=2.04,
        portable_flops_per_ns=121e3,
        **_ADA,
    ),
    "rtx4090": scaled_from_h100(
        1008,
        72,
        {"half": 165, "tf32": 82.6, "float32": 82.6, "float64": 1.29, "float8": 330, "int8": 661},
        multiprocessors=128,
        cycles_per_ns=2.52,
        portable_flops_per_ns=165e3,
        **_ADA,
    ),
    "rtx5090": scaled_from_h100(
        1792,
        96,
        {"half": 210, "tf32": 105, "float32": 105, "float64": 1.64, "float8": 419, "int8": 838},
        multiprocessors=170,
        cycles_per_ns=2.407,
        portable_flops_per_ns=210e3,
        **_ADA | {"link_bytes_per_ns": 50, "host_bytes_per_ns": 50},
    ),
}
