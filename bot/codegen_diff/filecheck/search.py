"""Find one pattern in a stretch of text, given the variables defined so far."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from codegen_diff.filecheck.numeric import Number, NumberFormat, Undecided, Undefined, VariableValues
from codegen_diff.filecheck.pattern import Pattern, Regex, Use

if TYPE_CHECKING:
    import regex

TIME_LIMIT = 2.0
"""One directive's searches get this many seconds. It is processor time, so that a busy machine fails nothing."""

_AMBIGUOUS = re.compile(r"\||\(\?:(?!(?:\\?.|\[[^\]]*\])\))")
"""This finds a choice, or a repeat of more than one character. Without them, greedy matching splits as POSIX does."""


@dataclass(frozen=True, order=True)
class Span:
    start: int
    end: int


@dataclass(frozen=True)
class Match:
    span: Span
    defined: VariableValues


@dataclass(frozen=True)
class _Part:
    """A part is a piece with its variables filled in. It defines `name`, as a number if it has a `format`."""

    terms: tuple[str, ...]
    text: str | None = None
    """This is set if the part can match nothing else."""
    name: str | None = None
    format: NumberFormat | None = None

    def regex(self, index: int) -> str:
        source = "".join(self.terms)
        return f"(?P<g{index}>{source})" if self.name else source


def deadline() -> float:
    return time.thread_time() + TIME_LIMIT


def search(pattern: Pattern, variables: VariableValues, text: str, region: Span, until: float) -> Match | None:
    """Return the leftmost match in `region`, whose ends count as the ends of a line. This may raise `Undecided`."""
    try:
        parts = list(_parts(pattern, variables))
        if all(part.text is not None and not part.name for part in parts):
            fixed = "".join(part.text or "" for part in parts)
            start = text.find(fixed, region.start, region.end)
            # As in LLVM, a pattern that is only an empty variable matches nowhere.
            return None if start < 0 or not fixed else Match(Span(start, start + len(fixed)), {})
        # Most searches of a -NOT end here, however slow its regex.
        if any(text.find(part.text, region.start, region.end) < 0 for part in parts if part.text):
            return None
        return _search_regex(parts, pattern.posix, variables, text[region.start : region.end], region.start, until)
    except (TimeoutError, MemoryError):
        raise Undecided(f"The regex took over {TIME_LIMIT:g} s or too much memory: avoid nested repeats") from None
    except ValueError:  # Python refuses to convert thousands of digits.
        raise Undecided("A number is too long") from None


def fixed_text(pattern: Pattern, variables: VariableValues) -> str:
    """Return the pattern's literal text, for finding a line that resembles it."""
    parts = list(_parts(pattern, variables))
    if text := "".join(part.text or "" for part in parts).strip():
        return text
    source = "".join(term for part in parts for term in part.terms)
    return " ".join(re.findall(r"\w+", re.sub(r"\\.|\[.*?\]|\(\?P.*?\)", " ", source)))


def _parts(pattern: Pattern, variables: VariableValues) -> Iterator[_Part]:
    """Yield a part for each piece. The part at index i that defines a variable is the group `g<i>`."""
    groups: dict[str, int] = {}
    for index, piece in enumerate(pattern.pieces):
        if isinstance(piece, str):
            yield _Part((re.escape(piece),), piece)
        elif isinstance(piece, Regex):
            if piece.name:
                groups[piece.name] = index
            yield _Part(piece.terms, name=piece.name)
        elif isinstance(piece, Use) and piece.name in groups:
            yield _Part((f"(?P=g{groups[piece.name]})",))
        elif isinstance(piece, Use):
            held = _text_of(piece.name, variables)
            yield _Part((re.escape(held),), held)
        else:
            form, value = piece.resolve(variables)
            digits = None if value is None else form.write(value)
            yield _Part((form.wildcard() if digits is None else re.escape(digits),), digits, piece.name, form)


def _text_of(name: str, variables: VariableValues) -> str:
    if name not in variables:
        raise Undefined(name)
    held = variables[name]
    if isinstance(held, Number):
        raise Undecided(f"The variable {name} holds a number: use it as [[#{name}]]")
    return held


def _search_regex(
    parts: list[_Part], posix: bool, variables: VariableValues, text: str, offset: int, until: float
) -> Match | None:
    source = "".join(part.regex(index) for index, part in enumerate(parts))
    # The time-out counts the whole process's processor time, so other threads must not run meanwhile.
    found = _compile(source, posix).search(text, timeout=_left(until), concurrent=False)
    if not found:
        return None
    groups = found.groupdict()
    if posix and groups and _AMBIGUOUS.search(source) and not _refers_back(parts):
        groups = _longest_groups(parts, text, Span(*found.span()), until) or groups
    defined: dict[str, str | Number] = {}
    for index, part in enumerate(parts):
        if part.name:
            held = groups[f"g{index}"]
            defined[part.name] = Number(part.format.read(held), part.format) if part.format else held
    return Match(Span(offset + found.start(), offset + found.end()), defined)


def _longest_groups(parts: list[_Part], text: str, span: Span, until: float) -> dict[str, str] | None:
    """Share a match out as POSIX does: from the left, each term takes the most that leaves the rest a match.

    The `regex` package makes only the whole match longest: `[[T:int|int64]]{{.*}}` would capture `int` from `int64`.
    """
    stop = min(span.end + 1, len(text))  # `$` and word edges need to see one character more.
    tail = r"(?s:.)\Z" if stop > span.end else r"\Z"
    last = max(index for index, part in enumerate(parts) if part.name)
    groups = {}
    position = span.start
    for index, part in enumerate(parts[: last + 1]):
        start = position
        later = "".join(each.regex(number) for number, each in enumerate(parts) if number > index)
        for number, term in enumerate(part.terms, 1):
            ahead = _compile(f"{term}(?={''.join(part.terms[number:])}{later}{tail})", True)
            found = ahead.match(text, position, stop, timeout=_left(until), concurrent=False)
            if not found:
                return None
            position = found.end()
        groups[f"g{index}"] = text[start:position]
    return groups


def _refers_back(parts: list[_Part]) -> bool:
    return any(term.startswith("(?P=") for part in parts for term in part.terms)


def _left(until: float) -> float:
    if (left := until - time.thread_time()) <= 0:
        raise TimeoutError
    return left


@lru_cache(maxsize=4096)
def _compile(source: str, posix: bool) -> "regex.Pattern[str]":
    import regex

    flags = regex.ASCII | regex.MULTILINE | (regex.POSIX if posix else 0)
    return regex.compile(source, flags, cache_pattern=False)
