"""Syntax colours for the page."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygments.lexer import Lexer

Runs = list[tuple[int, str]]
"""A line's colouring: each run's length and its CSS class."""

# The first match counts.
CLASSES = {
    "Token.Comment.Preproc": "keyword",
    "Token.Comment": "comment",
    "Token.Keyword.Type": "type",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Builtin": "type",
    "Token.Name.Function": "call",
    "Token.Name.Decorator": "call",
}
# Lexers backtrack, and colour is a nicety: lines past these limits stay plain.
LONGEST_LINE = 500
MOST_LINES = 20_000
# This matches any number but the widths in type names such as `int64_t`.
_NUMBER = re.compile(r"(?<!int)(?<!\d)\d+")


class Palette:
    """Generated lines mostly differ in their numbers, so all that differ in nothing else are lexed once."""

    def __init__(self) -> None:
        self.colourings: list[Runs] = [[]]
        self._known: dict[tuple[str, str], int] = {}

    def index(self, line: str, language: str) -> int:
        """Return the index of the line's colouring in `colourings`."""
        if len(line) > LONGEST_LINE:
            return 0
        shape = _NUMBER.sub(lambda found: "0" if found[0] == "0" else "1" * len(found[0]), line)
        if (shape, language) not in self._known:
            if len(self._known) >= MOST_LINES or (lexer := _lexer(language)) is None:
                return 0
            self._known[shape, language] = len(self.colourings)
            self.colourings.append(_runs(shape, lexer))
        return self._known[shape, language]


@lru_cache(maxsize=32)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


def _runs(line: str, lexer: "Lexer") -> Runs:
    runs: Runs = []
    for start, token, text in lexer.get_tokens_unprocessed(line + "\n"):
        name = _class(token) or ("call" if text.isidentifier() and line.startswith("(", start + len(text)) else "")
        length = len(text) + (runs.pop()[0] if runs and runs[-1][1] == name else 0)
        runs.append((length, name))
    return runs


@lru_cache(maxsize=256)
def _class(token: tuple[str, ...]) -> str:
    return next((name for prefix, name in CLASSES.items() if str(token).startswith(prefix)), "")
