"""A side as workers see it, and its fixture files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from codegen_diff import backends
from codegen_diff.records.cases import Case
from codegen_diff.settings.registry import Settings


@dataclass(frozen=True)
class FixtureFile:
    suite: Path
    """The checkout that holds the file."""
    path: str
    name: str
    """What its cases' ids start with."""
    mentions_gpu: bool = False
    """Such a file is imported with a GPU visible, since it may query the GPU as it declares its cases."""
    tests: tuple[str, ...] | None = None
    """pytest's arguments, if this stands for a project's tests and not for one file."""
    card: str | None = None
    """In a run on several cards, the one that it is read for."""

    def needs_card(self, case: Case) -> bool:
        """Tell whether a case of this file gets a card. A test always does, since only running it shows its need."""
        return self.tests is not None or backends.needs_card(case.backend, case.device)


@dataclass(frozen=True)
class Interpreter:
    executable: str
    path: tuple[str, ...]
    folders: tuple[str, ...]
    """Where its packages are installed. They may lie inside a checkout, but are no part of it."""
    versions: Mapping[str, str]
    fingerprint: str
    """A digest that changes when a package is installed, removed or upgraded."""


@dataclass(frozen=True)
class Overlay:
    folder: Path
    own: dict[str, str]
    """The links that lead into the side, with their paths relative to its root."""
    installed: dict[str, str]
    """The top-level packages in `folder`, with the installed ones that they stand for."""


@dataclass(frozen=True, eq=False)
class Side:
    name: str
    root: Path
    checkout: Path
    """The user's own checkout, which is `root` if this side is the working tree."""
    settings: Settings
    interpreter: Interpreter
    env: Mapping[str, str]
    pythonpath: tuple[str, ...]
    """The folders are relative to `root`, except that of the packages that `setup` installed."""
    others: tuple[Path, ...] = ()
    """Other checkouts of the project, which an editable install may point to."""
    overlay: Overlay | None = None
    redirected: Mapping[str, list[str]] = field(default_factory=dict)
    """The variables of `env` that name files of the project, each with its value split where the root stands."""
    options: Mapping[str, str] = field(default_factory=dict)
    """The Inductor options for all its cases, with their values as the user typed them."""

    def variables_at(self, root: Path) -> dict[str, str]:
        """Return the `redirected` variables as they must read for a copy of the project at `root`."""
        return {name: str(root).join(parts) for name, parts in self.redirected.items()}
