"""The command line."""

import gc
import os
import signal
import sys
from typing import NoReturn

from codegen_diff.errors import UsageError, as_usage_error


def main() -> NoReturn:
    """Run the command line. Exit status 1 means that the gate failed, so nothing else may end with it."""
    # Imports and parsing make many objects and few cycles.
    gc.set_threshold(100_000, 20, 20)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        status = _run()
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (UsageError, OSError) as error:
        _refuse(as_usage_error(error))
    except Exception:
        import traceback

        from codegen_diff.render.text import plain

        print(plain(traceback.format_exc()), file=sys.stderr)
        _refuse(UsageError("codegen-diff failed on an error of its own.", "Please report it, with the text above."))
    gc.freeze()  # Otherwise Python's shutdown walks every object, several times.
    sys.exit(status)


def _run() -> str | int | None:
    from codegen_diff.cli.app import COMMANDS, application

    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    app = application(asked if asked or sys.argv[1:] == ["--version"] else COMMANDS)
    try:
        app(prog_name="codegen-diff")
    except SystemExit as end:
        # Typer and Rich both turn a closed pipe, as under `| head`, into status 1.
        if isinstance(end.__context__, BrokenPipeError):
            raise end.__context__ from None
        print(end="", flush=True)
        return end.code
    return 0


def _refuse(error: UsageError) -> NoReturn:
    from codegen_diff.render.text import plain

    print(f"error: {plain(error.cause)}\n{plain(error.fix)}", file=sys.stderr)
    sys.exit(2)
