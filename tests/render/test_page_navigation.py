"""Finding one's way in `report.html`: the list, addresses, Back, links, the keyboard and a phone's screen."""

from typing import get_args

import pytest
from playwright.sync_api import expect

from codegen_diff.report.schema import SideResult, SourceLine, Status, Verdict
from reports import HOSTILE, case, check, costed, finding, report, section

SLOWER, FASTER = ("worse", "it recomputes"), ("better", "it fuses")
LINE = SourceLine(file="lib.py", line=41, text="y = x.double()", changed=True)
LONG_NAME = "triton_per_fused_add_embedding_expand_native_dropout_native_layer_norm"
HAS_NO_SIDEWAYS_SCROLL = "document.documentElement.scrollWidth <= innerWidth"


def kernels(number, name="fused", traced=()):
    """Changed kernels, of which those at the positions `traced` come from `LINE`."""
    lines = ["-a = 1;", "+a = 2;", *[" b = a;"] * 8]
    sections = [section(lines, f"graph 0 kernel {name}_{n}", edit=f"edit {n}") for n in range(number)]
    return [(pair | {"lines": [LINE] * (n in traced)}, hunk) for n, (pair, hunk) in enumerate(sections)]


def suite():
    """`mild` and `worst` share a row of the overview and an edit."""
    spills = finding("Registers spill in `fused_30`", "spills", file="lib.py", line=41)
    return report(
        case("calm"),
        costed("gain", ms=(4, 1), mb=(100, 300), time=FASTER),
        costed("mild", ms=(1, 2), time=SLOWER, changes=kernels(1)),
        costed("worst", ms=(1, 9), time=SLOWER, findings=[spills], changes=kernels(40, traced=[35])),
        case("failing", "changed", findings=[finding()], checks=[check(head="fail")]),
    )


def names(page):
    return page.locator("#list .name")


def focused(page):
    return page.locator(":focus")


def test_the_list_has_figures_and_is_sorted_and_filtered_by_them(visit):
    page = visit(suite())
    expect(page.locator("#list a", has_text="worst").locator("small")).to_have_text(["9.0×", "1.00×"])
    page.select_option("#sort", "cost")
    expect(names(page)).to_have_text(["worst", "mild", "gain", "failing", "calm"])
    page.select_option("#sort", "cost-fall")
    expect(names(page)).to_have_text(["gain", "mild", "worst", "failing", "calm"])
    page.select_option("#sort", "memory")
    expect(names(page).first).to_have_text("gain")
    page.select_option("#sort", "name")
    page.click("#only [value=worse]")
    expect(names(page)).to_have_text(["failing", "mild", "worst"])


def test_the_address_holds_the_search_the_filters_and_the_order(visit):
    page = visit(suite())
    page.locator("#search").press_sequentially("it rec")
    page.click("#only [value=worse]")
    page.click("#status [value=changed]")
    page.select_option("#target", "inductor on cuda")
    page.select_option("#sort", "name")

    page = visit(suite(), "#" + page.url.partition("#")[2])

    expect(names(page)).to_have_text(["mild", "worst"])
    expect(page.locator("#search")).to_have_value("it rec")
    expect(page.locator(".toggles [aria-pressed=true]")).to_have_text(["worse 3", "changed 4"])
    expect(page.locator(".chip span")).to_have_text(["search: it rec", "worse", "changed", "inductor on cuda"])


def test_back_undoes_a_whole_search(visit):
    page = visit(suite())
    page.locator("#search").press_sequentially("mild")
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(names(page)).to_have_count(5)


def test_a_findings_kernel_has_an_address_and_back_keeps_the_place(visit):
    page = visit(suite())
    page.locator("#summary").get_by_role("link", name="fused_30").click()
    title = page.locator(".card .title", has_text="fused_30")
    expect(title).to_be_in_viewport()
    address = page.url

    page.locator(".card summary", has_text="fused_31").locator(".plus").click()
    source = page.locator("aside a")
    source.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    source.click()
    expect(page.locator("h2.name")).to_contain_text("lib.py:41")
    page.go_back()
    expect(source).to_be_focused()
    assert page.evaluate("scrollY") == top
    expect(page.locator(".card:not([open]) .title")).to_have_text(["graph 0 kernel fused_31"])

    visit(suite(), "#" + address.partition("#")[2])
    expect(title).to_be_in_viewport()


def test_a_removed_kernel_has_another_address_than_its_namesake(visit):
    changes = [section(["-gone"], "kernel k", head=None), section(["+new"], "kernel k", base=None)]
    page = visit(report(case("model", "changed", changes=changes)))
    page.click("#list a")
    for fate in ("added", "removed"):
        page.click(f".node.{fate}")
        expect(focused(page).locator(".badge")).to_have_text(fate)


def test_a_name_that_two_graphs_have_is_no_link(visit):
    changes = [section(title=f"graph {n} kernel k_0") for n in (0, 1)] + [section(title="graph 1 kernel mine_1")]
    page = visit(report(case("model", "changed", changes=changes, findings=[finding("`k_0` and `mine` spill")])))
    expect(page.locator(".said a")).to_have_text(["mine"])


def test_a_findings_line_leads_to_its_text_its_cases_and_its_diffs(visit):
    page = visit(suite())
    page.locator("#summary").get_by_role("link", name="lib.py:41").first.click()
    expect(page.locator("pre.source")).to_have_text("y = x.double()")
    expect(page.locator(".match h3 a")).to_have_text(["worst", "mild", "gain"])
    page.locator(".match").get_by_role("link", name="fused_35").click()
    expect(page.locator(".card .title")).to_have_text(["graph 0 kernel fused_35"])
    page.get_by_role("link", name="Show all").click()
    expect(page.locator(".card")).to_have_count(15)


def test_the_line_at_which_a_case_broke_leads_to_that_case(visit):
    error = 'ValueError: no\n  File "./model.py", line 12, in forward\n    return a @ b'
    page = visit(report(case("calm"), case("model", "broken", error=error)))
    page.get_by_role("link", name="model.py:12").click()
    expect(page.locator(".match h3 a")).to_have_text(["model"])


def test_the_only_failure_is_not_left_behind_the_button(visit):
    slower = [costed(f"f{n}", ms=(1, 3 + n), time=("worse", f"of cause {n}")) for n in range(20)]
    page = visit(report(*slower, costed("mild", ms=(1, 2), time=SLOWER, checks=[check(head="fail")])))
    expect(page.locator("#summary .badge.failure")).to_be_visible()


def test_the_overview_of_a_search_shows_no_other_case(visit):
    page = visit(suite())
    assert "9.0×" in page.inner_text("main")
    page.fill("#search", "mild")
    text = page.inner_text("main")
    assert "2.0× (1.0 → 2.0 ms)" in text
    assert not any(other in text for other in ("9.0", "worst", "gain", "Totals"))
    links = page.locator("main a:visible").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert {link.partition("?")[0] for link in links} == {"#", "#norms%3A%3Amild%40inductor%3Acuda"}
    page.fill("#search", "nothing has this")
    expect(page.locator("#view")).to_have_text("No case matches.")


@pytest.mark.parametrize("width", [390, 1300])
def test_a_rows_filter_stays_in_sight_until_it_is_removed(visit, width):
    page = visit(suite())
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_role("link", name="worst (worst of 2)").click()
    page.locator(".match").get_by_role("link", name="fused_30").click()
    expect(page.locator(".chip")).to_be_in_viewport()
    expect(page.locator(".chip")).to_contain_text("It recomputes")
    page.click(".chip")
    expect(names(page)).to_have_count(5)
    expect(page.locator("#filters")).to_be_hidden()


def test_a_quoted_line_opens_the_listing_at_that_number(visit):
    detail = "Found on listing line 502.\nOffending line:\n   502 | <b>sqrt 7 | 8</b>"
    head = SideResult(listing={500: "load\n\n<b>sqrt 7 | 8</b>", 1: "first"})
    page = visit(report(case(status="changed", head=head, checks=[check(head="fail", detail=detail)])))
    page.click("#list a")
    assert page.locator(".checks pre").text_content() == detail
    page.click(".checks pre a")
    page.reload()
    expect(focused(page)).to_have_text("<b>sqrt 7 | 8</b>")
    assert focused(page).evaluate("line => line.parentNode.start + [...line.parentNode.children].indexOf(line)") == 502
    expect(page.locator(".listing li")).to_have_text(["first", "load", "", "<b>sqrt 7 | 8</b>"])


def test_the_keyboard_alone_reads_a_thousand_cases(visit):
    cases = [costed(f"f{n}", ms=(1, 2 + n), time=("worse", f"of cause {n}")) for n in range(1000)]
    page = visit(report(*cases))
    keys = page.keyboard
    for _ in range(3):
        keys.press("Tab")
    expect(focused(page)).to_have_text("f998")
    keys.press("Enter")
    expect(page.locator("main")).to_be_focused()
    keys.press("PageDown")
    page.wait_for_function("() => scrollY > 0")

    keys.press("/")
    for _ in range(5):
        keys.press("Tab")
    expect(focused(page)).to_contain_text("f998")
    keys.press("End")
    keys.press("ArrowUp")
    keys.press("Enter")
    expect(page.locator("h2.name")).to_contain_text("::f1@")
    keys.press("j")
    expect(page.locator("#list [aria-current] .name")).to_have_text("f0")
    expect(page.locator("#list [aria-current]")).to_be_in_viewport()


def test_a_button_that_goes_away_hands_on_the_focus(visit):
    page = visit(report(case("model", "changed", changes=kernels(16))), "#norms::model@inductor:cpu")
    page.get_by_role("button", name="1 diff left").press("Enter")
    expect(focused(page).locator(".title")).to_have_text("graph 0 kernel fused_15")
    page.locator("#status button").press("Enter")
    expect(page.locator("#status button")).to_be_focused()
    page.locator("#clear").press("Enter")
    expect(page.locator("main")).to_be_focused()


def test_on_a_phone_each_kernel_of_the_map_can_be_told_from_the_next(visit):
    changes = [*kernels(2, LONG_NAME), section(title=f"graph 1 kernel {LONG_NAME}_0")]
    page = visit(report(case("model", "changed", changes=changes)))
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("#list a")
    nodes = page.locator(".node")
    assert len(set(nodes.all_inner_texts())) == 3
    fits = "node => node.firstChild.offsetHeight <= node.clientHeight && node.scrollWidth <= node.clientWidth"
    assert nodes.evaluate_all(f"nodes => nodes.every({fits})")
    assert page.evaluate(HAS_NO_SIDEWAYS_SCROLL)


def test_every_verdict_and_status_is_shown_and_fits_a_phone(visit):
    statuses = get_args(Status)
    everything = report(*(case(f"is_{status}", status, checks=[check(LONG_NAME)]) for status in statuses))
    others = [report(case(), case("other", status)) for status in ("unchanged", "changed", "flaky")]
    assert {each.verdict for each in (*others, everything)} == set(get_args(Verdict))
    for each in (*others, everything):
        page = visit(each)
        page.set_viewport_size({"width": 390, "height": 800})
        expect(page.locator("h1 .badge")).to_have_text(each.verdict)
        assert page.evaluate(HAS_NO_SIDEWAYS_SCROLL)
    for status in statuses:
        page.evaluate("hash => location.hash = hash", f"#?status={status}")
        expect(page.locator(".match h3")).to_have_text([f"{status} is_{status}"])
        page.keyboard.press("j")
        expect(page.locator("h2.name .badge")).to_have_text(status)
        assert page.evaluate(HAS_NO_SIDEWAYS_SCROLL)


def test_an_address_that_means_nothing_says_so_and_stays_text(visit):
    odd = HOSTILE[6]
    given = "&".join(f"{name}={odd}" for name in ("q", "status", "only", "target", "row", "line", "sort", "diff"))
    page = visit(suite(), f"#gone%?{given}")
    expect(page.locator("#unknown")).to_have_text("This report has no case gone%.")
    expect(page.locator(".chip")).to_have_count(6)
    assert page.locator("img").count() == 0
    page.click("#clear")
    expect(names(page)).to_have_count(5)
