"""Write a report's files, and say on the terminal what it holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_diff import gate
from codegen_diff.cli import as_usage_error
from codegen_diff.errors import UsageError
from codegen_diff.render import comment, html, terminal
from codegen_diff.render.text import plain
from codegen_diff.report import files
from codegen_diff.report.schema import Report
from codegen_diff.words import count

if TYPE_CHECKING:
    from rich.console import Console

    from codegen_diff.cli.bisect import Bisection
    from codegen_diff.sides.git import Repository


def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False)


@contextmanager
def output(folder: Path) -> Iterator[files.Output]:
    """If the block cannot make a report, it leaves the reason, for `publish` to post."""
    with files.claim(folder) as opened:
        try:
            yield opened
        except (UsageError, OSError) as error:
            # A closed terminal does not undo a report that is complete.
            if not (folder / files.REPORT).exists():
                with suppress(UsageError, OSError):
                    opened.write(files.ERROR, f"{as_usage_error(error)}\n".encode(errors="replace"))
            raise


def deliver(report: Report, to: files.Output) -> int:
    """Returns the exit status."""
    data = files.encode(report)
    to.write(files.COMMENT, comment.render(report).encode())
    to.write(files.PAGE, html.render(report).encode())
    # Last, so that a folder with a report.json is complete.
    to.write(files.REPORT, data)
    terminal.show(report, console())
    print(plain(f"\nFull report: {to.folder / files.PAGE}"))
    return gate.exit_status(report)


def show_bisection(found: "Bisection | None", repository: "Repository", conditions: Sequence[str] | None) -> None:
    if found is None:
        sought = f"meets `{','.join(conditions)}`" if conditions else "changed, broke or failed an assertion"
        print(f"No selected case {sought} between those commits.")
        return

    def title(commit: str) -> str:
        return plain(repository.git("log", "-1", "--no-show-signature", "--format=%H %s", commit, "--").strip())

    terminal.show(found.report, console())
    stepped = f", and stepped over {len(found.skipped)} that cannot run" if found.skipped else ""
    print(f"\nTried {count(found.steps, 'commit')} for `{found.condition}`{stepped}.")
    first, *others = found.suspects
    print(f"The first bad commit is {title(first)}")
    if others:
        print("These come just before it and cannot run, so the cause may lie in one of them:")
        print("\n".join(f"  {title(commit)}" for commit in others))
