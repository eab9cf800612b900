"""Write a report's files, and say on the terminal what it holds."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console

from codegen_diff import gate
from codegen_diff.errors import UsageError, as_usage_error
from codegen_diff.render import comment, html, terminal
from codegen_diff.render.text import plain
from codegen_diff.report import files
from codegen_diff.report.schema import Report


def console() -> Console:
    return Console(highlight=False)


@contextmanager
def output(folder: Path) -> Iterator[files.Output]:
    """Claim the output folder. If the block cannot make a report, leave the reason there for `publish` to post."""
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
    """Write the report's files, print its summary, and return the exit status."""
    write_report(report, to)
    terminal.show(report, console())
    say_where(to)
    return gate.exit_status(report)


def write_report(report: Report, to: files.Output) -> None:
    data = files.encode(report)
    to.write(files.COMMENT, comment.render(report).encode())
    to.write(files.PAGE, html.render(report).encode())
    # The report comes last, so that a folder with a report.json is complete.
    to.write(files.REPORT, data)


def say_where(written: files.Output) -> None:
    print(plain(f"\nFull report: {written.folder / files.PAGE}"))
