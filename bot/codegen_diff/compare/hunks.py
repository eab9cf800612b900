"""An alignment as unified hunks, in head's names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from codegen_diff.compare.align import Alignment
from codegen_diff.compare.sequence import gaps
from codegen_diff.listing.code import SLOT, Line

CONTEXT = 1


class _Gap(NamedTuple):
    base: range
    head: range


def hunks(alignment: Alignment, title: str, kernels: Mapping[str, str]) -> list[str]:
    """`kernels` gives the name to show for each of base's kernels."""
    base, head = alignment.base, alignment.head
    old_names = _old_names(alignment)
    lines = []
    for group in _groups([_Gap(*gap) for gap in gaps(alignment.matches, len(base.lines), len(head.lines))]):
        before = min(CONTEXT, group[0].head.start)
        after = min(CONTEXT, len(head.lines) - group[-1].head.stop)
        old = range(group[0].base.start - before, group[-1].base.stop + after)
        new = range(group[0].head.start - before, group[-1].head.stop + after)
        lines.append(header(old, new, title))
        at = new.start
        for gap in group:
            lines += [" " + text(head.lines[j], head.variables) for j in range(at, gap.head.start)]
            lines += ["-" + text(base.lines[i], old_names, kernels) for i in gap.base]
            lines += ["+" + text(head.lines[j], head.variables) for j in gap.head]
            at = gap.head.stop
        lines += [" " + text(head.lines[j], head.variables) for j in range(at, new.stop)]
    return lines


def header(old: range, new: range, title: str) -> str:
    return f"@@ -{old.start + bool(old)},{len(old)} +{new.start + bool(new)},{len(new)} @@ {title}"


def text(line: Line, variables: Sequence[str], kernels: Mapping[str, str] | None = None) -> str:
    if not line.names:
        return line.template
    names = [variables[name] if isinstance(name, int) else kernels[name] if kernels else name for name in line.names]
    return "".join(piece + name for piece, name in zip(line.template.split(SLOT), [*names, ""], strict=True))


def _groups(changes: list[_Gap]) -> Iterator[list[_Gap]]:
    """A header takes a line too, so changes with one line more than their context between them share a hunk."""
    group: list[_Gap] = []
    for gap in changes:
        if group and gap.head.start - group[-1].head.stop > 2 * CONTEXT + 1:
            yield group
            group = []
        group.append(gap)
    if group:
        yield group


def _old_names(alignment: Alignment) -> list[str]:
    """Base's variables by head's names. One that head lacks is marked if head uses its name for something else."""
    new = alignment.head.variables
    taken = set(new)
    return [
        new[alignment.variables[number]] if number in alignment.variables else f"{name}_old" if name in taken else name
        for number, name in enumerate(alignment.base.variables)
    ]
