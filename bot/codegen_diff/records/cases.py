"""These records hold what a side declares: its fixtures, and the cases that they make."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

Bounds = tuple[int | None, int | None]
COUNTER_PREFIX = "counters."
BUILT_IN = "builtin."
"""The ids of the built-in suite start with this."""
WHOLE_FILE = "(import)"
"""In a case id, this stands for the fixtures of a file that cannot be imported, whose names are not known."""
DEVICES = ("cpu", "cuda")
MAX_CASES = 100_000


@dataclass(frozen=True)
class SourceComment:
    """This is a comment inside a fixture, without its `#`."""

    line: int
    text: str


@dataclass(frozen=True)
class Limit:
    metric: str
    lowest: int | None
    highest: int | None
    line: int


@dataclass(frozen=True)
class Ancestor:
    """This is a process that does once what several tests need, and is then forked for each of them."""

    kind: Literal["session", "imports", "file", "fixtures"]
    """In this order, they set up session fixtures, import a common module, import one file, and set up the rest."""
    node: str
    """pytest's id of the folder whose conftests it needs, of the file, or of a test that uses the fixtures."""
    names: tuple[str, ...] = ()
    """The fixtures; or a module, and where it is to be found."""

    @property
    def precedes_the_file(self) -> bool:
        return self.kind in ("session", "imports")


@dataclass(frozen=True)
class Case:
    """A case is one fixture × params × backend × device, as a side's fixture file declares it."""

    id: str
    file: str
    line: int
    fixture: str
    backend: str
    device: str
    labels: list[str] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)
    comments: list[SourceComment] = field(default_factory=list)
    verify: bool | dict[str, float] = True
    """This says whether its results are compared with eager's, or gives the tolerances for that."""
    ancestors: tuple[Ancestor, ...] = ()
    """For a test, the processes that it is forked from in turn. With none, it is forked from the whole collection."""
    card: str | None = None
    """The virtual card that it is compiled for. The controller fills in this and what follows."""
    unshared_configs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recorded:
    """This is what a fixture has besides, if it replays a graph that torch recorded."""

    line: int
    notes: list[str]
    dtypes: frozenset[Any]
    """The types that the graph computes in. Its inputs and results may be wider."""
    why_unverifiable: Callable[[], str | None]


@dataclass(frozen=True)
class Fixture:
    function: Callable[..., Any]
    module: str
    """The module whose import declared it, wherever the function was written."""
    backends: tuple[str, ...]
    devices: tuple[str, ...]
    params: dict[str, dict[str, Any]]
    options: dict[str, Any]
    mode: str | None
    dynamic: Any
    compile: bool
    train: bool
    limits: dict[str, Bounds]
    verify: bool | dict[str, float]
    world_size: int | None = None
    recorded: Recorded | None = None

    def combinations(self) -> list[dict[str, str]]:
        """Return every choice of one label for each param."""
        return [dict(zip(self.params, labels, strict=True)) for labels in product(*self.params.values())]
