"""GitHub Markdown in which text stays text."""

import re
from itertools import groupby
from urllib.parse import quote

from codegen_diff.render.text import InlineCode, Phrase

# GitHub finds these in the rendered text, where a backslash no longer protects them, but never inside code.
_LIVE = re.compile(
    r"""[@$`]               # mention, address, math; a stray backtick
    | \#\d | gh-\d          # issue
    | :// | www\. | mailto: | xmpp:
    | :[\w+-]+:             # emoji
    | \b[0-9a-f]{7,40}\b    # commit
    """,
    re.IGNORECASE | re.VERBOSE,
)
# An underscore inside a word is no markup.
_MARKUP = re.compile(r"[\\*~\[\]<&]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")
# cmark-gfm cannot count a delimiter of more than 80 backticks, so no longer one may be needed.
_ENDLESS = re.compile(r"(`{40})`+")


def inline(phrase: Phrase) -> str:
    """Render `phrase` for the middle of a line. Only a phrase that starts with code or our own words may begin one."""
    pieces: list[str] = []
    for is_code, run in groupby(filter(None, phrase), lambda piece: isinstance(piece, InlineCode)):
        text = "".join(run)
        words = [text] if is_code else re.split(r"( +)", text)
        pieces += [InlineCode(word) if is_code or _LIVE.search(word) else word for word in words if word]
    # Code spans that touch would run their backticks together.
    return "".join(
        _span("".join(run)) if is_code else "".join(_MARKUP.sub(r"\\\g<0>", word) for word in run)
        for is_code, run in groupby(pieces, lambda piece: isinstance(piece, InlineCode))
    )


def _delimited(text: str, shortest: int) -> tuple[str, str]:
    text = _ENDLESS.sub(r"\1…", text)
    return text, "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    text, ticks = _delimited(text, 1)
    pad = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def block(lines: list[str], language: str = "text") -> str:
    text, ticks = _delimited("\n".join(lines), 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def link(label: str, url: str) -> str:
    """Render a link. `label` is Markdown already."""
    return f"[{label}]({quote(url, safe=':/?#&=%@+,;', errors='replace')})"


def table(heads: list[str], rows: list[list[str]]) -> str:
    """Render a table without its empty columns. The cells are Markdown already."""
    kept = [index for index in range(len(heads)) if any(row[index] for row in rows)]
    lines = (heads, ["---"] * len(heads), *rows)
    return "\n".join("| " + " | ".join(line[index].replace("|", "\\|") for index in kept) + " |" for line in lines)


def folded(title: str, parts: list[str]) -> str:
    """Fold `parts`, if there are any, under `title`. The title is HTML, so it must never hold users' text."""
    return "\n\n".join([f"<details><summary>{title}</summary>", *parts, "</details>"]) if parts else ""
