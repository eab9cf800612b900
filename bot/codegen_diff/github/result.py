"""What there is to publish: a whole report, or the reason why there is none. The folder is untrusted."""

from dataclasses import dataclass
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.gate import judge
from codegen_diff.merge import require_complete
from codegen_diff.render.markdown import block, link
from codegen_diff.render.text import visible
from codegen_diff.report.files import load
from codegen_diff.report.schema import Report

ERROR_BYTES = 4000


@dataclass(frozen=True)
class Failure:
    cause: str
    fix: str

    def markdown(self, run_url: str | None) -> str:
        parts = ["### ❌ codegen-diff: the comparison could not be made", block([self.cause, *self.fix.split("\n")])]
        return "\n\n".join([*parts, link("The run's log", run_url)] if run_url else parts)


def read_result(folder: Path, conclusion: str | None) -> Report | Failure:
    """Read the report, or why there is none. `conclusion` is how the comparing run ended, where GitHub has said so."""
    try:
        return _read_report(folder, conclusion)
    except UsageError as error:
        return Failure(visible(error.cause[:ERROR_BYTES]), visible(error.fix[:ERROR_BYTES]))
    except OSError as error:
        return Failure(visible(f"Cannot read the comparison's result: {error}."), "Check the folder's permissions.")


def _read_report(folder: Path, conclusion: str | None) -> Report:
    look = "See the log of the comparing job, then run it again."
    if conclusion not in (None, "success", "failure"):
        raise UsageError(f"The comparison was cut short ({conclusion}).", look)
    report_file, error_file = folder / "report.json", folder / "error.txt"
    # A link could lead to the publisher's own environment, and so to the token.
    if report_file.is_symlink() or error_file.is_symlink():
        raise UsageError("The comparison left a symbolic link in place of its result.", look)
    if error_file.is_file():
        with error_file.open("rb") as file:
            cause, _, fix = file.read(ERROR_BYTES).decode(errors="replace").strip().partition("\n")
        raise UsageError(cause or "The comparison failed.", fix or look)
    if not report_file.is_file():
        raise UsageError("The comparison left no report: it crashed or was cut short.", look)
    report = load(folder)
    require_complete([report])
    if report.verdict != "failed":
        report = judge(report, report.fail_on)
    if conclusion == "failure" and report.verdict != "failed":
        raise UsageError("The comparing run failed, although its report passes.", look)
    return report
