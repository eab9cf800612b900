"""The distinct edits in a report's diffs, each with its smallest example."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from codegen_diff.render import gists
from codegen_diff.render.text import Phrase, code, excerpt, transition
from codegen_diff.report.schema import CaseResult, SectionPair
from codegen_diff.words import count, focused

_HEADER = re.compile(r"@@ [-+,\d ]+ @@")
_STAGE = re.compile(r"kernel (\S+) \w+")
_LEAD_IN = 3


@dataclass(frozen=True)
class SectionDiff:
    """One section's hunks. The pair is null for a diff that no section claims."""

    case: CaseResult
    position: int
    """The section's index among the case's `changes`."""
    pair: SectionPair | None
    lines: list[str]

    @property
    def whole(self) -> bool:
        """Whether only one side has the section."""
        return self.pair is not None and None in (self.pair.base, self.pair.head)

    @property
    def edits_a_statement(self) -> bool:
        return gists.edits_a_statement(self.lines)


@dataclass(frozen=True)
class SharedEdit:
    """All the sections that changed in the same way."""

    changes: list[SectionDiff]
    example: SectionDiff
    chosen_as: str = ""
    """Why the example stands among the first, such as `the worst case`."""

    @property
    def cases(self) -> list[CaseResult]:
        return list({change.case.id: change.case for change in self.changes}.values())

    @property
    def number(self) -> int:
        """Count the sections. A hand-written kernel's IR and its assembly count as one."""
        titles = [
            (each.case.id, (each.pair.head or each.pair.base or "") if each.pair else "") for each in self.changes
        ]
        kernels = {(case, stage[1]) for case, title in titles if (stage := _STAGE.fullmatch(title))}
        return len(kernels) + sum(not _STAGE.fullmatch(title) for _, title in titles)

    @property
    def same_machine_code(self) -> bool:
        """Whether the edit is known to leave the machine code of all its sections as it was."""
        return all(change.pair and change.pair.same_machine_code for change in self.changes)

    @property
    def extent(self) -> str:
        """The number and kind of the sections, such as `23 kernels`."""
        kinds = {change.pair.kind if change.pair else "" for change in self.changes}
        return count(self.number, kinds.pop() if kinds in ({"kernel"}, {"wrapper"}) else "section")


def changes(case: CaseResult) -> Iterator[SectionDiff]:
    """Yield every section of `case`, with no lines if it is unchanged, and then whatever they leave of its diff."""
    lines = case.diff.removesuffix("\n").split("\n") if case.diff else []
    # Each line is handed out once, so that overlapping offsets cannot multiply a diff.
    hunks: dict[int, list[str]] = {}
    rest: list[str] = []
    done = 0
    for index, pair in sorted(enumerate(case.sections), key=lambda item: item[1].diff_start):
        start = max(pair.diff_start, done)
        if start < pair.diff_end:
            rest += lines[done:start]
            hunks[index], done = lines[start : pair.diff_end], pair.diff_end
    yield from (SectionDiff(case, index, pair, hunks.get(index, [])) for index, pair in enumerate(case.sections))
    if rest := rest + lines[done:]:
        yield SectionDiff(case, len(case.sections), None, rest)


def distinct(cases: Sequence[CaseResult]) -> list[SharedEdit]:
    """Group the sections by edit. Of equally small examples, each edit takes the one whose fixture is least used."""
    groups: dict[Hashable, list[SectionDiff]] = {}
    for case in cases:
        for change in changes(case):
            if change.lines:
                groups.setdefault((change.pair and change.pair.edit) or tuple(change.lines), []).append(change)
    served: Counter[str] = Counter()
    edits = []
    for group in groups.values():
        example = min(group, key=lambda change: (len(change.lines), served[change.case.fixture]))
        served[example.case.fixture] += 1
        edits.append(SharedEdit(group, example))
    return edits


def gist(change: SectionDiff) -> Phrase:
    """Quote an edit in one line. Of a section that only one side has, give the title."""
    return title(change.pair) if change.whole else gists.of(change.lines)


def preview(change: SectionDiff, most: int, width: int) -> list[str]:
    """Return the start of `change` for a narrow column, under a caption that names its section."""
    if change.whole:
        most //= 2
    lines = _statements_first(change.lines, most)
    shown = []
    for is_header, run in groupby(lines[: most + 1], lambda line: line.startswith("@")):
        if is_header:
            shown += [header[0] if change.pair and (header := _HEADER.match(line)) else line for line in run]
            continue
        hunk = [(line[:1], line[1:]) for line in run]
        indent = min((len(body) - len(body.lstrip(" ")) for _, body in hunk if body.strip()), default=0)
        for sign, body in hunk:
            others = [other[indent:] for its_sign, other in hunk if {sign, its_sign} == {"+", "-"}]
            shown.append(sign + focused(body[indent:], others, width - 1))
    return excerpt(shown + lines[most + 1 :], most, width)


def _statements_first(lines: list[str], most: int) -> list[str]:
    """Move the hunks that change only settings to the end, and skip the settings that open a long hunk."""
    starts = sorted({0, *(at for at, line in enumerate(lines) if line.startswith("@"))})
    hunks = [lines[start:end] for start, end in pairwise([*starts, len(lines)])]
    first, *rest = sorted(hunks, key=lambda hunk: not gists.edits_a_statement(hunk))
    skipped = next((at for at, line in enumerate(first) if gists.edits_a_statement([line])), 0) - 1
    if len(first) > most and skipped > _LEAD_IN:
        first = [f"@@ after {count(skipped, 'line')} of settings @@", *first[skipped + 1 :]]
    return [*first, *(line for hunk in rest for line in hunk)]


def title(pair: SectionPair | None) -> Phrase:
    if pair is None:
        return ()
    if pair.base is None or pair.head is None:
        return ("new " if pair.base is None else "removed ", code(pair.head or pair.base or ""))
    return (code(pair.head),) if pair.base == pair.head else transition(pair.base, pair.head)
