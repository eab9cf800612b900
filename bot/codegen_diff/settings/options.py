"""What the user asked for. None means that the settings decide."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from codegen_diff.report.schema import Condition
from codegen_diff.suite.selection import Selection


@dataclass(frozen=True, kw_only=True)
class Options:
    repo: Path = Path()
    cache_dir: Path | None = None
    cached: bool = True
    selection: Selection = field(default_factory=Selection)
    builtin: bool = False
    pytest: str | None = None
    jobs: int | None = None
    base_python: str | None = None
    head_python: str | None = None
    gpu: str | None = None
    verify: str | None = None
    fail_on: tuple[Condition, ...] | None = None
    time: bool = False
    dependencies: Path | None = None
    """The file that is to say what the report depends on."""


class Progress(Protocol):
    def stage(self, text: str, total: int | None = None) -> None: ...

    def advance(self) -> None: ...


class Quiet:
    def stage(self, text: str, total: int | None = None) -> None:
        pass

    def advance(self) -> None:
        pass


def default_jobs() -> int:
    """One for each core that this process may use, as far as memory goes."""
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    except (OSError, ValueError):
        pass
    return max(1, min(cores, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30))
