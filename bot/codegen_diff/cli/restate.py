from pathlib import Path

from msgspec.structs import replace

from codegen_diff.cli import flags
from codegen_diff.cli.output import deliver, output
from codegen_diff.report import files

EXAMPLES = ("restate earlier-out BASE HEAD",)


def command(folder: Path, base: str, head: str, out: flags.Out = flags.OUT) -> int:
    """Write the report in FOLDER again for two other commits, for which the Action has found that it holds."""
    with output(out) as to:
        earlier = files.load(folder)
        program, subcommand, _, _, *options = earlier.reproduce
        report = replace(
            earlier,
            base=replace(earlier.base, ref=base, commit=base),
            head=replace(earlier.head, ref=head, commit=head),
            reproduce=[program, subcommand, base, head, *options],
        )
        to.copy_sources(folder, report)
        return deliver(report, to)
