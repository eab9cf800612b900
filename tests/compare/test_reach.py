"""Which lines of head a change touches, and which statement each belongs to."""

import re

import pytest

from codegen_diff.compare.reach.changed import rebinds, touched
from codegen_diff.compare.reach.statements import statements
from codegen_diff.records.reach import is_library_code
from codegen_diff.sides.changes import Changes

SOURCE = '''\
"""A docstring."""
import typing
if typing.TYPE_CHECKING:
    import os

class Block:
    @staticmethod
    def forward(
        x,  # the input
    ):
        """Another
        docstring."""
        global calls
        y: int
        try:
            y = f(
                # a comment

                x,
            )
        except KeyError:
            pass
        if x: return 1
        else:
            # a comment
            def inner():
                return 2
        match x:
            case 0:
                y = 1

if __name__ == "__main__":
    Block()
'''


def test_statements_hold_their_continuation_lines_and_nothing_that_cannot_run():
    forward, inner = "Block.forward", "Block.forward.<locals>.inner"
    assert [(each.lines, each.name) for each in statements(SOURCE)] == [
        ((2,), "<module>"),
        ((6,), "Block"),
        ((7, 8, 9, 10), forward),
        ((15, 16, 19, 20), forward),
        ((21,), forward),
        ((23,), forward),
        ((24, 26), inner),
        ((27,), inner),
        ((28,), forward),
        ((29,), forward),
        ((30,), forward),
    ]


def test_a_file_that_does_not_parse_is_taken_line_by_line():
    assert [each.lines for each in statements("def f(:\n\n  # why\n  return 1\n")] == [(1,), (4,)]


EDITS = {
    "a continuation line": ("f(\n    <<1|2>>,\n)\n", ["2,"]),
    "a comment and a docstring": ('def f():\n    """<<a|b>>"""\n    # <<a|b>>\n    return 1\n', []),
    "a deleted argument": ("a = 1\nf(\n<<    1,\n|>>    2,\n)\n", ["f("]),
    "a deleted decorator": ("a = 1\n<<@cache\n|>>def f():\n    return 1\n", ["def f():"]),
    "a deleted statement": ("def f():\n    a = 1\n<<    b = 2\n|>>    return a\n", ["return a"]),
    "the deleted end of a branch": ("def f():\n    if a:\n        b()\n<<        c()\n|>>    d()\n", ["b()"]),
    "a statement that became a comment": ("if a:\n    b()\n    <<|# >>c()\nd()\n", ["b()"]),
    "a deleted else": ("def f():\n    if a:\n        b()\n<<    else:\n        c()\n|>>", ["if a:"]),
    "a branch that became pass": ("def f():\n    if a:\n        <<b()|pass>>\n    d()\n", ["if a:"]),
    "a deleted function": ("<<def f():\n    return 1\n|>>def g():\n    return 2\n", []),
    "a deleted comment": ("a = 1\n<<# why\n|>>b = 2\n", []),
    "a script": ("#!/usr/bin/env python\nrun(<<1|2>>)\n", []),
}


@pytest.mark.parametrize(("text", "expected"), EDITS.values(), ids=list(EDITS))
def test_an_edit_touches(tmp_path, text, expected):
    for group, side in enumerate(("base", "head"), 1):
        (tmp_path / side).mkdir()
        (tmp_path / side / "a.py").write_text(re.sub(r"(?s)<<(.*?)\|(.*?)>>", rf"\{group}", text))
    changes = Changes(tmp_path / "base", tmp_path / "head", ["a.py"], {})
    head = changes.text("head", "a.py").split("\n")
    assert [head[line - 1].strip() for each in touched(changes, "a.py") for line in each.lines] == expected


def test_tests_docs_and_scripts_are_left_out():
    counted = ["model.py", "src/lib/ops.py", "lib/tools/utils.py", "lib/testing.py"]
    others = ["tests/a.py", "lib/test/a.py", "lib/test_a.py", "docs/conf.py", "scripts/a.py", "setup.py", "lib/a.md"]
    assert list(filter(is_library_code, counted + others)) == counted


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("from a import f\nclass C:\n    def sin(self): return f(1)\n    def cos(self): pass\n", False),
        ("from a import f, g\nclass C:\n    def sin(self): return g()\n", False),
        ("from b import f\nclass C:\n    def sin(self): return f()\n", True),
        ("from a import f\nclass C:\n    pass\n", True),
    ],
)
def test_a_lost_definition_or_another_import_can_change_what_unchanged_lines_run(tmp_path, head, expected):
    for side, text in {"base": "from a import f\nclass C:\n    def sin(self): return f()\n", "head": head}.items():
        (tmp_path / side).mkdir()
        (tmp_path / side / "m.py").write_text(text)
    assert rebinds(Changes(tmp_path / "base", tmp_path / "head", ["m.py"], {}), "m.py") == expected
