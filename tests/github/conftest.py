import json
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import pytest

import fake_github
from codegen_diff.github.client import Client, connect
from codegen_diff.github.publish import publish
from fake_github import FORK, REPOSITORY, TOKEN


@dataclass
class Runner:
    """Publishes as a workflow would, by default for the newest commit of pull request 7."""

    github: fake_github.FakeGitHub
    root: Path
    waits: list = field(default_factory=list)

    @property
    def head(self):
        return self.github.pulls[7]["head"]["sha"]

    @property
    def folder(self):
        return self.root / "out"

    @property
    def summary(self):
        return (self.root / "summary").read_text()

    @property
    def outputs(self):
        return (self.root / "outputs").read_text()

    @property
    def comment(self):
        """The body of the only comment."""
        (comment,) = self.github.comments
        return comment["body"]

    def workflow_run(self, **changes):
        run = {
            "event": "pull_request",
            "conclusion": "success",
            "head_sha": self.head,
            "head_branch": "topic",
            "head_repository": FORK,
            "html_url": "https://github.example/acme/lib/actions/runs/41",
            "pull_requests": [],
        }
        return {"event": "workflow_run", "payload": {"workflow_run": run | changes}}

    def publish(self, report, *, event="pull_request", payload=None, commit=None, merges=True, **env):
        """With no `report`, the folder is published as the test left it.

        `merges`: the report's head is GitHub's trial merge of the commit that the pull request's event names.
        """
        if report:
            if merges and event in ("pull_request", "workflow_run"):
                named = payload["workflow_run"]["head_sha"] if payload else commit or self.head
                self.github.parents[report.head.commit] = [report.base.commit, named]
            (self.folder / "report.json").write_bytes(msgspec.json.encode(report))
        payload = payload or {
            "pull_request": {"number": 7, "head": {"sha": commit or self.head}, "base": {"ref": "main"}}
        }
        (self.root / "event.json").write_text(json.dumps(payload))
        for name in ("summary", "outputs"):
            (self.root / name).write_text("")
        env = {
            "GITHUB_API_URL": self.github.url,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "42",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.root / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.root / "summary"),
            "GITHUB_OUTPUT": str(self.root / "outputs"),
        } | env
        client = Client(connect(self.github.url, env["GITHUB_TOKEN"]), REPOSITORY, self.waits.append)
        return publish(self.folder, env, client)


@pytest.fixture
def github():
    with fake_github.serve() as fake:
        fake.push("1" * 40)
        yield fake


@pytest.fixture
def runner(github, tmp_path):
    (tmp_path / "out").mkdir()
    return Runner(github, tmp_path)
