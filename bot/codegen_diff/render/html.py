"""`report.html`: one file that works offline.

The verdict and the rows are HTML. Cases are data, which the page's script draws only when they are looked at.
"""

import json
from base64 import b64encode
from collections import Counter
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import quote

from codegen_diff import gate
from codegen_diff.render import edits, summary
from codegen_diff.render.colours import Palette
from codegen_diff.render.edits import SectionDiff
from codegen_diff.render.names import Names
from codegen_diff.render.rows import Row, RowLocation, outline
from codegen_diff.render.text import InlineCode, Phrase, brief, prose, visible
from codegen_diff.report.schema import CaseResult, Check, Report, SectionPair, SideResult, Status, Tuning

if TYPE_CHECKING:
    from jinja2 import Template

PAGE = Path(__file__).with_name("page")
SCRIPTS = ("dom.js", "search.js", "diff.js", "case.js", "main.js")
LONGEST_SENTENCE = 2000
Data = dict[str, Any]


def render(report: Report) -> str:
    parts, names, palette = outline(report), Names(report.cases), Palette()
    position = {id(case): index for index, case in enumerate(parts.cases)}

    def address(change: SectionDiff) -> tuple[int, int]:
        return position[id(change.case)], change.position

    def row_data(row: Row) -> Data:
        return {
            "mark": row.subject.mark,
            "text": _pieces(row.text),
            "names": _pieces(names.some(row.cases)),
            "cases": " ".join(str(position[id(case)]) for case in row.cases),
            "place": row.place or "",
        }

    data = {
        "cases": [_case(case, names, palette) for case in parts.cases],
        "edits": [
            {
                "example": address(edit.example),
                "changes": list(map(address, edit.changes)),
                "extent": edit.extent if len(edit.changes) > 1 else None,
            }
            for edit in parts.edits
        ],
        "preamble": _hunks(report.preamble.strip("\n").split("\n"), "text", palette) if report.preamble else None,
        "colourings": palette.colourings,
    }
    statuses = Counter(case.status for case in report.cases)
    script = "\n".join((PAGE / name).read_text("utf-8") for name in SCRIPTS)
    return _template().render(
        verdict=report.verdict,
        headline=summary.headline(report),
        next_step=_pieces(summary.next_step(report)),
        context=_pieces(summary.context(report)),
        warnings=list(map(_pieces, summary.warnings(report))),
        remarks=list(map(_pieces, summary.remarks(report))),
        tables={"What happened": list(map(row_data, parts.happened)), "Also to know": list(map(row_data, parts.apart))},
        statuses={status: statuses[status] for status in get_args(Status) if statuses[status]},
        sides=_sides(report),
        command=visible(summary.command(report)),
        style=(PAGE / "style.css").read_text("utf-8"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


@cache
def _template() -> "Template":
    from jinja2 import StrictUndefined, Template

    source = (PAGE / "report.html.jinja").read_text("utf-8")
    template: Template = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return template


def _pieces(phrase: Phrase) -> list[tuple[str, str]]:
    """Pair each piece with the tag that shows it."""
    return [("code" if isinstance(piece, InlineCode) else "span", piece) for piece in phrase]


def _sides(report: Report) -> list[list[str]]:
    base, head = (
        {"ref": side.ref, "commit": side.commit or "", **side.versions, **side.settings}
        for side in (report.base, report.head)
    )
    return [[brief(text) for text in (name, base.get(name, ""), head.get(name, ""))] for name in base | head]


def _case(case: CaseResult, names: Names, palette: Palette) -> Data:
    base, head = case.base or SideResult(), case.head or SideResult()
    failing, worse = gate.MEETS["checks"](case), gate.MEETS["worse"](case)
    return {
        "id": visible(case.id),
        "name": "".join(names.one(case)),
        "status": case.status,
        "flag": "fails" if failing else "worse" if worse else None,
        "target": brief(f"{case.backend} on {case.device}"),
        "place": _place(case.file, case.line),
        "findings": [
            {
                "mark": finding.effect,
                "kind": brief(finding.kind),
                "text": _pieces(prose(finding.text, LONGEST_SENTENCE)),
                "place": _place(finding.file, finding.line),
            }
            for finding in case.findings
        ],
        "notes": [_pieces(prose(note, LONGEST_SENTENCE)) for note in (*case.weakened, *case.notes)],
        "sides": {name: _side(side) for name, side in (("base", case.base), ("head", case.head)) if side},
        "metrics": [
            [brief(name), *(f"{side.metrics[name]:,}" if name in side.metrics else "" for side in (base, head))]
            for name in head.metrics | base.metrics
        ],
        "checks": list(map(_check, case.checks)),
        "tunings": list(map(_tuning, case.tunings)),
        "changes": [_change(change, palette) for change in edits.changes(case)],
    }


def _place(file: str | None, line: int | None) -> str:
    return str(RowLocation(file, line)) if file else ""


def _side(side: SideResult) -> Data:
    texts = {"error": side.error, "skipped": side.skipped, "approximate": side.approximate, "verified": side.verified}
    data: Data = {name: visible(text) for name, text in texts.items() if text}
    data["sources"] = [
        (brief(path.rpartition("/")[2]), f"./{quote(path, errors='replace')}")
        for path in side.sources
        if ".." not in path.split("/")
    ]
    return data


def _check(check: Check) -> Data:
    return {
        "text": visible(check.text),
        "place": _place(check.file, check.line),
        "base": check.base,
        "head": "deleted" if check.declared == "base" else check.head,
        "detail": visible(check.detail or ""),
    }


def _tuning(tuning: Tuning) -> Data:
    timings = tuning.base_timings, tuning.head_timings
    fates = dict.fromkeys([*tuning.base_timings, *tuning.head_timings], "")
    for fate, candidates in (("changed", tuning.changed), ("removed", tuning.removed), ("added", tuning.added)):
        fates.update(dict.fromkeys(candidates, fate))
    return {
        "title": visible(f"{tuning.operator} {tuning.shapes}"),
        "timing": _pieces(summary.timing(tuning)),
        "candidates": [
            [visible(name), fate, *(f"{side[name]:.3g} ms" if name in side else "" for side in timings)]
            for name, fate in fates.items()
        ],
    }


def _change(change: SectionDiff, palette: Palette) -> Data:
    pair = change.pair or SectionPair(kind="text", language="text", base="diff", head="diff")
    return {
        "kind": pair.kind,
        "base": None if pair.base is None else visible(pair.base),
        "head": None if pair.head is None else visible(pair.head),
        "related": list(map(visible, pair.related)),
        "source": [
            {
                "place": _place(line.file, line.line),
                "text": (text := visible(line.text.strip())),
                "colouring": palette.index(text, "python"),
                "changed": line.changed,
            }
            for line in pair.lines
        ],
    } | _hunks(change.lines, pair.language, palette)


def _hunks(lines: list[str], language: str, palette: Palette) -> Data:
    shown = list(map(visible, lines))
    coloured = language != "text"
    return {
        "lines": shown,
        "colouring": [palette.index(line[1:], language) if coloured and line[:1] != "@" else 0 for line in shown],
    }
