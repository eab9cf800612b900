"""`init` writes a whole set-up. tests/action/test_first_use.py runs it."""

import json
from types import SimpleNamespace

import pytest
import yaml

from codegen_diff import settings
from codegen_diff.cli import action_reference
from codegen_diff.cli.init import init
from codegen_diff.errors import UsageError
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides.git import Repository

COMMIT = "1f" * 20
ACTION = f"acme/codegen-diff@{COMMIT}"


def run(project, action=ACTION):
    return "\n".join(init(Repository.find(project.root), action, Options(repo=project.root), Progress()))


def workflows(project):
    return {path.stem: yaml.safe_load(path.read_text()) for path in project.root.glob(".github/workflows/*")}


def test_every_workflow_names_the_action_and_the_gate_holds_incomplete(project):
    said = run(project)
    written = workflows(project)
    assert set(written) == {"codegen-diff", "codegen-diff-forks", "codegen-diff-cache"}
    for workflow in written.values():
        assert [job["steps"][-1]["uses"] for job in workflow["jobs"].values()] == [ACTION]
    assert written["codegen-diff-forks"][True]["workflow_run"]["workflows"] == [written["codegen-diff"]["name"]]
    assert settings.load(project.root, "head").fail_on == ("broken", "checks", "incomplete")
    assert "require the status `codegen-diff`" in said


@pytest.mark.parametrize(("branch", "pattern"), [("trunk", "trunk"), ("1.0", "1.0"), ("c++/dev", r"c\+\+/dev")])
def test_the_cache_is_warmed_for_the_remotes_default_branch(project, branch, pattern):
    project.git("update-ref", f"refs/remotes/origin/{branch}", project.commit())
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", f"refs/remotes/origin/{branch}")
    run(project)
    assert workflows(project)["codegen-diff-cache"][True]["push"]["branches"] == [pattern]


def test_with_no_remote_a_topic_branch_is_not_taken_for_the_default(project):
    project.commit()
    project.git("branch", "--move", "master")
    project.git("switch", "--create", "topic")
    run(project)
    assert workflows(project)["codegen-diff-cache"][True]["push"]["branches"] == ["master"]


@pytest.mark.parametrize("table", ["timeout = 9", "", "threads = 8"])
def test_settings_in_pyproject_are_not_hidden(project, table):
    project.write({"pyproject.toml": f"[tool.codegen-diff]\n{table}\n"})
    said = run(project)
    assert not (project.root / settings.FILE).exists()
    assert 'In your settings: fail-on = ["broken", "checks", "incomplete"]' in said


def installed_from(monkeypatch, origin):
    distribution = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(action_reference.metadata, "distribution", lambda _: distribution)


@pytest.mark.parametrize(
    "url",
    [
        "https://git.example/acme/codegen-diff",
        "https://user:secret@git.example/acme/codegen-diff.git",
        "ssh://git@git.example/acme/codegen-diff.git",
    ],
)
def test_an_installation_from_git_names_its_repository_and_commit(monkeypatch, url):
    installed_from(monkeypatch, {"url": url, "vcs_info": {"commit_id": COMMIT}})
    assert action_reference.installed() == ACTION


def test_an_installation_from_a_clone_names_its_remote(monkeypatch, project):
    commit = project.commit()
    installed_from(monkeypatch, {"url": project.root.as_uri(), "dir_info": {}})
    assert action_reference.installed() is None
    project.git("remote", "add", "origin", "git@git.example:acme/codegen-diff.git")
    assert action_reference.installed() == f"acme/codegen-diff@{commit}"


def test_an_unknown_origin_is_a_step_that_is_left(monkeypatch, project):
    installed_from(monkeypatch, None)
    said = run(project, None)
    assert "1. Replace the example in fixtures/starter.py" in said
    assert "2. In the workflows, replace OWNER/codegen-diff@0000…" in said


@pytest.mark.parametrize("action", ["codegen-diff", "acme/codegen-diff", "a/b@c\n  run: x", r"a/b@\1"])
def test_a_wrong_reference_is_refused_before_anything_is_written(project, action):
    with pytest.raises(UsageError, match="--action cannot be"):
        run(project, action)
    assert [path.name for path in project.root.iterdir()] == [".git"]
