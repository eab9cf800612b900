"""A timeline says what a case does with its code: each step that it runs, and the memory that it holds meanwhile.

It holds facts and no prices, so that an upgrade of torch cannot change the measure along with what is measured.
"""

from dataclasses import dataclass, field
from math import prod
from typing import Literal

from codegen_diff.records.hand_written import KernelWork
from codegen_diff.records.machine_code import MachineCode
from codegen_diff.records.origins import Origin

StepKind = Literal["kernel", "template", "operator", "hand-written", "collective", "transfer", "wait", "control"]
Argument = bool | int | float | str | None
MAX_STEPS = 200_000
"""A timeline ends once it has this many steps."""


@dataclass(frozen=True)
class Operand:
    dtype: str
    """torch's name, such as `bfloat16`."""
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: str

    @property
    def elements(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        """Return the bytes of its distinct elements. A broadcast dimension adds none."""
        sizes = (size if stride else min(size, 1) for size, stride in zip(self.shape, self.strides, strict=True))
        return self.itemsize * prod(sizes)

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class Access:
    """This sums up a generated kernel's reads, or its writes, of one buffer."""

    written: bool
    reached_bytes: int
    """The bytes that its distinct indices reach, added up. Masks and overlaps can make it exceed the buffer."""
    buffer_bytes: int
    pattern: Literal["direct", "indirect", "atomic"] = "direct"
    """`indirect`: the index was loaded from memory."""
    itemsize: int = 4
    strides: dict[str, int] = field(default_factory=dict)
    """In a Triton kernel, the elements between neighbouring iterations on each axis, at the sizes of its compile."""
    users: int = 1
    """How many of the kernel's fused operations make this access. Those in different loops repeat it."""

    @property
    def bytes(self) -> int:
        return min(self.reached_bytes, self.buffer_bytes)


@dataclass(frozen=True)
class Loops:
    """This is the work of a generated kernel or, on a CPU, of one loop nest."""

    sizes: dict[str, int]
    """The length of each axis: `x`, `y` and `z` are spread over the grid, and those that start with `r` are reduced."""
    accesses: tuple[Access, ...]
    operations: int
    """The arithmetic operations over all elements. A copy has none."""
    in_float64: bool = False
    reorders: bool = False
    """It stores elements in another order than it reads them in."""
    code: MachineCode | None = None


@dataclass(frozen=True)
class Step:
    """A step is one thing that the device does.

    `kernel`: a generated kernel. `template`: a generated matmul, convolution or attention, named as its operator.
    `operator`: a library's kernel, in a graph or run eagerly. `hand-written`: a launch of the project's own kernel.
    `transfer`: a copy between the host and a card. `wait`: the host reads a result. `control`: a branch or a loop.
    """

    kind: StepKind
    name: str
    """A kernel's name, or an operator's without its overload, such as `aten.mm`."""
    device: str
    graph: str = ""
    """A name such as `graph 0`. It is empty outside every graph."""
    backward: bool = False
    inputs: dict[str, Operand] = field(default_factory=dict)
    """The tensors by their names in the operator's schema. Those of a list are `tensors.0`, `tensors.1` and so on."""
    outputs: tuple[Operand, ...] = ()
    """The tensors that it makes or writes to."""
    arguments: dict[str, Argument | tuple[Argument, ...]] = field(default_factory=dict)
    """The other arguments by name, without those at their defaults, and the modes that choose its kernel: `tf32`."""
    loops: Loops | None = None
    work: tuple[KernelWork, ...] = ()
    """For a hand-written kernel, what it does with each config that an autotuner may choose. Empty if not known."""
    kernel: str = ""
    """The name of its kernel in the listing, if it has one."""
    follows: tuple[str, ...] = ()
    """Outside graphs, the operator that last wrote each input. So the order of dependent steps counts."""
    origin: Origin | None = None

    @property
    def is_eager(self) -> bool:
        return self.kind == "operator" and not self.graph


@dataclass(frozen=True)
class Allocation:
    """An allocation is held from just before one step of the timeline until just after another."""

    bytes: int
    """It is negative for memory that was held before the first call, and is released."""
    device: str
    first: int
    last: int | None
    """It is None if the memory is still held at the end."""


@dataclass(frozen=True)
class GraphCall:
    graph: str
    start: int
    end: int
    """With `start`, the range of its steps in the timeline."""
    operators: int = 0
    """How many operators were traced for it. A backward graph has none of its own."""
    symbols: int = 0
    """How many of its inputs' sizes are symbolic."""
    cuda_graphs: int | None = None
    """How many CUDA graphs would replay it, or None if none were asked for. Several mean that it is partitioned."""
    reason: str = ""
    """torch's reason why it is not replayed as a whole."""


@dataclass(frozen=True)
class Timeline:
    device: str
    card: str | None
    """The name that the card gives itself, whether it is real or virtual."""
    steps: list[Step]
    """Each distinct step stands here once."""
    order: list[int]
    """The positions in `steps` of what ran, in order. Allocations and calls count steps in this list."""
    allocations: list[Allocation] = field(default_factory=list)
    calls: list[GraphCall] = field(default_factory=list)
    constants: list[Operand] = field(default_factory=list)
    """The weights and constants that are built into the graphs."""
    workload: list[list[int]] = field(default_factory=list)
    """For each call of the case, the elements of each tensor argument. The first is its data; others may be weights."""
    whole: bool = True
    """It is False for an existing test, of which only the graphs and the launches are recorded."""

    @property
    def constant_bytes(self) -> int:
        return sum(constant.bytes for constant in self.constants)

    @property
    def run(self) -> list[Step]:
        return [self.steps[at] for at in self.order]
