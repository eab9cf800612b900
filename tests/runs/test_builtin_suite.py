"""The built-in suite's Inductor CPU cases, through the real command line."""

import re

import pytest

pytestmark = pytest.mark.compiler

SELECTION = ["--builtin", "--backend", "inductor", "--device", "cpu"]
RANDOM = {"dropout_residual"}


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
