"""The page of `check --out`: one commit's cases, each with its metrics, its assertions and its listing."""

from collections.abc import Mapping, Sequence

from codegen_diff import gate
from codegen_diff.render import html, summary
from codegen_diff.render.html import Data
from codegen_diff.render.rows import place_text
from codegen_diff.render.text import excerpt, prose, visible
from codegen_diff.report.schema import CaseResult, SideInfo, SideResult
from codegen_diff.words import with_unit

# These are shown for all cases together, each if any case has it.
_COLUMNS = {
    "estimated_ns": "GPU time",
    "moved_bytes": "Traffic",
    "peak_bytes": "Peak memory",
    "graphs": "Graphs",
    "kernels": "Kernels",
}
_MOST_LINES, _WIDTH = 5000, 2000


def render(side: SideInfo, cases: Sequence[CaseResult], listings: Mapping[str, str]) -> str:
    """`listings` holds the text of each case that has one, by its id."""
    columns = [name for name in _COLUMNS if any(case.head and name in case.head.metrics for case in cases)]
    ordered = sorted(cases, key=lambda case: not gate.fails_check([case]))
    return html.page(
        "check.html.jinja",
        outcome="failed" if gate.fails_check(cases) else "pass",
        tally=summary.check_outcome(cases),
        commit=html.pieces(summary.commit(side)),
        columns=[_COLUMNS[name] for name in columns],
        cases=[_case(case, listings.get(case.id, ""), columns) for case in ordered],
    )


def _case(case: CaseResult, listing: str, columns: Sequence[str]) -> Data:
    head = case.head or SideResult()
    figures = {name: with_unit(name, value) or f"{value:,}" for name, value in head.metrics.items()}
    passed = "fail" if gate.fails_check([case]) else "pass"
    return {
        "id": visible(case.id),
        "outcome": passed if case.status == "unchanged" else case.status,
        "target": html.target(case),
        "place": place_text(case.file, case.line),
        "figures": [figures.get(name, "") for name in columns],
        "metrics": [(html.metric_name(name), figures[name], f"{value:,}") for name, value in head.metrics.items()],
        "checks": list(map(html.check_data, case.checks)),
        "notes": [html.pieces(prose(note, html.LONGEST_SENTENCE)) for note in case.notes],
        "side": html.side_data(head),
        "listing": excerpt(listing.removesuffix("\n").split("\n"), _MOST_LINES, _WIDTH) if listing else [],
    }
