"""The comment leads with causes, and their symptoms stand under them."""

from codegen_diff.render import comment
from codegen_diff.report.schema import SideResult
from reports import case, check, costed, finding, report, section, side

BREAK = "worse", "there is a new graph break"


def unfolded(*cases):
    return comment.render(report(*cases)).partition("<details>")[0]


def rows(*cases):
    return [line for line in unfolded(*cases).splitlines() if line.startswith("| ") and "---" not in line]


def limited(name, kernels, **fields):
    """A changed case whose limit of one kernel fails."""
    failing = check(head="fail", detail=f"head has {kernels}")
    return case(name, "changed", head=SideResult(metrics={"kernels": kernels}), checks=[failing], **fields)


def test_eleven_failed_limits_take_one_line_under_their_cause_with_the_worst_first():
    checks = [check(f"kernels <= {n}", head="fail") for n in range(10)]
    checks.append(check("estimated_ns <= 4000000", head="fail", detail="head has 6 ms"))
    _, row = rows(costed(ms=(3, 6), time=BREAK, checks=checks))
    assert "graph break · `lib.py:41`<br>↳ ❌ 11 assertions now fail: `estimated_ns <= 4000000`: head has 6 ms;" in row
    assert row.endswith("; and 8 more |")


def test_a_limit_of_several_cases_quotes_the_one_that_exceeds_it_most():
    _, row = rows(*(limited(f"f{kernels}", kernels, findings=[finding()]) for kernels in (2, 40, 3)))
    assert "1 kernel became 2<br>↳ ❌ `kernels <= 1` passed on base and now fails: head has 40 (in `f40`; others" in row


def test_a_symptom_names_its_cases_where_they_are_not_those_of_its_cause():
    first = rows(limited("a", 3, findings=[finding()]), limited("b", 2, findings=[finding("A copy", "memory")]))[1]
    assert "others vary) — `a`, `b` | `a` |" in first


def test_an_edit_explains_a_failure_but_nothing_explains_an_assertion_that_base_fails_too():
    new = check("CHECK: new", base="fail", head="fail", declared="head")
    _, edit, own = rows(case("a", "changed", checks=[check(head="fail"), new]))
    assert "`a = b + c` → `a = b * c`<br>↳ ❌ `kernels <= 1` passed on base" in edit
    assert own.startswith("| ❌ | The new assertion `CHECK: new` fails |")


def test_only_findings_of_one_line_share_a_row():
    given = [("copy", "memory", 3), ("break", "graph-break", 3), ("scalar", "vectorization", 8)]
    found = [finding(text, kind, file="lib.py", line=line) for text, kind, line in given]
    assert rows(case("a", "changed", findings=found))[1:] == [
        "| 🔻 | break<br>↳ 🔻 copy | `a` | `lib.py:3` |",
        "| 🔻 | scalar | `a` | `lib.py:8` |",
    ]


def test_the_finding_of_the_costlier_case_comes_first():
    slight = costed("a", ms=(3, 3.1), findings=[finding("break", "graph-break")])
    grave = costed("b", ms=(3, 3.4), findings=[finding("copy", "memory")])
    assert [row.split(" | ")[1] for row in rows(slight, grave)[1:]] == ["copy", "break"]


def test_a_row_of_gains_also_gives_the_largest():
    _, row = rows(*(costed(f"f{ms}", ms=(10, ms), time=("better", "it is fused")) for ms in (3, 8)))
    assert row.startswith("| `f8` (worst of 2; the best is 0.30×) | 🟢 0.80×")


def test_a_failure_is_not_put_in_a_green_row():
    *_, gain, _, failure = rows(costed(ms=(4, 1), time=("better", "it fuses"), checks=[check(head="fail")]))
    assert ("❌" in gain, failure.startswith("| ❌ | `kernels <= 1`")) == (False, True)


def test_with_no_estimate_the_case_with_most_new_kernels_is_quoted():
    def split(kernels):
        found = [finding(f"1 kernel became {kernels}", topic="split")]
        sides = {name: SideResult(metrics={"kernels": n}) for name, n in (("base", 1), ("head", kernels))}
        return case(f"f{kernels}", "changed", findings=found, **sides)

    assert "1 kernel became 40" in rows(split(2), split(40))[1]


def test_a_shared_diff_has_the_same_machine_code_only_if_all_its_kernels_do():
    def caption(*same):
        changes = [section(title=f"kernel k{n}", edit="e", same_machine_code=each) for n, each in enumerate(same)]
        return comment.render(report(case("a", "changed", changes=changes))).partition("<details>")[2]

    assert "machine code is the same" in caption(True, True)
    assert "machine code is the same" not in caption(True, False) + caption(False, True)


def test_neutral_findings_are_folded_only_where_something_is_worse():
    calm = case("calm", "changed", findings=[finding("Registers rise", "registers", "neutral")])
    worse = [costed(f"f{n}", ms=(1, 2), time=("worse", f"reason {n}")) for n in range(10)]
    assert "Registers rise" in unfolded(calm)
    assert "Registers rise" not in unfolded(calm, *worse)
    differing = case("differing", "changed", findings=[finding("Its results differ", "results", "neutral")])
    assert "Its results differ" in unfolded(differing, *worse)
    assert "Registers rise" in comment.render(report(calm, *worse))
    assert all(f"Reason {n}" in unfolded(calm, *worse) for n in range(10))


def test_the_heading_names_the_card_whatever_the_device_of_the_case():
    def heading(member, **sides):
        return comment.render(report(member, **sides)).partition("\n")[0]

    assert heading(case(backend="triton", card="h100")).endswith("no change in 1 case (virtual H100)")
    assert heading(case(card="l4"), base=side(settings={}), head=side(settings={})).endswith(" (virtual L4)")
    assert heading(case()).endswith("no change in 1 case")
