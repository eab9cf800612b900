"""Write an alignment as unified hunks, in head's names."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from codegen_diff.compare.align import Alignment
from codegen_diff.compare.sequence import gaps
from codegen_diff.listing.code import Code, Line

_SETTING = re.compile(r" {8}'\w+': ")


class _Gap(NamedTuple):
    base: range
    head: range


def hunks(alignment: Alignment, title: str, kernels: Mapping[str, str], remarks: Mapping[str, str]) -> list[str]:
    """Return the lines of the hunks.

    `kernels` gives the name to show for each of base's kernels, and `remarks` what follows a line that mentions one.
    """
    base, head = alignment.base, alignment.head

    def removed(line: Line) -> str:
        remark = next((remarks[name] for name in line.names if isinstance(name, str) and name in remarks), "")
        return "-" + line.text(alignment.names, kernels) + remark

    lines = []
    for group in _groups([_Gap(*gap) for gap in gaps(alignment.matches, len(base.lines), len(head.lines))], head):
        before, after = _context(head, group[0].head.start - 1), _context(head, group[-1].head.stop)
        old = range(group[0].base.start - before, group[-1].base.stop + after)
        new = range(group[0].head.start - before, group[-1].head.stop + after)
        lines.append(_header(old, new, title))
        at = new.start
        for gap in group:
            lines += [" " + head.lines[j].text(head.variables) for j in range(at, gap.head.start)]
            lines += [removed(base.lines[i]) for i in gap.base]
            lines += ["+" + head.lines[j].text(head.variables) for j in gap.head]
            at = gap.head.stop
        lines += [" " + head.lines[j].text(head.variables) for j in range(at, new.stop)]
    return lines


def _header(old: range, new: range, title: str) -> str:
    return f"@@ -{old.start + bool(old)},{len(old)} +{new.start + bool(new)},{len(new)} @@ {title}"


def whole(code: Code, title: str, sign: str) -> list[str]:
    """Return the hunk of an added (`+`) or removed (`-`) section. A Triton kernel's tables of settings are folded."""
    lines = []
    for folds, run in groupby(code.lines, key=lambda line: line.minor and bool(_SETTING.match(line.template))):
        texts = [line.text(code.variables) for line in run]
        lines += [f"        ...  # {len(texts)} settings"] if folds and len(texts) > 1 else texts
    lines = _with_braces_joined(lines)
    present, absent = range(len(lines)), range(0)
    header = _header(absent, present, title) if sign == "+" else _header(present, absent, title)
    return [header, *(sign + line for line in lines)]


def _with_braces_joined(lines: list[str]) -> list[str]:
    """Join each lone brace to the line before, unless that is a pragma or comment. In C++, half the lines are such."""
    joined: list[str] = []
    for line in lines:
        last = joined[-1] if joined else "#"
        opens = line.strip() == "{" and "#" not in last and "//" not in last
        if opens or (line.strip() == "}" and not last.strip("} ")):
            joined[-1] = f"{last} {{" if opens else f"{line} {last.strip()}"
        else:
            joined.append(line)
    return joined


def _context(code: Code, at: int) -> int:
    """Return 1 if the line can serve as context, and 0 if it is absent, a brace or other bookkeeping."""
    return int(0 <= at < len(code.lines) and not code.lines[at].minor)


def _groups(changes: list[_Gap], head: Code) -> Iterator[list[_Gap]]:
    """Group changes into one hunk where the lines between them take no more room than context and a header would."""
    group: list[_Gap] = []
    for gap in changes:
        if group:
            start, stop = group[-1].head.stop, gap.head.start
            if stop - start > _context(head, start) + 1 + _context(head, stop - 1):
                yield group
                group = []
        group.append(gap)
    if group:
        yield group
