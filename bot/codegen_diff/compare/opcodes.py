"""Compare the assembly of hand-written kernels by the lines of their source."""

from collections.abc import Iterator

from codegen_diff.compare.sequence import common, gaps
from codegen_diff.listing.model import Kernel
from codegen_diff.records.hand_written import CompiledLine
from codegen_diff.report.schema import KernelCode, LineOpcodes


def changed(kernels: list[tuple[Kernel, Kernel]]) -> Iterator[KernelCode]:
    for old, new in kernels:
        if old.facts and new.facts and (lines := list(_lines(old.facts.lines, new.facts.lines))):
            yield KernelCode(name=new.name, base=old.facts.mix, head=new.facts.mix, lines=lines)


def _lines(old: list[CompiledLine], new: list[CompiledLine]) -> Iterator[LineOpcodes]:
    """Pair the lines that have the same text, and then those that stand in each other's place."""
    pairs = list(common([line.text for line in old], [line.text for line in new]))
    for removed, added in list(gaps(pairs, len(old), len(new))):
        pairs += zip(removed, added, strict=False)
    became = {j: old[i] for i, j in pairs}
    kept = {i for i, _ in pairs}
    found = [(line, became[j].opcodes if j in became else None, line.opcodes) for j, line in enumerate(new)]
    for line, base, head in [*found, *((line, line.opcodes, None) for i, line in enumerate(old) if i not in kept)]:
        if base != head:
            yield LineOpcodes(file=line.place.file, line=line.place.line, text=line.text, base=base, head=head)
