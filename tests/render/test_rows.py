from msgspec.structs import replace

from codegen_diff.render import edits
from codegen_diff.render.names import Names
from codegen_diff.render.rows import outline, shortened
from codegen_diff.render.text import flat
from codegen_diff.report.schema import SectionPair, SourceLine
from reports import case, check, finding, report, section


def said(*cases):
    return [(flat(row.text), len(row.cases), str(row.place or "")) for row in outline(report(*cases)).happened]


def test_findings_share_a_row_only_with_the_same_topic_and_cause():
    def split(name, text, line, topic="split"):
        return case(name, "changed", findings=[finding(text, topic=topic, file="lib.py", line=line)])

    assert said(
        split("a", "1 became 2", 9), split("b", "1 became 2", 3), split("c", "4 became 6", 3), split("d", "x", 3, "y")
    ) == [("1 became 2 (in `b`; others vary)", 2, "lib.py:3"), ("1 became 2", 1, "lib.py:9"), ("x", 1, "lib.py:3")]


def test_findings_without_a_topic_are_not_lumped_together():
    assert len(said(case("a", "changed", findings=[finding("one"), finding("another")]))) == 2


def test_rows_are_ranked_by_what_matters():
    found = [finding("neutral", effect="neutral"), finding("better", effect="better"), finding("new kind", "novel")]
    found += [finding("buffer", "memory"), finding("break", "graph-break")]
    rows = said(case("a", "changed", findings=found, checks=[check(head="fail")]), case("b", "broken", error="boom"))
    assert [text for text, *_ in rows] == [
        "Broken: boom",
        "`kernels <= 1` passed on base and now fails",
        *("break", "buffer", "new kind", "better", "neutral"),
    ]


def test_the_same_edit_is_one_row_with_its_smallest_example():
    cases = [case(f"f{n}", "changed", changes=[section([" x", "-a", "+b"], edit="e")] * 3) for n in range(99)]
    cases.append(case("small", "changed", changes=[section(["-c", "+d"], edit="e")] * 3))
    assert said(*cases) == [("The same edit in 300 kernels: `c` → `d`", 100, "")]
    assert [edit.example.case.fixture for edit in outline(report(*cases)).edits] == ["small"]


def test_an_edit_is_blamed_only_on_a_changed_line_that_all_its_kernels_share():
    def traced(name, *changed):
        pair, hunk = section(edit="e")
        lines = [SourceLine(file="lib.py", line=n, text="", changed=n in changed) for n in (1, 2)]
        return case(name, "changed", changes=[(pair | {"lines": lines}, hunk)])

    assert said(traced("a", 1, 2), traced("b", 2))[0][2] == "lib.py:2"
    assert said(traced("a", 1), traced("b", 2))[0][2] == ""
    assert said(traced("a", 1), traced("b"))[0][2] == ""


def test_the_edits_that_one_line_makes_share_a_row():
    def traced(name, edit):
        pair, hunk = section(edit=edit)
        lines = [SourceLine(file="lib.py", line=2, text="", changed=True)]
        return case(name, "changed", changes=[(pair | {"lines": lines}, hunk)])

    ((text, cases, place),) = said(traced("a", "e"), traced("b", "e"), traced("c", "f"), traced("d", "f"))
    assert (text.partition(".")[0], cases, place) == ("Different edits in 4 kernels", 4, "lib.py:2")


def test_every_changed_case_is_in_a_row():
    statuses = ("changed", "added", "removed", "broken", "fixed")
    cases = [case(status, status) for status in statuses] + [case("no_diff", "changed", changes=[])]
    rows = outline(report(*cases)).happened
    assert {member.id for row in rows for member in row.cases} == {member.id for member in cases}


def test_what_base_made_of_a_new_fixture_is_said_in_its_row():
    added = case("a", "added", notes=["It fails on base and passes on head."])
    assert said(added) == [("Added to the suite. It fails on base and passes on head.", 1, "fixtures/norms.py:5")]
    assert not outline(report(added)).apart


def test_examples_take_fixtures_in_turn():
    def changed(name, **fields):
        return case(name, "changed", changes=[section([f"+{name}{n}"]) for n in range(2)], **fields)

    new = case("new", "added", changes=[section(["+whole"], base=None)])
    found = outline(report(new, changed("calm"), changed("worse", findings=[finding()]))).edits
    assert [edit.example.case.fixture for edit in found] == ["worse", "calm", "worse", "calm", "new"]


def test_shortening_keeps_each_kind_and_counts_the_rest():
    found = [finding(f"split {n}") for n in range(5)] + [finding("copy", "memory")]
    rows = shortened(outline(report(case("a", "changed", findings=found))).happened, 2)
    assert [flat(row.text) for row in rows] == ["split 0", "copy", "4 more findings for the worse (4 fusion)"]


def test_wrong_offsets_neither_lose_nor_repeat_a_line():
    spans = [(-5, 1), (0, 2), (3, 1), (3, 4), (50, 10**12)]
    pairs = [SectionPair(kind="kernel", language="", base="k", head="k", diff_start=a, diff_end=b) for a, b in spans]
    odd = replace(case(), diff="+a\n+b\n+c\n+d\n+e\n", sections=pairs)
    assert sorted(line for change in edits.changes(odd) for line in change.lines) == ["+a", "+b", "+c", "+d", "+e"]


def test_a_preview_drops_indentation_and_shows_where_long_lines_part():
    start = " " * 12 + "f(" + "x, " * 200
    (change,) = edits.changes(case("a", "changed", changes=[section([" " * 9 + "{", f"-{start}1)", f"+{start}2)"])]))
    assert edits.preview(change, 10, 30) == ["@@ -1,2 +1,2 @@", " {", "-…x, x, x, 1)", "+…x, x, x, 2)"]


def test_names_keep_what_tells_cases_apart():
    cases = [case("a"), case("b", params="n=1"), case("b", params="n=2"), case("c"), case("c", device="cuda")]
    cases += [case("d"), case("d", id="other::d@inductor:cpu"), case("test_e", id="tests/t.py::Suite::test_e[x]")]
    names = Names(cases)
    assert [names.one(member)[0] for member in cases] == [
        *("a", "b[n=1]", "b[n=2]", "c@inductor:cpu", "c@inductor:cuda", "norms::d", "other::d", "test_e[x]")
    ]
    assert flat(names.some(cases)) == "`a`, `b` ×2 +5"


def test_repeated_edits_do_not_fill_the_table():
    cases = [case(f"f{n}", "changed", changes=[section(edit=f"e{n}")] * 2) for n in range(9)]
    rows = shortened(outline(report(*cases)).happened, 12)
    assert [flat(row.text) for row in rows[3:]] == ["6 more repeated edits"]


def test_long_names_keep_the_end_that_tells_them_apart():
    cases = [case(f"test_{'long_' * 20}{dtype}") for dtype in ("float32", "bfloat16")]
    assert [flat(Names(cases).one(one)).strip("`")[-8:] for one in cases] == ["_float32", "bfloat16"]
