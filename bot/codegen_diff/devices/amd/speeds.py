"""List the speeds of AMD's cards, by their keys in `CARDS`. None was measured."""

from codegen_diff.devices.amd.cards import CDNA3
from codegen_diff.devices.nvidia.speeds import scaled_from_h100

SPEEDS = {
    "mi300x": scaled_from_h100(
        5300,
        256,  # The Infinity Cache. Each die's own L2 cache serves only that die.
        {"half": 1307.4, "tf32": 653.7, "float32": 163.4, "float64": 163.4, "float8": 2614.9, "int8": 2614.9},
        multiprocessors=304,
        cycles_per_ns=2.1,
        float32_lanes=128,  # Packed instructions take two values in each of 64 lanes.
        float64_lanes=64,
        threads=CDNA3.threads,
        blocks=CDNA3.blocks,
        shared_memory=CDNA3.shared_memory,
        portable_flops_per_ns=820e3,
        link_bytes_per_ns=448,
    ),
}
