"""Cases as pytest items, for the plugin."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from codegen_diff import settings
from codegen_diff.cache.session import Session
from codegen_diff.compare import observe
from codegen_diff.compare.case import result
from codegen_diff.errors import UsageError
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides import prepare
from codegen_diff.suite import cases
from codegen_diff.suite.cases import Entry
from codegen_diff.suite.files import fixture_files


class _Project:
    """The project is opened when the first fixture file is collected, and closed when pytest ends."""

    def __init__(self, config: pytest.Config) -> None:
        self.root = prepare.project_root(config.rootpath)
        self._options = Options(repo=self.root)
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        folders = settings.load(self.root, "the working tree").fixtures
        self.paths = {self.root / file.path for file in fixture_files(self.root, folders, builtin=False)}

    @cached_property
    def side(self) -> Side:
        return self._stack.enter_context(prepare.one_side(self._options, Progress()))

    @cached_property
    def session(self) -> Session:
        return self._stack.enter_context(prepare.open_session(self.side, self._options))

    @cached_property
    def _files(self) -> dict[Path, FixtureFile]:
        files = fixture_files(self.side.root, self.side.settings.fixtures, builtin=False)
        return {self.root / file.path: file for file in files}

    def entries(self, path: Path) -> list[Entry]:
        found = cases.read_suite(
            self.session, self.side, [self._files[path]] if path in self._files else [], strict=True
        )
        return [*found.entries.values(), *found.unopened.values()]


_PROJECT = pytest.StashKey[_Project]()


def collector(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Return the collector for `path`, or None if it is not a fixture file."""
    stash = parent.config.stash
    if _PROJECT not in stash:
        try:
            stash[_PROJECT] = _Project(parent.config)
        except UsageError as error:
            raise pytest.Collector.CollectError(str(error)) from None
    return _FixtureFile.from_parent(parent, path=path) if path.resolve() in stash[_PROJECT].paths else None


class _FixtureFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            entries = self.config.stash[_PROJECT].entries(self.path.resolve())
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        for entry in entries:
            case = entry.case
            name = f"{case.fixture}[{'-'.join([*case.labels, case.backend, case.device])}]"
            yield _Case.from_parent(self, name=name, entry=entry)


class _Case(pytest.Item):
    def __init__(self, *, entry: Entry, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._entry = entry

    def runtest(self) -> None:
        try:
            observed = observe.capture(self.config.stash[_PROJECT].session, self._entry)
        except UsageError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if observed.skipped:
            pytest.skip(observed.skipped)
        if observed.error:
            pytest.fail(observed.error, pytrace=False)
        failed = [check for check in result(None, observed, None).checks if check.head == "fail"]
        if failed:
            reports = (f"{check.file}:{check.line}: {check.text}\n{check.detail}" for check in failed)
            pytest.fail("\n\n".join(reports), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self._entry.case.line - 1, 0), self._entry.case.id
