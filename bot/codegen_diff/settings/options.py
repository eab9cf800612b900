"""What the user asked for on the command line."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import structs

from codegen_diff.records.cases import Case
from codegen_diff.settings.registry import Settings


@dataclass(frozen=True, kw_only=True)
class Selection:
    keyword: str | None = None
    backends: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    shard: tuple[int, int] = (1, 1)
    ids: frozenset[str] = frozenset()
    """If given, these replace `keyword`. Ids of cases that do not exist are ignored."""

    @property
    def may_be_empty(self) -> bool:
        return self.shard[1] > 1 or bool(self.ids)

    def wants(self, case: Case) -> bool:
        return case.backend in (self.backends or [case.backend]) and case.device in (self.devices or [case.device])

    def in_shard(self, case_id: str) -> bool:
        return rank(case_id) % self.shard[1] == self.shard[0] - 1


def rank(case_id: str) -> int:
    """Hash an id to a number that is the same on any machine."""
    return int.from_bytes(hashlib.sha256(case_id.encode()).digest()[:8], "big")


@dataclass(frozen=True, kw_only=True)
class Options:
    repo: Path = Path()
    cache_dir: Path | None = None
    cached: bool = True
    selection: Selection = field(default_factory=Selection)
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """The settings that flags replace, by their names in `Settings`."""
    current_fixtures: bool = False
    """Both sides use the working tree's fixtures and settings."""
    jobs: int | None = None
    base_python: str | None = None
    head_python: str | None = None
    base_options: Mapping[str, str] = field(default_factory=dict)
    head_options: Mapping[str, str] = field(default_factory=dict)
    """With `base_options`, the Inductor options for every case of that side."""
    time: bool = False
    dependencies: Path | None = None
    """The file that is to say what the report depends on."""

    def over(self, settings: Settings) -> Settings:
        return structs.replace(settings, **self.overrides)


class Progress:
    """It is told what a run is doing. This one shows nothing."""

    def stage(self, text: str, total: int | None = None) -> None: ...

    def advance(self) -> None: ...


def default_jobs() -> int:
    """Allow one job for each core that this process may use, and at most one for each GiB of memory."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return max(1, min(cores, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30))
