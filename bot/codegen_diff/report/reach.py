"""Derive from a report's changed lines what it says of their reach."""

from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from codegen_diff.report.schema import CaseResult, ChangedBlock, Report, Unreached


def unreached(blocks: Sequence[ChangedBlock]) -> list[Unreached]:
    """Return the first line of each run of changed lines that no case reached."""
    return [
        Unreached(file=block.file, line=next(run), name=block.name)
        for block in blocks
        for reached, run in groupby(block.lines, set(block.reached).__contains__)
        if not reached
    ]


def joined(reports: Sequence[Report]) -> list[ChangedBlock]:
    """Join the parts of one comparison. A line is reached if any of them reached it."""
    reached = {(block.file, line) for report in reports for block in report.changed_lines for line in block.reached}
    started = {(block.file, line) for report in reports for block in report.changed_lines for line in block.at_start}
    return [
        replace(
            block,
            reached=[line for line in block.lines if (block.file, line) in reached],
            at_start=[line for line in block.lines if (block.file, line) in started],
        )
        for block in reports[0].changed_lines
    ]


def cases_by_block(report: Report) -> list[tuple[ChangedBlock, list[CaseResult]]]:
    """Pair each changed block of the compiler with the cases that ran some of it themselves."""
    blocks = [block for block in report.changed_lines if block.in_compiler]
    found: list[list[CaseResult]] = [[] for _ in blocks]
    position = {(block.file, line): index for index, block in enumerate(blocks) for line in block.lines}
    for case in report.cases:
        ran = ((file, line) for file, lines in case.reached.items() for line in lines)
        for index in {position[place] for place in ran if place in position}:
            found[index].append(case)
    return list(zip(blocks, found, strict=True))


def tally(report: Report) -> tuple[int, int]:
    """Count the changed lines that a case reached, and all of them."""
    blocks = report.changed_lines
    return sum(len(block.reached) for block in blocks), sum(len(block.lines) for block in blocks)
