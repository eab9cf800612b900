"""Measure what one side computes, and at what cost. A kernel counts once for each launch."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import prod

from codegen_diff.compare.findings import nests
from codegen_diff.listing.model import Buffer, Call, Kernel, Listing, Wrapper
from codegen_diff.listing.tokens import split_items

# These operators compute nothing: they view, move or retype values, or make constants.
_INERT = re.compile(
    r"_?(?:unsafe_)?(?:view|reshape|permute|t|transpose|expand|(?:un)?squeeze|slice|select|split|chunk|unbind|narrow"
    r"|as_strided|alias|detach|flatten|getitem|clone|copy|to|convert_element_type|contiguous|cat|stack|repeat|realize"
    r"|lift_fresh|sym_\w+|scalar_tensor|(?:new_)?(?:empty|zeros|ones|full)|inductor_force_stride_order)"
    r"(?:_(?:copy|like|scatter|strided|with_sizes|alias|as|interleave))?"
)
# The compiler prefers these to anything that it could generate, though it calls them as it does fallbacks.
_LIBRARY = re.compile(r"attention|convolution|cudnn|rnn|mm\b|embedding_bag|^inductor\.|randint\.low_out|_c10d")


def operator(name: str) -> str:
    """Return an operator's bare name: `sort` for `aten.sort.stable`, and `add` for `aten.add_`."""
    return name.split(".")[:2][-1].rstrip("_")


def operators(kernel: Kernel) -> set[str]:
    return set(map(operator, kernel.origin.operators if kernel.origin else ()))


def elements(buffer: Buffer) -> int | None:
    """Return the number of elements, or None where a size is dynamic."""
    sizes = [size for size in buffer.shape if isinstance(size, int)]
    return prod(sizes) if len(sizes) == len(buffer.shape) else None


@dataclass(frozen=True)
class Profile:
    listing: Listing

    @cached_property
    def launches(self) -> Counter[Kernel]:
        named = {(kernel.graph, kernel.name): kernel for kernel in self.listing.kernels}
        called = ((wrapper.graph, call.name) for wrapper in self.listing.wrappers for call in wrapper.launches)
        found = Counter(named[key] for key in called if key in named)
        return found | Counter(self.listing.kernels)

    def total(self, measure: Callable[[Kernel], int]) -> int:
        return sum(measure(kernel) * times for kernel, times in self.launches.items())

    @cached_property
    def calls(self) -> list[Call]:
        return [call for wrapper in self.listing.wrappers for call in wrapper.calls if call.kind != "launch"]

    @cached_property
    def library_calls(self) -> list[Call]:
        return [call for call in self.calls if call.kind == "extern" or _LIBRARY.search(call.name)]

    @cached_property
    def fallbacks(self) -> list[Call]:
        return [call for call in self.calls if call.kind == "fallback" and not _LIBRARY.search(call.name)]

    @cached_property
    def allocations(self) -> list[Buffer]:
        return [buffer for wrapper in self.listing.wrappers for buffer in wrapper.allocations]

    @cached_property
    def inputs(self) -> list[Buffer]:
        # What a backward graph receives is the compiler's choice.
        sections = (section for unit in self.listing.units if unit.role != "backward" for section in unit.sections)
        return [buffer for section in sections if isinstance(section, Wrapper) for buffer in section.inputs]

    @cached_property
    def results(self) -> int:
        """Count the results of inference graphs only: a forward graph also returns what the compiler chose to save."""
        sections = (section for unit in self.listing.units if unit.role == "inference" for section in unit.sections)
        lines = (line for section in sections if isinstance(section, Wrapper) for line in section.lines)
        returns = [line.strip() for line in lines if line.lstrip().startswith("return (") and line.endswith(")")]
        return sum(len(split_items(line, len("return "))[0]) for line in returns)

    @cached_property
    def operators(self) -> set[str]:
        origins = [call.origin for call in self.calls] + [kernel.origin for kernel in self.launches]
        recorded = {operator(name) for origin in origins if origin for name in origin.operators}
        return recorded | {operator(call.name) for call in self.calls}

    @cached_property
    def work(self) -> set[str]:
        """Return the operators that compute something."""
        return {name for name in self.operators if not _INERT.fullmatch(name)}

    @cached_property
    def heavy(self) -> int:
        """Count the steps that no fusion removes. More of them means more computation."""
        return len(self.library_calls) + self.total(nests.reductions)

    @cached_property
    def copy_passes(self) -> dict[Kernel, list[nests.CopyPass]]:
        return {kernel: nests.copies(kernel) for kernel in self.launches}

    @cached_property
    def copies(self) -> int:
        generated = self.total(lambda kernel: len(self.copy_passes[kernel]))
        return generated + sum(call.kind == "copy" for call in self.calls)

    @cached_property
    def passes(self) -> int:
        """Count the passes over memory that do more than copy."""
        return self.total(lambda kernel: max(0, nests.passes(kernel) - len(self.copy_passes[kernel])))

    @property
    def steps(self) -> int:
        return self.total(nests.passes) + len(self.calls)
