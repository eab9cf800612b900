"""Users' text, made safe and short, and the phrases that every renderer builds from it."""

import re

from codegen_diff.words import clip, contrasted, count

_UNUSUAL = re.compile(r"[^\n\t -~]")
# GitHub's runner trims a line and compares by culture, which skips some characters. So only ASCII counts here, and
# what defuses a command has to be visible.
_COMMAND = re.compile(r"^([^!-~\n]*)(?=:[^\x00-\x7f]*:)", re.MULTILINE)
_OLD_COMMAND = re.compile(r"(#[^\x00-\x7f]*#[^\x00-\x7f]*)\[")
_BACKTICKED = re.compile(r"`([^`]+)`")

SENTENCE = 240
NAME = 100


class InlineCode(str):
    """A piece of a phrase that is shown as code."""


Phrase = tuple[str, ...]
"""One line of text in pieces, some of them `InlineCode`."""


def visible(text: str) -> str:
    """Escape the control characters, escape sequences and bidi overrides in `text`. Newlines and tabs stay."""
    return _UNUSUAL.sub(lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)


def plain(text: str) -> str:
    """Make `text` safe to print to a terminal or a CI log: `visible`, and with no workflow command left in it."""
    return _OLD_COMMAND.sub(r"\1\\[", _COMMAND.sub(r"\1\\", visible(text)))


def brief(text: str, width: int = SENTENCE) -> str:
    """Return the first line of `text` that is not blank, `visible` and at most `width` long."""
    line = text.lstrip()[: width + 1].partition("\n")[0].rstrip()
    return clip(visible(line.replace("\t", " ")), width)


def code(text: str, width: int = NAME) -> InlineCode:
    return InlineCode(brief(text, width))


def transition(old: str, new: str, width: int = NAME) -> Phrase:
    before, after = contrasted(old, new, width)
    return code(before, width), " → ", code(after, width)


def prose(text: str, width: int = SENTENCE) -> Phrase:
    """Make a phrase of a sentence whose code stands between backticks."""
    pieces = _BACKTICKED.split(brief(" ".join(text[: 2 * width].split()), width))
    return tuple(InlineCode(piece) if index % 2 else piece for index, piece in enumerate(pieces) if piece)


def flat(phrase: Phrase) -> str:
    return "".join(f"`{piece}`" if isinstance(piece, InlineCode) else piece for piece in phrase)


def joined(phrases: list[Phrase], separator: str) -> Phrase:
    return tuple(piece for phrase in phrases for piece in (separator, *phrase))[1:]


def excerpt(lines: list[str], most: int, width: int) -> list[str]:
    """Return the start of `lines`, `visible`, with a last line that counts the rest."""
    if len(lines) > most + 1:
        lines = [*lines[:most], f"… {count(len(lines) - most, 'more line')}"]
    return [clip(visible(line[: width + 1]), width) for line in lines]


def ends(text: str, most: int, width: int) -> list[str]:
    """Return the first line and the last ones, which is where a traceback, a log or a failed check says most."""
    lines = text.strip("\n").split("\n")
    if len(lines) > most + 1:
        lines = [lines[0], f"… {count(len(lines) - most, 'line')}", *lines[len(lines) - most + 1 :]]
    return excerpt(lines, len(lines), width)
