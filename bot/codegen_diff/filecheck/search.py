"""Finding one pattern in a stretch of text, given the variables defined so far."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from codegen_diff.filecheck.numeric import Format, Number, Undecided, Undefined, Variables
from codegen_diff.filecheck.pattern import Pattern, Regex, Use

if TYPE_CHECKING:
    import regex

TIME_LIMIT = 2.0
"""Seconds of processor time for all of one directive's searches, so that a busy machine fails nothing."""


@dataclass(frozen=True, order=True)
class Span:
    start: int
    end: int


@dataclass(frozen=True)
class Match:
    span: Span
    defined: Variables


@dataclass(frozen=True)
class _Part:
    """A piece with its variables filled in. It defines `name`, as a number if it has a `format`."""

    regex: str
    text: str | None = None
    """Set if it can match nothing else."""
    name: str | None = None
    format: Format | None = None


def deadline() -> float:
    return time.thread_time() + TIME_LIMIT


def search(pattern: Pattern, variables: Variables, text: str, region: Span, until: float) -> Match | None:
    """The leftmost match in `region`, whose ends count as the ends of a line. Raises `Undecided`."""
    try:
        parts = list(_parts(pattern, variables))
        if all(part.text is not None and not part.name for part in parts):
            fixed = "".join(part.text or "" for part in parts)
            start = text.find(fixed, region.start, region.end)
            return None if start < 0 else Match(Span(start, start + len(fixed)), {})
        # Most searches of a -NOT end here, however slow its regex.
        if any(text.find(part.text, region.start, region.end) < 0 for part in parts if part.text):
            return None
        return _search_regex(parts, pattern.posix, variables, text[region.start : region.end], region.start, until)
    except (TimeoutError, MemoryError):
        raise Undecided(f"The regex took over {TIME_LIMIT:g} s or too much memory: avoid nested repeats") from None
    except ValueError:  # Python refuses to convert thousands of digits
        raise Undecided("A number is too long") from None


def fixed_text(pattern: Pattern, variables: Variables) -> str:
    """What the pattern spells out, for finding a line that resembles it."""
    parts = list(_parts(pattern, variables))
    return "".join(part.text or "" for part in parts).strip() or " ".join(
        word for part in parts for word in re.findall(r"\w+", re.sub(r"\\.|\[.*?\]|\(\?P.*?[>)]", " ", part.regex))
    )


def _parts(pattern: Pattern, variables: Variables) -> Iterator[_Part]:
    """One for each piece. The part at index i that defines a variable is the group `g<i>`."""
    groups: dict[str, int] = {}
    for index, piece in enumerate(pattern.pieces):
        if isinstance(piece, str):
            yield _Part(re.escape(piece), piece)
        elif isinstance(piece, Regex) and piece.name:
            groups[piece.name] = index
            yield _Part(f"(?P<g{index}>{piece.source})", name=piece.name)
        elif isinstance(piece, Regex):
            yield _Part(f"(?:{piece.source})" if pattern.posix else piece.source)
        elif isinstance(piece, Use) and piece.name in groups:
            yield _Part(f"(?P=g{groups[piece.name]})")
        elif isinstance(piece, Use):
            held = _text_of(piece.name, variables)
            yield _Part(re.escape(held), held)
        else:
            form, value = piece.resolve(variables)
            digits = None if value is None else form.write(value)
            source = form.wildcard() if digits is None else re.escape(digits)
            yield _Part(f"(?P<g{index}>{source})" if piece.name else source, digits, piece.name, form)


def _text_of(name: str, variables: Variables) -> str:
    if name not in variables:
        raise Undefined(name)
    held = variables[name]
    if isinstance(held, Number):
        raise Undecided(f"The variable {name} holds a number: use it as [[#{name}]]")
    return held


def _search_regex(
    parts: list[_Part], posix: bool, variables: Variables, text: str, offset: int, until: float
) -> Match | None:
    source = "".join(part.regex for part in parts)
    # The time-out counts the whole process's processor time, so other threads must not run meanwhile.
    found = _compile(source, posix).search(text, timeout=_left(until), concurrent=False)
    if not found:
        return None
    groups = found.groupdict()
    if posix and groups and "|" in source:
        groups = _longest_groups(parts, text, Span(*found.span()), until) or groups
    defined: dict[str, str | Number] = {}
    for index, part in enumerate(parts):
        if part.name:
            held = groups[f"g{index}"]
            before = defined.get(part.name, variables.get(part.name))
            if before is not None and (before.format if isinstance(before, Number) else None) != part.format:
                raise Undecided(f"The variable {part.name} was defined before with another type or format")
            defined[part.name] = Number(part.format.read(held), part.format) if part.format else held
    return Match(Span(offset + found.start(), offset + found.end()), defined)


def _longest_groups(parts: list[_Part], text: str, span: Span, until: float) -> dict[str, str] | None:
    """Share a match out as POSIX does: from the left, each part takes the most that leaves the rest a match.

    The `regex` package makes only the whole match longest: `[[T:int|int64]]{{.*}}` would capture `int` from `int64`.
    """
    stop = min(span.end + 1, len(text))  # one character more, for `$` and word edges to see
    tail = r"(?s:.)\Z" if stop > span.end else r"\Z"
    sources = [part.regex for part in parts]
    groups = {}
    position = span.start
    for index in range(max(index for index, part in enumerate(parts) if part.name) + 1):
        if (fixed := parts[index].text) is None:
            ahead = _compile(f"{sources[index]}(?={''.join(sources[index + 1 :])}{tail})", True)
            found = ahead.match(text, position, stop, timeout=_left(until), concurrent=False)
            if not found:
                return None
            fixed = found[0]
        groups[f"g{index}"] = fixed
        position += len(fixed)
        sources = [re.escape(fixed) if source == f"(?P=g{index})" else source for source in sources]
    return groups


def _left(until: float) -> float:
    if (left := until - time.thread_time()) <= 0:
        raise TimeoutError
    return left


@lru_cache(maxsize=4096)
def _compile(source: str, posix: bool) -> "regex.Pattern[str]":
    import regex

    flags = regex.ASCII | regex.MULTILINE | (regex.POSIX if posix else 0)
    return regex.compile(source, flags, cache_pattern=False)
