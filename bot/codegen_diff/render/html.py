"""`report.html`: one file that works offline.

The verdict and the rows are HTML. Cases are data, which the page's script draws only when they are looked at.
"""

import json
import sys
from base64 import b64encode
from collections import Counter
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import quote

from codegen_diff import gate
from codegen_diff.render import breakdown, causes, compiler, costs, edits, ranking, summary, totals
from codegen_diff.render.breakdown import Detail
from codegen_diff.render.colours import Palette
from codegen_diff.render.costs import CaseCost, Total
from codegen_diff.render.edits import SectionDiff
from codegen_diff.render.names import Names
from codegen_diff.render.rows import CostRow, Row, RowTopic, outline, place_text
from codegen_diff.render.text import InlineCode, Phrase, brief, prose, visible
from codegen_diff.render.totals import Move
from codegen_diff.report.schema import (
    ESTIMATED_METRICS,
    CaseResult,
    Check,
    Cost,
    KernelCode,
    Report,
    SectionPair,
    SideResult,
    Status,
    Tuning,
)
from codegen_diff.words import factor, with_unit

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE = Path(__file__).with_name("page")
SCRIPTS = ("dom", "address", "links", "search", "diff", "cost", "checks", "case", "list", "overview", "main")
LONGEST_SENTENCE = 2000
MOST_UNREACHED = 50
MOST_MOVES = 5
MARKS = ("fails", "worse", "better")
Data = dict[str, Any]


def render(report: Report) -> str:
    parts, names, palette = outline(report), Names(report.cases), Palette()
    position = {id(case): index for index, case in enumerate(parts.cases)}

    def address(change: SectionDiff) -> tuple[int, int]:
        return position[id(change.case)], change.position

    def row_data(row: Row) -> Data:
        return {
            "symptoms": list(map(row_data, row.symptoms)),
            "mark": row.subject.mark_in(report),
            "text": pieces(row.text),
            "names": pieces(names.some(row.cases)),
            "cases": " ".join(str(position[id(case)]) for case in row.cases),
            "place": row.place or "",
        }

    def cost_data(row: CostRow) -> Data:
        cost = row.worst
        return {
            "symptoms": list(map(row_data, row.symptoms)),
            "names": pieces(names.quoted(row)),
            "cases": " ".join(str(position[id(case)]) for case in row.cases),
            "totals": list(map(_total, cost.totals)),
            "why": pieces(cost.why),
            "place": row.place or "",
        }

    def moves_data(moves: list[Move]) -> list[Data]:
        shown = [move for move in moves if id(move.case) in position][:MOST_MOVES]
        return [{"text": pieces(move.phrase(names)), "case": position[id(move.case)]} for move in shown]

    happened = causes.arrange(parts, room=sys.maxsize)
    detail = Detail.for_cases(sum(case.cost is not None for case in report.cases))
    same = [cost.case for cost in parts.same_cost]
    data = {
        "cases": [_case(case, names, palette, detail) for case in parts.cases],
        "edits": [
            {
                "example": address(edit.example),
                "changes": list(map(address, edit.changes)),
                "extent": edit.extent if len(edit.changes) > 1 else None,
                "chosen_as": edit.chosen_as,
            }
            for edit in parts.edits
        ],
        "preamble": _hunks(report.preamble.strip("\n").split("\n"), "text", palette) if report.preamble else None,
        "colourings": palette.colourings,
    }
    statuses = Counter(case.status for case in parts.cases)
    marks = Counter(mark for case in parts.cases for mark in _marks(case))
    script = "\n".join((PAGE / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    return page(
        "report.html.jinja",
        verdict=report.verdict,
        headline=summary.headline(report),
        next_step=pieces(summary.next_step(report)),
        context=pieces(summary.context(report)),
        warnings=list(
            map(pieces, filter(None, [*summary.warnings(report), summary.unreached(report, MOST_UNREACHED)]))
        ),
        remarks=list(map(pieces, summary.remarks(report))),
        totals=[
            {"metric": metric, "worse": moves_data(metric.worse), "better": moves_data(metric.better)}
            for metric in (totals.moved(report) if len(report.cases) > 1 else ())
        ],
        hunks=[(hunk, brief(hunk.name)) for hunk in compiler.hunks(report)],
        broken=list(map(row_data, happened.broken)),
        costs=list(map(cost_data, happened.costs)),
        same_cost=same and row_data(Row(RowTopic.NEUTRAL, (costs.sameness(parts.same_cost),), same)),
        caveats=list(map(pieces, costs.caveats(parts.cases))),
        happened=list(map(row_data, happened.findings + happened.neutral)),
        apart=list(map(row_data, parts.apart)),
        toggles={
            "only": ("Filter by effect", {mark: marks[mark] for mark in MARKS if marks[mark]}),
            "status": (
                "Filter by status",
                {status: statuses[status] for status in get_args(Status) if statuses[status]},
            ),
        },
        priced=any(case.cost for case in parts.cases),
        sides=_sides(report),
        command=visible(summary.command(report)),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def page(template: str, **values: object) -> str:
    """Fill in one of the templates that extend `layout.html.jinja`."""
    return _templates().get_template(template).render(style=(PAGE / "style.css").read_text("utf-8"), **values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def pieces(phrase: Phrase) -> list[tuple[str, str]]:
    """Pair each piece with the tag that shows it."""
    return [("code" if isinstance(piece, InlineCode) else "span", piece) for piece in phrase]


def _sides(report: Report) -> list[list[str]]:
    base, head = (
        {"ref": side.ref, "commit": side.commit or "", **side.versions, **side.settings}
        for side in (report.base, report.head)
    )
    return [[brief(text) for text in (name, base.get(name, ""), head.get(name, ""))] for name in base | head]


def _case(case: CaseResult, names: Names, palette: Palette, detail: Detail) -> Data:
    priced = costs.of(case)
    said = set(map(id, priced.findings if priced else []))
    base, head = case.base or SideResult(), case.head or SideResult()
    return {
        "id": visible(case.id),
        "name": "".join(names.one(case)),
        "status": case.status,
        "marks": _marks(case),
        "target": target(case),
        "place": place_text(case.file, case.line),
        "findings": [
            {
                "mark": finding.effect,
                "kind": brief(finding.kind),
                "text": pieces(prose(finding.text, LONGEST_SENTENCE)),
                "place": place_text(finding.file, finding.line),
                "said": id(finding) in said,
            }
            for finding in case.findings
        ],
        "notes": [pieces(prose(note, LONGEST_SENTENCE)) for note in (*case.weakened, *case.notes)],
        "sides": {name: side_data(side) for name, side in (("base", case.base), ("head", case.head)) if side},
        "metrics": [_metric(name, base, head) for name in head.metrics | base.metrics],
        "cost": _cost(priced, case.cost, detail) if priced and case.cost else None,
        "checks": list(map(check_data, case.checks)),
        "listing": [(first, visible(text)) for first, text in sorted(head.listing.items())],
        "tunings": list(map(_tuning, case.tunings)),
        "machine_code": list(map(_machine_code, case.machine_code)),
        "stage": case.stage and {"name": case.stage, "diff": case.stage_diff and _stage_diff(case.stage_diff, palette)},
        "cause": place_text(case.cause.file, case.cause.line) if case.cause else "",
        "changes": [_change(change, palette) for change in edits.changes(case)],
    }


def _marks(case: CaseResult) -> list[str]:
    """Return those of `MARKS` that the list gives the case, and by which it is filtered."""
    holds = gate.MEETS["checks"](case), gate.MEETS["worse"](case), ranking.is_better(case)
    return [mark for mark, held in zip(MARKS, holds, strict=True) if held]


def target(case: CaseResult) -> str:
    return brief(f"{case.backend} on {case.device}" + (f", for a virtual {case.card.upper()}" if case.card else ""))


def metric_name(name: str) -> str:
    return brief(name) + " (estimated)" * (name in ESTIMATED_METRICS)


def _metric(name: str, base: SideResult, head: SideResult) -> list[str]:
    """Return a metric's name and both sides' exact values, and then those values with their unit, if they have one."""
    values = [side.metrics.get(name) for side in (base, head)]
    exact = ["" if value is None else f"{value:,}" for value in values]
    rounded = [(costs.is_amount(value) and with_unit(name, value or 0)) or "" for value in values]
    return [metric_name(name), *exact, *(rounded if any(rounded) else [])]


def _total(total: Total) -> Data:
    ratio = None if total.ratio is None else min(total.ratio, costs.LARGEST_AMOUNT)
    return {
        "measure": total.measure,
        "mark": total.effect if total.effect != "neutral" else None,
        "text": total.text(),
        "ratio": ratio and float(f"{ratio:.4g}"),
        "factor": ""
        if ratio is None
        else f">{costs.LARGEST_FACTOR}×"
        if ratio > costs.LARGEST_FACTOR
        else factor(ratio),
    }


def _cost(priced: CaseCost, cost: Cost, detail: Detail) -> Data:
    return {
        "totals": list(map(_total, priced.totals)),
        "why": pieces(priced.why),
        "place": str(CostRow([priced]).place or ""),
        "caveats": list(map(pieces, costs.caveats([priced.case], most=10))),
        "steps": breakdown.steps(cost, detail),
        "memory": breakdown.memory(cost, detail),
    }


def side_data(side: SideResult) -> Data:
    texts = {"error": side.error, "skipped": side.skipped, "approximate": side.approximate, "verified": side.verified}
    texts["verified_on"] = side.verified_on
    data: Data = {name: visible(text) for name, text in texts.items() if text}
    data["sources"] = [
        (brief(path.rpartition("/")[2]), f"./{quote(path, errors='replace')}")
        for path in side.sources
        if ".." not in path.split("/")
    ]
    return data


def check_data(check: Check) -> Data:
    return {
        "text": visible(check.text),
        "place": place_text(check.file, check.line),
        "base": check.base,
        "head": "deleted" if check.declared == "base" else check.head,
        "detail": visible(check.detail or ""),
    }


def _tuning(tuning: Tuning) -> Data:
    timings = tuning.base_timings, tuning.head_timings
    fates = dict.fromkeys([*tuning.base_timings, *tuning.head_timings], "")
    for fate, candidates in (("changed", tuning.changed), ("removed", tuning.removed), ("added", tuning.added)):
        fates.update(dict.fromkeys(candidates, fate))
    fates.update(dict.fromkeys(tuning.unfit, "unfit"))
    return {
        "title": visible(f"{tuning.operator} {tuning.shapes}"),
        "timing": pieces(summary.timing(tuning)),
        "candidates": [
            [visible(name), fate, *(f"{side[name]:.3g} ms" if name in side else "" for side in timings)]
            for name, fate in fates.items()
        ],
    }


def _machine_code(kernel: KernelCode) -> Data:
    def beyond(one: dict[str, int] | None, other: dict[str, int] | None) -> list[str]:
        return [f"{times:,} × {brief(opcode)}" for opcode, times in (Counter(one) - Counter(other)).most_common()]

    classes = sorted(
        kernel.base | kernel.head, key=lambda name: -abs(kernel.head.get(name, 0) - kernel.base.get(name, 0))
    )
    return {
        "name": visible(kernel.name),
        "mix": [[brief(name), *(f"{side.get(name, 0):,}" for side in (kernel.base, kernel.head))] for name in classes],
        "lines": [
            {
                "place": place_text(line.file, line.line) + " on base" * (line.head is None),
                "text": visible(line.text),
                "removed": beyond(line.base, line.head),
                "added": beyond(line.head, line.base),
            }
            for line in kernel.lines
        ],
    }


def _change(change: SectionDiff, palette: Palette) -> Data:
    pair = change.pair or SectionPair(kind="text", language="text", base="diff", head="diff")
    return {
        "kind": pair.kind,
        "base": None if pair.base is None else visible(pair.base),
        "head": None if pair.head is None else visible(pair.head),
        "same_machine_code": pair.same_machine_code,
        "related": list(map(visible, pair.related)),
        "source": [
            {
                "place": place_text(line.file, line.line),
                "text": (text := visible(line.text.strip())),
                "colouring": palette.index(text, "python"),
                "changed": line.changed,
            }
            for line in pair.lines
        ],
    } | _hunks(change.lines, pair.language, palette)


def _stage_diff(diff: str, palette: Palette) -> Data:
    lines = diff.split("\n")
    title = brief(lines[0].rpartition("@@")[2])
    return {"base": title, "head": title, "source": []} | _hunks(lines, "text", palette)


def _hunks(lines: list[str], language: str, palette: Palette) -> Data:
    shown = list(map(visible, lines))
    coloured = language != "text"
    return {
        "lines": shown,
        "colouring": [palette.index(line[1:], language) if coloured and line[:1] != "@" else 0 for line in shown],
    }
