"""The release workflow under `act`, with Gitea as the forge and as the registry; and then the release in use."""

import io
import json
import os
import shutil
import tempfile
from pathlib import Path
from zipfile import ZipFile

import pytest
import requests

from action import engine, project
from action.hosted import HOSTED, new_machine
from action.origin import git
from action.runner import HOME_REPO, ROOT, Runner
from codegen_diff import __version__
from fake_github import REPOSITORY

pytestmark = [pytest.mark.slow, pytest.mark.compiler]

TAG = f"v{__version__}"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def test_a_version_tag_makes_a_release_whose_action_builds_nothing(folder, programs, gitea, github):
    path, remote = f"{programs}:{os.defpath}", f"{gitea.url}/{REPOSITORY}.git"
    # Podman's service logs in without TLS only under that name.
    variables = {"REGISTRY": gitea.url.replace("http://127.0.0.1", "localhost"), "REGISTRY_USER": "acme"}
    maker = Runner(folder / "maker", f"{gitea.url}/api/v1", path, engine.USER, gitea.token, variables=variables)
    shutil.copytree(maker.root / "ours", maker.origin.path, dirs_exist_ok=True)
    tagged = maker.origin.commit("main", {".gitignore": (ROOT / ".gitignore").read_text()})
    git(maker.origin.path, "tag", TAG)
    gitea.git(maker.origin.path, "push", "--quiet", remote, "main", TAG)

    def without_the_tests(workflow):
        del workflow["jobs"]["test"], workflow["jobs"]["release"]["needs"]
        workflow["jobs"]["release"]["steps"].insert(1, {"run": f"git remote set-url origin {remote}"})

    def push(tag):
        ref, workflow = f"refs/tags/{tag}", ROOT / ".github/workflows/release.yml"
        return maker.run(workflow, "push", {"ref": ref}, tagged, ref=ref, edit=without_the_tests)

    wrong = push("v99.0.0")
    assert not wrong.passed
    assert f"The package's version is {__version__}" in wrong.log
    assert push(TAG).passed

    user = Runner(folder / "user", github.url, path, engine.USER, env=HOSTED)
    ours = user.root / "ours"
    shutil.rmtree(ours)
    gitea.git(folder, "clone", "--quiet", f"--branch={TAG}", remote, ours)
    assert git(ours, "diff", "--name-only", tagged, "HEAD") == "action/images.json"
    pins = json.loads((ours / "action/images.json").read_text())
    assert pins["compare"].startswith(f"{variables['REGISTRY']}/{REPOSITORY}/compare@sha256:")

    (release,) = gitea.api(f"repos/{REPOSITORY}/releases")
    assert (release["tag_name"], release["draft"]) == (TAG, False)
    (asset,) = release["assets"]
    wheel = requests.get(asset["browser_download_url"], headers={"Authorization": f"token {gitea.token}"}, timeout=30)
    with ZipFile(io.BytesIO(wheel.content)) as files:
        assert files.read("codegen_diff/action.txt").decode() == f"{REPOSITORY}@{git(ours, 'rev-parse', 'HEAD')}\n"

    shutil.rmtree(ours / ".git")
    project.start(user.origin)
    commit = user.origin.commit("topic", project.library(3))
    github.push(commit, repo=HOME_REPO)
    with new_machine(user, "a release, a change"):
        run = user.pull_request("pull-request.yml")
    assert (run.passed, github.state(commit)) == (True, "success")
    assert all(f"Pulling {pins[role]}" in run.log for role in ("compare", "publish"))
    assert "Building the image" not in run.log

    with new_machine(user, "a release, a label"):
        run = user.pull_request("pull-request.yml", label="codegen-accepted")
    assert (run.passed, github.state(commit)) == (True, "success")
    assert f"Pulling {pins['compare']}" not in run.log
