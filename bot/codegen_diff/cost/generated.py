"""Price a generated kernel by what bounds it: memory, the caches, instruction issue, latency or atomics."""

from dataclasses import dataclass
from math import prod, sqrt

from codegen_diff.cost.roofline import Price, ceil_div, memory_ns, round_up, slowest
from codegen_diff.devices.speeds import Speeds
from codegen_diff.records.machine_code import Instructions, MachineCode
from codegen_diff.records.timeline import Access, Loops

WARP, SECTOR_BYTES, LINE_BYTES, VECTOR_BITS = 32, 32, 128, 128
# What one multiprocessor holds.
THREADS, BLOCKS, REGISTERS, L1_BYTES = 2048, 32, 65536, 128 << 10
# The instructions of single threads that one multiprocessor starts in a cycle: of any kind, and of the slower kinds.
ISSUE_LANES, INTEGER_LANES, SPECIAL_LANES, SHARED_LANES, MEMORY_LANES = 100.0, 96.0, 16.0, 42.0, 7.3
FLOAT64_SHARE = 0.9
# A thread runs this many instructions however few elements it takes: to find its place, and to combine results.
FIXED_INSTRUCTIONS = {"integer": 8.0, "shared": 6.8}
# With n times as many elements to an address, each takes n to this power times fewer integer instructions.
ADDRESS_SHARE = 0.19
# The cycles that a warp waits: for a loop's loads from memory and from the L2 cache, and for each instruction.
MEMORY_CYCLES, CACHE_CYCLES, INSTRUCTION_CYCLES, SHARED_CYCLES, BARRIER_CYCLES = 740.0, 200.0, 5.5, 4.4, 12.0
# The cycles that a multiprocessor takes to ask for a line, and to move one of its sectors from or to the L2 cache.
LINE_CYCLES, LOAD_SECTOR_CYCLES, STORE_SECTOR_CYCLES, ATOMIC_SECTOR_CYCLES = 0.87, 0.63, 0.45, 2.9
# Atomics on one line take turns. This is the time for a sector, if all fall on the same line.
CONTENDED_NS = 0.41
BLOCK_START_NS = 0.58
# A kernel with a grid of its own, such as one for a list of tensors, reaches this share of the memory's speed.
IRREGULAR_SHARE = 0.69


@dataclass(frozen=True)
class _Grid:
    tile: dict[str, int]
    threads: int
    blocks: int
    passes: int
    """How often each loop over the reduced axes runs."""

    @property
    def per_thread(self) -> float:
        return max(1.0, prod(self.tile.values()) / self.threads)


def generated(loops: Loops, speeds: Speeds) -> Price:
    moved = sum(access.bytes for access in loops.accesses)
    if not (code := loops.code) or not all(loops.sizes.values()):
        return Price(speeds.launch_ns + memory_ns(moved, speeds) / IRREGULAR_SHARE, moved)
    grids = (_grid(loops, config) for config in (code.config, *code.other_configs))
    return Price(speeds.launch_ns + min(slowest(*_limits(loops, code, grid, speeds)) for grid in grids), moved)


def _limits(loops: Loops, code: MachineCode, grid: _Grid, speeds: Speeds) -> tuple[float, ...]:
    """Return the time that the kernel would take if each resource in turn were the only one to bound it."""
    run, waits = _run(loops, code, grid)
    fit = min(BLOCKS, THREADS // grid.threads, REGISTERS // (grid.threads * max(16, round_up(code.registers, 8))))
    resident = max(1, min(fit, speeds.shared_memory // (code.shared_memory + 1024)))
    each = ceil_div(grid.blocks, speeds.multiprocessors)
    # The compiler unrolls a short loop. A kernel then has one that reduces, and at most one more.
    reading = max(sum(bool(loop.loads) for loop in code.loops), 2 * _is_unrolled(code))
    moved = _traffic(loops, reading, min(1, resident / each), speeds)

    issued = sum(vars(run).values())
    issue = grid.threads * max(
        issued / ISSUE_LANES,
        run.float32 / speeds.float32_lanes,
        run.integer / INTEGER_LANES,
        run.float64 / speeds.float64_lanes / FLOAT64_SHARE,
        run.special / SPECIAL_LANES,
        run.shared / SHARED_LANES + (run.loads + run.stores + run.atomics) / MEMORY_LANES,
    )
    caches = sum(_cache_cycles(access, loops, grid, reading) for access in loops.accesses)
    # A spilled register is stored and loaded in each pass, and each store is written through to the L2 cache.
    spilled = code.spills * grid.passes * grid.threads / WARP
    caches += spilled * (2 * LINE_CYCLES + LINE_BYTES / SECTOR_BYTES * STORE_SECTOR_CYCLES)
    waits += any(access.pattern != "direct" for access in loops.accesses)
    wait = MEMORY_CYCLES if moved > 1.5 * speeds.cache_bytes else CACHE_CYCLES
    chain = waits * wait + issued * INSTRUCTION_CYCLES + run.shared * SHARED_CYCLES + run.barriers * BARRIER_CYCLES
    cycles = (each * issue, each * caches, max(1, each / resident) * chain)
    card = memory_ns(moved, speeds), grid.blocks * BLOCK_START_NS, max(map(_contended_ns, loops.accesses), default=0)
    return *card, *(count / speeds.cycles_per_ns for count in cycles)


def _grid(loops: Loops, config: dict[str, int]) -> _Grid:
    """Cut the axes into tiles. A persistent reduction takes its whole axis, padded to a power of two."""
    whole = {axis: 1 << (size - 1).bit_length() if axis[0] == "r" else 1 for axis, size in loops.sizes.items()}
    tile = {axis: config.get(f"{axis.upper()}BLOCK", size) for axis, size in whole.items()}
    counts = {axis: ceil_div(size, tile[axis]) for axis, size in loops.sizes.items()}
    blocks = prod(count for axis, count in counts.items() if axis[0] != "r")
    return _Grid(tile, WARP * config["num_warps"], blocks, prod(counts.values()) // blocks)


def _is_unrolled(code: MachineCode) -> bool:
    return "R0_BLOCK" in code.config and not code.loops


def _run(loops: Loops, code: MachineCode, grid: _Grid) -> tuple[Instructions, float]:
    """Count all that a thread runs, and how often it waits for memory.

    Only the listed config was built. Another is taken to run the same arithmetic for each element. It makes fewer
    accesses, if only the listed config's few elements to a thread kept those narrow.
    """
    listed = _grid(loops, code.config)
    growth = grid.per_thread / listed.per_thread
    unrolled = grid.passes / listed.passes if _is_unrolled(code) else 1
    itemsize = min((each.itemsize for each in loops.accesses if not each.written), default=4)
    could_widen = VECTOR_BITS > code.load_bits >= 8 * itemsize * listed.per_thread
    wider = max(1, min(growth, VECTOR_BITS / code.load_bits)) if could_widen else 1
    fewer = {"loads": wider, "stores": wider, "shared": wider, "integer": wider**ADDRESS_SHARE}
    # A longer loop does not repeat the combining of its results, nor all of its index arithmetic.
    longer = {"shared": 1, "integer": unrolled ** (1 - ADDRESS_SHARE)}
    counts = {}
    for kind, count in vars(code.once).items():
        scale, fixed = growth / fewer.get(kind, 1), min(count, FIXED_INSTRUCTIONS.get(kind, 0))
        looped = grid.passes * sum(vars(loop)[kind] for loop in code.loops)
        counts[kind] = round(fixed + scale * (longer.get(kind, unrolled) * (count - fixed) + looped))
    counts["barriers"] = code.once.barriers + grid.passes * sum(loop.barriers for loop in code.loops)
    waits = code.once.waits * max(1, unrolled) + grid.passes * sum(
        max(loop.waits, bool(loop.loads)) for loop in code.loops
    )
    return Instructions(**counts | {"waits": 0}), waits


def _traffic(loops: Loops, reading: int, share: float, speeds: Speeds) -> float:
    """Return the bytes from and to memory, given how many loops read and the share of the blocks that run at once.

    A later loop reads its rows again, from the L2 cache as long as all the rows in progress fit there.
    """
    moved = sum(map(_sector_bytes, loops.accesses))
    again = [(each.bytes, min(reading, each.users) - 1) for each in loops.accesses if not each.written and reading]
    in_progress = share * sum(size for size, times in again if times)
    misses = min(1.0, max(0.0, in_progress / speeds.cache_bytes - 0.5))
    return moved + misses * sum(size * times for size, times in again)


def _sector_bytes(access: Access) -> int:
    """Return the bytes of the sectors that an access touches. Memory moves nothing smaller."""
    gap = min((stride for stride in access.strides.values() if stride), default=1)
    size = min(access.buffer_bytes, access.reached_bytes * min(gap, ceil_div(SECTOR_BYTES, access.itemsize)))
    return 2 * size if access.pattern == "atomic" else size


def _cache_cycles(access: Access, loops: Loops, grid: _Grid, reading: int) -> float:
    """Return what one block's accesses to a buffer cost between its multiprocessor and the L2 cache."""
    spans = {axis: min(grid.tile[axis], loops.sizes[axis]) for axis, stride in access.strides.items() if stride}
    if not spans:
        return 0
    along = min(spans, key=lambda axis: access.strides[axis] if spans[axis] > 1 else float("inf"))
    gap, rows = access.strides[along] * access.itemsize, prod(spans.values()) // spans[along]
    lines, sectors = (rows * ceil_div(spans[along] * min(gap, size), size) for size in (LINE_BYTES, SECTOR_BYTES))
    times = grid.passes * max(1, min(reading, access.users)) if any(axis[0] == "r" for axis in spans) else 1
    if access.written:
        sector = ATOMIC_SECTOR_CYCLES if access.pattern == "atomic" else STORE_SECTOR_CYCLES
    else:
        sector = LOAD_SECTOR_CYCLES if access.buffer_bytes > L1_BYTES else 0
    return times * max(lines * LINE_CYCLES, sectors * sector)


def _contended_ns(access: Access) -> float:
    """Assume that the atomics fall evenly on the buffer. Their measured time falls with the root of its lines."""
    if access.pattern != "atomic":
        return 0
    gap = min((stride for stride in access.strides.values() if stride), default=SECTOR_BYTES)
    sectors = access.reached_bytes * min(gap / SECTOR_BYTES, 1 / access.itemsize)
    return sectors * CONTENDED_NS / sqrt(max(1, access.buffer_bytes / LINE_BYTES))
