"""The figures of a listing. One that does not apply, or cannot be known, is left out and never given as zero."""

from collections.abc import Sequence

from codegen_diff.listing.model import Kernel, Unit, Wrapper
from codegen_diff.records import METRICS, Capture


def measure(capture: Capture, units: Sequence[Unit], *, complete: bool) -> dict[str, int]:
    """`complete`: every source was parsed."""
    sections = [section for unit in units for section in unit.sections]
    kernels = [section for section in sections if isinstance(section, Kernel)]
    wrappers = [section for section in sections if isinstance(section, Wrapper)]
    if capture.uncompiled:
        return dict.fromkeys(("graphs", "kernels"), 0)
    metrics = {}
    if graphs := sum(bool(unit.graph) for unit in units):
        metrics["graphs"] = graphs
    counts = [source.kernels for source in capture.sources if source.kernels is not None]
    if complete and (kernels or wrappers):
        metrics["kernels"] = len(kernels)
    elif counts and len(counts) == len(capture.sources):
        metrics["kernels"] = sum(counts)
    if complete and wrappers:
        metrics |= _host(wrappers)
        if not kernels or any(kernel.language == "cpp" for kernel in kernels):
            metrics["loop_nests"] = sum(len(kernel.loops) for kernel in kernels)
    resources = [used for source in capture.sources for configs in source.resources.values() for used in configs]
    if resources:
        metrics["registers"] = max(used.registers for used in resources)
        metrics["spills"] = max(used.spills for used in resources)
        metrics["shared_memory"] = max(used.shared_memory for used in resources)
    return {name: metrics[name] for name in METRICS if name in metrics}


def _host(wrappers: list[Wrapper]) -> dict[str, int]:
    sizes = [buffer.bytes for wrapper in wrappers for buffer in wrapper.allocations]
    metrics = {
        "extern_calls": sum(len(wrapper.extern_calls) for wrapper in wrappers),
        "fallback_calls": sum(len(wrapper.fallback_calls) for wrapper in wrappers),
        "allocations": len(sizes),
    }
    if None not in sizes:
        metrics["allocated_bytes"] = sum(filter(None, sizes))
    return metrics
