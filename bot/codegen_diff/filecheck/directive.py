"""Define a directive, its result, and the error for one that cannot be read."""

from dataclasses import dataclass
from enum import Enum

from codegen_diff.errors import UsageError
from codegen_diff.filecheck.pattern import Pattern, canonical


class Kind(Enum):
    """The value is what follows the prefix. A count follows the two that end in a hyphen."""

    PLAIN = ""
    NEXT = "-NEXT"
    SAME = "-SAME"
    NOT = "-NOT"
    DAG = "-DAG"
    LABEL = "-LABEL"
    EMPTY = "-EMPTY"
    REGEX = "-REGEX"
    COUNT = "-COUNT-"
    EXACTLY = "-COUNT-EXACTLY-"


COUNTED = (Kind.COUNT, Kind.EXACTLY)
UNORDERED = (Kind.NOT, Kind.DAG)
LINES_DOWN = {Kind.SAME: 0, Kind.NEXT: 1, Kind.EMPTY: 1}
"""These kinds must match this many lines below the previous match."""


@dataclass(frozen=True)
class Directive:
    line: int
    prefix: str
    text: str
    """The directive as it is written, trimmed, such as `CPU: at::vec::Vectorized`."""
    kind: Kind
    count: int
    pattern: Pattern

    @property
    def demand(self) -> str:
        """Return the text without its prefix, and with its spaces made regular."""
        suffix, _, pattern = self.text.removeprefix(self.prefix).partition(":")
        return f"{suffix}: {canonical(pattern).strip()}"


@dataclass(frozen=True)
class Result:
    directive: Directive
    passed: bool
    detail: str | None = None
    """A failure has one line that sums it up, then the evidence."""


class DirectiveError(UsageError):
    """A comment was meant as a directive and is not a valid one."""

    def __init__(self, line: int, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.line = line
