"""Explain a failure with a summary, the directive, the region searched, and the nearest miss or offending line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from codegen_diff.filecheck.directive import LINES_DOWN, Directive, Kind
from codegen_diff.filecheck.numeric import Number, Undecided, VariableValues
from codegen_diff.filecheck.pattern import Use
from codegen_diff.filecheck.search import Span, deadline, fixed_text, search

WIDTH = 160
"""Quoted lines are clipped to this width. Triton's metadata makes lines of a thousand characters."""
EXCERPT_HEAD, EXCERPT_TAIL = 4, 2
LEAST_SIMILARITY = 50
MAX_COMPARED = 1_000_000
"""The nearest miss is looked for in this many characters of a region."""


@dataclass(frozen=True)
class FailureContext:
    listing: str
    text: str
    """The canonical listing, into which spans point. It has the same lines."""

    def undecided(self, directive: Directive, summary: str) -> str:
        return "\n".join(_opening(directive, summary))

    def missing(self, directive: Directive, variables: VariableValues, region: Span, found: Sequence[Span]) -> str:
        if directive.count > 1:
            summary = f"Found {len(found)} of {directive.count} matches in {self._where(region)}"
        else:
            summary = f"No {'empty line' if directive.kind is Kind.EMPTY else 'match'} in {self._where(region)}"
        lines = _opening(directive, summary)
        used = dict.fromkeys(piece.name for piece in directive.pattern.pieces if isinstance(piece, Use))
        for name in used:
            if (held := variables.get(name)) is not None and not isinstance(held, Number):
                lines.append(f"With {name} = {_clip(held)!r}")
        lines += self._searched(region)
        if found:
            lines += ["Last match:", self._quote_at(found[-1].start)]
        if directive.kind is not Kind.EMPTY:
            rest = Span(found[-1].end, region.end) if found else region
            elsewhere = [] if found else self._elsewhere(directive, variables, region)
            lines += elsewhere or self._nearest(fixed_text(directive.pattern, variables), rest)
        return "\n".join(lines)

    def misplaced(self, directive: Directive, region: Span, found: Span) -> str:
        previous = self._line(region.start)
        wanted = previous + LINES_DOWN[directive.kind]
        summary = f"Expected on listing line {wanted}, but the first match is on line {self._line(found.start)}"
        searched = self._searched(Span(region.start, found.end))
        return "\n".join([*_opening(directive, summary), *searched, "Nearest miss:", self._quote_at(found.start)])

    def forbidden(self, directive: Directive, region: Span, found: Span) -> str:
        what = f"A match beyond the {directive.count} expected" if directive.kind is Kind.EXACTLY else "Forbidden match"
        opening = _opening(directive, f"{what} on listing line {self._line(found.start)}")
        return "\n".join([*opening, *self._searched(region), "Offending line:", self._quote_at(found.start)])

    def _elsewhere(self, directive: Directive, variables: VariableValues, region: Span) -> list[str]:
        """Quote a true match that does not count, which tells more than a line that only looks alike."""
        places = {"that another -DAG took": region} if directive.kind is Kind.DAG else {}
        places["before the region"] = Span(0, region.start)
        places["after the next label"] = Span(region.end, len(self.text))
        until = deadline()
        for where, place in places.items():
            try:
                match = search(directive.pattern, variables, self.text, place, until)
            except Undecided:
                break
            if match and place.start < place.end:
                return [f"Nearest miss, a match {where}:", self._quote_at(match.span.start)]
        return []

    def _nearest(self, wanted: str, region: Span) -> list[str]:
        from rapidfuzz import fuzz, process

        wanted = wanted[:WIDTH]
        text = self.text[region.start : min(region.end, region.start + MAX_COMPARED)]
        # Unpadded, a line such as `}` would be a perfect partial match of any pattern that holds one.
        lines = [line.ljust(len(wanted) + 1, "\0") for line in text.split("\n")]
        best = process.extractOne(wanted, lines, scorer=fuzz.partial_ratio, score_cutoff=LEAST_SIMILARITY)
        if not best:
            return ["Nearest miss: no line there is alike."]
        line, _, index = best
        alignment = fuzz.partial_ratio_alignment(wanted, line)
        start = region.start + sum(len(earlier) + 1 for earlier in text.split("\n")[:index])
        return ["Nearest miss:", self._quote_at(start + (alignment.dest_start if alignment else 0))]

    def _searched(self, region: Span) -> list[str]:
        first, last = self._extent(region)
        numbers = range(first, last + 1)
        if len(numbers) <= EXCERPT_HEAD + EXCERPT_TAIL + 1:
            quoted = [*map(self._quote, numbers)]
        else:
            head, tail = numbers[:EXCERPT_HEAD], numbers[-EXCERPT_TAIL:]
            quoted = [*map(self._quote, head), f"{'...':>6}", *map(self._quote, tail)]
        column = self._column(region.start)
        after = f", after `{self.text[region.start - min(column, 40) : region.start].strip()}`" if column else ""
        return [f"Searched {self._where(region)}{after}:", *quoted]

    def _where(self, region: Span) -> str:
        first, last = self._extent(region)
        return f"listing line {first}" if first == last else f"listing lines {first}-{last}"

    def _extent(self, region: Span) -> tuple[int, int]:
        return self._line(region.start), self._line(max(region.start, region.end - 1))

    def _line(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def _column(self, position: int) -> int:
        return position - self.text.rfind("\n", 0, position) - 1

    def _quote_at(self, position: int) -> str:
        number, column = self._line(position), self._column(position)
        if len(self._lines[number - 1]) <= WIDTH or column < WIDTH // 4:
            return self._quote(number)
        shown = self.text[position - WIDTH // 4 : position + WIDTH].partition("\n")[0]
        return f"{number:>6} | {_clip('...' + shown)}"

    def _quote(self, number: int) -> str:
        return f"{number:>6} | {_clip(self._lines[number - 1])}".rstrip()

    @cached_property
    def _lines(self) -> list[str]:
        return self.listing.split("\n")


def _opening(directive: Directive, summary: str) -> list[str]:
    return [f"{summary}.", f"Directive: {directive.text}"]


def _clip(line: str) -> str:
    return line if len(line) <= WIDTH else line[: WIDTH - 3] + "..."
