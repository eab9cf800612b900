"""The summary in a terminal or a CI log."""

import textwrap
from collections.abc import Sequence

from rich.console import Console

from codegen_diff import gate
from codegen_diff.render import causes, compiler, costs, edits, failures, summary, totals
from codegen_diff.render.causes import Arrangement
from codegen_diff.render.edits import SharedEdit
from codegen_diff.render.log import NOT_COMPARED, LogEntry
from codegen_diff.render.names import Names
from codegen_diff.render.rows import Mark, Outline, Row, RowTopic, check_rows, outline, ranked, shortened, status_rows
from codegen_diff.render.text import SENTENCE, ends, flat, joined, plain
from codegen_diff.report.schema import CaseResult, Report
from codegen_diff.words import clip, count

# Each mark has a word, so that nothing depends on colour.
LABELS: dict[Mark, tuple[str, str]] = {
    "failure": ("FAIL", "bold red"),
    "worse": ("worse", "red"),
    "warning": ("warning", "yellow"),
    "better": ("better", "green"),
    "neutral": ("note", "cyan"),
}
VERDICTS = {"failed": "bold red", "changed": "bold yellow", "incomplete": "bold yellow", "unchanged": "bold green"}
SIGNS = {"+": "green", "-": "red", "@": "cyan"}
INDENT = " " * 9
ROWS, DIFFS, LINES, WIDTH = 8, 3, 20, 240
SUBJECT = 50


def show(report: Report, console: Console) -> None:
    """Print the summary in the comment's order. It ends with the verdict too, where the eye lands when it stops."""
    parts, names = outline(report), Names(report.cases)
    happened = causes.arrange(parts, ROWS + ROWS // 2)
    verdict = f"{report.verdict}: {summary.headline(report)}", VERDICTS[report.verdict]
    if parts.costs or parts.happened:
        _line(console, *verdict)
        console.line()
    for row in shortened(happened.broken, ROWS):
        _row(console, row, names)
    _costs(console, parts, happened, names)
    for row in shortened(happened.findings + happened.neutral + parts.apart, ROWS):
        _row(console, row, names)
    _tunings(console, parts, names)
    if unreached := summary.unreached(report, ROWS):
        _paragraph(console, flat(unreached), "failure" if "unreached" in report.failed_on else "warning")
    _hunks(console, report)
    for remark in summary.remarks(report):
        _paragraph(console, flat(remark), "neutral")
    for warning in summary.warnings(report):
        _paragraph(console, flat(warning), "warning")
    if parts.costs or parts.happened or parts.apart or unreached or summary.remarks(report) or summary.warnings(report):
        console.line()
    _totals(console, report, names)
    for edit in parts.edits[:DIFFS]:
        _diff(console, edit, names)
    if len(parts.edits) > DIFFS:
        _line(console, f"{count(len(parts.edits) - DIFFS, 'more diff')} in report.html", "dim")
        console.line()
    _line(console, "".join(summary.context(report)), "dim")
    _line(console, *verdict)
    if step := summary.next_step(report):
        _line(console, flat(step))


def show_checks(cases: Sequence[CaseResult], console: Console) -> None:
    """Print the outcome of `check`, which has only one side."""
    names = Names(cases)
    rows = ranked([*status_rows(cases), *check_rows(cases)])
    for row in rows:
        _row(console, row, names)
    if rows:
        console.line()
    _line(console, summary.check_outcome(cases), VERDICTS["failed" if gate.fails_check(cases) else "unchanged"])


def show_commit(entry: LogEntry, console: Console) -> None:
    """Print a commit's line of `log`. Only a terminal gets a clipped subject."""
    subject = clip(entry.subject, SUBJECT) if console.is_terminal else entry.subject
    _line(console, f"{entry.short} {subject:{SUBJECT}} ", end="")
    _line(console, f"{entry.verdict or NOT_COMPARED:{len(NOT_COMPARED)}} ", VERDICTS[entry.verdict or "incomplete"], "")
    if entry.mark in ("worse", "better"):
        _line(console, f"{entry.mark}: ", LABELS[entry.mark][1], end="")
    _line(console, clip(entry.text, WIDTH), "" if entry.mark else "dim")


def _tunings(console: Console, parts: Outline, names: Names) -> None:
    tunings = [(case, tuning) for case in parts.cases for tuning in case.tunings]
    for case, tuning in tunings[:ROWS]:
        text = f"Autotune {tuning.operator} {tuning.shapes}: {flat(summary.candidates(tuning))}"
        _paragraph(console, f"{text[: 2 * WIDTH]}; {flat(summary.timing(tuning))}", "neutral")
        _paragraph(console, f"in {''.join(names.one(case))}", style="dim")
    if len(tunings) > ROWS:
        _paragraph(console, count(len(tunings) - ROWS, "more autotune choice"), "neutral")


def _hunks(console: Console, report: Report) -> None:
    hunks = compiler.hunks(report)
    for hunk in hunks[:ROWS]:
        _paragraph(console, f"The hunk at {hunk.place} is reached by {hunk.text}", "neutral")
    if len(hunks) > ROWS:
        _paragraph(console, f"{count(len(hunks) - ROWS, 'more hunk')} in report.html", "neutral")


def _totals(console: Console, report: Report, names: Names) -> None:
    metrics = totals.moved(report)
    if not totals.are_telling(report, metrics):
        return
    for metric in metrics[:ROWS]:
        tally = f"{len(metric.better):,} better, {len(metric.worse):,} worse, {metric.same:,} the same"
        _line(console, f"Total {metric.title}: {metric.amounts}; {tally}", "bold")
        for title, moves in (("regression", metric.worse), ("gain", metric.better)):
            if moves:
                _paragraph(console, f"largest {title}: {''.join(moves[0].phrase(names))}", style="dim")
    console.line()


def _costs(console: Console, parts: Outline, happened: Arrangement, names: Names) -> None:
    for row in happened.costs:
        for at, total in enumerate(sorted(row.worst.totals, key=lambda total: (total.effect != "worse", total.same))):
            mark = total.effect or (None if at else "neutral")
            _paragraph(console, f"Estimated {total.measure}: {total.text()}", mark)
        if row.worst.why:
            _paragraph(console, flat(row.worst.why))
        where = f"at {row.place} " if row.place else ""
        _paragraph(console, f"{where}in {''.join(names.quoted(row))}", style="dim")
        _symptoms(console, row.symptoms, names)
    if rest := happened.costs_left_out:
        _paragraph(console, f"The cost of {summary.costs_left_out(rest)} is in report.html", "neutral")
    if same := parts.same_cost:
        _paragraph(console, costs.sameness(same), "neutral")
        _paragraph(console, f"in {''.join(names.some([cost.case for cost in same], most=4))}", style="dim")
    for caveat in costs.caveats(parts.cases):
        _paragraph(console, flat(caveat), "warning")


def _row(console: Console, row: Row, names: Names, under: str = "") -> None:
    _paragraph(console, under + flat(row.text), row.subject.mark)
    where = f"at {row.place} " if row.place else ""
    _paragraph(console, f"{' ' * len(under)}{where}in {''.join(names.some(row.cases, most=4))}", style="dim")
    if row.subject.mark == "failure":
        lines = (failures.details if row.subject is RowTopic.BROKEN else ends)(row.detail, 2 * LINES, 4 * WIDTH)
        for line in lines[len(lines[0]) <= SENTENCE :]:  # The row shows the first line, unless that is long.
            _line(console, f"{INDENT}{' ' * len(under)}| {line}".rstrip())
    _symptoms(console, row.symptoms, names)


def _symptoms(console: Console, rows: Sequence[Row], names: Names) -> None:
    for row in shortened(rows, ROWS):
        _row(console, row, names, under="- ")


def _diff(console: Console, edit: SharedEdit, names: Names) -> None:
    example = edit.example
    caption = "".join(joined([part for part in (names.one(example.case), edits.title(example.pair)) if part], ": "))
    notes = list(filter(None, [edit.chosen_as, f"the same edit in {edit.extent}" * (len(edit.changes) > 1)]))
    _line(console, caption + (f" ({'; '.join(notes)})" if notes else ""), "bold")
    for line in edits.preview(example, LINES, WIDTH):
        _line(console, f"  {line}", SIGNS.get(line[:1], ""))
    console.line()


def _paragraph(console: Console, text: str, mark: Mark | None = None, style: str = "") -> None:
    # A log is searched and copied from, so only a terminal gets wrapped lines.
    width = max(console.width - len(INDENT), 20)
    wrapped = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) if console.is_terminal else []
    for line in wrapped or [text]:
        label, colour = LABELS[mark] if mark else ("", "")
        console.out(label.ljust(len(INDENT)), style=colour, highlight=False, end="")
        _line(console, line, style)
        mark = None


def _line(console: Console, text: str, style: str = "", end: str = "\n") -> None:
    """Print a line that Rich neither wraps nor parses, since a wrapped line could start with a workflow command."""
    safe = plain(text).encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.out(safe, style=style, highlight=False, end=end)
