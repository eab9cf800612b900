"""A listing and its typed sections are all that later stages know of generated code."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from codegen_diff.cost.estimate import Estimate
from codegen_diff.listing.code import Code
from codegen_diff.listing.tokens import tokenize
from codegen_diff.records.captures import Binding, Capture, Resources, Source
from codegen_diff.records.hand_written import HandWrittenKernel
from codegen_diff.records.origins import Origin

Size = int | str
"""A number, or an expression in symbols such as `s27*s77`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Section:
    """A section is a piece of a listing. Sections are equal only to themselves, so they serve as keys."""

    kind: ClassVar[str] = "text"
    name: str
    graph: str = ""
    """The name of the graph that holds it, if any."""
    language: str
    """A Pygments lexer's name: `cpp` for a C++ kernel, `python` for a Triton kernel."""
    lines: tuple[str, ...]
    """The lines as the listing shows them."""
    code: Code
    """The lines in the form in which the sides are compared."""

    @property
    def title(self) -> str:
        """Return a title that is unique within the listing."""
        return self.name


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage(Section):
    """A stage is a later form of a kernel, such as its PTX. It pairs as its kernel does, so a rename is no change."""

    kind: ClassVar[str] = "kernel"


@dataclass(frozen=True)
class Loop:
    """This is a `for` loop of a C++ kernel."""

    variable: str
    start: Size
    end: Size
    step: Size
    parallel: bool
    """Threads share its iterations."""
    vectorized: bool
    """Its own statements, apart from those of inner loops, use vector types."""
    children: tuple["Loop", ...]

    def walk(self) -> Iterator["Loop"]:
        """Yield this loop and all the loops inside it."""
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: str
    """torch's name, such as `float32`, for the type or for what it points to; or else the type as it is written."""
    pointer: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Kernel(Section):
    kind: ClassVar[str] = "kernel"
    body: tuple[str, ...] = ()
    """Its lines without comments, launch settings or launcher."""
    parameters: tuple[Parameter, ...] = ()
    order: tuple[tuple[int, ...], ...] = ()
    """The positions of its parameters in the order that `code` has them. Those in one group are interchangeable."""
    loops: tuple[Loop, ...] = ()
    """The outermost loop of each nest, if it is made of those."""
    made_of_loops: bool = False
    """It loops over its elements, and is not launched over a grid."""
    hand_written: bool = False
    """It is the project's own Triton source, which Inductor passes on."""
    whole_function: bool = False
    """Its origin is the first line of a function, all of which it was compiled from."""
    parallel_regions: tuple[int, ...] = ()
    """The number of loops around each `omp parallel`."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """A Triton kernel's settings, as source text: `heuristic` (such as `pointwise`), the decorator's keywords
    (`size_hints`, `reduction_hint`, `num_warps`, `configs`), and the keys of `triton_meta` and `inductor_meta` after
    those names and a dot (`inductor_meta.num_load`)."""
    launch: Mapping[str, str] = field(default_factory=dict)
    """What a Triton kernel is launched with, such as `num_warps`, `grid` or a constexpr of a user's kernel."""
    tuning: str | None = None
    """For a user's kernel with several configs, the one that the listing shows. `launch` leaves their settings out."""
    origin: Origin | None = None
    resources: tuple[Resources, ...] = ()
    facts: HandWrittenKernel | None = None
    """What the worker read from a hand-written kernel's machine code and launches."""

    @property
    def is_users(self) -> bool:
        return self.hand_written or self.whole_function

    @property
    def title(self) -> str:
        return f"{self.graph} kernel {self.name}".lstrip()

    @cached_property
    def statements(self) -> tuple[tuple[str, ...], ...]:
        """Tokenize each line of `body`. `tl.float64` is three tokens, and a string literal is one."""
        return tuple(map(tokenize, self.body))

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        return tuple(token for statement in self.statements for token in statement)

    @property
    def computes_in_float64(self) -> bool:
        """Say whether it names float64 other than in a test of a type, which Inductor writes for any `%`."""
        tokens = self.tokens
        uses = (at for at, token in enumerate(tokens) if token == "float64")
        return ("double" in tokens and self.language != "python") or any(
            tokens[at - 3 : at] != ("is", "tl", ".") for at in uses
        )

    @property
    def has_int64_addresses(self) -> bool:
        return any("program_id" in statement and "int64" in statement for statement in self.statements)


@dataclass(frozen=True)
class Buffer:
    """A buffer is a tensor that a wrapper allocates or receives."""

    name: str
    dtype: str
    """torch's name, such as `float32`."""
    device: str
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    bytes: int | None
    """The size of its storage, with symbols at the values that the case was compiled for, or None if not known."""

    @property
    def symbolic(self) -> bool:
        return any(isinstance(size, str) for size in self.shape + self.strides)


CallKind = Literal["launch", "extern", "fallback", "copy"]


@dataclass(frozen=True)
class Call:
    """A `launch` runs a generated kernel, and an `extern` call a library's kernel that the compiler chose, such as a
    matmul. A `fallback` runs an operator with no generated code. A `copy` moves a whole tensor, as between devices."""

    kind: CallKind
    name: str
    """The kernel's name; `addmm` for an extern call; `aten.sort.stable` or `aten.sort_stable` for a fallback."""
    arguments: tuple[str, ...]
    result: str | None = None
    """The buffer that an extern or fallback call defines."""
    origin: Origin | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Wrapper(Section):
    """A wrapper is the host code of a graph, with that of its subgraphs and partitions."""

    kind: ClassVar[str] = "wrapper"
    arguments: tuple[str, ...] = ()
    """The names of a Python wrapper's inputs, in their order."""
    outputs: tuple[int, ...] = ()
    """The positions of its outputs in the order that `code` has them, where that is not their own."""
    inputs: tuple[Buffer, ...] = ()
    """The inputs as the case passed them, where the source describes them."""
    allocations: tuple[Buffer, ...] = ()
    calls: tuple[Call, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.graph} {self.name}"

    @property
    def launches(self) -> list[Call]:
        return [call for call in self.calls if call.kind == "launch"]

    @property
    def extern_calls(self) -> list[Call]:
        return [call for call in self.calls if call.kind == "extern"]

    @property
    def fallback_calls(self) -> list[Call]:
        return [call for call in self.calls if call.kind == "fallback"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Unit:
    """A unit is what a parser makes of a compiler's output for one graph, or of a source that is not a graph."""

    graph: str = ""
    """A name such as `graph 0`. It is empty for what is not a graph."""
    role: str = ""
    """A graph's role is `inference`, `forward` or `backward`."""
    program: str = ""
    """A forward graph and its backward graph have the same value here."""
    sections: tuple[Section, ...]
    preamble: tuple[str, ...] = ()
    """Imports and runtime support, which the listing leaves out."""
    calls: tuple[Mapping[str, Binding], ...] = ()
    digests: Mapping[str, str] = field(default_factory=dict)
    listed: bool = True
    """This, `calls` and `digests` mean the same as in `Source`."""

    @property
    def wrapper(self) -> Wrapper | None:
        last = self.sections[-1] if self.sections else None
        return last if isinstance(last, Wrapper) else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Listing:
    capture: Capture
    units: tuple[Unit, ...]
    notes: list[str]
    """Each says that a source could be read only as text."""
    estimate: Estimate | None = None
    metrics: dict[str, int] = field(default_factory=dict)

    @cached_property
    def sections(self) -> list[Section]:
        return [section for unit in self.units for section in unit.sections]

    @property
    def graphs(self) -> list[Unit]:
        return [unit for unit in self.units if unit.graph]

    @property
    def kernels(self) -> list[Kernel]:
        return [section for section in self.sections if isinstance(section, Kernel)]

    @property
    def wrappers(self) -> list[Wrapper]:
        return [section for section in self.sections if isinstance(section, Wrapper)]

    @cached_property
    def text(self) -> str:
        """Return the text that `show` prints and that assertions run on."""
        lines = []
        for unit in (unit for unit in self.units if unit.listed):
            if unit.graph:
                lines.append(f"==== {unit.graph} ({unit.role}) ====" if unit.role else f"==== {unit.graph} ====")
            for section in unit.sections:
                lines += [f"== {section.title} ==", *section.lines]
        return "".join(f"{line}\n" for line in lines)


@dataclass(frozen=True)
class Format:
    """A format says how its sources are read. A backend's `parse` module defines one as `FORMAT`."""

    parse: Callable[[list[Source], str], Unit]
    """It takes the sources of one unit and the graph's name, and raises `ParseError` for code that it does not know."""
    graph: bool = False
    """Its units are graphs."""
    unit: Callable[[str], str] = str
    """Neighbouring sources whose names give the same value are one unit."""
    volatile: str = ""
    """A pattern for what differs between two runs. It is dropped from code that has to be diffed as text."""
