"""`log`: what each commit of a range did to the current fixtures."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from codegen_diff import run, working_tree
from codegen_diff.cache.session import Session
from codegen_diff.cli import flags
from codegen_diff.cli.output import console, output, say_where, write_report
from codegen_diff.cli.progress import progress
from codegen_diff.errors import MachineError, UsageError
from codegen_diff.render import log, log_page, terminal
from codegen_diff.render.log import LogEntry
from codegen_diff.report import files
from codegen_diff.settings.options import Options
from codegen_diff.sides import ranges
from codegen_diff.sides.current_fixtures import CurrentFixtures
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import Revision
from codegen_diff.sides.ranges import Commit

EXAMPLES = ("log HEAD~20..", "log v1.0..main -k attention --verify none --out history")
_NO_PARENT = "It has no parent here: it is the first commit, or the clone is shallow."


def command(
    options: flags.ReadOptions,
    revisions: Annotated[str, typer.Argument(metavar="RANGE", help="Commits as for git log, such as v1.0..main.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the plots and each report.")] = flags.OUT,
) -> int:
    """Compare each commit of a range with its parent, using the working tree's fixtures and settings."""
    with output(out) as folder, _with_a_cache(replace(options(), current_fixtures=True)) as asked:
        repository = Repository.find(asked.repo)
        commits = ranges.commits(repository, revisions)
        CurrentFixtures.of(repository.root)  # What it refuses would otherwise be said of every commit.
        entries = []
        for entry in _entries(repository, commits, asked, folder):
            terminal.show_commit(entry, console())
            entries.append(entry)
        if not any(entry.verdict for entry in entries):
            raise UsageError(
                f"No commit of {revisions!r} could be compared. The last: {entries[-1].text}",
                "Choose commits on which the current fixtures run. `compare --current-fixtures` says more of one.",
            )
        folder.write(files.PAGE, log_page.render(revisions, entries).encode())
        print(f"\n{log.tally(entries)}")
        say_where(folder)
    return 0


@contextmanager
def _with_a_cache(options: Options) -> Iterator[Options]:
    """Under `--no-cache`, use a cache that starts empty and is then deleted, so that no commit is captured twice."""
    if options.cached:
        yield options
        return
    with TemporaryDirectory(prefix="codegen-diff-") as folder:
        yield replace(options, cached=True, cache_dir=Path(folder))


def _entries(
    repository: Repository, commits: Sequence[Commit], options: Options, folder: files.Output
) -> Iterator[LogEntry]:
    """Compare the commits in one session, so that its compiler stays warm. An error in a worker ends a session."""
    with ExitStack() as stack:
        session = None
        for commit in commits:
            if session is None or session.is_cancelled:
                stack.close()
                with progress() as bar:
                    session = stack.enter_context(working_tree.session_for_fixtures(options, bar))
            yield _entry(repository, commit, options, folder, session)


def _entry(repository: Repository, commit: Commit, options: Options, folder: files.Output, shared: Session) -> LogEntry:
    if commit.parent is None:
        return log.not_compared(commit.id, commit.subject, _NO_PARENT)
    own = folder.for_commit(commit.id)
    try:
        with progress() as bar:
            sides = Revision.at(commit.parent), Revision.at(commit.id)
            report = run.compare(repository, *sides, options, own, bar, shared)
    except MachineError:
        raise
    except UsageError as error:
        own.write(files.ERROR, f"{error}\n".encode(errors="replace"))
        return log.not_compared(commit.id, commit.subject, error.cause)
    write_report(report, own)
    return log.compared(commit.id, commit.subject, report)
