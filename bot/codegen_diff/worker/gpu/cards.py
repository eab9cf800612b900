"""The figures of each virtual card, as CUDA reports them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    name: str
    major: int
    minor: int
    multiprocessors: int
    memory: int
    l2_cache: int
    shared_memory: int
    """The most that one block may ask for. A multiprocessor has 1 KiB more."""
    clock_khz: int
    memory_clock_khz: int
    memory_bus_bits: int


CARDS = {
    "a100": Card("NVIDIA A100-SXM4-80GB", 8, 0, 108, 85_097_971_712, 40 << 20, 166_912, 1_410_000, 1_593_000, 5120),
    "h100": Card("NVIDIA H100 80GB HBM3", 9, 0, 132, 85_017_493_504, 50 << 20, 232_448, 1_980_000, 2_619_000, 5120),
    "h200": Card("NVIDIA H200", 9, 0, 132, 150_109_880_320, 60 << 20, 232_448, 1_980_000, 3_201_000, 6016),
    "b200": Card("NVIDIA B200", 10, 0, 148, 191_503_007_744, 132_644_864, 232_448, 1_965_000, 3_996_000, 7680),
}
