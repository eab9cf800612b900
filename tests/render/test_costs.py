"""What the comment says of cost."""

import pytest

from codegen_diff.github.acceptance import digest
from codegen_diff.render import comment
from codegen_diff.render.rows import outline
from codegen_diff.report.schema import SideCost, SideResult
from codegen_diff.words import arithmetic, sizes
from reports import ABSURD, absurd, case, costed, finding, report

FLASH = "worse", "attention left the flash kernel"


def rendered(*cases):
    return comment.render(report(*cases)).replace("<br>", " ").replace("&nbsp;", " ")


def lead(*cases):
    """The lines between the verdict and the findings."""
    text = rendered(*cases).partition("`a1b2c3d`")[0].partition("|  | What happened")[0]
    return [line.strip() for line in text.splitlines()[3:] if line and "---" not in line]


def test_cost_leads_with_the_worst_and_a_trade_shows_both_sides():
    recomputed = "activations are recomputed"
    assert lead(
        costed("gain", (4, 2), time=("better", "two kernels fused")),
        costed("calm"),
        costed("trade", (3, 4), (900, 300), time=("worse", recomputed), peak=("better", recomputed)),
        costed("slow", (3.1, 6.2), time=("worse", "TF32 is off")),
    ) == [
        "| Case | Estimated GPU time | Estimated peak memory | Why |",
        "| `slow` | 🔻 2.0× (3.1 → 6.2 ms) | about the same (200 MB) | TF32 is off · `lib.py:41` |",
        "| `trade` | 🔻 1.3× (3.0 → 4.0 ms) | 🟢 0.33× (900 → 300 MB) | Activations are recomputed · `lib.py:41` |",
        "| `gain` | 🟢 0.50× (4.0 → 2.0 ms) | about the same (200 MB) | Two kernels fused · `lib.py:41` |",
        "▫️ Estimated GPU time and peak memory stay about the same (within 1%) — `calm`",
    ]


def test_a_grouped_row_quotes_its_worst_member():
    cases = [costed(f"f{ms}", (1, ms), time=FLASH, findings=[finding(f"{ms} more", topic="more")]) for ms in (2, 9, 3)]
    assert lead(*cases)[1].startswith("| `f9` (worst of 3) | 🔻 9.0× (1.0 → 9.0 ms) |")
    assert "9 more (in `f9`; others vary)" in comment.render(report(*cases))
    assert [member.fixture for member in outline(report(*cases)).cases] == ["f9", "f3", "f2"]


def test_the_finding_that_gives_the_reason_is_said_once():
    topic = "Attention left the flash kernel"
    explaining = finding(f"{topic}: `flash` became `math`", "attention", topic=topic, file="lib.py", line=41)
    text = rendered(costed(ms=(3, 4), time=("worse", explaining.text), findings=[explaining, finding()]))
    assert text.lower().count("left the flash kernel") == text.count("3.0 → 4.0 ms") == 1
    assert "`flash` became `math`" in text
    assert "| 🔻 | 1 kernel became 2 |" in text


def test_totals_with_different_causes_name_both_lines():
    larger = finding("About 2.0× (1 → 2 MB)", "peak-memory", reason="A mask is kept", file="mask.py", line=7)
    row = lead(costed(ms=(3, 4), time=FLASH, findings=[larger]))[1]
    assert row.endswith("flash kernel. A mask is kept (at `mask.py:7`) · `lib.py:41` |")


def test_a_cost_finding_with_no_breakdown_is_a_finding_like_any_other():
    text = comment.render(report(case("a", "changed", findings=[finding("About twice (1 → 2 ms)", "cost")])))
    assert "| 🔻 | About twice (1 → 2 ms) | `a` |" in text


def test_a_large_change_within_a_wide_tolerance_is_not_called_the_same():
    assert lead(costed(ms=(3, 6)))[1] == "| `block` | 2.0× (3.0 → 6.0 ms) | about the same (200 MB) |"


def test_a_factor_over_next_to_nothing_is_left_out():
    assert "| 🔻 2.0 KB → 33.0 MB |" in lead(costed(mb=(0.002, 33), peak=FLASH))[1]


def test_constants_are_counted_where_they_are_what_grows():
    base, head = (SideResult(metrics={"peak_bytes": 10**6, "constant_bytes": n * 10**6}) for n in (9, 19))
    grown = costed(peak=FLASH, base=base, head=head, cost={"with_constants": True})
    assert "| 🔻 2.0× (10.0 → 20.0 MB, with constants) |" in lead(grown)[1]


def test_a_total_that_cannot_be_judged_has_no_mark_and_says_why():
    text = "About 2.0× the estimated GPU time (3.0 → 6.0 ms), but it runs on other inputs"
    resized = finding(text, "cost", "neutral", reason="Not judged, since it runs on other inputs")
    assert lead(costed(ms=(3, 6), findings=[resized]))[1].split(" | ")[1::2] == [
        *("2.0× (3.0 → 6.0 ms)", "Not judged, since it runs on other inputs |")
    ]


def test_a_partial_estimate_and_unmeasured_speeds_are_said():
    cost = {"card": "B200", "measured_speeds": False, "head": SideCost(unpriced=["mylib.scan"])}
    _, row, same, partial, speeds = lead(costed(ms=(3, 4), time=FLASH, cost=cost), costed("calm", cost=cost))
    assert "1.3× (3.0 → 4.0 ms), partial |" in row
    assert "about the same (within 1%, partial) — `calm`" in same
    assert partial.startswith("⚠️ Partial estimate: no price is known for `mylib.scan`")
    assert speeds.startswith("⚠️ The speeds of the B200 were never measured")


def test_measurements_stand_beside_the_estimates_even_if_those_stay_the_same():
    base, head = (SideCost(measured_ns=n * 10**6, measured_peak_bytes=n * 10**8) for n in (2, 3))
    assert lead(costed(cost={"base": base, "head": head}))[1].split(" | ")[1:] == [
        "about the same (3.1 ms); measured 1.5× (2.0 → 3.0 ms)",
        "about the same (200 MB); measured 1.5× (200 → 300 MB) |",
    ]


def test_a_cpu_is_never_given_a_time():
    cpu = costed("cpu", (1, 2), time=FLASH, cost={"card": None, "measured_speeds": False})
    head, row = lead(cpu)
    assert "| Estimated traffic and arithmetic |" in head
    assert "| 🔻 2.0× (4.0 → 8.0 GB moved) |" in row
    head, first, second = lead(cpu, costed("gpu", (2, 3), time=FLASH))
    assert "| Estimated cost |" in head
    assert "🔻 traffic and arithmetic: 2.0×" in first
    assert "🔻 GPU time: 1.5×" in second


@pytest.mark.parametrize(("limit", "rows"), [(65_000, 12), (2000, 8), (700, 0)])
def test_many_costs_take_a_few_rows_and_the_rest_are_counted(limit, rows):
    cases = [costed(f"f{n}", (1, 2 + n), time=("worse" if n >= 10 else "better", f"of {n}")) for n in range(100)]
    text = comment.render(report(*cases), limit=limit)
    shown = text.count("🔻 ") - 1
    assert len(text.encode()) <= limit
    gains = text.count("🟢 ")
    assert shown + gains == rows
    assert gains == (shown + gains) // 3
    assert f"the cost of {100 - shown - gains} more cases ({90 - shown} worse, {10 - gains} better)" in text


@pytest.mark.parametrize("number", ABSURD, ids=range(len(ABSURD)))
def test_absurd_figures_do_not_stop_the_publisher(number):
    text = comment.render(absurd(number))
    assert "| `a` | 🔻 " in text
    assert len(text) < 2000
    assert digest(absurd(number)) == digest(absurd(1))


def test_amounts_share_a_unit_where_one_suits_both():
    assert [sizes(3_100_000, 44_000_000), sizes(512, 999_600), sizes(0), arithmetic(2.5e12)] == [
        *("3.1 → 44.0 MB", "512 B → 1.0 MB", "0 B", "2.5 TFLOP")
    ]


def test_cases_that_cost_the_same_give_their_largest_move_and_say_where_memory_is_known():
    test = costed("test", ms=(100, 103))
    for each in (test.base, test.head):
        del each.metrics["peak_bytes"]
    (same,) = lead(costed("calm", mb=(200, 190)), test)
    assert "GPU time, and peak memory where it is known, stay about the same (within 5%)" in same
