"""The folders that code under test may write: making them, and making them safe again afterwards."""

import re
import subprocess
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
        env = {**job.env, "GIT_LFS_SKIP_SMUDGE": "1"}  # the copy has no remote
        relay(command, env).require("Checking out head", "Use actions/checkout without `filter`.")


def scrub(path: Path) -> None:
    """Leave only plain files and folders. The runner would follow a link to its own files, and upload them."""
    if path.is_symlink():
        path.unlink()
    elif path.exists():
        _unlock(path)
        subprocess.run(["find", path, "!", "-type", "f", "!", "-type", "d", "-delete"], check=True)


def remove(path: Path) -> None:
    if path.exists():
        _unlock(path)
        subprocess.run(["rm", "-rf", path], check=False)


def _unlock(path: Path) -> None:
    # Unlike Python's, these programs cope with folders nested to any depth.
    subprocess.run(["chmod", "-R", "u+rwX", path], check=False)
