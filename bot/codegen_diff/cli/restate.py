from pathlib import Path

from codegen_diff.cli import flags
from codegen_diff.cli.output import deliver, output
from codegen_diff.report import files
from codegen_diff.report.restate import restated

EXAMPLES = ("restate earlier-out BASE HEAD",)


def command(folder: Path, base: str, head: str, out: flags.Out = flags.OUT) -> int:
    """Write the report in FOLDER again for two other commits, for which the Action has found that it holds."""
    with output(out) as to:
        report = restated(files.load(folder), base, head)
        to.copy_sources(folder, report)
        return deliver(report, to)
