"""Grouping and ranking: from a report's cases to the few rows that say what happened."""

from codegen_diff.render.rows.checks import check_rows
from codegen_diff.render.rows.model import CostRow, Mark, Row, RowLocation, RowTopic, grouped, place_text
from codegen_diff.render.rows.ordering import Outline, leading, outline, ranked, shortened, shown_cases
from codegen_diff.render.rows.statuses import status_rows

__all__ = [
    "CostRow",
    "Mark",
    "Outline",
    "Row",
    "RowLocation",
    "RowTopic",
    "check_rows",
    "grouped",
    "leading",
    "outline",
    "place_text",
    "ranked",
    "shortened",
    "shown_cases",
    "status_rows",
]
