"""Price a hand-written kernel by the work that its blocks do, at the rates that were fitted to generated kernels."""

from dataclasses import replace

from codegen_diff.cost import generated
from codegen_diff.cost.roofline import Price, ceil_div, memory_ns, slowest
from codegen_diff.devices.speeds import Speeds
from codegen_diff.records.hand_written import KernelWork

# Triton's matmuls reach this share of the rate of the vendor's library.
TENSOR_SHARE = 0.75
# A thread with many elements has independent instructions, and starts so many in the time that one takes.
INDEPENDENT = 4


def hand_written(configs: tuple[KernelWork, ...], speeds: Speeds) -> Price:
    """Price the fastest config, which is the one that an autotuner would take."""
    ns, _, work = min((slowest(*_limits(work, speeds)), at, work) for at, work in enumerate(configs))
    return Price(speeds.launch_ns + ns, work.moved_bytes, work.blocks * sum(work.flops.values()))


def _limits(work: KernelWork, speeds: Speeds) -> tuple[float, ...]:
    each = ceil_div(work.blocks, speeds.multiprocessors)
    resident = max(1, round(work.occupancy / 100 * speeds.threads / work.threads))
    run, asked = replace(work.run, waits=0), work.requests
    sectors = (
        asked["loads"] * generated.LOAD_SECTOR_CYCLES
        + asked["stores"] * generated.STORE_SECTOR_CYCLES
        + asked["updates"] * generated.ATOMIC_SECTOR_CYCLES
    )
    caches = max(asked["lines"] * generated.LINE_CYCLES, sectors)
    spilled = generated.spill_cycles(work.spills, work.passes, work.threads)
    rates = speeds.matmul_flops_per_ns
    products = sum(flops / rates[kind] for kind, flops in work.flops.items()) / TENSOR_SHARE
    products *= speeds.multiprocessors * speeds.cycles_per_ns
    # Within a block, a loop that is not pipelined takes turns at fetching and at computing.
    fetching = work.run.waits * generated.wait_cycles(work.moved_bytes, speeds)
    fetching += work.waiting_share * caches * (work.passes > 1)
    chain = fetching + generated.warp_cycles(run) / INDEPENDENT + products + spilled
    issue = work.threads * generated.issue_cycles(run, speeds)
    cycles = each * issue, each * (caches + spilled), each * products, max(1, each / resident) * chain
    card = memory_ns(work.moved_bytes, speeds), work.blocks * generated.BLOCK_START_NS
    return *card, *(count / speeds.cycles_per_ns for count in cycles)
