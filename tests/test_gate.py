"""The policy as tables: from a case's facts to its status, the conditions that it meets, and the verdict."""

from typing import get_args

import pytest

from codegen_diff import gate
from codegen_diff.errors import UsageError
from codegen_diff.report.schema import Condition
from reports import case, check, facts, finding, report

CONDITIONS = get_args(Condition)
# Base, head, whether they differ; then the status, and the conditions that the case meets.
CASES = [
    ("captured", "captured", False, "unchanged", ""),
    ("captured", "captured", True, "changed", "changed"),
    ("captured", "text", False, "unchanged", "incomplete"),
    ("text", "captured", True, "changed", "changed incomplete"),
    ("eager", "eager", False, "unchanged", "incomplete"),
    ("captured", "eager", True, "changed", "changed"),
    ("eager", "captured", True, "changed", "changed"),
    (None, "eager", None, "added", "changed incomplete"),
    ("captured", "flaky", None, "flaky", "changed incomplete"),
    ("flaky", "flaky", None, "flaky", "incomplete"),
    ("flaky", "captured", None, "flaky", "incomplete"),
    ("flaky", "failed", None, "broken", "broken changed incomplete"),
    ("captured", "failed", None, "broken", "broken changed"),
    ("captured", "mismatch", True, "broken", "broken changed"),
    ("captured", "unavailable", None, "broken", "broken changed"),
    ("captured", "skipped", None, "skipped", "changed skipped"),
    ("captured", None, None, "removed", "changed"),
    ("failed", "captured", None, "fixed", "changed"),
    ("failed", "failed", None, "still-broken", "incomplete"),
    ("failed", "mismatch", None, "broken", "broken changed"),
    ("failed", "skipped", None, "skipped", "changed skipped"),
    ("failed", "unavailable", None, "broken", "broken changed"),
    ("failed", None, None, "removed", "changed"),
    ("mismatch", "mismatch", False, "unchanged", ""),
    ("mismatch", "mismatch", True, "changed", "changed"),
    ("mismatch", "captured", True, "fixed", "changed"),
    ("mismatch", "failed", None, "broken", "broken changed"),
    ("skipped", "captured", None, "added", "changed"),
    ("skipped", "failed", None, "broken", "broken changed"),
    ("skipped", "skipped", None, "skipped", "skipped"),
    ("skipped", "unavailable", None, "skipped", "skipped"),
    ("unavailable", "unavailable", None, "skipped", "skipped"),
    (None, "captured", None, "added", "changed"),
    (None, "text", None, "added", "changed"),
    (None, "failed", None, "broken", "broken changed"),
    (None, "skipped", None, "skipped", "changed skipped"),
    (None, "unavailable", None, "skipped", "changed skipped"),
]


def met(*cases, **fields):
    return " ".join(report(*cases, fail_on=CONDITIONS, **fields).failed_on)


@pytest.mark.parametrize(("base", "head", "differs", "status", "conditions"), CASES)
def test_facts_decide_the_status_and_the_conditions(base, head, differs, status, conditions):
    known = facts(base, head, differs)
    assert gate.status(known) == status
    assert met(case(facts=known)) == conditions


@pytest.mark.parametrize(
    ("stored", "conditions"),
    [
        (case(status="unchanged"), ""),
        (case(status="changed"), "changed"),
        (case(status="added"), "changed"),
        (case(status="removed"), "changed"),
        (case(status="broken"), "broken changed"),
        (case(status="fixed"), "changed"),
        (case(status="still-broken"), "incomplete"),
        (case(status="flaky"), "incomplete"),
        (case(status="skipped"), "skipped"),
        (case(status="skipped", base=case().base), "changed skipped"),
    ],
)
def test_a_report_without_facts_is_gated_by_its_statuses(stored, conditions):
    assert gate.status(gate.facts_of(stored)) == stored.status
    assert met(stored) == conditions


@pytest.mark.parametrize(
    ("of_case", "of_report", "conditions", "verdict", "news"),
    [
        ({}, {}, "", "unchanged", False),
        ({"checks": [check(head="fail")]}, {}, "checks", "failed", True),
        ({"checks": [check(base="fail", head="fail")]}, {}, "", "unchanged", False),
        ({"checks": [check(base="fail", head="fail", declared="head")]}, {}, "checks", "failed", True),
        ({"checks": [check(declared="head")]}, {}, "", "unchanged", False),
        ({"checks": [check(head=None, declared="base")]}, {}, "changed", "changed", True),
        ({"weakened": ["Sets `verify=False`."]}, {}, "changed", "changed", True),
        ({"status": "changed", "findings": [finding()]}, {}, "worse changed", "changed", True),
        ({"status": "flaky"}, {}, "incomplete", "incomplete", True),
        ({"status": "skipped"}, {}, "skipped", "unchanged", False),
        ({}, {"warnings": ["A setting changes."]}, "", "unchanged", True),
        ({}, {"weakened": ["A setting changes."]}, "changed", "changed", True),
        ({}, {"untested": ["A submodule changed."]}, "incomplete", "incomplete", True),
        ({"status": "changed"}, {"untested": ["A submodule changed."]}, "changed incomplete", "changed", True),
    ],
)
def test_the_default_gate(of_case, of_report, conditions, verdict, news):
    judged = report(case(**of_case), **of_report)
    assert met(case(**of_case), **of_report) == conditions
    assert (judged.verdict, gate.exit_status(judged), gate.is_news(judged)) == (verdict, verdict == "failed", news)
    assert "incomplete" not in judged.fail_on + judged.failed_on


@pytest.mark.parametrize(
    ("other", "left"),
    [("unchanged", []), ("broken", ["broken"]), ("skipped", ["skipped"]), ("flaky", ["incomplete"])],
)
def test_an_acceptance_covers_only_worse_and_changed(other, left):
    judged = report(case("a", "changed", findings=[finding()]), case("b", other), fail_on=CONDITIONS)
    accepted = gate.accepted(judged)
    assert gate.is_acceptable(judged) == (not left)
    assert (accepted.failed_on, accepted.verdict) == (left, "failed" if left else "changed")


@pytest.mark.parametrize(
    ("statuses", "cause"),
    [
        ("", "no cases"),
        ("skipped", "Every case was skipped, so nothing was compared: needs a GPU"),
        ("still-broken still-broken", "fails on both sides, so nothing was compared: RuntimeError: no kernel\n"),
        ("still-broken skipped", "fails on both sides or is skipped"),
        ("still-broken removed", "fails on both sides"),
    ],
)
def test_a_comparison_of_nothing_is_refused(statuses, cause):
    with pytest.raises(UsageError, match=cause):
        gate.require_a_result([case(status=status) for status in statuses.split()])


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        ("added", "changed"),
        ("removed", "changed"),
        ("still-broken added", "changed"),
        ("still-broken broken", "failed"),
        ("still-broken unchanged", "incomplete"),
    ],
)
def test_any_other_comparison_gets_a_verdict(statuses, verdict):
    cases = [case(status=status) for status in statuses.split()]
    gate.require_a_result(cases)
    assert report(*cases).verdict == verdict
