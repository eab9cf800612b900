"""Keep the listing that failed directives quote, so that a reader can open it at the lines that they name."""

import re
from collections.abc import Sequence
from itertools import groupby

from codegen_diff.listing.model import Listing
from codegen_diff.report.schema import Check

_QUOTE = re.compile(r"^ *(\d+) \|(.*)$", re.MULTILINE)
_WHOLE_UP_TO = 64_000
_CONTEXT = 60
_WIDTH = 1000


def quoted_listing(listings: Sequence[Listing], checks: Sequence[Check]) -> dict[int, str]:
    """Return the listing as `SideResult.listing` holds it. Of a long one, keep the lines around those quoted.

    A flaky side has two listings, and only one that agrees with every quotation will do.
    """
    quotes = [(int(number), text) for check in checks for number, text in _QUOTE.findall(check.detail or "")]
    for listing in listings if quotes else ():
        lines = listing.text.split("\n")
        if all(0 < number <= len(lines) and text.strip(" .") in lines[number - 1] for number, text in quotes):
            if len(listing.text) <= _WHOLE_UP_TO:
                return {1: listing.text.removesuffix("\n")}
            return _around({number for number, _ in quotes}, lines)
    return {}


def _around(numbers: set[int], lines: list[str]) -> dict[int, str]:
    kept = {near for number in numbers for near in range(number - _CONTEXT, number + _CONTEXT + 1)}
    runs = (list(run) for is_kept, run in groupby(range(1, len(lines)), kept.__contains__) if is_kept)
    return {run[0]: "\n".join(lines[number - 1][:_WIDTH] for number in run) for run in runs}
