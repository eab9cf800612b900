"""The pull request comment, in GitHub Markdown."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from codegen_diff import gate
from codegen_diff.render import causes, compiler, costs, edits, failures, summary, totals
from codegen_diff.render.causes import Arrangement
from codegen_diff.render.costs import Total
from codegen_diff.render.edits import SharedEdit
from codegen_diff.render.markdown import block, folded, inline, link, table
from codegen_diff.render.names import Names
from codegen_diff.render.rows import CostRow, Mark, Outline, Row, RowLocation, RowTopic, outline, shortened
from codegen_diff.render.text import InlineCode, Phrase, code, ends, excerpt, joined, visible
from codegen_diff.render.totals import SuiteMetric
from codegen_diff.report.schema import Report
from codegen_diff.words import count

MARKS: dict[Mark, str] = {"failure": "❌", "worse": "🔻", "warning": "⚠️", "better": "🟢", "neutral": "▫️"}
WIDTH = 200
LONGEST_COMMAND = 2000


@dataclass(frozen=True)
class Budget:
    """How much to show."""

    rows: int
    """The number of rows in the table, though every subject keeps one."""
    examples: int
    """The number of diffs, of errors, of failing assertions and of autotune choices."""
    lines: int
    """The number of lines in one example."""


# Even the first is far below GitHub's limit for ordinary reports: the comment is for reading, the page for looking up.
BUDGETS = (Budget(12, 6, 30), Budget(12, 3, 16), Budget(8, 1, 10), Budget(8, 0, 0), Budget(0, 0, 0))


def render(
    report: Report,
    *,
    limit: int = 65_000,
    report_url: str | None = None,
    source_url: str | None = None,
    accepted_by: str | None = None,
) -> str:
    """Render the comment in at most `limit` bytes of UTF-8.

    `source_url` is a prefix such as `https://host/owner/repo/blob/SHA`, for links to head's lines.
    `accepted_by` names the maintainer who accepted this diff, which then no longer blocks as `worse` or `changed`.
    """
    if accepted_by is not None:
        report = gate.accepted(report)
    comment = _Comment(report, outline(report), Names(report.cases), report_url, source_url, accepted_by)
    for budget in BUDGETS:
        if len((text := comment.within(budget)).encode()) <= limit:
            return text
    cut = "\n\nThe rest is left out."
    if len((text := f"{comment.verdict()}{cut} See {comment.full_report()}.\n").encode()) <= limit:
        return text
    return _prefix(_prefix(comment.verdict(), limit - len(cut)) + cut, limit)


def _prefix(text: str, size: int) -> str:
    return text.encode()[: max(size, 0)].decode(errors="ignore")


@dataclass(frozen=True)
class _Comment:
    report: Report
    outline: Outline
    names: Names
    report_url: str | None
    source_url: str | None
    accepted_by: str | None

    def within(self, budget: Budget) -> str:
        happened, metrics = causes.arrange(self.outline, budget.rows), totals.moved(self.report)
        if not (budget.rows and totals.are_telling(self.report, metrics)):
            metrics = []
        broken = _fitted(happened.broken, max(budget.rows // 3, budget.rows - len(happened.findings) - 1))
        room = budget.rows - len(broken) - bool(broken)
        parts = [
            self.title(),
            self.next_step(),
            self.table(broken, "What broke", "Where"),
            inline((totals.overall(metrics),)) if metrics else "",
            *self.costs(happened),
            self.table(_fitted(happened.findings, max(room, min(budget.rows, 1)))),
            self.warnings(budget),
            self.apart(budget),
            inline(summary.context(self.report)),
            self.totals(metrics, budget),
            self.neutral(happened.neutral, budget),
        ]
        if budget.examples:
            parts += [self.errors(budget), self.diffs(budget), self.assertions(budget), self.autotune(budget)]
            parts.append(self.hunks(budget))
            parts.append(self.reproduce())
        else:
            parts.append("Diffs and other details are left out for lack of room.")
        if self.report_url:
            parts.append(link("Full report", self.report_url))
        return "\n\n".join(filter(None, parts)) + "\n"

    def title(self) -> str:
        card = summary.card(self.report)
        return self.verdict() + (f" {inline((f'({card})',))}" if card else "")

    def verdict(self) -> str:
        worse = gate.meets(self.report, "worse") and self.accepted_by is None
        icon = {"failed": "❌", "changed": "🔻" if worse else "🔍", "incomplete": "⚠️", "unchanged": "✅"}
        return f"### {icon[self.report.verdict]} codegen-diff: {summary.headline(self.report)}"

    def next_step(self) -> str:
        step = summary.next_step(self.report)
        if self.accepted_by is None:
            return inline(step)
        accepted = (code(self.accepted_by), " accepted this diff with the ", InlineCode(summary.LABEL), " label. ")
        return inline(accepted + (step if self.report.verdict == "failed" else ("Nothing blocks.",)))

    def full_report(self) -> str:
        return link("the full report", self.report_url) if self.report_url else "`report.html`"

    def left_out(self, number: int, noun: str) -> list[str]:
        return [f"Left out: {count(number, f'more {noun}')}. See {self.full_report()}."] if number > 0 else []

    def place(self, place: RowLocation | None) -> str:
        if place is None:
            return ""
        label = inline((InlineCode(place),))
        inside = len(place.file) < 300 and not {"", ".", "..", "<site>"} & set(place.file.split("/"))
        if not (self.source_url and place.on_head and inside):
            return label
        anchor = "" if place.line is None else f"#L{place.line}"
        return link(label, f"{self.source_url.rstrip('/')}/{quote(place.file, errors='replace')}{anchor}")

    def totals(self, metrics: list[SuiteMetric], budget: Budget) -> str:
        """Tabulate the metrics. They are folded unless the compiler is what differs."""
        if not metrics:
            return ""
        cells = [
            [
                inline((metric.title,)),
                inline((metric.amounts,)),
                *(f"{number:,}" for number in (len(metric.better), len(metric.worse), metric.same)),
                *(inline(moves[0].phrase(self.names)) if moves else "" for moves in (metric.worse, metric.better)),
            ]
            for metric in metrics[: budget.rows // 2]
        ]
        heads = ["Total", "Base → head", "Better", "Worse", "Same", "Largest regression", "Largest gain"]
        parts = [table(heads, cells), *self.left_out(len(metrics) - len(cells), "metric")]
        return "\n\n".join(parts) if totals.compilers_differ(self.report) else folded("Totals by metric", parts)

    def costs(self, happened: Arrangement) -> list[str]:
        rows, rest = happened.costs, happened.costs_left_out
        time = costs.time_heading([row.worst for row in rows])
        cells = [
            [
                inline(self.names.quoted(row)),
                _total(row.worst.time, named=row.worst.time.measure not in time),
                _total(row.worst.memory) if row.worst.memory else "",
                " · ".join(filter(None, (inline(row.worst.why), self.place(row.place)))) + self.symptoms(row),
            ]
            for row in rows
        ]
        lines = [f"Left out: the cost of {summary.costs_left_out(rest)}. See {self.full_report()}."] if rest else []
        if same := self.outline.same_cost:
            names = self.names.some([cost.case for cost in same])
            lines.append(f"{MARKS['neutral']} {inline((costs.sameness(same), ' — ', *names))}")
        lines += [f"{MARKS['warning']} {inline(caveat)}" for caveat in costs.caveats(self.outline.cases)]
        heads = ["Case", time, f"Estimated {costs.PEAK}", "Why"]
        return [table(heads, cells) if rows else "", "  \n".join(lines)]

    def warnings(self, budget: Budget) -> str:
        found = summary.warnings(self.report)
        lines = [f"⚠️ {inline(warning)}" for warning in found[: budget.rows // 2]]
        return "\n>\n".join(f"> {line}" for line in lines + self.left_out(len(found) - len(lines), "warning"))

    def table(self, rows: list[Row], what: str = "What happened", where: str = "Caused by") -> str:
        cells = [
            [
                self.mark(row.subject),
                inline(row.text) + self.symptoms(row),
                inline(self.names.some(row.cases)),
                self.place(row.place),
            ]
            for row in rows
        ]
        return table(["", what, "Cases", where], cells) if rows else ""

    def symptoms(self, cause: CostRow | Row) -> str:
        lines = causes.brief_symptoms(cause, self.names)
        return "".join(f"<br>↳ {self.mark(subject)} {inline(text)}" for subject, text in lines)

    def neutral(self, rows: list[Row], budget: Budget) -> str:
        parts = [self.table(_fitted(rows, budget.rows))] if rows else []
        return folded(f"Neither better nor worse ({len(rows):,})", parts)

    def apart(self, budget: Budget) -> str:
        lines = [
            f"{self.mark(row.subject)} {inline((*row.text, ' — ', *self.names.some(row.cases)))}"
            + (f" · {self.place(row.place)}" if row.place else "")
            for row in _fitted(self.outline.apart, budget.rows * 2 // 3)
        ]
        if unreached := summary.unreached(self.report):
            lines.append(
                f"{MARKS['failure' if 'unreached' in self.report.failed_on else 'warning']} {inline(unreached)}"
            )
        lines += [f"{MARKS['neutral']} {inline(remark)}" for remark in summary.remarks(self.report)]
        return "  \n".join(lines)

    def mark(self, subject: RowTopic) -> str:
        return MARKS[subject.mark_in(self.report)]

    def errors(self, budget: Budget) -> str:
        rows = self.rows(RowTopic.BROKEN, RowTopic.STILL_BROKEN)
        found = [(row, failures.details(row.detail, budget.lines // 2, 3 * WIDTH)) for row in rows]
        found = [(row, lines) for row, lines in found if failures.say_more(lines)]
        parts = []
        for row, lines in found[: budget.examples]:
            parts += [f"{self.mark(row.subject)} {inline(self.names.some(row.cases))}", block(lines)]
        return folded("Errors", parts + self.left_out(len(found) - budget.examples, "error"))

    def diffs(self, budget: Budget) -> str:
        found = self.outline.edits
        parts = [part for edit in found[: budget.examples] for part in self.diff(edit, budget)]
        parts += self.left_out(len(found) - budget.examples, "diff")
        if self.report.preamble:
            lines = self.report.preamble.strip("\n").split("\n")
            parts += ["The preamble", block(excerpt(lines, budget.lines // 2, WIDTH), "diff")]
        shown = f"{budget.examples} of " if len(found) > budget.examples else ""
        return folded(f"Diffs ({shown}{len(found):,})" if found else "Diffs", parts)

    def diff(self, edit: SharedEdit, budget: Budget) -> list[str]:
        example = edit.example
        same: Phrase = (f"the same edit in {edit.extent}",) if len(edit.changes) > 1 else ()
        caption = [phrase for phrase in (self.names.one(example.case), edits.title(example.pair), same) if phrase]
        caption += [("the machine code is the same",)] if edit.same_machine_code else []
        caption += [(edit.chosen_as,)] if edit.chosen_as else []
        return [inline(joined(caption, " · ")), block(edits.preview(example, budget.lines, WIDTH), "diff")]

    def assertions(self, budget: Budget) -> str:
        rows = [row for row in self.rows(RowTopic.FAILING, RowTopic.STILL_FAILING) if row.detail.strip()]
        parts = []
        for row in rows[: budget.examples]:
            text = next(piece for piece in row.text if isinstance(piece, InlineCode))
            caption = inline((text, " in ", *self.names.one(row.cases[0])))
            parts.append(f"{self.mark(row.subject)} {caption} · {self.place(row.place)}")
            parts.append(block(ends(row.detail, budget.lines, WIDTH)))
        parts += self.left_out(len(rows) - budget.examples, "failing assertion")
        tally = summary.check_tally(self.report)
        if tally and not parts:
            parts = [f"Each is listed with its case in {self.full_report()}."]
        return folded(f"Assertions ({tally})", parts)

    def autotune(self, budget: Budget) -> str:
        tunings = [(case, tuning) for case in self.outline.cases for tuning in case.tunings]
        if not tunings:
            return ""
        tunings.sort(key=lambda item: (item[1].ratio is None, -(item[1].ratio or 0)))
        cells = [
            [
                inline(self.names.one(case)),
                inline((code(tuning.operator), " ", code(tuning.shapes) if tuning.shapes else "")),
                inline(summary.candidates(tuning)),
                inline(summary.timing(tuning)),
            ]
            for case, tuning in tunings[: budget.examples]
        ]
        untimed = sum(tuning.base_winner is None and tuning.head_winner is None for _, tuning in tunings)
        note = "; nothing was timed" if untimed == len(tunings) else f"; {untimed:,} not timed" if untimed else ""
        parts = [table(["Case", "Operator", "Candidates", "Winner"], cells)]
        parts += self.left_out(len(tunings) - budget.examples, "choice")
        return folded(f"Autotune ({count(len(tunings), 'choice')}{note})", parts)

    def hunks(self, budget: Budget) -> str:
        found = compiler.hunks(self.report)
        cells = [[self.place(hunk.place), inline((code(hunk.name),)), hunk.text] for hunk in found[: budget.rows]]
        parts = [table(["Hunk", "In", "Reached by"], cells), *self.left_out(len(found) - len(cells), "hunk")]
        return folded(f"The compiler's hunks ({len(found):,})", parts if found else [])

    def reproduce(self) -> str:
        command = visible(summary.command(self.report))
        if len(command) > LONGEST_COMMAND:  # Half a command would do something else.
            return folded("Reproduce locally", [f"The command is too long to show. See {self.full_report()}."])
        return folded("Reproduce locally", [block([command], "sh")] if command else [])

    def rows(self, *subjects: RowTopic) -> list[Row]:
        return [row for row in self.outline.happened + self.outline.apart if row.subject in subjects]


def _total(total: Total, *, named: bool = False) -> str:
    mark = f"{MARKS[total.effect]} " if total.effect in ("worse", "better") else ""
    # A long reason beside it would squeeze this column until each figure broke from its unit.
    lines = (re.sub(r" (?=→|moved)|(?<=[→\d]) ", "&nbsp;", inline((line,))) for line in total.lines())
    return mark + f"{total.measure}: " * named + "<br>".join(lines)


def _fitted(rows: list[Row], room: int) -> list[Row]:
    """Shorten `rows` as little as will fit in `room`. Only with no room at all does a subject lose its first."""
    for most in range(room, 1, -1):
        if len(kept := shortened(rows, most)) <= room:
            return kept
    return shortened(rows, min(room, 1))
