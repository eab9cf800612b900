"""What every renderer says of a change to the compiler: the stages that differ, and the cases that each hunk ran in."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from codegen_diff import gate
from codegen_diff.records.stages import CompilerStage
from codegen_diff.render.rows import RowLocation
from codegen_diff.render.text import InlineCode, Phrase, joined
from codegen_diff.render.totals import compilers_differ
from codegen_diff.report import reach
from codegen_diff.report.schema import CaseResult, Report
from codegen_diff.words import count


@dataclass(frozen=True)
class HunkReach:
    place: RowLocation
    name: str
    cases: list[CaseResult]
    is_loaded: bool
    """It ran as the compiler was loaded."""

    @property
    def changed(self) -> int:
        return sum(map(gate.has_another_result, self.cases))

    @property
    def text(self) -> str:
        if self.cases:
            return f"{count(len(self.cases), 'case')}, of which {self.changed:,} changed"
        return "only the compiler's start" if self.is_loaded else "no case"


def hunks(report: Report) -> list[HunkReach]:
    """Return the compiler's changed blocks. Those whose cases changed most often come first, then the unreached."""
    found = [
        HunkReach(RowLocation(block.file, block.lines[0]), block.name, cases, bool(block.reached))
        for block, cases in reach.cases_by_block(report)
        if block.lines
    ]
    return sorted(found, key=lambda hunk: (-hunk.changed / (len(hunk.cases) or 1), hunk.is_loaded, not hunk.cases))


def stages(report: Report) -> Phrase:
    """Count the cases by the first stage that differs, unless an edit to a model or a kernel makes that obvious."""
    found = Counter(case.stage for case in report.cases if case.stage)
    if not found or not (compilers_differ(report) or found.keys() & {"aot", "post-grad", "scheduler"}):
        return ()
    each = [(InlineCode(name), f" in {count(found[name], 'case')}") for name in get_args(CompilerStage) if found[name]]
    return ("The first stage that differs: ", *joined(list(each), ", "))
