"""This is the registry of metrics. One that does not apply, or cannot be known, is left out and never given as zero."""

from collections.abc import Callable
from dataclasses import dataclass

from codegen_diff.cost.estimate import Estimate, PricedStep
from codegen_diff.listing.model import Kernel, Listing, Wrapper
from codegen_diff.records.captures import Resources

Measure = Callable[[Listing], int | None]


@dataclass(frozen=True)
class Metric:
    measure: Measure
    device: str | None = None
    """The one device that has it. A fixture's limit on it does not apply to the fixture's other devices."""
    more_is_better: bool = False
    adds_up: bool = True
    """It is False for a figure of one kernel, whose sum over cases would mean nothing to a reader."""


def _graphs(listing: Listing) -> int | None:
    return 0 if listing.capture.uncompiled else len(listing.graphs) or None


def _kernels(listing: Listing) -> int | None:
    if listing.capture.uncompiled:
        return 0
    if not listing.notes and (listing.kernels or listing.wrappers):
        return sum(isinstance(section, Kernel) for unit in listing.units if unit.listed for section in unit.sections)
    return _total([source.kernels for source in listing.capture.sources if source.listed])


def _loop_nests(listing: Listing) -> int | None:
    kernels = listing.kernels
    applies = listing.wrappers and not listing.notes and (not kernels or any(each.made_of_loops for each in kernels))
    return sum(len(kernel.loops) for kernel in kernels) if applies else None


def _total(counts: list[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None


def _over_wrappers(count: Callable[[Wrapper], int | None]) -> Measure:
    return lambda listing: None if listing.notes else _total([count(wrapper) for wrapper in listing.wrappers])


def _highest(figure: Callable[[Resources], int]) -> Measure:
    def measure(listing: Listing) -> int | None:
        listed = (source for source in listing.capture.sources if source.listed)
        configs = (configs for source in listed for configs in source.resources.values())
        return max((figure(used) for each in configs for used in each), default=None)

    return measure


def _occupancy(listing: Listing) -> int | None:
    configs = (used for kernel in listing.kernels if kernel.is_users for used in kernel.resources)
    return min((used.occupancy for used in configs if used.occupancy is not None), default=None)


def _estimated(figure: Callable[[Estimate], int | None], whole: bool = False) -> Measure:
    """`whole`: the figure needs the eager work too, which an existing test's timeline lacks."""

    def measure(listing: Listing) -> int | None:
        estimate = listing.estimate
        return figure(estimate) if estimate and (estimate.timeline.whole or not whole) else None

    return measure


def _over_steps(figure: Callable[[PricedStep], int], whole: bool = False) -> Measure:
    return _estimated(lambda estimate: estimate.total(figure), whole)


def _sent(each: PricedStep) -> int:
    sent = each.step.arguments.get("bytes") if each.step.kind == "collective" else 0
    return sent if isinstance(sent, int) else 0


METRICS = {
    "graphs": Metric(_graphs),
    "kernels": Metric(_kernels),
    "loop_nests": Metric(_loop_nests, device="cpu"),
    "extern_calls": Metric(_over_wrappers(lambda wrapper: len(wrapper.extern_calls))),
    "fallback_calls": Metric(_over_wrappers(lambda wrapper: len(wrapper.fallback_calls))),
    "allocations": Metric(_over_wrappers(lambda wrapper: len(wrapper.allocations))),
    "allocated_bytes": Metric(_over_wrappers(lambda wrapper: _total([0, *(b.bytes for b in wrapper.allocations)]))),
    "registers": Metric(_highest(lambda used: used.registers), device="cuda", adds_up=False),
    "spills": Metric(_highest(lambda used: used.spills), device="cuda"),
    "shared_memory": Metric(_highest(lambda used: used.shared_memory), device="cuda", adds_up=False),
    "occupancy": Metric(_occupancy, device="cuda", more_is_better=True, adds_up=False),
    "estimated_ns": Metric(_estimated(lambda each: round(each.weight) if each.speeds else None), device="cuda"),
    "peak_bytes": Metric(_estimated(lambda each: each.peak_bytes, whole=True)),
    "saved_bytes": Metric(_estimated(lambda each: each.saved_bytes, whole=True)),
    "constant_bytes": Metric(_estimated(lambda each: each.timeline.constant_bytes)),
    "moved_bytes": Metric(_over_steps(lambda each: each.price.moved_bytes)),
    "flops": Metric(_over_steps(lambda each: each.price.flops)),
    "launches": Metric(_over_steps(lambda each: each.price.launches > 0)),
    "eager_ops": Metric(_over_steps(lambda each: each.step.is_eager, whole=True)),
    "syncs": Metric(_over_steps(lambda each: each.step.kind == "wait", whole=True)),
    "collectives": Metric(_over_steps(lambda each: each.step.kind == "collective", whole=True)),
    "collective_bytes": Metric(_over_steps(_sent, whole=True)),
}


def measure(listing: Listing) -> dict[str, int]:
    return {name: value for name, metric in METRICS.items() if (value := metric.measure(listing)) is not None}
