"""This is the registry of metrics. One that does not apply, or cannot be known, is left out and never given as zero."""

from collections.abc import Callable
from dataclasses import dataclass

from codegen_diff.listing.model import Listing, Wrapper
from codegen_diff.records.captures import Resources

Measure = Callable[[Listing], int | None]


@dataclass(frozen=True)
class Metric:
    measure: Measure
    device: str | None = None
    """The one device that has it. A fixture's limit on it does not apply to the fixture's other devices."""


def _graphs(listing: Listing) -> int | None:
    return 0 if listing.capture.uncompiled else len(listing.graphs) or None


def _kernels(listing: Listing) -> int | None:
    if listing.capture.uncompiled:
        return 0
    if not listing.notes and (listing.kernels or listing.wrappers):
        return len(listing.kernels)
    return _total([source.kernels for source in listing.capture.sources])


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
        configs = (configs for source in listing.capture.sources for configs in source.resources.values())
        return max((figure(used) for each in configs for used in each), default=None)

    return measure


METRICS = {
    "graphs": Metric(_graphs),
    "kernels": Metric(_kernels),
    "loop_nests": Metric(_loop_nests, device="cpu"),
    "extern_calls": Metric(_over_wrappers(lambda wrapper: len(wrapper.extern_calls))),
    "fallback_calls": Metric(_over_wrappers(lambda wrapper: len(wrapper.fallback_calls))),
    "allocations": Metric(_over_wrappers(lambda wrapper: len(wrapper.allocations))),
    "allocated_bytes": Metric(_over_wrappers(lambda wrapper: _total([0, *(b.bytes for b in wrapper.allocations)]))),
    "registers": Metric(_highest(lambda used: used.registers), device="cuda"),
    "spills": Metric(_highest(lambda used: used.spills), device="cuda"),
    "shared_memory": Metric(_highest(lambda used: used.shared_memory), device="cuda"),
}


def measure(listing: Listing) -> dict[str, int]:
    return {name: value for name, metric in METRICS.items() if (value := metric.measure(listing)) is not None}
