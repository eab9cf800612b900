"""Which failing assertions block, when the change edits the assertions themselves."""

import pytest

from codegen_diff import filecheck, gate
from codegen_diff.compare.checks import Assertions, check
from codegen_diff.listing import parse
from codegen_diff.records import Capture, Case, Comment, Source

CASE = Case("f::f@custom:cpu", "fixtures/f.py", 1, "f", "custom", "cpu")


def assertions(patterns):
    comments = [Comment(line, f"CHECK: {pattern}") for line, pattern in enumerate(patterns.split(), 2)]
    return Assertions(CASE, filecheck.parse(comments, ()))


def checks(base, head):
    listings = [parse(Capture([Source("out", "text", "load\nadd\nstore\n")]))]
    found = check(assertions(base), assertions(head), listings, listings)
    return [(one.text.removeprefix("CHECK: "), one.declared, one.base, one.head, gate.blocks(one)) for one in found]


@pytest.mark.parametrize("base", ["add", "add store"], ids=["inserted", "reordered"])
def test_an_edit_that_breaks_a_later_directive_blocks(base):
    assert checks(base, "store add")[1] == ("add", "both", "pass", "fail", True)


@pytest.mark.parametrize("head", ["sqrt", "load sqrt"])
def test_a_failure_that_base_has_does_not_block(head):
    assert checks("sqrt", head)[-1] == ("sqrt", "both", "fail", "fail", False)


def test_a_second_copy_of_a_directive_is_new():
    assert checks("add", "add add")[1] == ("add", "head", "fail", "fail", True)


def test_deleted_directives_come_last_with_their_own_outcomes():
    assert checks("load sqrt add add", "add")[1:] == [
        ("load", "base", "pass", None, False),
        ("sqrt", "base", "fail", None, False),
        ("add", "base", "fail", None, False),
    ]
