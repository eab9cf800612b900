"""A repository as GitHub holds it, with pull request refs and trial merges."""

import os
import subprocess
from pathlib import Path

GIT_ENV = {
    # The same merge is the same commit each time.
    **{f"GIT_{role}_DATE": "2026-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_{what}": "test@example.com" for role in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


def git(folder, *arguments):
    command = ["git", "-c", "safe.directory=*", "-C", folder, *arguments]
    return subprocess.check_output(command, env={**os.environ, **GIT_ENV}, text=True).strip()


class Origin:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        git(path, "init", "--quiet", "--initial-branch=main")
        git(path, "config", "uploadpack.allowAnySHA1InWant", "true")
        git(path, "config", "uploadpack.allowFilter", "true")

    def commit(self, branch, files, message="Change"):
        """A new branch starts from main. In place of a file's text, None deletes it and a path makes it a link."""
        if git(self.path, "branch", "--list", branch):
            git(self.path, "checkout", "--quiet", branch)
        elif branch != "main":
            git(self.path, "checkout", "--quiet", "-b", branch, "main")
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                (self.path / name).unlink()
            elif isinstance(text, Path):
                (self.path / name).symlink_to(text)
            else:
                (self.path / name).write_text(text)
        git(self.path, "add", "--all")
        git(self.path, "commit", "--quiet", "--allow-empty", f"--message={message}")
        return git(self.path, "rev-parse", "HEAD")

    def tip(self, branch):
        return git(self.path, "rev-parse", branch)

    def trial_merge(self, branch, number=7, into="main"):
        git(self.path, "checkout", "--quiet", "--detach", into)
        git(self.path, "merge", "--quiet", "--no-ff", "--no-edit", branch)
        git(self.path, "update-ref", f"refs/pull/{number}/merge", "HEAD")
        return git(self.path, "rev-parse", "HEAD")

    def check_out(self, commit, workspace, *flags, sparse=None):
        """As actions/checkout does: one commit deep. `flags` are for the fetch."""
        workspace.mkdir()
        git(workspace, "init", "--quiet", "--initial-branch=unborn")
        git(workspace, "remote", "add", "origin", self.path.as_uri())
        git(workspace, "fetch", "--quiet", "--depth=1", *flags, "origin", commit)
        if sparse:
            git(workspace, "sparse-checkout", "set", sparse)
        git(workspace, "checkout", "--quiet", "--detach", commit)
