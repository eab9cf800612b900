"""Treat a project's own tests as cases: collect them once, then run each in a process of its own."""

import io
import os
import sys
import traceback
from collections.abc import Callable, Generator
from contextlib import nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

import pytest

from codegen_diff import backends
from codegen_diff.devices import gpu, machine
from codegen_diff.harness.places import Places
from codegen_diff.harness.subject import seed
from codegen_diff.harness.unknown import hooks, reads
from codegen_diff.records.captures import STOPPED, Capture, Failed, Outcome, Skipped
from codegen_diff.records.cases import Case
from codegen_diff.records.protocol import Imported, Job, Opened, PytestDidNotStart, WorkerConfig
from codegen_diff.worker import on_virtual_card

RunTest = Callable[[Job], Outcome]
_MAX_FAILURE = 8000


def collect(job: Job, config: WorkerConfig, then: Callable[[Imported, RunTest], None]) -> None:
    """Call `then` inside pytest's session, where its fixtures, plugins and settings are live."""
    plugin = _Plugin(job, config, then)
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
    then(PytestDidNotStart(**vars(plugin.failed(f"pytest could not start: {cause}\n{said}"))), plugin.run)


class _Plugin:
    def __init__(self, job: Job, config: WorkerConfig, then: Callable[[Imported, RunTest], None]) -> None:
        self._job = job
        self._config = config
        self._places = Places(job, config)
        self._then = then
        self._opened = Opened()
        self._wanted: list[tuple[Path, str]] = []
        self._items: dict[str, pytest.Item] = {}
        self._reports: list[pytest.TestReport] = []
        self._error = BaseException()
        self._errors: list[BaseException] = []
        """Those of the test that this process runs."""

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
        return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Look at no more than is needed, so that the cases depend on no more."""
        alone = [Path(self._job.root, self._job.case.partition("::")[0])] if self._job.case else []
        wanted = alone or [path for path, _ in self._wanted]
        related = any(collection_path.is_relative_to(path) or path.is_relative_to(collection_path) for path in wanted)
        return True if wanted and not related else None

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
        for node_id, item in self._items.items():
            file, name = node_id.partition("::")[0], getattr(item, "originalname", item.name)
            line = (item.location[1] or 0) + 1 if item.location[0] == file else 0
            self._opened.cases.append(Case(node_id, file, line, name, backends.DEFAULT, device))
        self._opened.cases.sort(key=lambda case: case.id)
        warm = self._config.warm and self._job.action == "open"
        backends.module(backends.DEFAULT, "in_tests").prepare(self._config, warm)
        self._then(self._opened, self.run)
        # Skip pytest's own ending, which would write the project's reports into its checkout.
        sys.stdout.flush()
        os._exit(0)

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
            return Failed("pytest did not collect this test the second time. Give its parameters fixed ids.")
        places = Places(job, self._config)
        seed()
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
