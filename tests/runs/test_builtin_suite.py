"""The built-in suite's Inductor CPU cases and its cases at production sizes, through the real command line."""

import re

import pytest

pytestmark = pytest.mark.compiler

SELECTION = ["--builtin", "--backend", "inductor", "--device", "cpu"]
RANDOM = {"dropout_residual"}
LACKING = re.compile("this (Inductor|Triton) has no ")


@pytest.mark.long
def test_every_assertion_passes(project):
    project.commit()
    run = project.run("check", *SELECTION)
    assert run.status == 0, run.stdout + run.stderr
    # The tally would go on to name any case that was skipped or broken.
    tally = re.fullmatch(r"([\d,]+) assertions passed in (\d+) cases", run.stdout.strip())
    assert tally, run.stdout
    assert int(tally[1].replace(",", "")) >= 300
    assert int(tally[2]) >= 60


@pytest.mark.long
def test_every_case_at_a_production_size_passes_its_assertions(project):
    project.commit()
    run = project.run("compare", "HEAD", "HEAD", "--verify", "none", "--builtin", "--gpu", "h100", "-k", "production/")
    assert run.status == 0, run.stdout + run.stderr
    skipped = [case for case in run.report["cases"] if case["status"] == "skipped"]
    captured = [case for case in run.report["cases"] if case not in skipped]
    assert [case["id"] for case in skipped if not LACKING.match(case["head"]["skipped"])] == []
    assert len(captured) >= 55
    for case in captured:
        assert (case["status"], {check["head"] for check in case["checks"]}) == ("unchanged", {"pass"}), case["id"]
        assert not case["notes"], case["id"]
        assert not case["head"].get("approximate"), case["id"]


@pytest.mark.slow
def test_every_case_builds_and_agrees_with_eager(project):
    project.commit()
    run = project.run("compare", "HEAD", "HEAD", "--verify", "all", *SELECTION)
    cases = run.report["cases"]
    assert len(cases) >= 60
    outcomes = {case["id"]: case["head"]["verified"] for case in cases}
    assert outcomes == {case["id"]: "ran" if case["fixture"] in RANDOM else "matched" for case in cases}, run.stdout
    assert [case["id"] for case in cases if not case["checks"]] == []
    assert run.status == 0, run.stdout
