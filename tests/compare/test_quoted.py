"""A failing directive's listing goes into the report, under the line numbers that its message quotes."""

import re

from codegen_diff import filecheck
from codegen_diff.backends.parsing import parse
from codegen_diff.compare.case import Observed, result
from codegen_diff.records.captures import Capture, Source
from codegen_diff.records.cases import Case, SourceComment
from codegen_diff.suite.assertions import Assertions

CASE = Case("f::f@custom:cpu", "fixtures/f.py", 1, "f", "custom", "cpu")


def listing(*lines):
    return parse(Capture([Source("out", "text", "\n".join(lines))]))


def checked(directive, *listings):
    assertions = Assertions(CASE, filecheck.parse([SourceComment(2, directive)], ()))
    return result(None, Observed(assertions, *listings), None)


def test_a_short_listing_is_kept_whole_and_only_for_a_failure():
    short = listing("load", "add")
    assert checked("CHECK-NOT: add", short).head.listing == {1: "== out ==\nload\nadd"}
    assert checked("CHECK: add", short).head.listing == {}


def test_a_long_listing_is_cut_down_to_the_lines_around_those_quoted():
    long = listing(*(f"statement number {n};" for n in range(5000)))
    case = checked("CHECK-NOT: number 2500;", long)

    kept = {at: line for first, run in case.head.listing.items() for at, line in enumerate(run.split("\n"), first)}
    offending = int(re.search(r"listing line (\d+)", case.checks[0].detail)[1])
    assert kept[offending] == "statement number 2500;"
    assert kept.items() <= dict(enumerate(long.text.split("\n"), 1)).items()
    assert {offending - 60, offending + 60} <= kept.keys()
    assert len(kept) < 300


def test_of_a_flaky_sides_listings_the_one_that_fails_is_kept():
    case = checked("CHECK-NOT: sqrt", listing("load", "add"), listing("load", "sqrt"))
    assert case.head.listing == {1: "== out ==\nload\nsqrt"}
