"""Run directives over a listing.

Up to the first failure this is LLVM's order of matching, so the overall verdict is LLVM's. After a failure the
position stays where it was, and the next directive that has a fixed line may match on any later one.
"""

from collections.abc import Sequence
from itertools import groupby

from codegen_diff.filecheck.directive import LINES_DOWN, UNORDERED, Directive, Kind, Result
from codegen_diff.filecheck.explain import FailureContext
from codegen_diff.filecheck.numeric import Number, NumberFormat, Undecided, Undefined
from codegen_diff.filecheck.pattern import canonical
from codegen_diff.filecheck.search import Span, deadline, search


def run(directives: Sequence[Directive], listing: str) -> list[Result]:
    """Return one result for each of a case's active directives, in order."""
    failures = _Matcher(directives, listing).run()
    return [Result(each, index not in failures, failures.get(index)) for index, each in enumerate(directives)]


class _Matcher:
    """This holds the state of one run. Directives are known by their index."""

    def __init__(self, directives: Sequence[Directive], listing: str) -> None:
        self.directives = directives
        self.text = canonical(listing)
        self.evidence = FailureContext(listing, self.text)
        self.variables: dict[str, str | Number] = {}
        self.failures: dict[int, str] = {}
        self.region = Span(0, 0)
        """The region runs from the end of the last match to the end of the next label."""
        self.forbidden: list[tuple[int, int]] = []
        """Each -NOT that waits for a match to end its region, and where that region starts."""
        self.position_lost = False
        """The last directive that should have moved the position failed."""

    def run(self) -> dict[int, str]:
        formats: dict[str, NumberFormat | None] = {}
        for index, directive in enumerate(self.directives):
            try:
                directive.pattern.declare(formats)
            except Undecided as why:
                self.fail_undecided(index, why)
        # A label is found before the directives above it, and fences them in.
        first = start = 0
        for index, directive in enumerate(self.directives):
            if directive.kind is Kind.LABEL and (label := self.require(index, Span(start, len(self.text)))):
                self.block(range(first, index + 1), Span(start, label.end))
                first, start = index + 1, label.end
        self.block(range(first, len(self.directives)), Span(start, len(self.text)))
        return self.failures

    def block(self, indices: range, region: Span) -> None:
        self.region, self.position_lost = region, False
        for kind, group in groupby(indices, lambda index: self.directives[index].kind):
            if kind is Kind.NOT:
                self.forbidden += [(index, self.region.start) for index in group]
            elif kind is Kind.DAG:
                self.any_order(list(group))
            else:
                for index in group:
                    self.in_order(index)
        self.advance(Span(region.end, region.end))

    def in_order(self, index: int) -> None:
        span = None if index in self.failures else self.require(index, self.region)
        if span is None or not self.on_its_line(index, span):
            self.position_lost = True
            return
        self.advance(span)
        if self.directives[index].kind is Kind.EXACTLY:
            self.forbidden.append((index, span.end))

    def on_its_line(self, index: int, span: Span) -> bool:
        directive = self.directives[index]
        wanted = LINES_DOWN.get(directive.kind)
        if wanted is None or self.position_lost:
            return True
        if all(self.directives[earlier].kind in UNORDERED for earlier in range(index)):
            self.failures[index] = self.evidence.undecided(directive, "No directive of this case comes before it")
        elif self.text.count("\n", self.region.start, span.start) != wanted:
            self.failures[index] = self.evidence.misplaced(directive, self.region, span)
        return index not in self.failures

    def any_order(self, indices: list[int]) -> None:
        taken: list[Span] = []
        for index in indices:
            if span := self.require(index, self.region, taken):
                taken = sorted([*taken, span])
        if taken:
            self.advance(Span(taken[0].start, taken[-1].end))
        self.position_lost = any(index in self.failures for index in indices)

    def advance(self, span: Span) -> None:
        """Move past a match, which ends the region of each waiting -NOT."""
        for index, start in self.forbidden:
            region = Span(start, span.start)
            try:
                if found := self.find(index, region, deadline()):
                    self.failures[index] = self.evidence.forbidden(self.directives[index], region, found)
            except Undecided as why:
                self.fail_undecided(index, why)
        self.forbidden = []
        self.region, self.position_lost = Span(span.end, self.region.end), False

    def require(self, index: int, region: Span, taken: Sequence[Span] = ()) -> Span | None:
        """Match a directive as often as it asks, clear of the sorted spans in `taken`; or record its failure."""
        directive = self.directives[index]
        until = deadline()
        spans: list[Span] = []
        position = region.start
        others = list(taken)
        try:
            while len(spans) < directive.count and (span := self.find(index, Span(position, region.end), until)):
                others = [other for other in others if other.end > span.start]
                if others and others[0].start < span.end:
                    position = others.pop(0).end
                else:
                    spans.append(span)
                    position = span.end
            if len(spans) == directive.count:
                return Span(spans[0].start, spans[-1].end)
            self.failures[index] = self.evidence.missing(directive, self.variables, region, spans)
        except Undecided as why:
            self.fail_undecided(index, why)
        return None

    def find(self, index: int, region: Span, until: float) -> Span | None:
        match = search(self.directives[index].pattern, self.variables, self.text, region, until)
        if match is None:
            return None
        self.variables.update(match.defined)
        return match.span

    def fail_undecided(self, index: int, why: Undecided) -> None:
        summary = str(why)
        if isinstance(why, Undefined):
            lines = [each.line for each in self.directives[:index] if why.name in each.pattern.defines]
            summary += (
                f", because the directive on line {lines[-1]} did not match"
                if lines
                else f": define it with [[{why.name}:regex]], or use {{LITERAL}} to match the brackets as text"
            )
        self.failures[index] = self.evidence.undecided(self.directives[index], summary)
