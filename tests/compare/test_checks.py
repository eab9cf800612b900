"""Which failing assertions block, when the change edits the assertions themselves."""

from dataclasses import replace

import pytest

from codegen_diff import filecheck, gate
from codegen_diff.backends.parsing import parse
from codegen_diff.compare.checks import check, weakened
from codegen_diff.records.captures import Capture, Source
from codegen_diff.records.cases import Case, Limit, SourceComment
from codegen_diff.suite.assertions import Assertions

CASE = Case("f::f@custom:cpu", "fixtures/f.py", 1, "f", "custom", "cpu")


def assertions(patterns):
    comments = [SourceComment(line, f"CHECK: {pattern}") for line, pattern in enumerate(patterns.split(), 2)]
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


def compared(base, head):
    """What head drops of base's assertions, each with whether it would now fail; and how else head is weaker."""
    before, after = (
        [parse(Capture([Source("out", "text", text)]))] for text in ("load\nstore\n", "load\nadd\nstore\n")
    )
    found = check(base, head, before, after)
    dropped = [(one.text, bool(one.detail)) for one in found if one.declared == "base"]
    return dropped, list(weakened(base, head, after, found))


def directives(*texts):
    return Assertions(CASE, filecheck.parse([SourceComment(*item) for item in enumerate(texts, 2)], ["CPU"]))


def test_a_dropped_directive_says_whether_it_would_fail():
    base = directives("CHECK-NOT: add", "CHECK: store")
    assert compared(base, directives()) == ([("CHECK-NOT: add", True), ("CHECK: store", False)], [])


def test_another_prefix_or_spacing_drops_nothing():
    assert compared(directives("CHECK-NOT: a + b"), directives("CPU-NOT:a  + b")) == ([], [])


def test_a_new_directive_that_hides_a_failure_is_reported():
    base = directives("CHECK-NOT: add")
    assert compared(base, directives("CHECK: load", "CHECK-NOT: add")) == ([], [])
    _, (sentence,) = compared(base, directives("CHECK: store", "CHECK-NOT: add"))
    assert sentence.startswith("`CHECK-NOT: add` would fail on head")


@pytest.mark.parametrize(
    ("bounds", "drops"), [((1, 2), False), ((2, 3), False), ((1, 4), True), ((None, 3), True), ((1, None), True)]
)
def test_only_a_looser_limit_drops_the_old_one(bounds, drops):
    base, head = (Assertions(replace(CASE, limits=[Limit("kernels", *each, 1)])) for each in ((1, 3), bounds))
    assert [text for text, _ in compared(base, head)[0]] == ["1 <= kernels <= 3"] * drops


def test_a_limit_that_cannot_fail_is_noted():
    limits = [Limit("kernels", 0, None, 1), Limit("graphs", 1, None, 1), Limit("spills", 0, 0, 1)]
    assert Assertions(replace(CASE, limits=limits)).notes() == ["The limit `kernels >= 0` can never fail."]


@pytest.mark.parametrize(
    ("base", "head", "said"),
    [
        (True, False, "`verify=False`"),
        ({"atol": 0.1}, False, "`verify=False`"),
        ({"atol": 0.1}, {"atol": 0.5}, "from 0.1 to 0.5"),
        (True, {"rtol": 0.5}, "from the default to 0.5"),
        ({"rtol": 0.0}, True, "from 0 to the default"),
        ({"atol": 0.5}, {"atol": 0.1}, None),
        (True, {"rtol": 0.0}, None),
        (True, {}, None),
        (False, {"atol": 9.0}, None),
    ],
)
def test_a_looser_comparison_with_eager_is_reported(base, head, said):
    _, sentences = compared(*(Assertions(replace(CASE, verify=verify)) for verify in (base, head)))
    assert [said in sentence for sentence in sentences] == [True] * bool(said)
