"""Choose the lines of a diff that show its edit: statements before settings, and real changes before renumbering."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from codegen_diff.render.text import Phrase, code, transition
from codegen_diff.words import count

# These are a kernel's decorator with its items, its parameters, layouts, constants and resources, size assertions and
# comments.
_SETTING = re.compile(
    r"[@.)]|# |#\w+ = |def \w+\($|resources\(|assert_(?:size_stride|alignment)\(|%\S+ = arith\.constant "
    r"|[^#]*(?:,|=\{|: \{)(?: +# .*)?$|[^:]*: registers=\d"
)
_NUMBERED = re.compile(r"%[\w.]+|\b(?:tmp|buf|arg|primals_|[a-z_]+_ptr)\d\w*")
_MOST_COMPARED = 30
_LONGEST = 400


def is_statement(line: str) -> bool:
    """Tell whether a line of code does something, and does not only declare how a kernel is built."""
    text = line.strip()[:_LONGEST]
    return any(map(str.isalnum, text)) and not _SETTING.match(text)


def edits_a_statement(lines: Sequence[str]) -> bool:
    return any(line.startswith(("+", "-")) and is_statement(line[1:]) for line in lines)


def of(lines: Sequence[str], width: int = 70) -> Phrase:
    """Quote the most telling change among the lines of a diff, and count the changed lines that it leaves out."""
    removed, added = ([line[1:].strip() for line in lines if line.startswith(sign)] for sign in "-+")
    old, new = _telling(list(filter(None, removed)), list(filter(None, added)))
    if old and new:
        phrase = ("moves ", code(new, width)) if old == new else transition(old, new, width)
    elif old or new:
        phrase = ("adds " if new else "removes ", code(old or new, width))
    else:
        return ("only blank lines differ",)
    rest = len(removed) + len(added) - bool(old) - bool(new)
    return (*phrase, f", and {count(rest, 'more line')}") if rest else phrase


def _telling(removed: list[str], added: list[str]) -> tuple[str, str]:
    """Return a removed line and what it became. Either is empty if the other has no counterpart."""
    real = _unmatched(removed, added), _unmatched(added, removed)
    kept = set(removed) & set(added)
    renamed = [line for line in removed if line not in kept], [line for line in added if line not in kept]
    choices = _statements(*real), real, _statements(*renamed), renamed
    old, new = next(filter(any, choices), (removed[:1], removed[:1]))
    if not (old and new):
        return "".join(old[:1]), "".join(new[:1])
    first = old[0][:_LONGEST]
    return old[0], max(new[:_MOST_COMPARED], key=lambda line: SequenceMatcher(None, first, line[:_LONGEST]).ratio())


def _statements(removed: list[str], added: list[str]) -> tuple[list[str], list[str]]:
    return list(filter(is_statement, removed)), list(filter(is_statement, added))


def _unmatched(lines: list[str], others: list[str]) -> list[str]:
    """Return those of `lines` that `others` lack, even under other numbers for the compiler's variables."""
    spare = Counter(_NUMBERED.sub("_", line) for line in others)
    found = []
    for line in lines:
        shape = _NUMBERED.sub("_", line)
        spare[shape] -= 1
        if spare[shape] < 0:
            found.append(line)
    return found
