import io
import re

import pytest
from rich.console import Console

from codegen_diff.render import terminal
from reports import HOSTILE, case, check, costed, finding, report, saturated


def printed(show, subject, encoding="utf-8", **options):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    show(subject, Console(file=stream, width=80, _environ={}, **options))
    stream.seek(0)
    return stream.read()


def test_a_summary_reads_well_without_colour():
    split = finding(file="mylib/norm.py", line=12)
    failing = check("CHECK: sqrt", head="fail", detail="not found\nnearest: rsqrt(x)")
    compared = report(
        case("rms_norm", "changed", findings=[split], checks=[failing]),
        case("empty", "broken", error='ZeroDivisionError\n  File "./lib.py", line 3, in f'),
    )
    assert printed(terminal.show, compared).splitlines() == [
        "failed: 1 case broken; 1 assertion newly fails; 2 of 2 cases changed, 1 for the worse",
        "",
        "FAIL     Broken: ZeroDivisionError",
        "         at lib.py:3 in empty",
        "         |   at lib.py:3 in f",
        "FAIL     1 kernel became 2",
        "         at mylib/norm.py:12 in rms_norm",
        "FAIL     - `CHECK: sqrt` passed on base and now fails: not found",
        "           at fixtures/norms.py:6 in rms_norm",
        "           | nearest: rsqrt(x)",
        "",
        "rms_norm: kernel cpp_fused_0",
        "  @@ -1,1 +1,1 @@",
        "  -a = b + c",
        "  +a = b * c",
        "",
        "a1b2c3d → e4f5a6b · torch 2.14.1 · CPU (AVX2)",
        "failed: 1 case broken; 1 assertion newly fails; 2 of 2 cases changed, 1 for the worse",
        "To pass, fix what broke; fix the code, or update the failing assertions if the change is intended.",
    ]


def test_cost_comes_before_the_findings():
    trade = {"time": ("better", "nothing is recomputed"), "peak": ("worse", "nothing is recomputed")}
    compared = report(costed(ms=(4, 3), mb=(100, 250), **trade), costed("calm", findings=[finding()]))
    assert printed(terminal.show, compared).split("\n\n")[1].splitlines() == [
        "worse    Estimated peak memory: 2.5× (100 → 250 MB)",
        "better   Estimated GPU time: 0.75× (4.0 → 3.0 ms)",
        "         Nothing is recomputed",
        "         at lib.py:41 in block",
        "note     Estimated GPU time and peak memory stay about the same (within 1%)",
        "         in calm",
        "worse    1 kernel became 2",
        "         in calm",
    ]


def test_no_change_takes_two_lines():
    assert printed(terminal.show, report(case())).splitlines()[1:] == ["unchanged: no change in 1 case"]


def test_checks_of_one_side_never_speak_of_base():
    checks = [check(base=None, head="fail", declared="head", detail="head has 2"), check(base=None)]
    cases = [case("a", checks=checks, base=None), case("b", "broken", base=None), case("c", "skipped", base=None)]
    assert printed(terminal.show_checks, cases).splitlines() == [
        "FAIL     Broken: RuntimeError: no kernel",
        "         in b",
        "FAIL     `kernels <= 1` fails: head has 2",
        "         at fixtures/norms.py:6 in a",
        "note     Skipped: needs a GPU",
        "         in c",
        "",
        "1 of 2 assertions failed in 1 case; 1 case broken; 1 case skipped",
    ]
    assert printed(terminal.show_checks, [case(checks=checks[1:], base=None)]) == "1 assertion passed in 1 case\n"


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("options", [{}, {"force_terminal": True, "color_system": None}, {"encoding": "ascii"}])
def test_hostile_text_is_inert(text, options):
    compared = saturated(text)
    output = printed(terminal.show, compared, **options) + printed(terminal.show_checks, compared.cases, **options)
    assert output.replace("\n", "").isprintable()
    assert not re.search(r"^\s*::|##\[", output, re.MULTILINE)


def test_rich_markup_is_not_parsed():
    assert "[bold]x[/] :smile:" in printed(terminal.show, report(case("a", "broken", error="[bold]x[/] :smile:")))
