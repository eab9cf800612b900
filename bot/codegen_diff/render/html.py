"""`report.html`: one file that works offline."""

from html import escape

from codegen_diff.render import summary
from codegen_diff.render.text import visible
from codegen_diff.report.schema import Report


def render(report: Report) -> str:
    cases = "".join(
        f"<h2>{escape(visible(case.id))}: {case.status}</h2><pre>{escape(visible(case.diff))}</pre>"
        for case in report.cases
    )
    return f'<!doctype html><meta charset="utf-8"><h1>{summary.headline(report)}</h1>{cases}'
