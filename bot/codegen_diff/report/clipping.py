"""Shortening text without losing the point of it. Standard library only, as the Action's launcher imports it."""

from collections.abc import Sequence
from os.path import commonprefix


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def focused(text: str, others: Sequence[str], width: int) -> str:
    """`text` without its start, where clipping it would hide how it differs from the most like of `others`."""
    if len(text) <= width and all(len(other) <= width for other in others):
        return text
    shared = max((len(commonprefix([text[:10_000], other])) for other in others), default=0)  # noqa: RUF071 (no paths)
    return f"…{text[shared - width // 3 :]}" if shared > width * 2 // 3 else text


def contrasted(before: str, after: str, width: int) -> tuple[str, str]:
    """Each within `width`, and showing where the two part."""
    if before == after:
        return clip(before, width), clip(after, width)
    return clip(focused(before, [after], width), width), clip(focused(after, [before], width), width)
