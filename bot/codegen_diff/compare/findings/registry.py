"""This is the registry of findings: each kind, the rules that find it, and how it bears on other kinds."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import Literal

from codegen_diff.compare.findings import lowering, resources, schedule, tracing, traffic, widths
from codegen_diff.compare.findings.change import Change, Claim


@dataclass(frozen=True)
class FindingKind:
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
    "not-compiled": FindingKind([tracing.not_compiled], "nothing"),
    "graph-break": FindingKind([tracing.graph_break], "nothing", invalidates={"fusion", *_RESHAPED}),
    "recompile": FindingKind([tracing.recompile], "nothing", invalidates={"fusion", "fallback", "pattern", *_RESHAPED}),
    "pattern": FindingKind(
        [lowering.attention, lowering.pattern],
        symptoms={"pattern", "fusion", "fallback", "dtype", *_RESHAPED},
        minor=True,
    ),
    "fallback": FindingKind([lowering.fallback], symptoms=_RESHAPED),
    "dtype": FindingKind([widths.dtype, widths.double_arguments], symptoms={"fusion", "memory", *_DETAILS}),
    "index-width": FindingKind([widths.index_width], symptoms={"memory", *_DETAILS}),
    "parallelism": FindingKind([schedule.parallelism]),
    "fusion": FindingKind([traffic.fusion], symptoms=_RESHAPED, minor=True),
    "layout": FindingKind([traffic.layout], symptoms=_DETAILS, minor=True),
    "memory": FindingKind([traffic.memory], minor=True),
    "vectorization": FindingKind([schedule.vectorization, schedule.access_width]),
    "launch-config": FindingKind([schedule.launch_config]),
    "spills": FindingKind([resources.spills], "code", symptoms={"registers"}),
    "registers": FindingKind([resources.registers], "code"),
    "shared-memory": FindingKind([resources.shared_memory], "code"),
}
