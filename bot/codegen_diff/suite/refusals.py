"""The errors for a suite that would give a false pass, or no result."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from codegen_diff.errors import UsageError
from codegen_diff.pool.side import Side
from codegen_diff.records.captures import Failed
from codegen_diff.settings.registry import Settings
from codegen_diff.sides.git import Repository
from codegen_diff.suite.cases import Entry, Suite
from codegen_diff.suite.files import files_in, fixture_files


def require_fixture_folders(head: Side) -> None:
    """Refuse a missing fixture folder, unless it is the default. The cases under a misspelt one would never run."""
    folders = head.settings.fixtures
    for folder in folders if folders != Settings().fixtures else ():
        if not (head.root / folder).exists():
            raise UsageError(
                f"The setting `fixtures` names {folder!r}, which {head.name} does not have.",
                "Name folders or files, from the repository's root and without wildcards.",
            )
    if error := _raw_trace(head):
        raise error


def _raw_trace(side: Side) -> UsageError | None:
    """Return the error for a fixture folder with a log of `TORCH_TRACE` and nothing to run, if there is one."""
    for folder in side.settings.fixtures:
        logs = [path for path in files_in(side.root / folder, (".log",)) if "dedicated_log_torch_trace" in path.name]
        if logs and not fixture_files(side.root, [folder], builtin=False):
            log = logs[0].relative_to(side.root)
            return UsageError(
                f"{log} is a raw log of TORCH_TRACE, whose graphs must be unpacked to be cases.",
                f"Run `tlparse {log} -o {log.parent / 'graphs'} --no-browser`, and name that folder in `fixtures`.",
            )
    return None


def require_ignored_files(unopened: Iterable[Entry]) -> None:
    """Refuse a side that fails to import for lack of an ignored file. On base, every case would read as fixed."""
    for entry in unopened:
        side = entry.side
        wanted = _wanted_files(entry.known, side) if isinstance(entry.known, Failed) else []
        checkout = side.checkout
        if wanted and checkout != side.root and not side.settings.setup:
            files = [file for file in Repository.find(checkout).ignored(wanted) if not (side.root / file).exists()]
            if files:
                raise UsageError(
                    f"{entry.case.file or 'The tests'} cannot be imported on {side.name} without {files[0]}, "
                    "which git ignores.",
                    f'Give it to both sides in the settings, as in build-outputs = ["{files[0]}"].',
                )


def _wanted_files(failure: Failed, side: Side) -> list[str]:
    """Return patterns for the files whose absence would explain `failure`."""
    if file := failure.missing_file:
        return [] if ".." in file or file.startswith("/") else [file]
    if not failure.missing_module:
        return []
    module = failure.missing_module.replace(".", "/")
    stems = [PurePosixPath(folder, module) for folder in side.settings.pythonpath]
    return [f"{stem}{ending}" for stem in stems for ending in (".py", ".so", ".*.so", "/__init__.py")]


def require_pytest(suites: list[Suite]) -> None:
    """Refuse a pytest that cannot start, unless the change is at fault: the other side starts in the same setting."""
    failed = [suite for suite in suites if suite.unstarted]
    if not failed:
        return
    pythons = {suite.side.interpreter.executable for suite in suites}
    other_python = len(pythons) > 1 and not any(suite.side.settings.setup for suite in suites)
    if len(failed) == len(suites) or other_python:
        raise UsageError(
            f"No test can run on {' or '.join(suite.side.name for suite in failed)}. {failed[-1].unstarted[0]}",
            "Check pytest's arguments. Install pytest and what it loads, or name another interpreter with --python.",
        )


def require_tests(side: Side, missing: list[str]) -> None:
    """Refuse a path for pytest that no side has, unless the settings name a test that is newer than both sides."""
    for path in missing:
        cause = f"pytest was given {path!r}, which no side has."
        if not (side.checkout / path.partition("::")[0]).exists():
            raise UsageError(cause, "Give paths from the repository's root.")
        if path not in (side.settings.pytest or ""):
            raise UsageError(cause, "Choose commits that have it, since each side runs its own tests.")


def absent_fixture_folders(side: Side) -> list[str]:
    """Return the fixture folders that the working tree has and `side` lacks."""
    folders = side.settings.fixtures
    return [each for each in folders if (side.checkout / each).exists() and not (side.root / each).exists()]


def no_cases(suite: Suite) -> UsageError:
    """Return the error that says why a side has nothing to run."""
    for entry in suite.unopened.values():
        if entry.error:
            return UsageError(
                f"There are no cases, since {entry.case.file or 'the tests'} cannot be imported: {entry.error}",
                "Mend that. If a package is missing, install it, or name another interpreter with --python.",
            )
    side = suite.side
    if error := _raw_trace(side):
        return error
    folders = ", ".join(f"{folder}/" for folder in side.settings.fixtures)
    fix = "Run `codegen-diff init` for a first one. Or use --pytest for existing tests, or --builtin for our suite."
    if absent_fixture_folders(side):
        fix = "The working tree has that folder: --current-fixtures runs its fixtures on both sides."
    return UsageError(f"There are no fixtures under {folders} on {side.name}, and no tests were selected.", fix)
