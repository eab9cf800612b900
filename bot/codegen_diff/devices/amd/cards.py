"""List AMD's cards. A compute unit is a multiprocessor, its LDS is the shared memory, and a wavefront is a warp."""

from dataclasses import dataclass

from codegen_diff.devices.card import Card, Multiprocessor

# HIP reports 64 Ki registers for it, which is half of its register file.
CDNA3 = Multiprocessor(threads=2048, blocks=32, shared_memory=64 << 10, warp_size=64)


@dataclass(frozen=True)
class AmdCard(Card):
    architecture: str
    """LLVM's name for the processor, and then its features."""


CARDS = {
    "mi300x": AmdCard(
        "AMD Instinct MI300X",
        major=9,
        minor=4,
        multiprocessors=304,
        multiprocessor=CDNA3,
        memory=196_592 << 20,
        l2_cache=4 << 20,  # HIP reports the cache of one of the eight dies.
        clock_khz=2_100_000,
        memory_clock_khz=1_300_000,
        memory_bus_bits=8192,
        architecture="gfx942:sramecc+:xnack-",
    ),
}
