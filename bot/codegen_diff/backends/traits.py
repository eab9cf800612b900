"""Describe what the controller and the worker both know of a backend."""

from dataclasses import dataclass

COMPILER_KEYWORDS = ("options", "mode", "dynamic", "train")


@dataclass(frozen=True, kw_only=True)
class Traits:
    keywords: tuple[str, ...] = COMPILER_KEYWORDS
    """Of `COMPILER_KEYWORDS`, a fixture may give only these."""
    always_needs_card: bool = False
    """It compiles for a card even where the case's device is the CPU."""
    builds_cpp: bool = False
    """Its CPU code is built against Inductor's precompiled headers."""
    distribution: str | None = None
    """A pattern for the name of the package that provides it. A report gives that package's version."""
