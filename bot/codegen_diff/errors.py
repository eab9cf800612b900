"""The error that ends a command with exit status 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(Exception):
    """The command cannot be carried out. Shown as a cause and a fix, with no traceback."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}\n{fix}")
        self.cause = cause
        self.fix = fix


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices` to a misspelt word, or else all of them."""
    known = sorted(choices)
    nearest = get_close_matches(word.lower(), known, n=1) or get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."
