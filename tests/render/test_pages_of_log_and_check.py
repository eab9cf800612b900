import re

from codegen_diff.render import check_page, log, log_page
from codegen_diff.render.log import CaseMetrics, LogEntry
from codegen_diff.report.schema import SideInfo
from reports import case, check, finding, report


def entry(commit, before, after, effects):
    base, head = ({"estimated_ns": figure, "moved_bytes": 1} for figure in (before, after))
    return LogEntry(commit, "<b>", "changed", (), cases={"f::a": CaseMetrics(base, head, before != after, effects)})


def test_a_plot_steps_at_each_commit_and_breaks_where_nothing_was_compared():
    entries = [entry("a1", 1000, 1000, {}), entry("b2", 1000, 4000, {"cost": "worse"})]
    entries += [log.not_compared("c3", "<b>", "No module <i>"), entry("d4", 4000, 2000, {"peak-memory": "worse"})]

    page = log_page.render("<u>..", entries)

    assert re.findall('<path d="(.*?)"', page) == [
        "M0.0 75.0H12.5V75.0H25.0M25.0 75.0H37.5V0.0H50.0M75.0 0.0H87.5V50.0H100.0"
    ]
    assert re.findall('<circle class="(.*?)"', page) == ["same", "worse", "neutral"]
    assert 'href="commits/b2/report.html#f%3A%3Aa"' in page
    assert "commits/c3" not in page
    assert not re.search("<[biu]>", page)


def test_a_commits_line_gives_a_failure_before_a_finding():
    worse = case("slow", "changed", findings=[finding()])
    assert log.compared("a1", "", report(worse)).mark == "worse"
    assert (
        "ZeroDivisionError"
        in log.compared("a1", "", report(worse, case("x", "broken", error="ZeroDivisionError"))).text
    )


def test_the_page_of_check_puts_failures_first_and_keeps_code_as_text():
    cases = [case("calm"), case("failing", checks=[check(head="fail", detail="head has <2>")])]

    page = check_page.render(SideInfo(ref="working tree", commit=None), cases, {cases[0].id: "<script>\f\n\nb\n"})

    assert page.index(cases[1].id) < page.index(cases[0].id)
    assert "head has &lt;2&gt;" in page
    assert "<li>&lt;script&gt;\\x0c</li><li></li><li>b</li></ol>" in page
