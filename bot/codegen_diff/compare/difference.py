"""How two listings of a case differ, as code and in words."""

from codegen_diff.checkout.changes import Changes
from codegen_diff.compare.case import Difference
from codegen_diff.compare.diff import diff_listings
from codegen_diff.listing import Listing


def between(base: Listing | None, head: Listing | None, changes: Changes) -> Difference:
    """A side is None where the case is absent or broken there."""
    diff = diff_listings(base, head)
    return Difference(diff, [], diff.sections, [])
