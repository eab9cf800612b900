"""Runs every finding, and keeps those that explain the case: causes, and not their symptoms."""

from collections.abc import Callable, Iterator

from codegen_diff.compare.cause import Blame
from codegen_diff.compare.findings import lowering, resources, schedule, tracing, traffic, widths
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.compare.findings.words import sentence
from codegen_diff.records import Location
from codegen_diff.report.schema import Finding

Finder = Callable[[Change], Iterator[Claim]]

_OF_TRACING: tuple[Finder, ...] = (tracing.not_compiled, tracing.graph_break, tracing.recompile)
_OF_CODE: tuple[Finder, ...] = (
    lowering.attention,
    lowering.pattern,
    lowering.fallback,
    widths.dtype,
    widths.double_arguments,
    widths.index_width,
    schedule.parallelism,
    traffic.fusion,
    traffic.layout,
    traffic.memory,
    schedule.vectorization,
    schedule.access_width,
    schedule.launch_config,
)
_OF_RESOURCES: tuple[Finder, ...] = (resources.spills, resources.registers, resources.shared_memory)

_DETAILS = {"launch-config", "registers", "shared-memory"}
_RESHAPED = {"memory", "layout", "vectorization", "parallelism", *_DETAILS}
# With no direction of their own, these add nothing to a finding that has one.
_BYSTANDERS = {"pattern", "fusion", "memory", "layout"}
_RANKS = ("worse", "better", "neutral")
_RETRACED = {"graph-break": {"fusion", *_RESHAPED}, "recompile": {"fusion", "fallback", "pattern", *_RESHAPED}}
# The kinds that a finding brings with it. They are kept only where another line caused them.
_SYMPTOMS = {
    "pattern": {"pattern", "fusion", "fallback", "dtype", *_RESHAPED},
    "fallback": _RESHAPED,
    "dtype": {"fusion", "memory", *_DETAILS},
    "index-width": {"memory", *_DETAILS},
    "fusion": _RESHAPED,
    "layout": _DETAILS,
    "spills": {"registers"},
}


def explain(change: Change, blame: Blame) -> list[Finding]:
    # Code that is the same says nothing, whatever patterns fired on the way to it.
    finders = (*_OF_TRACING, *(_OF_CODE if change.edited else ()), *_OF_RESOURCES)
    if change.lacks_code:  # No figure of the code can be compared.
        finders = _OF_TRACING
    claims = [claim for finder in finders for claim in finder(change)]
    # Other graphs hold other amounts of everything, so after a break or a recompile no count means what it seems to.
    moot = {kind for claim in claims if claim.kind in _RETRACED for kind in _RETRACED[claim.kind]}
    claims = sorted((claim for claim in claims if claim.kind not in moot), key=lambda one: _RANKS.index(one.effect))
    kept: list[tuple[Claim, Location | None]] = []
    for claim in claims:
        cause = blame.cause(claim.evidence)
        related = [other for other, at in kept if not (at and cause and at != cause)]
        if not any(_explains(other, claim) for other in related):
            kept.append((claim, cause))
    return [
        Finding(
            kind=claim.kind,
            effect=claim.effect,
            text=sentence(claim.topic, _elsewhere(claim.place, cause), *claim.figures),
            topic=claim.topic,
            file=cause.file if cause else None,
            line=cause.line if cause else None,
        )
        for claim, cause in kept
    ]


def _elsewhere(place: Location | None, cause: Location | None) -> str:
    return f"at `{place.file}:{place.line}`" if place and place != cause else ""


def _explains(first: Claim, second: Claim) -> bool:
    if first.effect != second.effect and "neutral" not in (first.effect, second.effect):
        return True
    if second.effect == "neutral" and first.effect != "neutral" and second.kind in _BYSTANDERS:
        return True
    return second.kind in _SYMPTOMS.get(first.kind, ())
