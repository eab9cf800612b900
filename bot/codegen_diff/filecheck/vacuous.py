"""Find assertions that can never fail, and comments that look like assertions but never apply.

Each of these might be meant as it stands, so it is reported and not refused.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from codegen_diff.filecheck.directive import LINES_DOWN, Directive, Kind
from codegen_diff.filecheck.matcher import run
from codegen_diff.filecheck.pattern import plain_spaces
from codegen_diff.filecheck.spelling import unknown_prefix
from codegen_diff.records.cases import SourceComment

_REGEX_SYNTAX = re.compile(r"\\[.()\[\]bdsw]|\.[*+]|\[(?:0-9|a-z)\]|[a-z]{3}\|[a-z]{3}")
_TRAILING_COMMENT = re.compile(r" # .*")


def vacuous_comments(
    comments: Sequence[SourceComment], directives: Sequence[Directive], labelled: bool
) -> Iterator[str]:
    """Yield a sentence for each of a fixture's comments that asserts less than it seems to.

    `labelled` says that the fixture has params, whose labels are prefixes.
    """
    by_line = {directive.line: directive for directive in directives}
    anchors = {above.line for above, below in pairwise(directives) if below.kind in LINES_DOWN}
    for comment in comments:
        text = plain_spaces(comment.text).strip()
        if directive := by_line.get(comment.line):
            if directive.kind is Kind.NOT:
                yield from _forbids_nothing(directive)
            elif directive.line not in anchors and _matches_anything(directive):
                yield f"`{directive.text}` can never fail, since its pattern matches empty text."
        elif prefix := unknown_prefix(text, labelled):
            yield (
                f"`{text}` is only a comment, since no case of its fixture has the prefix `{prefix}`. "
                "If it is prose, start it with `NOTE:`."
            )


def _forbids_nothing(directive: Directive) -> Iterator[str]:
    if "LITERAL" in directive.text.partition(":")[0]:
        return
    text = "\0".join(piece for piece in directive.pattern.pieces if isinstance(piece, str))
    if found := _TRAILING_COMMENT.search(text):
        cause = f"`{found[0].strip()}` is part of its pattern. Move the comment"
    elif found := _REGEX_SYNTAX.search(text):
        cause = f"`{found[0]}` is matched as text. Put a regex between `{{{{` and `}}}}`"
    else:
        return
    yield f"`{directive.text}` may never fail, since {cause}, or write `{{LITERAL}}` before the colon."


def _matches_anything(directive: Directive) -> bool:
    if directive.kind not in (Kind.PLAIN, Kind.DAG, Kind.COUNT, Kind.REGEX) or directive.pattern.has_variables:
        return False
    if any(isinstance(piece, str) for piece in directive.pattern.pieces):
        return False
    # `^$` matches only the first text, and demands an empty line.
    return all(run([directive], text)[0].passed for text in ("", "\0"))
