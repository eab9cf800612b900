"""Define what the controller asks of a worker, and how the two talk.

A request is one JSON datagram that carries two file descriptors: a channel and a log. The worker forks a process for
it, which writes its result to `RESULT` in the job's folder. The channel then carries these datagrams:

    {"pid": N}      the job has started, and leads process group N
    {"ready": B}    it has opened a fixture file and, if B, takes requests for that file's cases on this channel
    {"answer": A}   it is a timer, which takes questions on this channel; the first answer says that it is prepared;
                    or it has finished a case and stays, to take the next job on this channel
    {"fault": C}    it has ended because the machine failed; C is the cause, and the key "fix" holds the fix
    {"exit": N}     it has ended; a negative N is a signal
"""

import json
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import source_from_cache
from typing import Any, Literal, get_args

from codegen_diff.records.captures import Failed, Outcome, Skipped, Verification
from codegen_diff.records.cases import Ancestor, Case, SourceComment
from codegen_diff.records.modules import UsedModule

RESULT = "result.json"
DISTRIBUTIONS = "/.distributions"
"""Two looks for this name in a folder bracket a listing of it in which only installed distributions matter."""
EVERY_GROUP = 0
"""In place of a process group, this stands for the trace of all that a worker ran."""
MAX_SOURCE_BYTES = 256 << 20
"""This limits all the code that one case generates."""
COMPILER_VARIABLE = re.compile(
    r"TORCHINDUCTOR_.*|TORCHDYNAMO_.*|TORCH_(COMPILE|DYNAMO|INDUCTOR|LOGS|TRACE).*|INDUCTOR_.*|AOT_?I.*|AOT_.*|"
    r"TRITON_(?!.*_PATH$).*|NVFUSER_.*|PYTORCH_(JIT|TENSOREXPR).*|ATEN_.*|G?OMP_.*|MKL_.*|(ONE)?DNNL?_.*|"
    r"CUTE_DSL_(?!LIBS$).*|HELION_.*"
)
"""This matches the environment variables that hold settings of the compiler and its libraries."""
HARMLESS_VARIABLE = re.compile(
    r"TORCH_(LOGS|TRACE|COMPILE_DEBUG).*|.*_(DIR|HOME|CACHE|VERBOSE|VERSION)|G?OMP_.*|MKL_.*|TORCHINDUCTOR_COMPILE_THREADS"
)
"""This matches the variables for logs, caches and thread pools, which many shells and images set."""
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")
"""torch takes its thread count from the last of these that is set."""
_MAX_DATAGRAM = 1 << 18

Action = Literal["open", "capture", "verify", "time"]
TestRun = Literal["with values", "without values", "until it compiles"]
"""With values, a test on a virtual card gets all that are cheap to compute. Otherwise it gets only integers."""


@dataclass(frozen=True)
class Target:
    """A target is the machine that code is generated for."""

    cpu_isa: str
    threads: int
    gpu: str
    """This is `none`, `real` or the name of a virtual card."""
    max_configs: int | None = None


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    target: Target
    warm: bool = False
    """Compile a small graph first, so that no case pays for the compiler's lazy imports."""
    scratch: str
    """A folder of the worker's own, which it removes when the controller goes away."""
    keep: str
    """A folder for what is worth keeping between runs on this machine: bytecode and precompiled headers."""
    overlay: str | None = None
    """A folder of links that stands in for the installed compiler."""
    overlaid: dict[str, str] = field(default_factory=dict)
    """The links in `overlay` that lead into the side, with their paths relative to its root."""
    variables: list[str] = field(default_factory=list)
    """The variables that the worker is started with because the project will set them."""
    command: str | None = None
    """Run this shell command in place of a server, and be ready if it succeeds."""


@dataclass(frozen=True)
class Job:
    action: Action
    folder: str
    root: str
    """The side's checkout."""
    pythonpath: list[str]
    others: list[str]
    """Other checkouts of the project. Nothing may be imported from them."""
    suite: str
    """The checkout that holds the fixture file: `root`, unless the file is borrowed from the other side."""
    file: str
    """The fixture file's path, relative to `suite`."""
    name: str
    """The prefix of the ids of the file's cases."""
    case: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables whose values are this side's own."""
    tests: list[str] | None = None
    """pytest's arguments, if the cases are a project's tests and not a file's fixtures."""
    unshared_configs: list[str] = field(default_factory=list)
    """The autotune configs that only one side has. Under `max_configs`, these are the last to be compiled."""
    test_run: TestRun = "with values"
    records_reach: bool = False
    """The case is to report which of the watched statements it reaches."""
    options: dict[str, str] = field(default_factory=dict)
    """The compiler's options for every case of the side, with their values as the user typed them."""
    graphs: tuple[str, str] | None = None
    """The store that keeps the code of graphs, and a digest of what that code depends on and the worker cannot see."""
    ancestor: Ancestor | None = None
    """What an `open` job is to do for tests, if it is not to collect them all."""
    alone: bool = False
    """Only the file of this test is to be imported."""
    may_stay: bool = False
    """If the case leaves nothing behind, its process is to wait for another."""

    @staticmethod
    def of(message: dict[str, Any]) -> "Job":
        return Job(**{**message, "ancestor": message["ancestor"] and Ancestor(**message["ancestor"])})


@dataclass(frozen=True)
class Opened:
    """This is the result of importing a fixture file."""

    cases: list[Case] = field(default_factory=list)
    stray: list[SourceComment] = field(default_factory=list)
    """Comments outside every fixture."""
    failed: dict[str, Failed] = field(default_factory=dict)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    """This and `failed` hold the files of tests that did not import."""
    missing: list[str] = field(default_factory=list)
    """The arguments for pytest that name no file on this side."""


class PytestDidNotStart(Failed):
    pass


class NotCollected(Failed):
    """pytest did not find a test that it had found before."""


class TooManyCases(Failed):
    pass


class WrongOption(Failed):
    """The error holds the cause on its first line, and the fix on its second."""


Imported = Opened | Failed | Skipped
RESULTS = {
    kind.__name__: kind
    for kind in (Opened, PytestDidNotStart, NotCollected, TooManyCases, WrongOption, Verification, *get_args(Outcome))
}
"""A job's result names its type."""


@dataclass(frozen=True)
class Trace:
    """A trace lists what one process group touched."""

    paths: list[str] = field(default_factory=list)
    """The paths that it read, examined or looked for."""
    listed: list[str] = field(default_factory=list)
    indirect: list[str] = field(default_factory=list)
    """The paths that were touched by programs that it started."""
    complete: bool = True
    """This is False if something that it touched could not be named."""
    online: bool = False
    """It used the network."""
    opened: list[str] = field(default_factory=list)
    """Those of `paths` and `indirect` that it opened to read, or ran."""
    modules: list[UsedModule] = field(default_factory=list)
    """The side's modules that it or its parents loaded. Loading one does not count as opening it."""


def source_of_bytecode(path: str) -> str:
    """Return the source that Python checked a bytecode file against, or any other path unchanged."""
    try:
        return source_from_cache(path) if path.endswith(".pyc") else path
    except ValueError:
        return path


def send(channel: socket.socket, message: dict[str, Any], fds: Sequence[int] = ()) -> None:
    socket.send_fds(channel, [json.dumps(message).encode()], fds)


def receive(channel: socket.socket) -> tuple[dict[str, Any] | None, list[int]]:
    """Return the next datagram and its file descriptors. The datagram is None once the other end is gone."""
    try:
        data, fds, _, _ = socket.recv_fds(channel, _MAX_DATAGRAM, 2)
    except ConnectionError:
        return None, []
    return (json.loads(data) if data else None), fds


def channel_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
