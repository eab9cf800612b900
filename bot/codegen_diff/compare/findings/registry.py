"""The registry of findings: each kind, the rules that find it, and how it bears on other kinds."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import Literal

from codegen_diff.compare.findings import lowering, resources, schedule, tracing, traffic, widths
from codegen_diff.compare.findings.change import Change, Claim


@dataclass(frozen=True)
class Kind:
    rules: list[Callable[[Change], Iterator[Claim]]]
    needs: Literal["nothing", "code", "edited code"] = "edited code"
    """Its rules run only if both sides have that. Code that is the same says nothing, whatever led to it."""
    symptoms: Set[str] = frozenset()
    """It brings these kinds with it. They are kept only where another line caused them."""
    invalidates: Set[str] = frozenset()
    """It gives head other graphs, which hold other amounts of everything. So these kinds mean nothing."""
    minor: bool = False
    """When it is neutral, it adds nothing to a finding that is worse or better."""


_DETAILS = {"launch-config", "registers", "shared-memory"}
_RESHAPED = {"memory", "layout", "vectorization", "parallelism", *_DETAILS}

KINDS = {
    "not-compiled": Kind([tracing.not_compiled], "nothing"),
    "graph-break": Kind([tracing.graph_break], "nothing", invalidates={"fusion", *_RESHAPED}),
    "recompile": Kind([tracing.recompile], "nothing", invalidates={"fusion", "fallback", "pattern", *_RESHAPED}),
    "pattern": Kind(
        [lowering.attention, lowering.pattern],
        symptoms={"pattern", "fusion", "fallback", "dtype", *_RESHAPED},
        minor=True,
    ),
    "fallback": Kind([lowering.fallback], symptoms=_RESHAPED),
    "dtype": Kind([widths.dtype, widths.double_arguments], symptoms={"fusion", "memory", *_DETAILS}),
    "index-width": Kind([widths.index_width], symptoms={"memory", *_DETAILS}),
    "parallelism": Kind([schedule.parallelism]),
    "fusion": Kind([traffic.fusion], symptoms=_RESHAPED, minor=True),
    "layout": Kind([traffic.layout], symptoms=_DETAILS, minor=True),
    "memory": Kind([traffic.memory], minor=True),
    "vectorization": Kind([schedule.vectorization, schedule.access_width]),
    "launch-config": Kind([schedule.launch_config]),
    "spills": Kind([resources.spills], "code", symptoms={"registers"}),
    "registers": Kind([resources.registers], "code"),
    "shared-memory": Kind([resources.shared_memory], "code"),
}
