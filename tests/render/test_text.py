import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen_diff.render.text import InlineCode, brief, ends, excerpt, plain, prose


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at::vec::Vectorized<float> é 漢\n\tx", "at::vec::Vectorized<float> é 漢\n\tx"),
        ("\x1b[2Jgone\x07", r"\x1b[2Jgone\x07"),
        ("\x9b31m", r"\x9b31m"),
        ("a\r::error::b", r"a\r::error::b"),
        ("a\u202eb\u2066c\u2028", r"a\u202eb\u2066c\u2028"),
        ("\udc80", r"\udc80"),
        ("::error::x\n \t::stop-commands::y", "\\::error::x\n \t\\::stop-commands::y"),
        ("\ufe0f:\ufe0f:error::x", "\ufe0f\\:\ufe0f:error::x"),
        ("see ##[error]x and ###[group]", r"see ##\[error]x and ###\[group]"),
    ],
)
def test_plain(text, shown):
    assert plain(text) == shown


@settings(derandomize=True, deadline=None)
@given(st.text(":#[ \n\t\ra\x1b\u200b\x85"))
def test_plain_leaves_no_command_and_may_be_applied_twice(text):
    shown = plain(text)
    assert not any(line.lstrip().startswith("::") or "##[" in line for line in shown.splitlines())
    assert plain(shown) == shown


def test_brief_takes_the_first_line_that_says_anything():
    assert brief("\n\n  cause\ntraceback") == "cause"
    assert brief("x" * 10**6, 5) == "xxxx…"


def test_prose_finds_code_and_keeps_a_stray_backtick():
    phrase = prose("uses `double`\nin ` it")
    assert [(piece, isinstance(piece, InlineCode)) for piece in phrase] == [
        ("uses ", False),
        ("double", True),
        (" in ` it", False),
    ]


def test_long_text_says_how_much_is_missing():
    lines = list("abcdefgh")
    assert excerpt(lines, 3, 80) == ["a", "b", "c", "… 5 more lines"]
    assert ends("\n".join(lines), 3, 80) == ["a", "… 5 lines", "g", "h"]
