from typing import Annotated

import typer

from codegen_diff import gate, working_tree
from codegen_diff.cli import flags
from codegen_diff.cli.output import console
from codegen_diff.cli.progress import progress
from codegen_diff.render import terminal
from codegen_diff.settings.registry import choose

EXAMPLES = ("check", "check -k rms_norm --verify all")


def command(
    options: flags.ReadOptions,
    verify: Annotated[
        str, typer.Option(metavar="none|all", help="Also build every case, and run it against eager.")
    ] = "none",
) -> int:
    """Run the working tree's assertions."""
    choose("--verify", verify, ("none", "all"))
    with progress() as bar:
        cases = working_tree.check(options(), bar)
    terminal.show_checks(cases, console())
    return int(gate.fails_check(cases))
