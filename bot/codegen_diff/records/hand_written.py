"""These records describe the project's own kernels: what their machine code does, and how much a launch runs of it."""

from dataclasses import dataclass, field
from typing import Literal

from codegen_diff.records.machine_code import Instructions
from codegen_diff.records.origins import Location

Stack = tuple[Location, ...]
"""These are lines of the kernel and of its helpers, the innermost first, without those of Triton's own library."""


@dataclass(frozen=True)
class KernelOperation:
    """This is one operation of a kernel's source, as it was compiled."""

    kind: Literal["load", "store", "atomic", "atomic sum", "dot", "sum"]
    dtype: str
    """torch's name for the type of its values. For a dot it is that of the operands, or else `tf32` or `tf32x3`."""
    stack: Stack
    elements: int = 0
    parameter: str = ""
    """The parameter that an access's pointer comes from."""
    bits: int = 0
    """The most that one of its instructions moves for a thread. It is 0 for a copy of whole tiles."""
    pipelined: bool | None = None
    """Whether a load in a loop is issued ahead of its turn. It is None for any other operation."""
    tensor_cores: bool = False
    narrow_products: tuple[Stack, ...] = ()
    """Where an access's offset multiplies a block's number, a loop's counter or a loaded index, in 32 bits."""
    wide_products: int = 0
    """How many such products its offset has in 64 bits."""


@dataclass(frozen=True)
class KernelBuild:
    """A build is a kernel as compiled with one config."""

    config: str
    threads: int
    operations: tuple[KernelOperation, ...]


@dataclass(frozen=True)
class CompiledLine:
    """This is a line of a kernel's source, with how often each opcode stands for it in the assembly."""

    place: Location
    text: str
    opcodes: dict[str, int]


@dataclass(frozen=True)
class HandWrittenKernel:
    """This is one specialisation of a kernel."""

    name: str
    """The name of its sections, such as `scale_2`."""
    function: str
    builds: list[KernelBuild]
    """The listed one comes first."""
    launch: dict[str, str] = field(default_factory=dict)
    """The values that its `grid`, its compiler's `options` and each of its scalar parameters are launched with."""
    assumptions: dict[str, str] = field(default_factory=dict)
    """What it is compiled to rely on for each parameter, such as `a multiple of 16`. The text may be empty."""
    overflow: Stack | None = None
    """Where a 32-bit offset overflows, at the sizes of some launch."""
    mix: dict[str, int] = field(default_factory=dict)
    """How many instructions of each class the listed build has."""
    lines: list[CompiledLine] = field(default_factory=list)
    left_out: int = 0
    """How many of its configs `max-configs` kept from being compiled."""
    in_graph: bool = False
    """Inductor passes it on, so the listing has its source and not its own sections."""


@dataclass(frozen=True)
class KernelWork:
    """This is what a launch does with one config. All but `blocks` and `moved_bytes` are for an average block."""

    blocks: int
    threads: int
    occupancy: int
    spills: int
    run: Instructions
    moved_bytes: int
    """The traffic between memory and the L2 cache."""
    requests: dict[str, int]
    """The cache `lines` that it asks for, and the sectors that it `loads`, `stores` whole and `updates`."""
    flops: dict[str, int]
    """The arithmetic on the tensor cores, by the keys of `Speeds.matmul_flops_per_ns`."""
    passes: int
    """How often its busiest loop runs."""
    waiting_share: float
    """The share of `requests` that the block waits for. The others are issued ahead."""
    contended: int
    """The sectors that all blocks update atomically, over the root of the cache lines that those fall on."""
