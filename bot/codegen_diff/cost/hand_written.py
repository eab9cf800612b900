"""Price a hand-written kernel by the work that its blocks do. `benchmarks/hand_written.py` fits the constants."""

from codegen_diff.cost import generated
from codegen_diff.cost.roofline import Price, ceil_div, memory_ns
from codegen_diff.devices.speeds import Speeds
from codegen_diff.records.hand_written import KernelWork

# Limits overlap less than in a generated kernel: two that are equal take 2 ** (1 / OVERLAP) times as long as one.
OVERLAP = 1.86
# The cycles that a multiprocessor takes for one thread's instruction, and for one that accesses any memory.
ISSUE_CYCLES, ACCESS_ISSUE_CYCLES = 0.0109, 0.09
# The cycles that a warp by itself takes for an instruction, and further for one on shared memory.
INSTRUCTION_CYCLES, SHARED_CYCLES = 2.0, 14.3
# The cycles that a warp waits for a load, from memory and from the L2 cache.
MEMORY_CYCLES, CACHE_CYCLES = 720.0, 190.0
# A spilled word is stored or loaded this many times in a pass, and each time holds up its warp for these cycles.
SPILL_ACCESSES, SPILL_CYCLES = 4.3, 8.9
# A multiprocessor's caches hold this much of its blocks' spills. The rest goes to memory.
SPILL_ROOM_BYTES = 184_000.0
# In a loop that is not pipelined, the tensor cores stand idle for this share of the time that fetching takes.
STALLED_SHARE = 0.7
# Atomics on one line take turns. This is the time for a sector, if all fall on the same line.
CONTENDED_NS = 0.87
# A multiprocessor has this many schedulers, each with its share of the tensor cores.
_SCHEDULERS = 4


def hand_written(configs: tuple[KernelWork, ...], speeds: Speeds) -> Price:
    """Price the fastest config, which is the one that an autotuner would take."""
    times = (sum(limit**OVERLAP for limit in _limits(work, speeds)) ** (1 / OVERLAP) for work in configs)
    ns, work = min(zip(times, configs, strict=True), key=lambda each: each[0])
    return Price(speeds.launch_ns + ns, work.moved_bytes, work.blocks * sum(work.flops.values()))


def blocks_that_fit(work: KernelWork, speeds: Speeds) -> int:
    """Return how many of a launch's blocks one multiprocessor can hold at once."""
    return max(1, round(work.occupancy / 100 * speeds.threads / work.threads))


def _limits(work: KernelWork, speeds: Speeds) -> tuple[float, ...]:
    """Return the time that the kernel would take if each resource in turn were the only one to bound it."""
    each = ceil_div(work.blocks, speeds.multiprocessors)
    resident = min(each, blocks_that_fit(work, speeds))
    rates = speeds.matmul_flops_per_ns
    products = sum(flops / rates[kind] for kind, flops in work.flops.items())
    products *= speeds.multiprocessors * speeds.cycles_per_ns
    spills, spilled_bytes = SPILL_ACCESSES * work.spills * work.passes, 4 * work.spills * work.threads
    evicted = max(0.0, 1 - SPILL_ROOM_BYTES / max(1, resident * spilled_bytes))
    moved = work.moved_bytes + evicted * work.blocks * SPILL_ACCESSES * spilled_bytes * work.passes
    caches = _cache_cycles(work)

    run = work.run
    chain = run.waits * (MEMORY_CYCLES if work.moved_bytes > 1.5 * speeds.cache_bytes else CACHE_CYCLES)
    # Within a block, a loop that is not pipelined takes turns at fetching and at computing.
    chain += work.waiting_share * caches * (work.passes > 1)
    chain += _issued(work) * INSTRUCTION_CYCLES + run.shared * SHARED_CYCLES
    chain += spills * SPILL_CYCLES + products * max(1, _SCHEDULERS * generated.WARP / work.threads)
    stalled = STALLED_SHARE * work.waiting_share * caches if products and work.passes > 1 else 0
    cycles = each * work.threads * _issue_cycles(work, spills, speeds), each * caches, each * (products + stalled)
    card = memory_ns(moved, speeds), work.blocks * generated.BLOCK_START_NS, work.contended * CONTENDED_NS
    return *card, *(count / speeds.cycles_per_ns for count in (*cycles, each / resident * chain))


def _issued(work: KernelWork) -> int:
    return int(sum(vars(work.run).values()) - work.run.waits)


def _issue_cycles(work: KernelWork, spills: float, speeds: Speeds) -> float:
    """Return one thread's share of a multiprocessor's cycles, on the units that it uses most."""
    run = work.run
    accesses = run.shared + run.loads + run.stores + run.atomics + spills
    return max(
        _issued(work) * ISSUE_CYCLES,
        run.float32 / speeds.float32_lanes,
        run.float64 / speeds.float64_lanes / generated.FLOAT64_SHARE,
        run.special / generated.SPECIAL_LANES,
        accesses * ACCESS_ISSUE_CYCLES,
    )


def _cache_cycles(work: KernelWork) -> float:
    asked = work.requests
    sectors = asked["loads"] * generated.LOAD_SECTOR_CYCLES + asked["stores"] * generated.STORE_SECTOR_CYCLES
    return max(asked["lines"] * generated.LINE_CYCLES, sectors + asked["updates"] * generated.ATOMIC_SECTOR_CYCLES)
