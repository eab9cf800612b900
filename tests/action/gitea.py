"""A Gitea on loopback: a real forge and container registry that nobody here wrote."""

import base64
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from action.origin import git
from fake_github import REPOSITORY

SETTINGS = """
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Error
"""


@dataclass
class Gitea:
    url: str
    token: str
    """It belongs to the user `acme`."""

    def api(self, path, **body):
        method, headers = "POST" if body else "GET", {"Authorization": f"token {self.token}"}
        response = requests.request(method, f"{self.url}/api/v1/{path}", json=body or None, headers=headers, timeout=30)
        response.raise_for_status()
        return response.json()

    def git(self, folder, *arguments):
        credentials = base64.b64encode(f"acme:{self.token}".encode()).decode()
        return git(folder, "-c", f"http.extraheader=Authorization: basic {credentials}", *arguments)

    def propose(self, origin, branch):
        """Pushes main and `branch`. Returns the number of that branch's pull request, which is opened if need be."""
        self.git(origin.path, "push", "--quiet", f"{self.url}/{REPOSITORY}.git", "main", branch)
        for _ in range(200):  # Gitea takes a push in a moment later
            time.sleep(0.3)
            if self.api(f"repos/{REPOSITORY}")["empty"]:
                continue
            pulls = [pull for pull in self.api(f"repos/{REPOSITORY}/pulls") if pull["head"]["ref"] == branch]
            if pulls and pulls[0]["head"]["sha"] == origin.tip(branch):
                return pulls[0]["number"]
            if not pulls and branch in [each["name"] for each in self.api(f"repos/{REPOSITORY}/branches")]:
                self.api(f"repos/{REPOSITORY}/pulls", title="Change", base="main", head=branch)
        raise AssertionError("Gitea did not take the push")

    def comments(self, number):
        return self.api(f"repos/{REPOSITORY}/issues/{number}/comments")

    def statuses(self, commit):
        latest = self.api(f"repos/{REPOSITORY}/commits/{commit}/status")["statuses"]
        return {status["context"]: status["status"] for status in latest or []}


@contextmanager
def serve():
    """Yields a server that has the empty repository `acme/lib`."""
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
                gitea = Gitea(f"http://127.0.0.1:{port}", token)
                gitea.api("user/repos", name="lib", default_branch="main", private=True)
                yield gitea
            finally:
                server.terminate()
