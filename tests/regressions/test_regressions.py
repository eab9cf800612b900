"""Each pair is reported as `pairs.py` says: from its recorded captures, and through the real compiler."""

import msgspec
import pytest

from codegen_diff.compare.difference import between
from regressions import pairs


def assert_effects(name, findings, effect):
    effect = "neutral" if name in pairs.SLIGHT else effect
    explaining = [finding["kind"] for finding in findings if finding["kind"] not in ("cost", "peak-memory")]
    assert explaining == pairs.REGRESSIONS[name][0]
    assert {finding["effect"] for finding in findings} == {effect}


def assert_reported(name, findings):
    _, words, culprit = pairs.REGRESSIONS[name]
    lines = pairs.source(name, "head").split("\n")
    assert_effects(name, findings, "worse")
    assert words in " ".join(finding["text"] for finding in findings)
    for finding in findings:
        assert finding["file"] == f"pairs/{name}.py"
        assert culprit in lines[finding["line"] - 1]


def test_every_pair_has_an_expectation():
    assert sorted([*pairs.REGRESSIONS, *pairs.HARMLESS, "zero_size_crash"]) == pairs.NAMES


@pytest.mark.parametrize("name", pairs.REGRESSIONS)
def test_a_regression_is_named_and_blamed(name, tmp_path):
    assert_reported(name, msgspec.to_builtins(between(*pairs.recorded(name, tmp_path)).findings))


@pytest.mark.parametrize("name", pairs.REGRESSIONS)
def test_its_revert_is_an_improvement(name, tmp_path):
    findings = between(*pairs.recorded(name, tmp_path, backwards=True)).findings
    assert_effects(name, msgspec.to_builtins(findings), "better")


@pytest.mark.parametrize("name", pairs.HARMLESS)
def test_a_harmless_edit_changes_nothing(name, tmp_path):
    assert not between(*pairs.recorded(name, tmp_path)).changed


@pytest.fixture(scope="module")
def run(module_project):
    pairs.commit(module_project)
    return module_project.run("compare", "HEAD~", "HEAD", "--verify", "none")


@pytest.mark.compiler
@pytest.mark.parametrize("name", pairs.REGRESSIONS)
def test_the_compiler_still_regresses(run, name):
    assert run.case(name)["status"] == "changed"
    assert_reported(name, run.case(name)["findings"])


@pytest.mark.compiler
def test_harmless_edits_are_unchanged(run):
    assert [run.case(name)["status"] for name in pairs.HARMLESS] == ["unchanged", "unchanged"]


@pytest.mark.compiler
def test_a_crash_of_the_compiler_is_broken(run):
    case = run.case("zero_size_crash")
    crashes = run.report["head"]["versions"]["torch"].startswith(("2.9.", "2.10.", "2.11."))
    assert case["status"] == ("broken" if crashes else "changed")
    assert bool(case["head"]["error"]) == crashes
    assert not any(finding["effect"] == "worse" for finding in case["findings"])
