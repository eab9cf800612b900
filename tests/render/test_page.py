"""`report.html`, driven in Chromium from a file."""

import re
import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import expect

import reports
from codegen_diff.render import html
from codegen_diff.render.colours import Palette
from codegen_diff.report.schema import SideCost, SourceLine, StepPair
from reports import ABSURD, HOSTILE, absurd, case, check, costed, finding, report, saturated, section, step


def sample():
    pair, hunk = section(
        [" // 😀", "-auto y = x * x;", "+double w = widen(x);", "+auto y = w * x;"], "fused", head="first"
    )
    line = SourceLine(file="mylib/norm.py", line=12, text="log.info(x)", changed=True)
    changes = [
        (pair | {"lines": [line]}, hunk),
        section(["+return 1;"], "second", base=None, related=["fused"]),
        section([], "untouched"),
    ]
    checks = [check(head="fail", detail="head has 2")]
    return report(
        case("calm"),
        case("rms_norm", "changed", params="n=1", changes=changes, findings=[finding()], checks=checks),
        case("relu", "changed", device="cuda", findings=[finding()]),
        case("empty", "broken", error="ZeroDivisionError\nthe traceback"),
    )


def test_the_overview_leads_with_what_broke_and_puts_a_symptom_under_its_cause(visit):
    slower = costed(ms=(3, 6), time=("worse", "there is a new graph break"), checks=[check(head="fail")])
    page = visit(report(slower, case("empty", "broken", error="ZeroDivisionError")))
    expect(page.locator("#summary section h2")).to_have_text(["What broke", "Estimated cost"])
    expect(page.locator("#costs .said")).to_contain_text(["graph break", "kernels <= 1"])
    expect(page.locator("#costs .symptom")).to_have_count(1)


def test_a_row_that_blocks_and_a_kernel_with_the_same_machine_code_are_marked(visit):
    rebuilt = case("a", "changed", changes=[section(same_machine_code=True)])
    page = visit(report(rebuilt, case("b", "skipped"), fail_on=["skipped"]))
    expect(page.locator("#summary tr", has_text="Skipped").locator(".badge")).to_have_text("failure")
    expect(page.locator("#edits summary")).to_contain_text("same machine code")


def test_filters_and_search_narrow_the_cases_rows_and_edits(visit):
    page = visit(sample())
    names = page.locator("#list .name")
    expect(names).to_have_text(["empty", "rms_norm[n=1]", "relu", "calm"])
    page.keyboard.press("/")
    page.keyboard.type("WIDEN")
    expect(names).to_have_text(["rms_norm[n=1]"])
    expect(page.locator(".match h3 a")).to_have_text(["rms_norm[n=1]"])
    expect(page.locator("#edits .title")).to_have_text(["fused → first"])
    page.click("#clear")
    page.click("#status [value=changed]")
    expect(names).to_have_text(["rms_norm[n=1]", "relu"])
    page.select_option("#target", "inductor on cuda")
    expect(names).to_have_text(["relu"])
    page.click("#clear")
    page.locator(".rows tr", has_text="1 kernel became 2").locator(".cases").click()
    expect(page.locator("#matches")).to_have_text("2 of 4 cases")
    page.keyboard.press("j")
    page.keyboard.press("j")
    expect(page.locator("h2.name")).to_contain_text("relu")
    page.go_back()
    expect(page.locator("h2.name")).to_contain_text("rms_norm")


def test_a_link_opens_a_case_with_its_kernels_source_and_diffs(visit):
    page = visit(sample(), "#norms::rms_norm[n=1]@inductor:cpu")
    expect(page.locator(".checks pre")).to_have_text("head has 2")
    expect(page.locator(".map .node")).to_have_text(["fused", "untouched", "first", "second", "untouched"])
    expect(page.locator(".map path")).to_have_count(3)
    expect(page.locator(".map path.related")).to_have_attribute("d", "M0 15C50 15 50 45 100 45")
    card = page.locator("#view .card").first
    expect(card.locator("aside .edited")).to_contain_text("log.info(x)")
    expect(card.locator("tr").last.locator("td")).to_have_text(["2", "auto y = x * x;", "3", "auto y = w * x;"])
    expect(card.locator("mark")).to_have_text(["x", "w"])
    expect(card.locator(".diff .type")).to_have_text("double")
    expect(card.locator(".comment")).to_have_text(["// 😀"] * 2)
    page.click("#unified")
    expect(card.locator(".code")).to_have_text(["// 😀", "auto y = x * x;", "double w = widen(x);", "auto y = w * x;"])
    page.locator("#list a").first.click()
    expect(page.locator("pre.error")).to_contain_text("the traceback")


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit(sample())
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(16, 20, 26)")
    page.click("#theme")
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_thousand_kernels_are_drawn_only_on_demand(visit):
    changes = [section([f"-a = {n};", f"+a = {n + 1};"], f"k{n}") for n in range(1000)]
    page = visit(report(case("model", "changed", changes=changes)))
    page.click("#list a")
    cards = page.locator("#view .card")
    expect(cards).to_have_count(15)
    assert page.locator("*").count() < 2000
    page.locator(".node", has_text="k20").first.click()
    expect(cards.nth(20)).to_be_in_viewport()
    page.fill("#search", "k777")
    expect(cards.locator(".title")).to_have_text(["k777"])


def test_a_case_shows_where_its_time_and_memory_go(visit):
    steps = [
        StepPair(base=step("flash", 500_000), head=step("math", 2_000_000, count=12), backward=True, file="m.py"),
        StepPair(base=step("copy", 200_000, measured_ns=210_000), head=None),
        StepPair(base=None, head=step("lib.op", 5000, priced=False)),
    ]
    trade = {"time": ("worse", "it recomputes"), "peak": ("better", "it recomputes")}
    page = visit(report(costed("calm"), costed(ms=(3.1, 4.4), mb=(200, 100), cost={"steps": steps}, **trade)))
    expect(page.locator("#costs .badge")).to_have_text(["worse", "better"])
    expect(page.locator("#costs tr").last).to_contain_text("stay about the same")
    page.locator("#costs .cases").first.click()
    expect(page.locator("#view .totals td")).to_have_text(["worse 1.4× (3.1 → 4.4 ms)", "better 0.50× (200 → 100 MB)"])
    assert page.inner_text("#view").count("It recomputes") == 1
    assert [" ".join(text.split()) for text in page.locator(".steps:not(.held) tr").all_inner_texts()[1:]] == [
        "flash → math backward · m.py 500 µs 2.0 ms 12 runs +1.5 ms",
        "copy 200 µs measured 210 µs – −200 µs",
        "lib.op – 5.0 µs not priced +5.0 µs",
    ]
    plot = page.get_by_role("img", name="base peaks at 200 MB in the backward pass, and head peaks at 100 MB")
    expect(plot.locator("path.head")).to_have_attribute("d", "M0 200V175H25.00V150H50.00V100H75.00V200H100.00V200")
    expect(plot.locator("line.backward")).to_have_attribute("x1", "50%")
    expect(plot.locator("circle.head")).to_have_attribute("cx", "62.5%")
    expect(page.locator(".held td")).to_have_text(["mm", "200 MB", "mm", "100 MB"])
    expect(page.locator("tr.differs", has_text="estimated_ns").locator("td").last).to_have_text("4.4 ms 4,400,000")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("[...document.querySelectorAll('html, main')].every(e => e.scrollWidth <= e.clientWidth)")


def test_absurd_costs_are_drawn_without_a_fault(visit):
    cases = [replace(odd, id=f"{odd.id}{at}") for at, number in enumerate(ABSURD) for odd in absurd(number).cases]
    page = visit(report(*cases))
    drawn = page.evaluate("report.cases.map((item) => casePage(item).outerHTML).join()")
    assert drawn.count("<h2>Cost</h2>") == len(cases)
    assert not re.search("NaN|Infinity|undefined|null", drawn)


def test_a_thousand_costs_keep_the_page_light_and_their_peaks():
    held = SideCost(memory=[1000] * 300 + [7000] + [1000] * 300)
    cost = {"base": held, "head": held, "steps": [StepPair(base=step(), head=step(ns=5))] * 100, "more_steps": 7}
    text = html.render(report(*(costed(f"f{n}", cost=cost) for n in range(1000))))
    assert len(text) < 3_000_000
    assert text.count('"more":99') == 1000
    assert text.count("29,200,29") == 2000


def test_hostile_text_stays_text(visit):
    text = " ".join(HOSTILE)
    page = visit(saturated(text))
    assert "<img src=x" in page.inner_text("#edits")
    for link in page.locator("#list a").all():
        page.evaluate(
            "hash => new Promise(done => { onhashchange = done; location.hash = hash })", link.get_attribute("href")
        )
        assert "<img src=x" in page.inner_text("h2.name")
        assert page.locator("img, script").count() == 2
        assert page.inner_text("body").replace("\n", "").replace("\t", "").isprintable()
    assert page.title().startswith("codegen-diff: ")


def test_lines_that_differ_only_in_numbers_are_lexed_once():
    palette = Palette()
    assert palette.index("int64_t tmp12 = 34;", "cpp") == palette.index("int64_t tmp56 = 78;", "cpp") == 1
    assert palette.colourings[1][:3] == [(7, "type"), (9, ""), (2, "number")]
    assert palette.index("x", "no such language") == 0


def test_an_unchanged_report_needs_no_lexer():
    script = (
        "import sys, reports; from codegen_diff.render import comment, html;"
        "same = reports.report(reports.case()); html.render(same); comment.render(same);"
        "sys.exit('pygments' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(reports.__file__).parent, check=True)


def test_a_total_leads_to_its_worst_case_and_that_to_the_stage_that_differs(visit):
    diff = "@@ -1,1 +1,1 @@ IR after fusion\n-FusedSchedulerNode:\n+SchedulerNode:"
    worst = costed("worst", ms=(1, 9), params="a=1,b=2", stage="scheduler", stage_diff=diff)
    page = visit(report(costed("mild", ms=(1, 2)), worst))

    row = page.locator("#totals tr", has_text="GPU time")
    expect(row).to_contain_text("2.0 → 11 ms (+450.0%)")
    row.get_by_role("link", name="worst").click()

    expect(page.get_by_role("heading", name="First stage that differs")).to_contain_text("scheduler")
    expect(page.locator(".stage .title")).to_have_text("IR after fusion")
    expect(page.locator(".stage td.code.del")).to_have_text("FusedSchedulerNode:")
