"""Say what a job used of the Python modules of its side."""

from dataclasses import dataclass

UNTRACED = "/proc/self/root"
"""A file that is opened under this prefix is no dependency, since nothing in /proc is."""


@dataclass(frozen=True)
class UsedModule:
    name: str
    """The file's path in the side."""
    digest: str
    """The SHA-256 of the source that was loaded."""
    functions: list[int]
    """The first line of each function that was run or traced."""
    exact: bool
    """The job may have seen where statements stand, so every byte counts."""
