"""Compare what generated code is built with: the helpers that it calls, its grid, and the compiler's flags."""

from collections.abc import Iterator

from codegen_diff.listing.code import resolve, verbatim
from codegen_diff.listing.model import Listing, Section
from codegen_diff.records.captures import Dependency


def changed(base: Listing, head: Listing) -> Iterator[tuple[Section, Section]]:
    """Yield the dependencies that differ. One that a side lacks is left out, since the code's diff shows that."""
    old, new = base.capture.dependencies, head.capture.dependencies
    for title in sorted(old.keys() & new.keys()):
        if old[title] != new[title]:
            before, after = _section(title, old[title]), _section(title, new[title])
            if before.code.digest != after.code.digest:
                yield before, after


def _section(title: str, dependency: Dependency) -> Section:
    lines, syntax = dependency.text.splitlines(), dependency.syntax
    code = resolve(lines, syntax) if syntax else verbatim(lines)
    return Section(name=title, language=syntax or "text", lines=tuple(lines), code=code)
