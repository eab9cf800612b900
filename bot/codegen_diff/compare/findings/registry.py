"""This is the registry of findings: each kind, the rules that find it, and how it bears on other kinds."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import Literal

from codegen_diff.compare.findings import (
    host,
    libraries,
    lowering,
    machine_code,
    resources,
    schedule,
    tracing,
    traffic,
    widths,
)
from codegen_diff.compare.findings.change import Change, Claim


@dataclass(frozen=True)
class FindingKind:
    rules: list[Callable[[Change], Iterator[Claim]]]
    needs: Literal["nothing", "timelines", "code", "edited code"] = "edited code"
    """Its rules run only if both sides have that. Code that is the same says nothing, whatever led to it."""
    priced_on: Set[str] = frozenset({"cpu", "cuda"})
    """On these devices the estimates cover it, so it is `worse` or `better` only where they are."""
    explains: Set[str] = frozenset({"cost"})
    """It bears on these totals, and can be given as their reason."""
    at_any_size: bool = False
    """It keeps its direction where the sides run on other data, and no estimate can judge it."""
    symptoms: Set[str] = frozenset()
    """It brings these kinds with it. They are kept only where another line caused them."""
    invalidates: Set[str] = frozenset()
    """It gives head other graphs, which hold other amounts of everything. So these kinds mean nothing."""
    minor: bool = False
    """When it is neutral, it adds nothing to a finding that is worse or better."""


_DETAILS = {"launch-config", "occupancy", "registers", "shared-memory"}
_RESHAPED = {"memory", "layout", "vectorization", "parallelism", *_DETAILS}

_NOWHERE: Set[str] = frozenset()
_BOTH = {"cost", "peak-memory"}
# A CPU's steps are weighed by traffic and arithmetic. That leaves out vectors, threads and what a fallback computes.
_ON_A_CARD = {"cuda"}

KINDS = {
    "not-compiled": FindingKind(
        [tracing.not_compiled], "nothing", _NOWHERE, _BOTH, invalidates={"graph-size", "fusion", *_RESHAPED}
    ),
    "graph-break": FindingKind(
        [tracing.graph_break], "nothing", _NOWHERE, invalidates={"graph-size", "fusion", *_RESHAPED}
    ),
    "recompile": FindingKind(
        [tracing.recompile],
        "nothing",
        _NOWHERE,
        _NOWHERE,
        invalidates={"graph-size", "fusion", "fallback", "pattern", *_RESHAPED},
    ),
    "specialization": FindingKind(
        [tracing.specialization, tracing.kernel_variants, machine_code.assumptions], "code", _NOWHERE, _NOWHERE
    ),
    "graph-size": FindingKind([tracing.graph_size], "timelines", _NOWHERE, symptoms={"fusion", "pattern", *_RESHAPED}),
    "cuda-graph": FindingKind([host.cuda_graph], "timelines", _NOWHERE, _NOWHERE),
    "sync": FindingKind([host.sync], "timelines", _NOWHERE, _NOWHERE),
    "collective": FindingKind([host.collective], "timelines", _NOWHERE),
    "attention": FindingKind(
        [libraries.attention],
        "timelines",
        explains=_BOTH,
        symptoms={"tensor-cores", "pattern", "spills", "fusion", *_RESHAPED},
    ),
    "tensor-cores": FindingKind(
        [libraries.tensor_cores, machine_code.tensor_cores], "timelines", symptoms={"fusion", "pipelining", *_RESHAPED}
    ),
    "pipelining": FindingKind([machine_code.pipelining], symptoms=_DETAILS),
    "pattern": FindingKind(
        [lowering.attention, lowering.pattern],
        explains=_BOTH,
        symptoms={"pattern", "fusion", "fallback", "dtype", *_RESHAPED},
        minor=True,
    ),
    "fallback": FindingKind([lowering.fallback], at_any_size=True, priced_on=_ON_A_CARD, symptoms=_RESHAPED),
    "dtype": FindingKind(
        [widths.dtype, widths.double_arguments, widths.constants, machine_code.sums],
        at_any_size=True,
        explains=_BOTH,
        symptoms={"fusion", "memory", *_DETAILS},
        minor=True,
    ),
    "index-width": FindingKind([widths.index_width, machine_code.overflow], symptoms={"memory", *_DETAILS}),
    "atomics": FindingKind([traffic.atomics, machine_code.atomics], symptoms={"fusion", *_RESHAPED}),
    "parallelism": FindingKind([schedule.parallelism, schedule.reduction_blocks], priced_on=_ON_A_CARD),
    "fusion": FindingKind([traffic.fusion], explains=_BOTH, symptoms=_RESHAPED, minor=True),
    "layout": FindingKind([traffic.layout], explains=_BOTH, symptoms=_DETAILS, minor=True),
    "memory": FindingKind([traffic.memory], explains=_BOTH, minor=True),
    "vectorization": FindingKind(
        [schedule.vectorization, schedule.access_width, machine_code.access_width],
        priced_on=_ON_A_CARD,
        symptoms=_DETAILS,
    ),
    "launch-config": FindingKind([schedule.launch_config, machine_code.replaced]),
    "spills": FindingKind([resources.spills], "code", at_any_size=True, symptoms={"registers"}),
    "occupancy": FindingKind([resources.occupancy], "code", minor=True),
    "registers": FindingKind([resources.registers], "code"),
    "shared-memory": FindingKind([resources.shared_memory], "code"),
}
