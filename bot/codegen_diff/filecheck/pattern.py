"""Parse what follows a directive's colon: text, `{{regex}}`, `[[NAME:regex]]`, `[[NAME]]` and `[[#...]]`."""

import re
from dataclasses import dataclass

from codegen_diff.errors import UsageError
from codegen_diff.filecheck.numeric import NAME, NumberFormat, Numeric, Undecided, parse_numeric
from codegen_diff.filecheck.posix import translate

MAX_LENGTH = 2000
MAX_NESTING = 40
MAX_UNROLLED = 50_000

_BLANKS = re.compile(r"\t[ \t]*| [ \t]+")
_ODD_SPACE = re.compile(r"[^\S\x00-\x7f]")
_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")
_OPENER = re.compile(r"\{\{|\[\[(?!\[)")  # In `[[[N]]]` the first bracket is text.
_VARIABLE = re.compile(rf"({NAME})(?::(.*))?", re.DOTALL)
_REGEX_TOKEN = re.compile(r"\\.|\(\?:|\[\^?\]?(?:\\.|[^\]\\])*\]|\{([0-9]+)(?:,[0-9]*)?\}|.", re.DOTALL)
_AS_TEXT = "To match it as text, put {LITERAL} before the colon."


@dataclass(frozen=True)
class Regex:
    terms: tuple[str, ...]
    """The terms are matched one after another, and are in the `regex` package's syntax."""
    name: str | None = None
    """The variable that it defines."""


@dataclass(frozen=True)
class Use:
    name: str


Piece = str | Regex | Use | Numeric


@dataclass(frozen=True)
class Pattern:
    pieces: tuple[Piece, ...]
    posix: bool = True
    """The longest alternative wins if this is set, and otherwise the first."""

    @property
    def defines(self) -> set[str]:
        return {piece.name for piece in self.pieces if isinstance(piece, Regex | Numeric) and piece.name}

    @property
    def has_variables(self) -> bool:
        """Say whether it has variables as LLVM counts them, which leaves out a bare `[[#N:]]`."""
        return any(
            isinstance(piece, Use)
            or (isinstance(piece, Regex) and piece.name)
            or (isinstance(piece, Numeric) and piece.expression is not None)
            for piece in self.pieces
        )

    def declare(self, formats: dict[str, NumberFormat | None]) -> None:
        """Note each variable's format, or None for text. It is fixed where the variable is first written."""
        for piece in self.pieces:
            form = None
            if isinstance(piece, Numeric):
                used = [formats.setdefault(name, NumberFormat()) for name in piece.uses]
                form = piece.format_among(filter(None, used))
            if isinstance(piece, Regex | Numeric) and piece.name and formats.setdefault(piece.name, form) != form:
                raise Undecided(f"The variable {piece.name} had another type or format before")


EMPTY_LINE = Pattern((Regex((r"(?<=\n)$",)),))


def plain_spaces(text: str) -> str:
    """Turn Unicode's other spaces into plain ones, and drop its invisible characters. Both come with pasted text."""
    return text if text.isascii() else _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))


def canonical(text: str) -> str:
    """Turn each run of spaces and tabs into one space, in patterns and listings alike. Lines keep their numbers."""
    return _BLANKS.sub(" ", plain_spaces(text).replace("\r\n", "\n"))


def parse_pattern(source: str) -> Pattern:
    pieces: list[Piece] = []
    numbers: set[str] = set()
    position = 0
    while opener := _OPENER.search(source, position):
        pieces.append(source[position : opener.start()])
        end = source.find("}}", opener.end()) if opener[0] == "{{" else _variable_end(source, opener.end())
        if end < 0:
            raise UsageError(f"Nothing closes the `{opener[0]}` in `{source}`.", _AS_TEXT)
        body = source[opener.end() : end]
        piece = _regex(body) if opener[0] == "{{" else _variable(body, numbers)
        if isinstance(piece, Numeric) and piece.name:
            numbers.add(piece.name)
        pieces.append(piece)
        position = end + 2
    return Pattern(tuple(piece for piece in (*pieces, source[position:]) if piece))


def parse_whole_regex(source: str) -> Pattern:
    """Parse the pattern of a -REGEX directive. torch reads it as ECMAScript, for which Python's syntax stands in."""
    import regex

    _refuse_huge(source)
    try:
        regex.compile(source, regex.ASCII | regex.MULTILINE)
    except Exception as error:  # Odd input also raises ValueError, KeyError and others.
        raise UsageError(f"The regex `{source}` is invalid: {error}.", "Write it in Python's syntax.") from None
    return Pattern((Regex((source,)),), posix=False)


def _variable_end(source: str, position: int) -> int:
    """Return where `]]` closes a variable, skipping the brackets of its regex, or -1 if it never does."""
    depth = 0
    while position < len(source) and depth >= 0:
        if not depth and source.startswith("]]", position):
            return position
        char = source[position]
        depth += (char == "[") - (char == "]")
        position += 2 if char == "\\" else 1
    return -1


def _variable(body: str, numbers: set[str]) -> Piece:
    if "@LINE" in body:
        raise UsageError("@LINE is not supported: a listing holds no line numbers.", "Match the number with [[#]].")
    if body.startswith("#"):
        if sum(map(body.count, "(+-")) > MAX_NESTING:
            raise UsageError(f"`[[{body}]]` has more than {MAX_NESTING} operations.", "Simplify it.")
        return parse_numeric(body[1:], numbers)
    variable = _VARIABLE.fullmatch(body)
    if not variable:
        raise UsageError(f"`[[{body}]]` is not a variable such as `[[NAME]]` or `[[NAME:regex]]`.", _AS_TEXT)
    name, source = variable.groups()
    return Use(name) if source is None else _regex(source or "()", name)


def _regex(source: str, name: str | None = None) -> Regex:
    terms = translate(source)
    _refuse_huge("".join(terms))
    return Regex(terms, name)


def _refuse_huge(source: str) -> None:
    """Raise if a regex is too big. Compiling has no time-out, and `((a{255}){255}){255}` would unroll to gigabytes."""
    groups = [[0]]
    for token in _REGEX_TOKEN.finditer(source):
        if token[0] in ("(", "(?:"):
            groups.append([0])
        elif token[0] == ")" and len(groups) > 1:
            size = sum(groups.pop())
            groups[-1].append(size)
        elif token[0] == "+" or token[1]:
            groups[-1][-1] *= int(token[1] or 1) + 1
        elif token[0] != " ":
            groups[-1].append(1)
        if len(groups) > MAX_NESTING or groups[-1][-1] > MAX_UNROLLED:
            raise UsageError("The regex nests or repeats too much.", "Use fewer groups, or `*` in place of a count.")
