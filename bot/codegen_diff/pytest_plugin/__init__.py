"""Run fixtures' assertions as ordinary tests: `pytest fixtures/`.

pytest loads this in every project that has codegen-diff installed, so it imports nothing more until it meets a folder
that holds fixtures.
"""

from collections.abc import Generator
from functools import cache
from pathlib import Path

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    collectors = yield
    if file_path.suffix != ".py" or not _may_hold_fixtures(file_path.parent):
        return collectors
    from codegen_diff.pytest_plugin import items

    # Ours replaces pytest's own collector, which would import the file, and torch with it, into this process.
    ours = items.collector(file_path, parent)
    return [ours] if ours else collectors


@cache
def _may_hold_fixtures(folder: Path) -> bool:
    named = [parent for parent in (folder, *folder.parents) if parent.name == "fixtures"]
    if named and any(b"codegen_diff" in _read(file) for file in named[-1].rglob("*.py")):
        return True
    return _has_settings(folder)


@cache
def _has_settings(folder: Path) -> bool:
    if (folder / "codegen-diff.toml").exists() or b"tool.codegen-diff" in _read(folder / "pyproject.toml"):
        return True
    return folder != folder.parent and not (folder / ".git").exists() and _has_settings(folder.parent)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""
