"""A worker reports a case in these records.

No record holds the path of a checkout, except inside `Source.text`, which is verbatim.
"""

from dataclasses import dataclass, field
from typing import Literal

from codegen_diff.records.hand_written import HandWrittenKernel
from codegen_diff.records.origins import Location, Origin
from codegen_diff.records.stages import Stages
from codegen_diff.records.timeline import Timeline

ATTEMPTED = "compile_attempted"
"""This counter is set if a test set out to compile something, whether or not that worked."""
STOPPED = "stopped_at_compiler"
"""This one is set if a test was to run only until it compiles, and got that far."""
Syntax = Literal["python", "cpp"]


@dataclass(frozen=True)
class Resources:
    """A GPU kernel needs these resources under one launch config."""

    config: str
    registers: int
    spills: int
    shared_memory: int
    occupancy: int | None = None
    """The share of a multiprocessor's warp slots that the kernel can fill, in percent."""
    machine_code: str = field(default="", compare=False)
    """A digest of its instructions and constants, or empty if they are not known."""

    @property
    def line(self) -> str:
        """Write these as a listing shows them."""
        return f"{self.config}: registers={self.registers} spills={self.spills} shared_memory={self.shared_memory}"


@dataclass(frozen=True)
class NamedTensor:
    """This is a tensor that a case holds or returns, whether or not its compiled code uses it."""

    path: str
    """A path that is unique within a capture, such as `args[1]` or `self.layers.2.weight`."""
    pattern: str
    """The path with `*` for each position, such as `self.layers.*.weight`."""
    type: str
    """The dtype and the shape, such as `float32[8, 64]`."""


@dataclass(frozen=True)
class Binding:
    """This says what an input of generated code was when the code was called."""

    kind: Literal["tensor", "output", "other"]
    name: str
    """The path of a `NamedTensor`; the graph that made an output, such as `graph 0`; or else a description."""
    position: int = 0
    """An output's position among those of its graph."""


@dataclass(frozen=True)
class Dependency:
    """A dependency lies outside the generated code and decides what is built or launched: a helper, a grid or flags."""

    syntax: Syntax | None
    """It is None for plain text, in which every name counts."""
    text: str


@dataclass(frozen=True)
class Source:
    """A source is one output of a compiler, verbatim."""

    name: str
    """A file name, unique within the capture, such as `graph0.py`."""
    format: str
    """The folder of `backends` whose parser reads it, or `text` for what has no parser of its own."""
    text: str
    title: str = ""
    """The title for the listing's header: `inference`, `forward` or `backward`, or else the generator's own name."""
    kernels: int | None = None
    """How many kernels the compiler says it defined here, so that a parser cannot silently miss one."""
    origins: dict[str, Origin] = field(default_factory=dict)
    """The origins, by a kernel's name or by the buffer that an external call defines."""
    resources: dict[str, list[Resources]] = field(default_factory=dict)
    """The resources under each launch config, by the kernel's name."""
    calls: list[dict[str, Binding]] = field(default_factory=list)
    """The inputs and constants of each distinct call, by their names in the code."""
    digests: dict[str, str] = field(default_factory=dict)
    """A digest of the values of each constant that is kept beside the code, by its name there."""
    listed: bool = True
    """It is False for a kernel that a case launches beside its backend's code. Assertions and counts leave that out."""


@dataclass(frozen=True)
class GraphBreak:
    reason: str
    stack: list[Location]
    """The innermost frame comes first."""


@dataclass(frozen=True)
class Recompile:
    function: str
    guard: str
    """The guard that failed."""
    stack: list[Location]
    """The line that caused the guard where Dynamo names it, then the function's first line."""


@dataclass(frozen=True)
class Specialization:
    """A size was symbolic until this line made it a constant."""

    value: int
    stack: list[Location]


@dataclass(frozen=True)
class PatternMatch:
    """This is one rewrite by Inductor's pattern matcher, a project's own passes included."""

    name: str
    stacks: list[list[Location]]
    """The stacks of the nodes that matched, in the same form as in `Origin`."""


@dataclass(frozen=True)
class Candidate:
    name: str
    """The config, written in the same way on every run."""
    digest: str = ""
    """The digest of its code, where it has any."""


@dataclass(frozen=True)
class Decision:
    """A decision is a choice that the compiler would make by timing."""

    kind: Literal["template", "launch-config", "padding", "hand-written"]
    operator: str
    shapes: str
    candidates: list[Candidate]
    listed: str
    """The candidate that the fixed rule put in the listing."""
    unfit: dict[str, str] = field(default_factory=dict)
    """The configs that the card cannot run, each with the reason. They are not candidates."""
    left_out: list[str] = field(default_factory=list)
    """The configs that `max-configs` kept from being compiled."""
    settings: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    """The parameters that an autotuner's `key` and the like name, each by its position and its name."""

    @property
    def is_hand_written(self) -> bool:
        """Inductor's decision on a user's own kernel has no shapes."""
        return self.kind == "hand-written" or (self.kind == "launch-config" and not self.shapes)


@dataclass(frozen=True)
class ResultSummary:
    """This stands for one result of hand-written kernels, so that the two sides' can be compared."""

    type: str
    """The dtype and the shape, such as `float32[8, 64]`."""
    sums: list[float]
    """Each is a sum of `span` neighbouring elements with fixed random signs, over the square root of `span`."""
    span: int
    not_finite: int
    largest: float
    tolerance: float


@dataclass(frozen=True)
class Verification:
    """This is the result of really building a case.

    `matched`: it ran and agreed with eager. `ran`: it ran, with nothing to compare. `built`: its results could not
    be checked here. `mismatch`: it disagreed with eager, or went out of bounds. `failed`: it did not build, or crashed.
    `none`: there is nothing to build.
    """

    outcome: Literal["matched", "ran", "built", "mismatch", "failed", "none"]
    detail: str = ""
    on: Literal["device", "interpreter"] | None = None
    """Where its results were checked, if they were."""
    is_kernel_fault: bool = False
    """The mismatch is no wrong result, but an access out of bounds or the like."""
    inputs: str = ""
    """A digest of the tensors that `results` were computed from."""
    results: dict[str, ResultSummary] = field(default_factory=dict)
    values_read: int = 0
    """If a test's own check fails, how many values the test had read by then."""


@dataclass(frozen=True)
class Capture:
    """A capture holds all that one case generated on one side."""

    sources: list[Source] = field(default_factory=list)
    graph_breaks: list[GraphBreak] = field(default_factory=list)
    recompiles: list[Recompile] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    """The functions that Dynamo made a graph of, named as in a `Recompile`."""
    specializations: list[Specialization] = field(default_factory=list)
    patterns: list[PatternMatch] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    tensors: list[NamedTensor] = field(default_factory=list)
    """The case's tensors, in the order in which it declares them."""
    results: list[tuple[NamedTensor, Binding]] = field(default_factory=list)
    """The tensors that the case returns, where it is known what they are."""
    dependencies: dict[str, Dependency] = field(default_factory=dict)
    """Each is under a title that says what it is, such as `helper triton_helpers.maximum`."""
    kernels: list[HandWrittenKernel] = field(default_factory=list)
    timeline: Timeline | None = None
    stages: Stages = field(default_factory=Stages)
    notes: list[str] = field(default_factory=list)
    """Each is a sentence about something that ran, and that the capture lacks."""
    approximate: str | None = None
    uncompiled: str | None = None
    """The reason why the case generated nothing, though it ran."""
    own_checks: Verification | None = None
    """For an existing test that used a virtual card, what became of its checks of that card's values."""
    placeholders: list[str] = field(default_factory=list)
    """For such a test, a clause on each thing that it got in place of a real card's. A failure may be their fault."""


@dataclass(frozen=True)
class Failed:
    error: str
    """The cause on the first line, then any traceback or log."""
    generated: Capture = field(default_factory=Capture)
    """What the case generated before failing. If `uncompiled`, it is a fault only where the other side has no code."""
    missing_file: str | None = None
    missing_module: str | None = None
    values_read: int = 0
    """How many values a test read that were computed for a virtual card. It may pass without them."""


@dataclass(frozen=True)
class Skipped:
    reason: str
    unavailable: bool = False
    """It was skipped for want of its backend or device, and not by the fixture's own choice."""


Outcome = Capture | Failed | Skipped


def is_a_failure(result: object) -> bool:
    return result.outcome in ("failed", "mismatch") if isinstance(result, Verification) else isinstance(result, Failed)


def generated_by(outcome: Outcome) -> Capture:
    return outcome if isinstance(outcome, Capture) else outcome.generated if isinstance(outcome, Failed) else Capture()
