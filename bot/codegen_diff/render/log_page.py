"""The page of `log`: a row for each commit, and plots of each case's cost over the range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from codegen_diff.render import costs, html, log
from codegen_diff.render.log import LogEntry
from codegen_diff.render.text import brief, visible
from codegen_diff.report import files
from codegen_diff.words import durations, sizes

# For each kind of finding that judges a total, a case gets a plot of the first of these metrics that it has.
_PLOTTED = {"cost": ("estimated_ns", "moved_bytes"), "peak-memory": ("peak_bytes",)}
_TITLES = {"estimated_ns": costs.GPU_TIME, "moved_bytes": "memory traffic", "peak_bytes": costs.PEAK}
_HEIGHT = 100
_STEADY = 0.01
"""A figure that stays within this share of its highest has not moved."""
_SAFE = "!*'()"
"""With these left as they are, a case's address is the one that the report's script makes."""


@dataclass(frozen=True)
class PlotPoint:
    x: float
    """Both coordinates run from 0 to 100, from the top left."""
    y: float
    mark: str
    label: str
    link: str


@dataclass(frozen=True)
class Plot:
    title: str
    overall: str
    """The first and the last figure, as `3.1 → 4.4 ms`."""
    highest: str
    path: str
    points: list[PlotPoint]
    moves: bool


def render(revisions: str, entries: Sequence[LogEntry]) -> str:
    ids = sorted({case_id for entry in entries for case_id in entry.cases})
    plots = {case_id: list(_plots(case_id, entries)) for case_id in ids}
    moving = [case_id for case_id in ids if any(plot.moves for plot in plots[case_id])]
    return html.page(
        "log.html.jinja",
        revisions=brief(revisions),
        tally=log.tally(entries),
        rows=[(entry, html.pieces(entry.said), _link(entry)) for entry in entries],
        not_compared=log.NOT_COMPARED,
        moving=[(visible(case_id), plots[case_id]) for case_id in moving],
        steady=[(visible(case_id), plots[case_id]) for case_id in ids if plots[case_id] and case_id not in moving],
        unpriced=[visible(case_id) for case_id in ids if not plots[case_id]],
    )


def _link(entry: LogEntry) -> str:
    return f"{files.commit_folder(entry.commit)}/{files.PAGE}"


def _plots(case_id: str, entries: Sequence[LogEntry]) -> Iterator[Plot]:
    for finding, metrics in _PLOTTED.items():
        if plot := next(filter(None, (_plot(case_id, metric, finding, entries) for metric in metrics)), None):
            yield plot


def _plot(case_id: str, metric: str, finding: str, entries: Sequence[LogEntry]) -> Plot | None:
    """Draw each commit as a step from its parent's figure to its own. The line breaks where there is no figure.

    It also breaks where the commit to the left is not the parent, and has another figure.
    """
    steps = [
        (position, entry, case.base.get(metric), case.head[metric])
        for position, entry in enumerate(entries)
        if (case := entry.cases.get(case_id)) and metric in case.head
    ]
    figures = [figure for _, _, *sides in steps for figure in sides if figure is not None]
    if not figures:
        return None
    written = durations if metric == "estimated_ns" else sizes
    top, width = max(figures), 100 / len(entries)

    def height(figure: int) -> float:
        return round(_HEIGHT * (1 - figure / (top or 1)), 1)

    path, points = [], []
    for position, entry, before, after in steps:
        left, middle, right = (round((position + share) * width, 2) for share in (0, 0.5, 1))
        start = f"M{middle} {height(after)}" if before is None else f"M{left} {height(before)}H{middle}V{height(after)}"
        path.append(f"{start}H{right}")
        amount = written(after) if before in (None, after) else written(before or 0, after)
        label = f"{entry.short} {entry.subject}: {amount}"
        link = f"{_link(entry)}#{quote(case_id, _SAFE, errors='replace')}"
        case = entry.cases[case_id]
        mark = case.effects.get(finding, "neutral") if case.changed else "same"
        points.append(PlotPoint(middle, height(after), mark, label, link))
    moves = min(figures) < top * (1 - _STEADY)
    overall = written(figures[0], figures[-1]) if moves else written(top)
    return Plot(_TITLES[metric], overall, written(top), "".join(path), points, moves)
