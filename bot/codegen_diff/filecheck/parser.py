"""Read directives out of a fixture's comments."""

import re
from collections.abc import Collection, Sequence

from codegen_diff.errors import UsageError
from codegen_diff.filecheck import spelling
from codegen_diff.filecheck.directive import LINES_DOWN, UNORDERED, Directive, DirectiveError, Kind
from codegen_diff.filecheck.pattern import (
    EMPTY_LINE,
    MAX_LENGTH,
    Pattern,
    canonical,
    parse_pattern,
    parse_whole_regex,
    plain_spaces,
)
from codegen_diff.filecheck.spelling import CHECK, SUFFIX
from codegen_diff.records.cases import SourceComment

MAX_COUNT = 100_000

_MARGIN = r"""[^\w`'"]*?"""  # `## CHECK:` and `# // CHECK:` count, but a quoted directive is prose.


def prefixes(backend: str, device: str, labels: Sequence[str]) -> frozenset[str]:
    """Return a case's active prefixes. In a label, `_` replaces all that is not a letter, a digit or one of `.+-`."""
    words = ("_".join(re.findall(r"[\w.+-]+", label)) for label in labels)
    return frozenset(word.upper() for word in (CHECK, device, backend, f"{backend}-{device}", *words) if word)


def parse(comments: Sequence[SourceComment], known: Collection[str]) -> list[Directive]:
    """Return the directives among `comments`. `known` holds the prefixes of all of the fixture's cases."""
    known = sorted({CHECK, *known}, key=lambda prefix: (-len(prefix), prefix))
    grammar = re.compile(
        rf"{_MARGIN}(?P<text>(?P<prefix>{'|'.join(map(re.escape, known))}){SUFFIX}"
        r"(?P<literal>\{ *LITERAL *\})?:(?P<pattern>.*))",
        re.DOTALL,
    )
    directives: list[Directive] = []
    for comment in comments:
        try:
            if found := _find(plain_spaces(comment.text).strip(), grammar, known):
                directives.append(_directive(comment.line, found, directives))
        except UsageError as error:
            raise DirectiveError(comment.line, error.cause, error.fix) from None
    return directives


def _find(text: str, grammar: re.Pattern[str], known: Collection[str]) -> re.Match[str] | None:
    # A directive may follow another tool's comment: `# type: ignore  # CHECK: ...`.
    for part in re.finditer(r"(?:[^#]|(?<=\w)#)+", text):
        if found := grammar.match(text, part.start(), part.end()):
            return grammar.match(text, found.start())
        if spelling.is_note(part[0]):
            break
        spelling.refuse_misspelled(part[0], known)
        spelling.refuse_mid_comment(part[0], known)
        if part[0].count("`") % 2:  # The next `#` is quoted.
            break
    return None


def _directive(line: int, found: re.Match[str], earlier: Sequence[Directive]) -> Directive:
    prefix, text = found["prefix"], found["text"]
    if len(text) > MAX_LENGTH:
        raise UsageError(f"The directive is longer than {MAX_LENGTH} characters.", "Split it up with -SAME.")
    name = text.partition(":")[0]
    kind = Kind(found["kind"] or found["counted"] or "")
    count = int(found["count"] or 1)
    if not count:
        raise UsageError(f"`{name}:` has a count of zero.", f"Did you mean `{prefix}-NOT:`?")
    if count > MAX_COUNT:
        raise UsageError(f"`{name}:` has too high a count.", f"Count at most {MAX_COUNT} matches.")
    if kind in LINES_DOWN and all(directive.kind in UNORDERED for directive in earlier):
        raise UsageError(f"`{name}:` has no match to follow.", f"Put a `{prefix}:` directive before it.")
    pattern = _pattern(name, kind, canonical(found["pattern"]).strip(" "), literal=bool(found["literal"]))
    return Directive(line, prefix, text, kind, count, pattern)


def _pattern(name: str, kind: Kind, source: str, *, literal: bool) -> Pattern:
    if kind is Kind.EMPTY:
        if source:
            raise UsageError(f"`{name}:` takes no pattern.", "Remove the pattern, or use -NEXT.")
        return EMPTY_LINE
    if not source:
        raise UsageError(f"`{name}:` has no pattern.", "Put the text to match after the colon, on the same line.")
    if kind is Kind.REGEX:
        if literal:
            raise UsageError(f"`{name}:` is both a regex and literal.", "Remove -REGEX or {LITERAL}.")
        return parse_whole_regex(source)
    pattern = Pattern((source,)) if literal else parse_pattern(source)
    if kind is Kind.NOT:
        spelling.refuse_lookalikes(name, "".join(piece for piece in pattern.pieces if isinstance(piece, str)))
    if kind is Kind.LABEL and pattern.has_variables:
        raise UsageError(f"`{name}:` cannot define or use a variable.", "Move the variable to a -SAME directive.")
    return pattern
