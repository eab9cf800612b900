"""The folders that code under test may write: making them, and making them safe again afterwards."""

import fcntl
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from launcher.job import ActionJob
from launcher.process import ask, relay

# All that git needs to read a repository. Credentials hide under many other keys.
HARMLESS = re.compile(r"core\.(repositoryformatversion|bare|worktree|filemode|symlinks|sparse.*)|extensions\..*")


def copy_workspace(job: ActionJob, head: str, copy: Path) -> None:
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
    # `install` reads head's requirements, and may build any of its files.
    git, env = ["git", "-C", str(copy)], {**job.env, "GIT_LFS_SKIP_SMUDGE": "1"}  # the copy has no remote
    fix = "Check that the runner's disk has room for all of head's files."
    if ask([*git, "rev-parse", "HEAD"], env) != head:
        relay([*git, "checkout", "--quiet", "--force", "--detach", head], env).require("Checking out head", fix)
    if ask([*git, "config", "--bool", "core.sparseCheckout"], env) == "true":
        relay([*git, "sparse-checkout", "disable"], env).require("Checking out head", fix)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other jobs away from `path`, since runners may share a tool cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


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
