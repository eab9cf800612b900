"""Run pytest in a worker: collect the tests, and stop wherever a process is to be forked for some of them."""

import io
import os
import sys
import traceback
from collections.abc import Callable, Generator
from contextlib import nullcontext, redirect_stderr
from pathlib import Path
from typing import Any, Protocol

import pytest

from codegen_diff import backends
from codegen_diff.devices import gpu, machine
from codegen_diff.harness.places import Places
from codegen_diff.harness.unknown import hooks, reads
from codegen_diff.records.captures import STOPPED, Capture, Failed, Outcome, Skipped
from codegen_diff.records.cases import Ancestor, Case
from codegen_diff.records.protocol import Imported, Job, NotCollected, Opened, PytestDidNotStart, WorkerConfig
from codegen_diff.worker.existing_tests import chance, common_imports, on_virtual_card, sharing
from codegen_diff.worker.server import last_task

_MAX_FAILURE = 8000
_FEWEST_TO_WARM_UP = 3


class JobRunner(Protocol):
    job: Job

    def offer(self, opened: Imported, is_of_use: bool, finish: Callable[[], None] = ...) -> None: ...

    def proceed(self, opened: Imported, run_test: Callable[[Job], Outcome], params: object = None) -> None: ...


def collect(runner: JobRunner, config: WorkerConfig) -> None:
    """Let `runner` proceed inside pytest's session, where its fixtures, plugins and settings are live."""
    job, plugin = runner.job, _Plugin(runner, config)
    ours = [
        *("--rootdir", job.root, "--confcutdir", job.root, "-o", f"cache_dir={job.folder}/pytest"),
        # Forked tests would share the file that pytest captures output in.
        *("--capture=no", "--color=no", "--tb=short", "--continue-on-collection-errors"),
        *("-p", "no:randomly", "-p", "no:codegen_diff"),
    ]
    errors = io.StringIO()
    if gpu.is_virtual():
        hooks.install()
    with redirect_stderr(errors):
        try:
            status = pytest.main([*(job.tests or []), *ours], plugins=[plugin])
        except Exception as error:  # A plugin may fail to load.
            machine.abort_if_at_fault(error)
            status = pytest.ExitCode.INTERNAL_ERROR
            traceback.print_exc(file=errors)
    said = Places(job, config).scrub(errors.getvalue()).strip()[-_MAX_FAILURE:]
    causes = [line.removeprefix("E").strip() for line in said.splitlines() if line.startswith("E ") or "error:" in line]
    cause = (causes or said.splitlines() or [f"it ended with status {int(status)}"])[-1]
    runner.proceed(PytestDidNotStart(**vars(plugin.failed(f"pytest could not start: {cause}\n{said}"))), plugin.run)


class _Plugin:
    def __init__(self, runner: JobRunner, config: WorkerConfig) -> None:
        self._runner = runner
        self._config = config
        self._files: set[Path] = set()
        """The files that were imported to collect tests."""
        self._opened = Opened()
        self._wanted: list[tuple[Path, str]] = []
        self._items: dict[str, pytest.Item] = {}
        self._reports: list[pytest.TestReport] = []
        self._error = BaseException()
        self._errors: list[BaseException] = []
        """Those of the test that this process runs."""

    @property
    def _job(self) -> Job:
        return self._runner.job

    @property
    def _places(self) -> Places:
        return Places(self._job, self._config)

    @property
    def _only(self) -> Path | None:
        """The one file to collect, or the folder in which to wait for a job that names one."""
        job = self._job
        node = job.ancestor.node if job.ancestor else job.case if job.alone else None
        return None if node is None else Path(job.root, node.partition("::")[0])

    def failed(self, text: str) -> Failed:
        """Return `text` with what the last error did not find. pytest wraps an error that arises in an import."""
        return self._places.failure(self._error.__cause__ or self._error, text)

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except Exception as error:
            self._error = error
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        # Up to here pytest writes only why it cannot start. From here on, plugins need the real stream.
        sys.stderr = sys.__stderr__
        # We spread the tests ourselves, and one failure must not hide the rest.
        vars(config.option).update(numprocesses=0, dist="no", tx=[], maxfail=0, forked=False)
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, Any]:
        """Collect whole files. The arguments may name tests that only the other side has, which pytest would refuse."""
        config = session.config
        if not config.option.pyargs:
            for argument in config.args:
                path, _, name = argument.partition("::")
                self._wanted.append((Path(os.path.normpath(Path(self._job.root, path))), name))
                if not self._wanted[-1][0].exists():
                    self._opened.missing.append(argument)
            config.args = [str(path) for path in dict.fromkeys(path for path, _ in self._wanted) if path.exists()]
        if self._only:
            config.args = [str(self._only)]
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Look at no more than is needed, so that the cases depend on no more."""
        if only := self._only:
            return not only.is_relative_to(collection_path)
        alone = [Path(self._job.root, self._job.case.partition("::")[0])] if self._job.case else []
        wanted = alone or [path for path, _ in self._wanted]
        related = any(collection_path.is_relative_to(path) or path.is_relative_to(collection_path) for path in wanted)
        return True if wanted and not related else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        """Stop for what comes before the import of a file of tests, once the conftests above that are loaded."""
        report = yield
        if isinstance(collector, pytest.File):
            self._files.add(collector.path)
        while (ancestor := self._job.ancestor) and ancestor.precedes_the_file and self._is_waiting_in(collector):
            if ancestor.kind == "imports":
                loaded = common_imports.load(ancestor, self._places)
                self._runner.offer(Opened() if loaded else Failed("It does not import by itself."), loaded)
            else:
                self._share(pytest.Function.from_parent(collector, name="session", callobj=lambda: None), ancestor)
            report.result = list(collector.collect())
        return report

    def _is_waiting_in(self, collector: pytest.Collector) -> bool:
        # pytest 7 has no such nodes, so there each file does its own work.
        return isinstance(collector, getattr(pytest, "Directory", ())) and collector.path == self._only

    def _share(self, item: pytest.Item, ancestor: Ancestor) -> None:
        """Return only in a process that has been forked with the fixtures."""
        held = sharing.HeldFixtures(item)
        self._runner.offer(Opened(), held.set_up(ancestor), held.tear_down)
        held.leave_to_the_parent()

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo:
            self._error = call.excinfo.value
            machine.abort_if_at_fault(self._error)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        file = report.nodeid.partition("::")[0]
        if report.failed and (reason := on_virtual_card.why_it_cannot_run([self._error])):
            self._opened.skipped[file] = Skipped(self._places.scrub(reason))
        elif report.failed:
            self._opened.failed[file] = self.failed(self._failure(report, self._places))
        elif report.skipped:
            self._opened.skipped[file] = Skipped(self._skip_reason(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        device = "cuda" if self._config.target.gpu == "real" else "cpu"
        self._items = {item.nodeid: item for item in session.items if self._is_wanted(item)}
        is_whole = self._job.action == "open" and not self._job.ancestor
        apart = len(self._files) > 1 and not session.config.option.pyargs
        ancestors = self._ancestors(apart) if is_whole else {}
        for node_id, item in self._items.items():
            file, name = node_id.partition("::")[0], getattr(item, "originalname", item.name)
            line = (item.location[1] or 0) + 1 if item.location[0] == file else 0
            case = Case(node_id, file, line, name, backends.DEFAULT, device, ancestors=ancestors.get(node_id, ()))
            self._opened.cases.append(case)
        self._opened.cases.sort(key=lambda case: case.id)
        warm = self._config.warm and self._job.action == "open" and len(self._items) >= _FEWEST_TO_WARM_UP
        backends.module(backends.DEFAULT, "in_tests").prepare(self._config, warm and not apart)
        # This skips pytest's own ending, which would write the project's reports into its checkout.
        with last_task():
            if self._job.action == "open":
                self._runner.offer(self._opened, bool(self._items))
            if ancestor := self._job.ancestor:
                if ancestor.node not in self._items:
                    self._runner.offer(Opened(), is_of_use=False)
                self._share(self._items[ancestor.node], ancestor)
            params = [getattr(getattr(item, "callspec", None), "params", None) for item in self._items.values()]
            self._runner.proceed(self._opened, self.run, params)

    def _ancestors(self, apart: bool) -> dict[str, tuple[Ancestor, ...]]:
        items = self._items.values()
        imports = common_imports.by_file({item.path for item in items}, self._places) if apart else None
        return sharing.ancestors(items, Path(self._job.root), imports)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> Generator[None, Any, Any]:
        report = yield
        if report.failed and call.excinfo:
            self._errors.append(call.excinfo.value)
        return report

    def run(self, job: Job) -> Outcome:
        item = self._items.get(job.case)
        if item is None:
            return NotCollected("pytest did not collect this test the second time. Give its parameters fixed ids.")
        places = Places(job, self._config)
        self._reports.clear()
        self._errors.clear()
        chance.resume()
        with (
            reads.following(places, job.test_run == "with values") if gpu.is_virtual() else nullcontext() as read,
            backends.module(backends.DEFAULT, "in_tests").observing(places, self._config) as observed,
        ):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        capture: Capture = observed()
        if STOPPED in capture.counters:
            return capture
        if failed := [report for report in self._reports if report.failed]:
            failure = Failed(self._failure(failed[0], places), capture)
            return on_virtual_card.failure(failure, self._errors[:1], read, places) if read else failure
        capture = on_virtual_card.completed(capture, read, places) if read else capture
        skipped = [report for report in self._reports if report.skipped and not hasattr(report, "wasxfail")]
        if skipped and not capture.sources:
            return Skipped(self._skip_reason(skipped[0]))
        return capture if self._reports else Failed("pytest gave no outcome for this test.")

    def _is_wanted(self, item: pytest.Item) -> bool:
        name = item.nodeid.partition("::")[2]
        return not self._wanted or any(
            item.path.is_relative_to(path)
            and (not wanted or name == wanted or name.startswith((f"{wanted}::", f"{wanted}[")))
            for path, wanted in self._wanted
        )

    def _failure(self, report: pytest.TestReport | pytest.CollectReport, places: Places) -> str:
        text = report.longreprtext
        crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
        errors = [line.removeprefix("E").strip() for line in text.splitlines() if line.startswith("E ")]
        cause = (crash.strip().splitlines()[:1] or errors[-1:] or text.splitlines()[:1] or ["it failed"])[0]
        return places.scrub(f"{cause[:1000]}\n{text[-_MAX_FAILURE:]}")

    def _skip_reason(self, report: pytest.TestReport | pytest.CollectReport) -> str:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
        return self._places.scrub(reason.removeprefix("Skipped: ")) or "the test skipped itself"
