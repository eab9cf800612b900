"""Define the figures of a virtual card, as its driver reports them."""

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
