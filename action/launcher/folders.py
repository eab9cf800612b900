"""The folders that code under test may write: making them, and making them safe again afterwards."""

import os
import re
import shutil
import stat
from pathlib import Path

from launcher.job import Job
from launcher.process import ask, relay

# All that git needs to read a repository. Credentials hide under many other keys.
HARMLESS = re.compile(r"core\.(repositoryformatversion|bare|worktree|filemode|symlinks|sparse.*)|extensions\..*")


def copy_workspace(job: Job, head: str, copy: Path) -> None:
    """A copy at `head`, with submodules and build outputs and no git credentials.

    The workspace itself stays out of reach: later steps run its hooks and local actions with the token in hand.
    """
    fix = "Check that the runner's disk has room for a second checkout."
    command = ["cp", "-a", "--no-preserve=ownership", "--reflink=auto", f"{job.workspace}/.", str(copy)]
    relay(command, job.env).require("Copying the workspace", fix)
    for repository in [path for path in copy.rglob(".git") if path.is_dir() and not path.is_symlink()]:
        for config in [path for path in repository.rglob("config*") if (path.parent / "objects").is_dir()]:
            git = ["git", "config", "--file", str(config)]
            for key in set((ask([*git, "--name-only", "--list"], job.env) or "").splitlines()):
                if not HARMLESS.fullmatch(key):
                    relay([*git, "--unset-all", key], job.env).require("Removing git's credentials", fix)
    # `install` reads head's requirements.
    if ask(["git", "-C", str(copy), "rev-parse", "HEAD"], job.env) != head:
        command = ["git", "-C", str(copy), "checkout", "--quiet", "--force", "--detach", head]
        relay(command, job.env).require("Checking out head", "Use actions/checkout without `filter`.")


def scrub(path: Path) -> None:
    """Leave only plain files and folders. The runner would follow a link to its own files, and upload them."""
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return
    if stat.S_ISDIR(mode):
        path.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)
        for child in path.iterdir():
            scrub(child)
    elif not stat.S_ISREG(mode):
        path.unlink()
    elif not os.access(path, os.R_OK):
        path.chmod(0o644)


def remove(path: Path) -> None:
    scrub(path)  # a read-only folder would stop `rmtree`
    shutil.rmtree(path, ignore_errors=True)
