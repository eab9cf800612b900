"""Which answer to a condition fails a check. pytest rewrites the assertions here, as it does a project's."""

import sys
import unittest
from contextlib import suppress

import pytest

from codegen_diff.harness.unknown.outcomes import End, after_identity, ends

CASE = unittest.TestCase()


class Condition:
    """It gives the answer that does not fail, and notes whether the other one must."""

    def __init__(self, is_equality=False):
        self.failing, self.is_equality = None, is_equality

    def __bool__(self):
        if self.failing is None:
            frame = sys._getframe(1)
            self.failing = [truth for truth in (True, False) if ends(frame, self, truth, self.is_equality) == End.FAILS]
        return self.failing != [True]


class Element:
    def __init__(self, condition):
        condition.is_equality, self.condition = True, condition

    def __eq__(self, other):
        return self.condition


def is_close(x):
    if not x:
        return False
    return len("more work") > 0


def asserted(x):
    assert x


def negated(x):
    assert not x, "a message"


def after_a_known_condition(x):
    assert x is not None and not x


def before_another_condition(x):
    assert x and len("other") > 1


def raising(x):
    if x:
        lines = [str(number) for number in range(3)]
        raise AssertionError(lines)


def returning_early(x):
    if x:
        return
    pytest.fail("too far")


def through_a_variable(x):
    passed = True
    if x:
        passed = False
    assert passed


def through_a_helper(x):
    assert is_close(x)


def through_bool(x):
    assert not bool(x)


def through_all(x):
    assert all([x, x])


def in_a_loop(x):
    for _ in range(2):
        assert x


def by_unittest(x):
    CASE.assertFalse(x)


def converted_for_unittest(x):
    CASE.assertFalse(bool(x), "a message")
    CASE.assertTrue(max(False, True))


def in_a_list(x):
    assert [Element(x)] == [1]


def in_unequal_lists(x):
    assert [Element(x)] != [1]


def a_branch(x):
    if x:
        print("launch")
    assert len("later")


def an_early_return(x):
    if x:
        return
    assert len("later")


def a_choice(x):
    return [1] if x else [2]


@pytest.mark.parametrize(
    ("function", "failing"),
    [
        *((each, [False]) for each in (asserted, before_another_condition, returning_early, through_a_helper)),
        *((each, [False]) for each in (through_all, in_a_loop, in_a_list)),
        *((each, [True]) for each in (negated, after_a_known_condition, raising, through_a_variable, through_bool)),
        *((each, [True]) for each in (by_unittest, converted_for_unittest, in_unequal_lists)),
        *((each, []) for each in (a_branch, an_early_return, a_choice)),
    ],
)
def test_the_answer_that_must_fail(function, failing):
    function(condition := Condition())
    assert condition.failing == failing


@pytest.mark.parametrize(
    ("source", "passing"),
    [
        ("assert ask() is True", [True]),
        ("assert ask() is not True", [False]),
        ("near = ask()\n assert near is False", [False]),
        ("if ask() is False: raise ValueError", [True]),
        ("if ask() is True: print()", [True, False]),
        ("assert ask() is not None", []),
        ("near = ask()\n assert other is True", []),
        ("assert ask()", []),
    ],
)
def test_a_result_that_is_tested_for_identity(source, passing):
    found = {}
    space = {"ask": lambda: found.update(after_identity(sys._getframe(1)))}
    exec(f"def test(other=True):\n {source}", space)
    with suppress(AssertionError):
        space["test"]()
    assert [truth for truth, end in found.items() if end != End.FAILS] == passing
