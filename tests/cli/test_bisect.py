import pytest

pytestmark = pytest.mark.compiler

FIXTURES = """
import torch
from codegen_diff import fixture
import lib

@fixture(limits={"graphs": 1})
def step(): return lib.step, (torch.randn(64),)
"""
SLOW, SCALED, CRASHES = 61, 20, 90
UNIMPORTABLE = (49, 50)  # The middle, where a search begins.


def library(number):
    lines = ["import torch", "def step(x):", f"    x = x.sin() * {3 if number >= SCALED else 2}"]
    lines += ["    print('here')"] * (number >= SLOW) + ["    x = x.no_such_method()"] * (number >= CRASHES)
    return "\n".join([*lines, "    return x.cos()", "import no_such_module" * (number in UNIMPORTABLE)])


@pytest.fixture(scope="module")
def commits(module_project):
    files = {"fixtures/f.py": FIXTURES}
    return [
        module_project.commit({**files, "lib.py": library(n), "log.txt": str(n)}, f"Commit {n}") for n in range(100)
    ]


@pytest.mark.slow
def test_finds_the_commit_that_passed_a_limit_and_steps_over_those_that_cannot_run(module_project, commits):
    run = module_project.run("bisect", commits[10], commits[CRASHES - 1], "--verify", "none")
    assert run.status == 0, run.stderr
    assert f"The first bad commit is {commits[SLOW]} Commit {SLOW}\n" in run.stdout
    assert "for `checks`, and stepped over 2 that cannot run" in run.stdout
    assert module_project.git("rev-parse", "HEAD") == commits[-1]


def test_finds_the_commit_that_broke_a_case_and_not_another_fault(module_project, commits):
    run = module_project.run("bisect", commits[0], "--verify", "none")
    assert f"The first bad commit is {commits[CRASHES]}" in run.stdout
    assert "stepped over 2 that cannot run" in run.stdout


def test_finds_the_first_change(module_project, commits):
    run = module_project.run("bisect", commits[0], commits[70], "--fail-on", "changed", "--verify", "none")
    assert f"The first bad commit is {commits[SCALED]}" in run.stdout


def test_says_so_when_nothing_changed(module_project, commits):
    run = module_project.run("bisect", commits[0], commits[10])
    assert (run.status, run.stdout.startswith("No selected case changed")) == (1, True)


def test_names_the_condition_that_no_commit_meets(module_project, commits):
    run = module_project.run("bisect", commits[0], commits[10], "--fail-on", "worse")
    assert (run.status, run.stdout.startswith("No selected case meets `worse`")) == (1, True)
    assert module_project.run("bisect", commits[0], "--fail-on", "never").status == 2
    assert "no case meets `unreached`" in module_project.run("bisect", commits[0], "--fail-on", "unreached").stderr


def test_refuses_commits_in_the_wrong_order(module_project, commits):
    run = module_project.run("bisect", commits[5], commits[0])
    assert (run.status, "is not an ancestor" in run.stderr) == (2, True)
