"""A change that makes the gate check less is a change, and every renderer says so."""

import html
import re

import pytest

from codegen_diff.settings.registry import Settings
from codegen_diff.settings.weakening import edited_settings

FIXTURES = """
import os, unittest
from codegen_diff import fixture
import lib

def text(value):
    return (lambda: {"a.txt": f"value {value}"}), ()

@fixture(backends=["custom"])
def skips():
    if lib.HEAD:
        raise unittest.SkipTest("needs newdep")
    return text(1)
@fixture(backends=["custom"])
def turns_flaky(): return text(os.urandom(8).hex() if lib.HEAD else 1)
@fixture(backends=["custom"], verify=True)
def unverified(): return text(1)
@fixture(backends=["custom"], verify={"atol": 0.5})
def tolerant(): return text(1)
@fixture(backends=["custom"], params={"dtype": {"bf16": 1}})
def relabelled(dtype):
    # CHECK: value
    # BF16: value 1
    return text(1 + lib.HEAD)
@fixture(backends=["custom"])
def old_name():
    # CHECK: value 7
    return text(7)
@fixture(backends=["custom"])
def pasted():
    # CHECK-NOT:\N{NO-BREAK SPACE}double
    return text("double" if lib.HEAD else "float")
"""
STOPS_IMPORTING = """
from codegen_diff import fixture
@fixture(backends=["custom"])
def in_a_skipped_file():
    # CHECK: kept
    return (lambda: {"a.txt": "kept"}), ()
"""
EDITS = {"verify=True": "verify=False", "0.5": "float('inf')", '"bf16"': '"bfloat16"', "old_name": "new_name"}


@pytest.fixture(scope="module")
def run(module_project):
    files = {"lib.py": "HEAD = False", "fixtures/a.py": FIXTURES, "fixtures/b.py": STOPS_IMPORTING}
    base = module_project.commit(files | {"codegen-diff.toml": 'fail-on = ["checks", "incomplete"]'})
    module_project.write(
        {
            "lib.py": "HEAD = True",
            "fixtures/a.py": re.sub("|".join(map(re.escape, EDITS)), lambda found: EDITS[found[0]], FIXTURES),
            "fixtures/b.py": "import unittest\nraise unittest.SkipTest('needs newdep')" + STOPS_IMPORTING,
            "codegen-diff.toml": 'fail-on = ["checks"]\nverify = "none"',
        }
    )
    return module_project.run("compare", base)


def test_bases_gate_applies(run):
    assert (run.status, run.report["failed_on"]) == (1, ["checks", "incomplete"])
    assert [run.report[side]["settings"]["verify"] for side in ("base", "head")] == ["none", "none"]


@pytest.mark.parametrize(
    "words",
    [
        "Newly skipped, so no longer checked: needs newdep",
        "Newly flaky, so not compared",
        "Sets verify=False",
        "Loosens atol",
        "No longer asserted: BF16: value 1",
        "no case of its fixture has the prefix BF16",
        "CHECK-NOT: double passed on base and now fails",
        "fail-on changes from checks,incomplete to checks, so the gate checks less",
        "verify changes from changed to none, so the gate checks less",
    ],
)
def test_every_renderer_says_it(run, words):
    page = html.unescape(re.sub(r"</?(code|span)>", "", (run.out / "report.html").read_text()))
    for text in (run.stdout, (run.out / "comment.md").read_text(), page):
        assert words in text.replace("`", "")


def test_only_an_assertion_that_no_case_keeps_is_lost(run):
    checks = (check for case in run.report["cases"] for check in case["checks"])
    assert [check["text"] for check in checks if check["declared"] == "base"] == ["BF16: value 1"]


def test_the_report_holds_the_facts_apart(run):
    captured = {"ran": "captured", "stable": True, "parsed": True, "compiled": True}
    assert run.case("skips")["facts"] == {"base": captured, "head": captured | {"ran": "skipped"}, "differs": None}
    assert run.case("turns_flaky")["facts"] == {"base": captured, "head": captured | {"stable": False}, "differs": None}
    assert run.case("pasted")["facts"] == {"base": captured, "head": captured, "differs": True}


def test_a_run_in_which_every_case_fails_on_both_sides_is_refused_until_one_is_added(project):
    header = 'from codegen_diff import fixture\n@fixture(backends=["custom"])\n'
    base = project.commit({"fixtures/a.py": header + "def old(): import einops_is_not_installed"})
    run = project.run("compare", base, "--fail-on", "never")
    assert run.status == 2
    assert "No module named 'einops_is_not_installed'" in (run.out / "error.txt").read_text()

    project.write({"fixtures/b.py": header + "def new(): return (lambda: {'a': 'b'}), ()"})
    run = project.run("compare", base)
    assert (run.status, run.statuses) == (0, {"old": "still-broken", "new": "added"})


@pytest.mark.parametrize(
    ("name", "strict", "loose"),
    [
        ("fail_on", ("broken", "checks"), ("broken",)),
        ("verify", "all", "changed"),
        ("builtin", True, False),
        ("pytest", "tests", None),
        ("pytest", "tests/a tests/b", "tests/a"),
        ("pytest", "tests", "tests -k 'not slow'"),
        ("pytest", "tests", "tests --deselect tests/test_a.py"),
        ("gpu", "h100", "none"),
        ("gpu", "real", "auto"),
        ("timeout", 300, 5),
        ("build_outputs", (), ("lib/*.py",)),
        ("overlay", ("torch._inductor",), ("torch._inductor.codegen",)),
        ("setup", "pip install -e .", None),
    ],
)
def test_a_setting_weakens_the_gate_in_one_direction(name, strict, loose):
    strict, loose = (Settings(**{name: value}) for value in (strict, loose))
    assert [edit.weakens for edit in edited_settings(strict, loose)] == [True]
    assert not any(edit.weakens for edit in edited_settings(loose, strict))


@pytest.mark.parametrize("changed", [{"gpu": "a100"}, {"cpu_isa": "neon"}, {"threads": 1}])
def test_another_target_weakens_the_gate(changed):
    assert [edit.weakens for edit in edited_settings(Settings(), Settings(**changed))] == [True]


def test_moving_files_is_not_reported():
    assert list(edited_settings(Settings(), Settings(fixtures=("tests/codegen",), pythonpath=("python",)))) == []
