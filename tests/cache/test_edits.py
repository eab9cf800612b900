"""Which edits of a module leave what it does at import, and which of its functions they spare."""

import pytest

from codegen_diff.cache import edits

MODULE = '''\
"""A module."""
LIMIT = 1


@decorate(2)
def first(x: int = 3) -> int:
    """Its docstring."""
    def inner():
        yield 4
    return (x
            + 5)


class Holder(Base):
    SIZE = 6

    def second(self): return 7

    async def third(self):
        return 8
'''
FIRST, SECOND, THIRD = 5, 17, 19


def between(old, new):
    assert old in MODULE
    return edits.between(MODULE.encode(), MODULE.replace(old, new).encode())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A module", "Another"),
        ("LIMIT = 1", "LIMIT = 1.0"),
        ("LIMIT = 1", "LIMIT = True"),
        ("LIMIT = 1", "LIMIT = 1\ndef added(): pass"),
        ("LIMIT = 1", "LIMIT = (\n1)"),
        ("decorate(2)", "decorate(0)"),
        ("= 3", "= 0"),
        ("x: int", "x: float"),
        ("x: int", "*, x: int"),
        ("-> int", "-> float"),
        ("Its docstring", "Another"),
        ("return (x", "yield (x"),
        ("def inner():", "def inner(y=(yield)):"),
        ("(Base)", "(Other)"),
        ("SIZE = 6", "SIZE = 0"),
        ("async def", "def"),
        ("return 8", "return 8 +"),
    ],
)
def test_what_can_be_seen_without_calling_a_function_counts_for_every_case(old, new):
    assert between(old, new) is None


@pytest.mark.parametrize(
    ("old", "new", "edited"),
    [
        ("+ 5", "+ 0", FIRST),
        ("yield 4", "return 4", FIRST),
        ("(x\n            + 5)", "x + 5", FIRST),
        ("return 7", "return 0", SECOND),
        ("return 8", "x = 8\n        return x", THIRD),
        ("return 8", "return 8  # A comment.", None),
        ("SIZE = 6", "# A comment.\n\n    SIZE = 0x6", None),
    ],
)
def test_a_body_counts_only_for_its_own_function(old, new, edited):
    edit = between(old, new)
    assert [line for line in (FIRST, SECOND, THIRD) if not edit.spares([line])] == ([edited] if edited else [])


def test_lines_follow_the_code_that_was_not_edited():
    edit = between("        yield 4\n", "        yield 4\n        yield 9\n\n")
    assert [edit.lines.get(line) for line in (2, 5, 10, 15, 17, 20)] == [2, 5, None, 17, 19, 22]
    assert [line for line in range(1, 23) if edit.is_unused(line, [THIRD])] == list(range(7, 14))


def test_line_endings_and_a_byte_order_mark_count_for_nothing():
    edit = edits.between(MODULE.encode(), b"\xef\xbb\xbf" + MODULE.replace("\n", "\r\n").encode())
    assert edit.spares([FIRST, SECOND, THIRD])
    assert all(old == new for old, new in edit.lines.items())
