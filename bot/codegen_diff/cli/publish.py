import os
from pathlib import Path
from typing import Annotated

import typer

EXAMPLES = ("publish codegen-diff-out",)


def command(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a comparison.")]) -> int:
    """Post a finished comparison to GitHub, from inside a workflow."""
    from codegen_diff.github.publish import publish  # At the top, this import would slow `--help` down.

    return publish(folder, os.environ)
