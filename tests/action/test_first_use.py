"""A repository's first days, from `init` on: its own workflows under `act`, with Gitea and the real image."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from action import engine
from action.hosted import HOSTED, new_machine
from action.origin import git
from action.runner import Runner

pytestmark = [pytest.mark.slow, pytest.mark.compiler]


@pytest.fixture
def runner(gitea, programs):
    with tempfile.TemporaryDirectory() as folder:
        path = f"{programs}:{os.defpath}"
        yield Runner(Path(folder), f"{gitea.url}/api/v1", path, engine.USER, gitea.token, HOSTED)


def test_what_init_writes_is_a_working_set_up(runner, gitea):
    origin = runner.origin
    origin.commit("main", {"README.md": "A project\n", "docs/guide.md": "Words\n"})
    origin.commit("set-up", {})
    init = [sys.executable, "-m", "codegen_diff", "init", "--action", f"acme/codegen-diff@{'1' * 40}"]
    subprocess.run(init, cwd=origin.path, check=True)
    workflows = origin.path / ".github/workflows"

    def propose(branch, files, name, **options):
        commit = origin.tip(branch) if files is None else origin.commit(branch, files)
        number = gitea.propose(origin, branch)
        with new_machine(runner, name):
            run = runner.pull_request(workflows / "codegen-diff.yml", number=number, branch=branch, **options)
        assert (run.passed, gitea.statuses(commit)) == (True, {"codegen-diff": "success"})
        return run, [comment["body"] for comment in gitea.comments(number)]

    run, (comment,) = propose("set-up", {}, "the pull request that adds the set-up")
    cases = runner.report(run)["cases"]
    assert {(case["device"], case["status"]) for case in cases} == {("cpu", "added"), ("cuda", "added")}
    assert "starter" in comment

    git(origin.path, "branch", "--force", "main", "set-up")
    pushed = {"ref": "refs/heads/main"}
    assert runner.run(workflows / "codegen-diff-cache.yml", "push", pushed, origin.tip("main")).passed

    run, comments = propose("docs", {"docs/guide.md": "Other words\n"}, "a change to docs")
    assert "An earlier report is reused" in run.log
    assert not (runner.kept / "torch").exists()
    assert "image that is to compare" not in run.log
    assert (runner.report(run)["head"]["commit"], comments) == (origin.tip("refs/pull/2/merge"), [])

    starter = (origin.path / "fixtures/starter.py").read_text()
    edit = {"fixtures/starter.py": starter.replace("1e-6", "1e-5")}
    run, (comment,) = propose("edit", edit, "a change to the fixture")
    assert "2 of 2 cases changed" in comment
    assert "incomplete" in runner.report(run)["fail_on"]

    run, (again,) = propose("edit", None, "a label", label="codegen-accepted")
    assert "only a label has changed" in run.log
    assert "2 of 2 cases changed" in again

    run, (comment,) = propose("builtin", edit, "a change, with --builtin", inputs={"args": "--builtin"})
    builtin = [case for case in runner.report(run)["cases"] if case["id"].startswith("builtin.")]
    assert sum(case["status"] == "unchanged" for case in builtin) > 100
    assert "cases changed" in comment
