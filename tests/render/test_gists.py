"""A row quotes its edit, and a diff opens with a statement."""

import pytest

from codegen_diff.render import comment, edits, gists
from codegen_diff.render.text import flat
from reports import case, finding, report, section

SETTINGS = ["-    'num_load': 8,", "+    'num_load': 2,", "+    in_ptr4,  # '*fp32'"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([*SETTINGS, "-x = a + b", "+y = f()", "+x = a - b"], "`x = a + b` → `x = a - b`, and 4 more lines"),
        (["-tmp1 = load(p)", "+tmp2 = load(p)", "+tmp3 = -tmp2"], "adds `tmp3 = -tmp2`, and 2 more lines"),
        (["-mm(arg0_1, arg1_1)", "+mm(arg1_1, arg0_1)"], "`mm(arg0_1, arg1_1)` → `mm(arg1_1, arg0_1)`"),
        (SETTINGS, "`'num_load': 8,` → `'num_load': 2,`, and 1 more line"),
        (["-wait()", " run()", "+wait()"], "moves `wait()`"),
        (["-#pragma omp for", "-# x is y"], "removes `#pragma omp for`, and 1 more line"),
        (["+#a = #b<1>", "+%1 = tt.load %0 : <8, #a>"], "adds `%1 = tt.load %0 : <8, #a>`, and 1 more line"),
        (["+"], "only blank lines differ"),
    ],
)
def test_the_most_telling_line_is_quoted(lines, expected):
    assert flat(gists.of(lines)) == expected


def test_different_edits_are_shown_by_one_of_them():
    changes = [section(SETTINGS), section(["-a = 1", "-b = 2", "+a = 3"], "kernel other")]
    assert "Different edits in 2 kernels. In one: `a = 1` → `a = 3`" in comment.render(
        report(case("a", "changed", changes=changes))
    )


def test_a_preview_opens_with_a_statement_and_not_with_settings():
    def preview(lines, most):
        (change,) = edits.changes(case("a", "changed", changes=[section(lines)]))
        return edits.preview(change, most, 80)

    assert preview([*SETTINGS, "@@ -9,1 +9,1 @@", "-a", "+b"], 20)[:3] == ["@@ -9,1 +9,1 @@", "-a", "+b"]
    assert preview([*SETTINGS * 4, "-a", "+b"], 5) == ["@@ after 12 lines of settings @@", "-a", "+b"]


def test_the_same_machine_code_is_claimed_only_for_kernels_that_are_known_to_have_it():
    def said(*known, **fields):
        changes = [section(title=f"kernel k{n}", edit="e", same_machine_code=each) for n, each in enumerate(known)]
        return comment.render(report(case("a", "changed", changes=changes, **fields))).partition("<details>")[0]

    assert "`a = b * c`. The machine code is the same on both sides |" in said(True, True)
    assert said(True, True).count("machine code") == 1
    assert "the same on both sides in 1 kernel whose" in said(True, False)
    assert "the same on both sides in 2 kernels whose" in said(True, True, findings=[finding()])
    assert "machine code" not in said(False, False)
