"""The pull request workflow under `act`, against a real forge that nobody here wrote."""

import base64
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import requests

from action import project
from action.origin import git
from action.runner import Runner
from fake_github import REPOSITORY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.compiler,
    pytest.mark.skipif(not (shutil.which("act") and shutil.which("gitea")), reason="needs act and gitea on PATH"),
]

SETTINGS = """
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


@pytest.fixture
def gitea():
    """Its address, and a token of the user `acme`."""
    with tempfile.TemporaryDirectory() as home, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        settings = Path(home) / "app.ini"
        settings.write_text(SETTINGS.format(home=home, port=port))
        options = {"cwd": home, "env": {"HOME": home, "PATH": os.defpath, "USER": "git"}, "text": True}
        if os.geteuid() == 0:  # Gitea refuses root
            options |= {"user": 65534, "group": 65534}
            for path in (home, settings):
                os.chown(path, 65534, 65534)
        command = [shutil.which("gitea"), "--config", settings]
        subprocess.run([*command, "migrate"], check=True, **options)
        account = ["--username=acme", "--email=acme@example.com", "--random-password", "--must-change-password=false"]
        subprocess.run([*command, "admin", "user", "create", *account], check=True, **options)
        ask = ["admin", "user", "generate-access-token", "--username=acme", "--scopes=all", "--raw"]
        token = subprocess.check_output([*command, *ask], **options).strip()
        with subprocess.Popen([*command, "web"], **options) as server:
            try:
                while True:
                    assert server.poll() is None, "Gitea did not start"
                    with socket.socket() as knock:
                        if knock.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}", token
            finally:
                server.terminate()


def test_pushes_make_one_comment_and_a_failing_assertion_fails_the_status(gitea, tmp_path):
    url, token = gitea
    runner = Runner(tmp_path, f"{url}/api/v1", f"{Path(sys.executable).parent}:{os.environ['PATH']}", token=token)

    def api(path, **body):
        method = "POST" if body else "GET"
        headers = {"Authorization": f"token {token}"}
        response = requests.request(method, f"{url}/api/v1/{path}", json=body or None, headers=headers, timeout=30)
        response.raise_for_status()
        return response.json()

    def push(files):
        commit = runner.origin.commit("topic", files)
        header = f"http.extraheader=Authorization: basic {base64.b64encode(f'acme:{token}'.encode()).decode()}"
        git(runner.origin.path, "-c", header, "push", "--quiet", f"{url}/{REPOSITORY}.git", "main", "topic")
        for _ in range(100):  # Gitea takes a push in a moment later
            time.sleep(0.3)
            pulls = api(f"repos/{REPOSITORY}/pulls") if not api(f"repos/{REPOSITORY}")["empty"] else None
            if pulls == []:
                api(f"repos/{REPOSITORY}/pulls", title="Change", base="main", head="topic")
            elif pulls and pulls[0]["head"]["sha"] == commit:
                break
        run = runner.pull_request("pull-request.yml", number=1, inputs={"container": "none"})
        (comment,) = api(f"repos/{REPOSITORY}/issues/1/comments")
        (status,) = api(f"repos/{REPOSITORY}/commits/{commit}/status")["statuses"]
        print(comment["body"])
        return run.passed, (status["context"], status["status"]), comment

    api("user/repos", name="lib", default_branch="main")
    project.start(runner.origin)

    passed, status, first = push(project.library(3))
    assert (passed, status) == (True, ("codegen-diff", "success"))
    assert "7 of 7 cases changed" in first["body"]

    passed, status, second = push(project.library(2, "float64"))
    assert (passed, status) == (False, ("codegen-diff", "failure"))
    assert second["id"] == first["id"]
    assert "1 assertion newly fails; 1 of 7 cases changed" in second["body"]
