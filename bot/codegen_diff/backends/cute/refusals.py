"""Say why a card would refuse a launch."""

from collections.abc import Iterator
from math import prod

import torch

from codegen_diff.backends.cute.hooks.runtime import EntryLaunch
from codegen_diff.devices import gpu
from codegen_diff.errors import lead_with
from codegen_diff.records.captures import Resources

_LARGEST_BLOCK = (1024, 1024, 64)
_MOST_THREADS = 1024


def require_launchable(launch: EntryLaunch, used: Resources, unreachable: list[str]) -> None:
    """Raise an error that leads with the launch's line. `unreachable` names the arguments that are on the CPU."""
    for reason in _reasons(launch, used, unreachable):
        function, _, (file, line) = launch.entry.source
        text = f"{file}:{line}: the card would refuse to launch {function}: {reason}"
        raise lead_with(RuntimeError(reason), text, whole=True)


def _reasons(launch: EntryLaunch, used: Resources, unreachable: list[str]) -> Iterator[str]:
    largest_grid = gpu.toolchain().largest_grid(None)
    for name, sizes, largest in (("grid", launch.grid, largest_grid), ("block", launch.block, _LARGEST_BLOCK)):
        for axis, (size, most) in enumerate(zip(sizes, largest, strict=True)):
            if not 0 < size <= most:
                yield f"its {name} {sizes} has the size {size:,} on axis {axis}, and the card allows 1 to {most:,}"
    if (threads := prod(launch.block)) > _MOST_THREADS:
        yield f"its block has {threads:,} threads, and the card allows {_MOST_THREADS:,}"
    cluster = launch.attributes.get("cluster", (1, 1, 1))
    if not all(part and size % part == 0 for size, part in zip(launch.grid, cluster, strict=True)):
        yield f"its grid {launch.grid} is not a multiple of its cluster {cluster}"
    if used.shared_memory > (most := torch.cuda.get_device_properties().shared_memory_per_block_optin):
        yield f"it needs {used.shared_memory:,} bytes of shared memory, and the card allows {most:,}"
    if used.occupancy == 0:
        yield f"{threads:,} threads of {used.registers} registers each do not fit a multiprocessor"
    for name in unreachable:
        yield f"its {name} is a tensor on the CPU, which the card cannot reach"
