import pytest

from codegen_diff.render import summary
from codegen_diff.render.text import flat
from codegen_diff.report.schema import Tuning
from reports import case, check, costed, facts, finding, report, side

FAILS = [check(head="fail")]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([case("a"), case("b")], "no change in 2 cases"),
        ([], "no case was compared"),
        ([case("a", "skipped")], "no case was compared; 1 skipped"),
        ([case("a"), case("b", "flaky"), case("c", "still-broken")], "no change in 1 case; 1 still broken, 1 flaky"),
        ([case("a"), case("b", "broken")], "1 of 2 cases broken"),
        ([case("a", "added"), case("b")], "1 of 2 cases added"),
        ([case("a", "added"), case("b", "broken")], "1 case broken; 2 of 2 cases changed"),
        ([case("a", "changed", findings=[finding()]), case("b")], "1 of 2 cases changed, 1 for the worse"),
        ([costed(ms=(6, 3), time=("better", "it is fused")), case("b")], "1 of 2 cases changed, 1 for the better"),
        (
            [case("a", "changed", checks=FAILS), case("a", params="n=2", checks=FAILS)],
            "1 assertion newly fails; 1 of 2 cases changed",
        ),
        ([case("a", checks=[check(base="fail", head="fail")])], "no change in 1 case"),
        ([case("a", checks=[check(head=None, declared="base")])], "the same code in 1 case; weaker checks in 1 case"),
        ([case("a", "flaky", facts=facts("captured", "flaky")), case("b")], "1 of 2 cases changed; 1 newly flaky"),
        ([case("a", facts=facts("text", "text", False))], "no change in 1 case; 1 diffed only as text"),
    ],
)
def test_headline(cases, expected):
    assert summary.headline(report(*cases)) == expected


@pytest.mark.parametrize(
    ("fail_on", "offered"),
    [(["worse"], True), (["changed", "broken"], True), (["worse", "checks"], False), (["broken"], False)],
)
def test_the_label_is_offered_only_where_it_would_pass_the_gate(fail_on, offered):
    compared = report(case("a", "changed", findings=[finding()], checks=FAILS), fail_on=fail_on)
    assert ("codegen-accepted" in flat(summary.next_step(compared))) is offered


def test_context_names_only_what_the_cases_used():
    assert flat(summary.context(report(case()))) == "`a1b2c3d` → `e4f5a6b` · torch 2.14.1 · CPU (AVX2)"
    both = report(case("a"), case("b", "changed", device="cuda"))
    assert flat(summary.context(both)).endswith("triton 3.8.0 · CPU (AVX2), virtual H100 · 1 unchanged")


def test_context_names_all_that_differs():
    head = side(
        dirty=True,
        versions={"python": "3.12.1", "torch": "2.16.0", "triton": "3.8.0"},
        settings={"cpu-isa": "avx512", "threads": "4", "gpu": "virtual H100"},
    )
    assert flat(summary.context(report(case(), head=head))) == (
        "`a1b2c3d` → `a1b2c3d` with uncommitted edits · python 3.11.7 → 3.12.1 · torch 2.14.1 → 2.16.0"
        " · CPU (AVX2 → AVX-512) · threads `8` → `4`"
    )


def test_long_values_are_shown_where_they_differ():
    sides = {
        name: side(
            versions={"torch": f"2.16.0.dev{'0' * 40}+{name}"}, settings={"setup": f"pip install {'-v ' * 30}{name}"}
        )
        for name in ("base", "head")
    }
    context = flat(summary.context(report(case(), **sides)))
    assert all(piece in context for piece in ("0+base → …", "0+head", "-v base` → `…", "-v head`"))

    old, new = (f"{'BLOCK=64 ' * 20}num_warps={warps}" for warps in (4, 8))
    tuning = Tuning(operator="mm", shapes="8x8", removed=[old], added=[new], base_winner=old, head_winner=new)
    for text in (flat(summary.candidates(tuning)), flat(summary.timing(tuning))):
        assert "num_warps=4`" in text
        assert "num_warps=8`" in text
