"""Cutting a generator's files into operators."""

import textwrap

import pytest

from codegen_diff.backends.parsing import parse
from codegen_diff.backends.torchgen import split
from codegen_diff.compare.diff import diff_listings
from codegen_diff.errors import FixtureError
from codegen_diff.records.captures import Capture

PIECES = {"int add() {\n  return 1;\n}\n": "aten::add", 'm.impl("add");': "aten::add", 'm.impl("sub");': "aten::sub"}
FILE = """\
#include <a.h>
namespace at { namespace cpu {
  int add() {
    return 1;
  }
}}
TORCH_LIBRARY_IMPL(aten, CPU, m) {
  m.impl("sub");
  m.impl("add"); // The template's own comment.
}
"""


@pytest.fixture
def listing(tmp_path_factory):
    def of(files):
        folder = tmp_path_factory.mktemp("out")
        for name, text in files.items():
            (folder / name).write_text(text)
        return parse(Capture(split.sources(folder, PIECES)))

    return of


def test_each_piece_goes_to_its_operator_under_its_file_and_scope(listing):
    cut = listing({"Register_0.cpp": FILE, "Register_1.cpp": "#include <a.h>\n", "RegisterEverything.cpp": FILE})
    assert cut.text == textwrap.dedent("""\
        == aten::add ==
        -- Register.cpp in TORCH_LIBRARY_IMPL(aten, CPU, m)
          m.impl("add");
        -- Register.cpp in at::cpu
          int add() {
            return 1;
          }
        == aten::sub ==
        -- Register.cpp in TORCH_LIBRARY_IMPL(aten, CPU, m)
          m.impl("sub");
        == Register.cpp ==
        #include <a.h>
        """)
    assert cut.metrics == {"kernels": 2}


@pytest.mark.parametrize(
    ("old", "new", "sections"),
    [
        ("own comment", "other words", []),
        ('  m.impl("sub");\n', '\n      m.impl("sub");\n\n', []),
        ("namespace cpu", "namespace cuda", ["aten::add"]),
        ("aten, CPU", "aten, CUDA", ["aten::add", "aten::sub"]),
        ("<a.h>", "<b.h>", ["Register.cpp"]),
        ('  m.impl("sub");\n', '  m.impl("sub");\n  m.fallback();\n', ["Register.cpp"]),
    ],
)
def test_an_edit_shows_where_it_matters(listing, old, new, sections):
    diff = diff_listings(listing({"Register.cpp": FILE}), listing({"Register.cpp": FILE.replace(old, new)}))
    assert [pair.head.title for pair in diff.pairs if pair.changed] == sections


def test_templates_that_drop_every_operator_are_an_error(listing):
    with pytest.raises(FixtureError, match="placeholders"):
        listing({"Register.cpp": "#include <a.h>\n"})
