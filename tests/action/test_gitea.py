"""The pull request workflow under `act`, against a real forge that nobody here wrote."""

import os
import sys
from pathlib import Path

import pytest

from action import project
from action.runner import Runner

pytestmark = [pytest.mark.slow, pytest.mark.compiler]


def test_pushes_make_one_comment_and_a_failing_assertion_fails_the_status(gitea, tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    runner = Runner(tmp_path, f"{gitea.url}/api/v1", path, token=gitea.token)

    def push(files):
        commit = runner.origin.commit("topic", files)
        number = gitea.propose(runner.origin, "topic")
        run = runner.pull_request("pull-request.yml", number=number, inputs={"container": "none"})
        (comment,) = gitea.comments(number)
        return run.passed, gitea.statuses(commit), comment

    project.start(runner.origin)

    passed, statuses, first = push(project.library(3))
    assert (passed, statuses) == (True, {"codegen-diff": "success"})
    assert "7 of 7 cases changed" in first["body"]

    passed, statuses, second = push(project.library(2, "float64"))
    assert (passed, statuses) == (False, {"codegen-diff": "failure"})
    assert second["id"] == first["id"]
    assert "1 assertion newly fails; 1 of 7 cases changed" in second["body"]
