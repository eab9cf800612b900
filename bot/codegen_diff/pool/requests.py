"""What the pool is asked for, what it replies, and how a request becomes a worker's job."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from codegen_diff.pool.process import Worker
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.records.cases import Ancestor
from codegen_diff.records.protocol import Action, Job, Target, TestRun, Trace
from codegen_diff.records.reach import WATCHED, Watched

Variables = tuple[tuple[str, tuple[str, ...]], ...]
"""What the project sets for the compiler: names, and values that are split where a side's root stands."""


@dataclass(frozen=True)
class Request:
    action: Action
    side: Side
    file: FixtureFile
    target: Target
    case: str = ""
    variables: Variables = ()
    builds_cpp: bool = False
    unshared_configs: tuple[str, ...] = ()
    watched: Watched = field(default_factory=dict)
    """This is the same for all of a side's requests, since any of them may be the one that imports a file."""
    records_reach: bool = False
    test_run: TestRun = "with values"
    graphs: tuple[str, str] | None = None
    ancestors: tuple[Ancestor, ...] = ()
    """For a test, the processes that it is to be forked from. An `open` request is for the last of them."""
    neighbours: int = 0
    """How many cases its file has for this target."""

    @property
    def is_apart(self) -> bool:
        """Whether it is a test that is to see no other file of tests."""
        return any(ancestor.kind == "file" for ancestor in self.ancestors)


@dataclass(frozen=True, eq=False)
class Traced:
    """What one process of a worker touched."""

    trace: Trace
    started_ns: int
    scratch: Path
    startup: bool = False
    """The process is a server that belongs to no side yet."""


@dataclass(frozen=True)
class Reply:
    answer: bytes | None
    failure: str = ""
    """Why there is no answer."""
    traces: tuple[Traced, ...] = ()
    """The traces of the worker's start, the file's import and the case, as far as they went."""
    seconds: float = 0
    failed: bool = True
    """There is no answer, or it is a failure."""


def job_for(request: Request, folder: Path, may_stay: bool = False) -> Job:
    side = request.side
    return Job(
        action=request.action,
        folder=str(folder),
        root=str(side.root),
        pythonpath=[str(side.root / entry) for entry in side.pythonpath],
        others=[str(other) for other in side.others],
        suite=str(request.file.suite),
        file=request.file.path,
        name=request.file.name,
        case=request.case,
        variables=side.variables_at(side.root),
        tests=None if request.file.tests is None else list(request.file.tests),
        unshared_configs=list(request.unshared_configs),
        records_reach=request.records_reach,
        test_run=request.test_run,
        options=dict(side.options),
        graphs=request.graphs,
        ancestor=request.ancestors[-1] if request.ancestors and request.action == "open" else None,
        alone=request.is_apart,
        may_stay=may_stay,
    )


def list_watched(request: Request, folder: Path) -> None:
    """Write a file, since a large change would fit in neither a datagram nor a command line."""
    if request.watched:
        (folder / WATCHED).write_text(json.dumps(request.watched))


def scrubbed(log: str, request: Request, worker: Worker) -> str:
    overlay = request.side.overlay
    placeholders = {
        str(worker.scratch): "<tmp>",
        **({**overlay.own, str(overlay.folder): "<site>"} if overlay else {}),
        **dict.fromkeys(request.side.interpreter.folders, "<site>"),
        str(request.side.root): ".",
    }
    for folder, placeholder in placeholders.items():
        log = log.replace(folder, placeholder)
    return log
