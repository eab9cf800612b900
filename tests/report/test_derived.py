"""Totals, and the line of the compiler that the cases' reach singles out."""

import pytest
from msgspec.structs import replace

from codegen_diff.merge import merge
from codegen_diff.report.derived import completed
from codegen_diff.report.schema import ChangedBlock, MetricTotal, Part, SideResult
from reports import case, finding, report, section, side

FILE = "torch/_inductor/lowering.py"
LOAD, GUARD, SIN, TAN, DEFAULT = 10, 20, 21, 30, 40


def block(name, *lines, **fields):
    return ChangedBlock(file=FILE, name=name, lines=list(lines), in_compiler=True, **{"reached": list(lines)} | fields)


BLOCKS = [block("load", LOAD), block("sin", GUARD, SIN), block("tan", TAN)]


def ran(name, status, *lines, **fields):
    findings = [finding()] if status == "changed" else []
    return case(name, status, **{"findings": findings, "reached": {FILE: list(lines)} if lines else {}} | fields)


def causes(*cases, blocks=BLOCKS, **fields):
    found = completed(report(*cases, changed_lines=blocks, **fields)).cases
    assert all(each.line == (one.cause and one.cause.line) for one in found for each in one.findings)
    return {one.fixture: one.cause.line for one in found if one.cause}


def test_totals_cover_the_cases_that_have_a_metric_on_both_sides():
    more = case("a", "changed", head=SideResult(metrics={"kernels": 3, "spills": 9}))
    totals = completed(report(more, case("b"), case("c", "added"), case("d", "broken"))).totals
    assert totals == {"kernels": MetricTotal(base=2, head=4), "graphs": MetricTotal(base=1, head=1)}


def test_a_lone_suspect_is_blamed_at_the_line_that_fewest_unchanged_cases_ran():
    assert causes(ran("a", "changed", GUARD, SIN), ran("b", "unchanged", GUARD)) == {"a": SIN}
    assert causes(ran("a", "changed", LOAD), ran("b", "unchanged", LOAD)) == {"a": LOAD}


def test_unchanged_cases_clear_a_suspect_unless_another_change_needs_it():
    sine, tangent, same = ran("a", "changed", LOAD, SIN), ran("b", "changed", LOAD, TAN), ran("c", "unchanged", LOAD)
    assert causes(sine, tangent, same) == {"a": SIN, "b": TAN}
    assert causes(sine, same, ran("d", "changed", LOAD)) == {"d": LOAD}
    assert causes(sine) == {}


def test_what_took_effect_as_the_compiler_loaded_is_every_cases_suspect():
    blocks = [*BLOCKS, block("<module>", DEFAULT, at_start=[DEFAULT])]
    assert causes(ran("a", "changed"), ran("b", "changed", LOAD), blocks=blocks) == {"a": DEFAULT}
    assert causes(ran("a", "changed"), blocks=[block("<module>", 40, 41, at_start=[40, 41])]) == {}


def test_a_slower_compilation_is_not_blamed_on_what_changed_the_code():
    slower = ran("a", "changed", SIN, findings=[finding(), finding(kind="compile-time")])
    (blamed,) = completed(report(slower, changed_lines=BLOCKS)).cases
    assert [each.line for each in blamed.findings] == [SIN, None]


@pytest.mark.parametrize(
    ("changed", "fields"),
    [
        (ran("a", "changed", SIN, unfollowed=["torch/_inductor/mm.jinja"]), {}),
        (ran("a", "changed", SIN), {"head": side(versions={"torch": "2.15.0"})}),
        (ran("a", "changed", SIN), {"blocks": [replace(BLOCKS[1], in_compiler=False)]}),
        (
            ran("a", "changed", SIN, changes=[section(dependency=True)]),
            {"blocks": [*BLOCKS, block("helper", 50, reached=[])]},
        ),
    ],
)
def test_nothing_is_blamed_where_the_cause_may_lie_elsewhere(changed, fields):
    assert causes(changed, **fields) == {}


def test_merging_gives_the_causes_and_totals_of_one_run():
    cases = [ran("a", "changed", LOAD, SIN), ran("b", "unchanged", LOAD), ran("c", "changed", LOAD)]
    ids = [each.id for each in cases]
    shares = [cases[:2], cases[2:]]
    parts = {
        str(at): completed(report(*share, changed_lines=BLOCKS, part=Part(shard=at, shards=2, cases=ids)))
        for at, share in enumerate(shares, 1)
    }
    whole, merged = completed(report(*cases, changed_lines=BLOCKS)), merge(parts)
    assert parts["1"].cases[0].findings[0].line == SIN
    assert (merged.cases, merged.totals) == (whole.cases, whole.totals)
    assert merged.cases[0].findings[0].line is None
