"""Diff two listings of a case, section by section."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from codegen_diff.compare import dependencies, inputs, timelines
from codegen_diff.compare.align import align
from codegen_diff.compare.edit import place_of, signature
from codegen_diff.compare.hunks import hunks, whole
from codegen_diff.compare.pair import pair_sections
from codegen_diff.compare.sequence import gaps
from codegen_diff.listing.code import Code, digest, verbatim
from codegen_diff.listing.model import Kernel, Listing, Section
from codegen_diff.report.schema import SectionPair


class Pair(NamedTuple):
    """This pairs a section with what it became. One that a side lacks is None there, and counts as changed."""

    base: Section | None
    head: Section | None
    changed: bool


@dataclass(frozen=True)
class ListingDiff:
    changed: bool
    text: str
    """Unified hunks. Base's variables appear under head's names."""
    pairs: list[Pair]
    """Every section of both sides, in head's order, with a removed one where it stood. Then come changed dependencies
    and timelines."""
    sections: list[SectionPair]
    """The report's entry for each of `pairs`."""
    preamble: list[str]
    """The preamble's removed (`-`) and added (`+`) lines. They do not make a case changed."""


def diff_listings(base: Listing | None, head: Listing | None) -> ListingDiff:
    """Diff two listings. A side is None for an added or a removed case."""
    old, new = base.sections if base else [], head.sections if head else []
    moved: set[Section] = set()
    if base and head and _identity(base) == _identity(head):
        found = dict(zip(new, old, strict=True))
    else:
        found, moved = pair_sections(base.units if base else (), head.units if head else ())
    kernels = _KernelNames(old, new, found)
    related = _Related(old, found)
    bound = inputs.bound_code(base, head, found) if base and head else {}

    lines: list[str] = []
    pairs: list[Pair] = []
    sections = []
    built_with = dict(dependencies.changed(base, head)) if base and head else {}

    def compared() -> Iterator[tuple[Section | None, Section | None]]:
        yield from (*_in_order(old, new, found), *built_with.items())
        if base and head:
            yield from timelines.changed(base, head, same_code=not any(pair.changed for pair in pairs))

    for before, after in compared():
        start = len(lines)
        edit = place = None
        either = after or before
        assert either
        if before and after:
            codes = bound.get(before, before.code), bound.get(after, after.code)
            if after in moved or (after.kind == "text" and before.name != after.name):
                codes = _titled(codes[0], before.title), _titled(codes[1], after.title)
            if difference := _compare(before, after, *codes, kernels):
                changed_lines, edit, place = difference
                lines += changed_lines
        else:
            lines += whole(either.code, either.title, "+" if after else "-")
            edit = digest("+" if after else "-", either.code.digest)
        pairs.append(Pair(before, after, edit is not None))
        sections.append(
            SectionPair(
                kind=either.kind,
                language=either.language,
                base=before.title if before else None,
                head=after.title if after else None,
                diff_start=start if edit else 0,
                diff_end=len(lines) if edit else 0,
                edit=edit,
                place=place,
                related=related.of(before, after) if edit else [],
                dependency=before in built_with,
            )
        )
    changed = any(pair.changed for pair in pairs) or (base is None) != (head is None)
    return ListingDiff(changed, "\n".join(lines), pairs, sections, _preamble(base, head) if base and head else [])


def _identity(listing: Listing) -> list[tuple[str, str, tuple[str, ...]]]:
    return [(section.title, section.code.digest, section.code.kernels) for section in listing.sections]


def _in_order(
    old: list[Section], new: list[Section], found: dict[Section, Section]
) -> Iterator[tuple[Section | None, Section | None]]:
    kept = set(found.values())
    removed_before: dict[Section, list[Section]] = {}
    waiting: list[Section] = []
    for section in old:
        if section in kept:
            removed_before[section], waiting = waiting, []
        else:
            waiting.append(section)
    for section in new:
        if before := found.get(section):
            yield from ((removed, None) for removed in removed_before[before])
        yield before, section
    yield from ((removed, None) for removed in waiting)


class _KernelNames:
    """Two launches are equal if they are of the same code, or of some code and what it became."""

    def __init__(self, old: list[Section], new: list[Section], found: dict[Section, Section]) -> None:
        self.base: dict[str, dict[str, str]] = defaultdict(dict)
        self.head: dict[str, dict[str, str]] = defaultdict(dict)
        self.shown: dict[str, dict[str, str]] = defaultdict(dict)
        self.reused: dict[str, set[str]] = defaultdict(set)
        """These are the names of base's kernels that head gives to other kernels."""
        became = {before: after for after, before in found.items()}
        taken = {(section.graph, section.name) for section in new}
        graphs = {before.graph: after.graph for after, before in found.items() if after.kind == "wrapper"}
        for section in old:
            graph = graphs.get(section.graph)
            after = became.get(section)
            self.base[section.graph][section.name] = section.code.digest
            kept = after if after and after.graph == graph else None
            self.shown[section.graph][section.name] = (kept or section).name
            if not kept and (graph, section.name) in taken:
                self.reused[section.graph].add(section.name)
        for section in new:
            self.head[section.graph][section.name] = found.get(section, section).code.digest


def _compare(
    before: Section, after: Section, base: Code, head: Code, names: _KernelNames
) -> tuple[list[str], str, str] | None:
    """Return the hunks, the edit's signature and its place, or None if the sections' code is the same."""
    old, new = names.base[before.graph], names.head[after.graph]
    if base.digest == head.digest and [old[name] for name in base.kernels] == [new[name] for name in head.kernels]:
        return None
    alignment = align(base, head, old, new)
    changes = list(gaps(alignment.matches, len(base.lines), len(head.lines)))
    removed = [base.lines[i] for lines, _ in changes for i in lines]
    added = [head.lines[j] for _, lines in changes for j in lines]
    place = place_of(base.lines, [lines.start for lines, _ in changes])
    comment = "#" if before.language == "python" else "//"
    remarks = dict.fromkeys(names.reused[before.graph], f"  {comment} head gives this name to another kernel")
    return hunks(alignment, after.title, names.shown[before.graph], remarks), signature(removed, added), place


def _titled(code: Code, title: str) -> Code:
    """Put the title before the code, for a section whose name or place is part of the change."""
    return replace(code, lines=(*verbatim([f"== {title} =="]).lines, *code.lines))


class _Related:
    """This finds the kernels of base that lost operators which a kernel of head gained."""

    _MOST = 4

    def __init__(self, old: list[Section], found: dict[Section, Section]) -> None:
        became = {before: after for after, before in found.items()}
        self.losers: dict[str, list[Section]] = defaultdict(list)
        for section in old:
            for operator in _operators(section) - _operators(became.get(section)):
                self.losers[operator].append(section)

    def of(self, before: Section | None, after: Section | None) -> list[str]:
        gained = _operators(after) - _operators(before) if self.losers else ()
        # An operator that many kernels lost does not tell which of them this one took it from.
        losers = (self.losers.get(operator, []) for operator in gained)
        return sorted({section.title for sections in losers if len(sections) <= self._MOST for section in sections})


def _operators(section: Section | None) -> set[str]:
    return set(section.origin.operators) if isinstance(section, Kernel) and section.origin else set()


def _preamble(base: Listing, head: Listing) -> list[str]:
    old, new = (dict.fromkeys(line for unit in side.units for line in unit.preamble) for side in (base, head))
    return [f"-{line}" for line in old if line not in new] + [f"+{line}" for line in new if line not in old]
