from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from codegen_diff import run
from codegen_diff.cli import flags
from codegen_diff.cli.output import deliver, output
from codegen_diff.cli.progress import progress
from codegen_diff.sides.git import Repository

EXAMPLES = (
    "compare",
    "compare v1.0 v1.1 -k attention --gpu a100",
    'compare --pytest "tests -k int8"',
    "compare HEAD --builtin --head-option max_fusion_size=16",
)


def command(
    options: flags.ReadOptions,
    base: Annotated[
        str | None, typer.Argument(help="A commit.", show_default="the merge base with the default branch")
    ] = None,
    head: Annotated[str | None, typer.Argument(help="A commit.", show_default="the working tree")] = None,
    out: flags.Out = flags.OUT,
    time: Annotated[bool, typer.Option("--time", help="Time each verified, changed case, and the compiler.")] = False,
    dependencies: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> int:
    """Compare the generated code of two commits."""
    with output(out) as folder:
        asked = replace(options(), time=time, dependencies=dependencies)
        repository = Repository.find(asked.repo)
        with progress() as bar:
            report = run.compare(repository, *run.revisions(repository, base, head), asked, folder, bar)
        return deliver(report, folder)
