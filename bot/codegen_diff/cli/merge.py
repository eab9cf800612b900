from pathlib import Path
from typing import Annotated

import typer

from codegen_diff.cli import flags
from codegen_diff.cli.output import deliver, output
from codegen_diff.errors import UsageError
from codegen_diff.merge import merge
from codegen_diff.report import files

EXAMPLES = ("merge shard-1 shard-2 gpu --out merged",)


def command(
    parts: Annotated[list[Path], typer.Argument(metavar="DIR...", help="The --out folders of the parts.")],
    out: flags.Out = flags.OUT,
) -> int:
    """Join the parts of one comparison: its shards, and its CPU and GPU jobs."""
    if any(out.resolve() == part.resolve() for part in parts):
        raise UsageError(f"{out} is one of the parts.", "Give --out another folder.")
    with output(out) as folder:
        if len({part.resolve() for part in parts}) < len(parts):
            raise UsageError("A part is named twice.", "Name each once.")
        reports = {part: files.load(part) for part in parts}
        merged = merge({str(part): report for part, report in reports.items()})
        for part, report in reports.items():
            folder.copy_sources(part, report)
        return deliver(merged, folder)
