"""A row says one thing about some cases. These are its types, and the parts that all rows share."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, TypeVar

from codegen_diff.records.cases import BUILT_IN
from codegen_diff.render.costs import CaseCost
from codegen_diff.render.text import Phrase, brief, code
from codegen_diff.report.schema import CaseResult, Condition, Report

Mark = Literal["failure", "worse", "warning", "better", "neutral"]
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class RowTopic(Enum):
    """What a row is about, in the order that a reviewer needs them."""

    BROKEN = ("failure", "errors")
    CAUSE = ("failure", "findings that make assertions fail")
    FAILING = ("failure", "failing assertions")
    WORSE = ("worse", "findings for the worse")
    DELETED = ("warning", "deleted assertions")
    WEAKENED = ("warning", "weakened checks")
    NEWLY_SKIPPED = ("warning", "newly skipped cases", "skipped")
    NEWLY_FLAKY = ("warning", "newly flaky cases", "incomplete")
    REMOVED = ("warning", "removals")
    FIXED = ("better", "fixes")
    BETTER = ("better", "findings for the better")
    DEPENDENCY = ("neutral", "edits to what kernels are built with")
    NEUTRAL = ("neutral", "findings")
    EDIT = ("neutral", "repeated edits")
    OTHER = ("neutral", "changes")
    ADDED = ("neutral", "additions")
    # The rest is not the change's doing, but limits what the comparison shows.
    STILL_BROKEN = ("warning", "errors that base shares", "incomplete")
    FLAKY = ("warning", "flaky cases", "incomplete")
    NOT_COMPILED = ("warning", "cases that compile nothing", "incomplete")
    TEXT_ONLY = ("warning", "cases diffed only as text", "incomplete")
    STILL_FAILING = ("warning", "assertions that already fail on base")
    SAME_MACHINE_CODE = ("neutral", "kernels with the same machine code")
    SKIPPED = ("neutral", "reasons to skip", "skipped")
    APPROXIMATE = ("neutral", "approximations")
    NOTE = ("neutral", "notes")

    def __init__(self, mark: Mark, plural: str, condition: Condition | None = None) -> None:
        self.mark = mark
        self.plural = plural
        self.condition = condition
        """Where the gate failed on this condition, the row is marked as a failure."""

    def mark_in(self, report: Report) -> Mark:
        return "failure" if self.condition in report.failed_on else self.mark


@dataclass(frozen=True)
class RowLocation:
    file: str
    line: int | None
    on_head: bool = True

    def __str__(self) -> str:
        file = brief(self.file if len(self.file) <= 80 else "…" + self.file[-79:])
        return file if self.line is None else f"{file}:{self.line}"


def place_text(file: str | None, line: int | None) -> str:
    return str(RowLocation(file, line)) if file else ""


@dataclass(frozen=True)
class Row:
    subject: RowTopic
    text: Phrase
    cases: list[CaseResult]
    place: RowLocation | None = None
    detail: str = ""
    """The first case's error in full, or why it fails the check."""
    kind: str = ""
    """The finding's kind, if the row is about one."""
    growth: float = 1
    """How bad its first case is. That case is the worst, and the row quotes it."""
    regressed: bool = False
    """It is about an assertion that passed on base in all its cases."""
    short: Phrase = ()
    """A failing assertion and its reason, for a list of several."""
    symptoms: list["Row"] = field(default_factory=list)


@dataclass(frozen=True)
class CostRow:
    """These cases changed in cost in the same direction and for the same cause."""

    members: list[CaseCost]
    """The worst comes first, and the row quotes it."""
    symptoms: list[Row] = field(default_factory=list)

    @property
    def worst(self) -> CaseCost:
        return self.members[0]

    @property
    def cases(self) -> list[CaseResult]:
        return [member.case for member in self.members]

    @property
    def place(self) -> RowLocation | None:
        return next((RowLocation(found.file, found.line) for found in self.worst.findings if found.file), None)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def unique(cases: Iterable[CaseResult]) -> list[CaseResult]:
    return list({case.id: case for case in cases}.values())


def located(case: CaseResult, file: str, line: int, on_head: bool = True) -> RowLocation:
    """Locate a line of a case. The repository has no file for a built-in fixture."""
    return RowLocation(file, line, on_head and not (case.id.startswith(BUILT_IN) and file == case.file))


def varies(case: CaseResult) -> Phrase:
    """End a row whose figures are those of its first case alone."""
    card = (" on ", code(case.card, 20)) if case.card and case.id.endswith(f"/{case.card}") else ()
    return (" (in ", code(case.fixture, 60), *card, "; others vary)")
