"""The commands. Each is a module here, with `command` and `EXAMPLES`, so that none waits for another's libraries."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from codegen_diff import __version__
from codegen_diff.cli import flags

COMMANDS = ("compare", "check", "show", "list", "merge", "restate", "publish", "init", "bisect", "log", "demo")
_FOR_THE_ACTION = ("restate",)


def application(names: Sequence[str] = COMMANDS) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, context_settings=settings)
    app.callback(epilog=_examples("demo", "init", "compare"))(_main)
    for name in names:
        module = import_module(f"{__package__}.{name}")
        add = app.command(name, epilog=_examples(*module.EXAMPLES), hidden=name in _FOR_THE_ACTION)
        add(flags.with_shared(name, module.command))
    return app


def _examples(*lines: str) -> str:
    return "Examples:\n\n" + "\n\n".join(f"codegen-diff {line}" for line in lines)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"codegen-diff {__version__}")
        raise typer.Exit


def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Show what a change does to the code that PyTorch's compilers generate.

    Exit status: 0 the gate passed, 1 it failed, 2 the comparison could not be made.
    """
