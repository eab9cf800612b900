"""One step of the Action, under the runner's own Python and with only the standard library."""

import sys
from pathlib import Path

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("::error::codegen-diff needs `python3` to be Python 3.10 or newer. Add actions/setup-python before it.")

# `python -I` leaves the workspace off the path, and this folder too.
HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parent / "bot")]

if __name__ == "__main__":
    from launcher.steps import main

    sys.exit(main(sys.argv[1]))
