"""Answer questions about a side's cases, from the cache where it can and from a worker where it must."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import msgspec

from codegen_diff import backends
from codegen_diff.cache import housekeeping, keys, reuse
from codegen_diff.cache.durations import Durations
from codegen_diff.cache.layers import Cache, View
from codegen_diff.cache.modules import UsedCode
from codegen_diff.devices import cpu
from codegen_diff.errors import UsageError
from codegen_diff.pool import residents
from codegen_diff.pool.pool import Ask, Pool
from codegen_diff.pool.process import CancelledError
from codegen_diff.pool.requests import Request, Traced, Variables
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.records.captures import STOPPED, Capture, Failed, Outcome, Verification, generated_by
from codegen_diff.records.cases import Case
from codegen_diff.records.protocol import (
    RESULTS,
    Action,
    Imported,
    NotCollected,
    Opened,
    PytestDidNotStart,
    Target,
    TooManyCases,
    WrongOption,
)
from codegen_diff.records.reach import CaseReach, Watched
from codegen_diff.report.schema import CaseResult
from codegen_diff.resources import package_digest

T = TypeVar("T")
R = TypeVar("R")


class _Answer(msgspec.Struct):
    kind: str
    result: Any
    variables: dict[str, tuple[str, ...]] = {}
    reach: CaseReach = CaseReach()


class _Stored(_Answer):
    result: msgspec.Raw


class Session:
    """Many threads may share a session. At most `jobs` of them have a worker's process running at once."""

    def __init__(
        self,
        folder: Path,
        *,
        cached: bool,
        target: Target,
        timeout: float,
        jobs: int,
        warm: bool,
        cards: Sequence[str] = (),
    ) -> None:
        self.target = target
        self.cards = cards or [target.gpu]
        """The first is that of `target`."""
        self._cpu = replace(target, gpu="none")
        """CPU cases never see a GPU, so that their code is the same on every runner."""
        self.is_cancelled = False
        """An error in `in_parallel` has ended the workers, so nothing more can be run."""
        self._jobs = jobs
        self._folder = folder
        self._reused: defaultdict[Side, set[str]] = defaultdict(set)
        """The layers of the results that each side took from the cache."""
        self.durations = Durations(folder / "durations.json")
        self._cache = Cache(folder) if cached else None
        self._pool = Pool(folder, timeout, jobs, warm)
        self._opened: defaultdict[Side, set[str]] = defaultdict(set)
        """The files that each side's jobs have opened, as a `View` names them."""
        self._layers: WeakKeyDictionary[Traced, tuple[set[str], str | None]] = WeakKeyDictionary()
        self._layering = threading.Lock()
        self._needs_gpu: set[tuple[Side, FixtureFile]] = set()
        self._variables: dict[tuple[Side, FixtureFile, Target, str], Variables] = {}
        """The variables that each case sets for the compiler. An empty id has those that its file's import sets."""
        self._sizes: dict[tuple[Side, FixtureFile, str], int] = {}
        """How many cases of each file need a card."""
        self._watched: dict[Side, Watched] = {}
        self._reaches: dict[Side, dict[str, CaseReach]] = {}
        self._side_key = cache(keys.of_side)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *error: object) -> None:
        if not (self.is_cancelled or any(error)):
            self._pool.finish()
        self._pool.close()
        self._pool.release()
        housekeeping.tidy(self._folder)
        self.durations.save()
        if self._cache:
            self._cache.close()

    @property
    def files_at_once(self) -> int:
        """How many files' cases to take in turns. On a real card, those of one file run one after another."""
        return self._jobs if residents.are_worthwhile(self.target) else 1

    def in_parallel(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map `work` over `items`, keeping their order. The first error, or an interrupt, cancels the session."""
        # There are spare threads, since one that is parsing, diffing or waiting for the first build holds no slot.
        with ThreadPoolExecutor(self._jobs + 3) as threads:
            try:
                futures = [threads.submit(work, item) for item in items]
                for future in as_completed(futures):
                    with suppress(CancelledError):  # The error that ended the session is still to come.
                        future.result()
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                self.is_cancelled = True
                self._pool.close()
                raise
        return [future.result() for future in futures]

    @contextmanager
    def using(self, *sides: Side) -> Iterator["Session"]:
        """On exit, end the processes that hold the sides' code, so that their folders can take other commits."""
        try:
            yield self
        finally:
            for side in sides:
                self._pool.forget(side)
                if self._cache:
                    self._cache.modules.forget(side)
                self._reused.pop(side, None)
                self._opened.pop(side, None)
                self._watched.pop(side, None)
                self._reaches.pop(side, None)

    def watch(self, side: Side, watched: Watched) -> None:
        """Have a side's captures record which of these statements they reach. Call this before its first job."""
        self._watched[side], self._reaches[side] = watched, {}

    def reach(self, side: Side, case_id: str) -> CaseReach:
        """Return what the first capture of a case reached, in this run or when it was cached."""
        return self._reaches[side].get(case_id, CaseReach())

    def opened_files(self, side: Side) -> set[str]:
        """Return the path of each file that a side's jobs opened or tried to, in this run or when they were cached."""
        reused = (self._cache.opened(layer) for layer in self._reused[side] if self._cache)
        view = View(side, side.root)
        # A fixture file that is borrowed from the other side is meant to be the other side's.
        return {view.path(name) for name in self._opened[side].union(*reused) if not name.startswith("suite")}

    def dependencies(self, side: Side) -> tuple[set[str], set[str]] | None:
        """Return the paths that any job touched and the folders that it listed, as `side` has them, if known."""
        if not (names := self._cache and self._cache.dependencies()):
            return None
        view = View(side, side.root)
        return set(map(view.path, names[0])), set(map(view.path, names[1]))

    def open(self, side: Side, file: FixtureFile) -> Imported:
        """Import a file. If it fails to import with no GPU visible, try again with one."""
        if file.tests is not None:
            target = self._with_card(file)
            if not isinstance(opened := self._open(side, file, target), PytestDidNotStart):
                return opened
            self._pool.forget_file(self._with_variables(Request("open", side, replace(file, card=None), target)))
            return self._open(side, file, target)
        if file.mentions_gpu or self.target == self._cpu:
            return self._open(side, file, self._with_card(file))
        opened = self._open(side, file, self._cpu)
        if not isinstance(opened, Opened) and _ids(retried := self._open(side, file, self._with_card(file))):
            self._needs_gpu.add((side, file))
            return retried
        return opened

    def capture(self, side: Side, file: FixtureFile, case: Case, repeat: int = 0) -> Outcome:
        """Capture a case. Captures with different values of `repeat` are independent of each other."""
        request = replace(
            self._request("capture", side, file, case), records_reach=side in self._watched and not repeat
        )
        answer = self._ask(request, repeat)
        if isinstance(answer.result, NotCollected) and request.is_apart:  # Its file may rely on another's import.
            answer = self._ask(request := replace(request, ancestors=()), repeat)
        if isinstance(failed := answer.result, Failed) and failed.values_read:
            # If it passes without them, only a check of values fails, and its code can still be compared.
            again = self._ask(replace(request, test_run="without values"), repeat)
            if isinstance(again.result, Capture):
                mismatch = Verification("mismatch", failed.error, "interpreter", values_read=failed.values_read)
                answer = msgspec.structs.replace(again, result=replace(again.result, own_checks=mismatch))
        if request.records_reach:
            self._reaches[side][case.id] = answer.reach
        outcome: Outcome = answer.result
        return outcome

    def compiles(self, side: Side, file: FixtureFile, case: Case) -> bool:
        """Run a test only until it gives a compiler something, and tell whether it does."""
        request = replace(self._request("capture", side, file, case), test_run="until it compiles", ancestors=())
        generated = generated_by(self._ask(request).result)
        return bool(generated.sources) or STOPPED in generated.counters

    def verify(self, side: Side, file: FixtureFile, case: Case) -> Verification:
        cpp = case.device == "cpu" and backends.traits(case.backend).builds_cpp
        request = replace(self._request("verify", side, file, case), builds_cpp=cpp)
        verified: Verification | Failed = self._ask(request, sorted(cpu.cpu_features())).result
        return Verification("failed", verified.error) if isinstance(verified, Failed) else verified

    def timer(self, side: Side, file: FixtureFile, case: Case) -> AbstractContextManager[Ask]:
        """Yield a function that sends requests to `worker.timing`. Starting it or calling it may raise `TimerError`."""
        return self._pool.timer(self._with_variables(self._request("time", side, file, case)))

    def recall(self, key: str) -> CaseResult | None:
        """Return the result of a case whose sides gave one capture. Parsing that would be most of a quiet run."""
        stored = self._cache.store.recall(package_digest() + key) if self._cache else None
        return msgspec.json.decode(stored, type=CaseResult) if stored else None

    def remember(self, key: str, result: CaseResult) -> None:
        if self._cache and reuse.is_sound(result):
            self._cache.store.remember(package_digest() + key, msgspec.json.encode(result))

    def _open(self, side: Side, file: FixtureFile, target: Target) -> Imported:
        opened: Imported = self._ask(Request("open", side, replace(file, card=None), target)).result
        if isinstance(opened, Opened):
            sizes = Counter(case.file for case in opened.cases if file.needs_card(case))
            self._sizes |= {(side, replace(file, card=None), path): size for path, size in sizes.items()}
        if isinstance(opened, TooManyCases):
            raise UsageError(
                f"{file.path} is too large on {side.name}: {opened.error}", "Give its fixtures fewer params."
            )
        if isinstance(opened, WrongOption):
            cause, _, fix = opened.error.partition("\n")
            raise UsageError(f"--{side.name}-option is wrong. {cause}", fix)
        return opened

    def _request(self, action: Action, side: Side, file: FixtureFile, case: Case) -> Request:
        """A worker has just one card, so it knows a case by its id without that of the card."""
        own = case.id.removesuffix(f"/{file.card}") if file.needs_card(case) else case.id
        target = self._target_for(side, file, case)
        file = replace(file, card=None)
        request = Request(action, side, file, target, own, unshared_configs=case.unshared_configs)
        return replace(request, ancestors=case.ancestors, neighbours=self._sizes.get((side, file, case.file), 0))

    def _with_card(self, file: FixtureFile) -> Target:
        return replace(self.target, gpu=file.card or self.target.gpu)

    def _target_for(self, side: Side, file: FixtureFile, case: Case) -> Target:
        if file.needs_card(case) or (side, file) in self._needs_gpu:
            return self._with_card(file)
        if file.mentions_gpu and self.target != self._cpu:
            return self._cpu if case.id in _ids(self._open(side, file, self._cpu)) else self._with_card(file)
        return self._cpu

    def _ask(self, request: Request, salt: object = False) -> _Answer:
        """Run a job, and run it again if the project set variables that the worker's compiler was not loaded with."""
        request = replace(self._with_variables(request), watched=self._watched.get(request.side, {}))
        answer = self._answer(request, salt)
        if (variables := tuple(answer.variables.items())) != request.variables:
            # The collection of all tests may have set variables that a test's own file does not.
            for name in (request.case, *[request.case.partition("::")[0]] * request.is_apart):
                self._variables[request.side, request.file, request.target, name] = variables
            answer = self._answer(replace(request, variables=variables), salt)
        return answer

    def _with_variables(self, request: Request) -> Request:
        file = (request.side, request.file, request.target)
        known = (self._variables.get((*file, name)) for name in (request.case, request.case.partition("::")[0], ""))
        return replace(request, variables=next((each for each in known if each is not None), ()))

    def _answer(self, request: Request, salt: object) -> _Answer:
        key, view = keys.of_job(self._side_key(request.side), request, salt), View(request.side, request.file.suite)
        if self._cache and (found := self._cache.find(key, view, partial(_renewed, self._cache, request))):
            self._reused[request.side].update(found.layers)
            self._opened[request.side].update(f"side/{name}" for name in found.modules)
            return _decode(found.result)
        if self._cache and request.action == "capture":
            request = replace(request, graphs=(str(self._cache.store.folder), keys.of_graphs(request)))
        reply = self._pool.run(request)
        layers = [self._layer(traced, request) for traced in reply.traces]
        if request.action == "capture" and request.test_run == "with values":
            self.durations.note(request.case, reply.seconds)
        if reply.answer is None:
            return _Answer("", Failed(reply.failure), dict(request.variables))
        answer = _decode(reply.answer)
        if self._cache and all(layers) and reuse.is_sound(answer.result):
            self._cache.keep(key, view, list(filter(None, layers)), reply.answer, reply.traces[-1].trace.modules)
        return answer

    def _layer(self, traced: Traced, request: Request) -> str | None:
        """Note the files that a process opened, and store what it depends on. Many jobs share one trace."""
        with self._layering:
            if traced not in self._layers:
                ours = [traced.scratch, *(self._folder / name for name in ("native", "checkouts", "overlays", "store"))]
                view = View(request.side, request.file.suite, tuple(map(str, ours)), request.file.tests is not None)
                trace, startup = traced.trace, traced.startup
                layer = self._cache.layer(trace, view, traced.started_ns, startup) if self._cache else None
                modules = {f"side/{module.name}" for module in trace.modules}
                self._layers[traced] = view.opened(trace, startup) | modules, layer
            opened, layer = self._layers[traced]
            self._opened[request.side].update(opened)
        return layer


def _renewed(cache: Cache, request: Request, data: bytes, usage: UsedCode) -> bytes | None:
    """Move a stored answer's lines. Refuse one from another diff that ran a changed statement without watching it."""
    watched = request.watched if request.records_reach else {}
    if not (usage.edited or watched):
        return data
    stored = msgspec.json.decode(data, type=_Stored)
    # The assertions are in the comments of the file that is opened.
    result = usage.result(bytes(stored.result), request.file.path if request.action == "open" else "")
    reach = usage.reach(stored.reach)
    if not (result and reach and cache.modules.answers(usage, reach, watched, request.side)):
        return None
    return msgspec.json.encode(msgspec.structs.replace(stored, result=msgspec.Raw(result), reach=reach))


def _decode(data: bytes) -> _Answer:
    answer = msgspec.json.decode(data, type=_Answer)
    answer.result = msgspec.convert(answer.result, RESULTS[answer.kind])
    return answer


def _ids(opened: Imported) -> list[str]:
    return [case.id for case in opened.cases] if isinstance(opened, Opened) else []
