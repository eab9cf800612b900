"""Completing a partial checkout while the token is at hand."""

import re

from codegen_diff.errors import UsageError
from codegen_diff.github import runner
from launcher.commits import Checkout
from launcher.job import ActionJob
from launcher.process import ask, relay

LFS_UNASKED_BYTES = 100 << 20
"""Up to this size, Git LFS files are fetched even if the checkout did not ask for them."""
_FIX = "Check the token's `contents: read`, or use actions/checkout without `filter`, `sparse-checkout` and `lfs`."


def complete(job: ActionJob, commits: list[str]) -> None:
    """Fetches every file of `commits` that the checkout lacks."""
    git = Checkout(job)
    _fetch_missing(git, commits)
    _fetch_lfs(git, commits)


def _fetch_missing(git: Checkout, commits: list[str]) -> None:
    """A sparse checkout lacks blobs too, since actions/checkout gives it `--filter=blob:none`."""
    before: list[str] = []
    while missing := _missing(git, commits):  # a tree that arrives shows which blobs are missing
        if missing == before:
            raise UsageError(f"The checkout lacks {len(missing)} objects, and the server did not send them.", _FIX)
        fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--filter=blob:none", "--stdin", "origin"]
        wanted = git.job.folder / "wanted"
        wanted.write_text("".join(f"{name}\n" for name in missing))
        command = git.command("-c", "fetch.negotiationAlgorithm=noop", *fetch)
        relay(command, git.authorised(), stdin=wanted).require("Fetching the files that the checkout left out", _FIX)
        before = missing


def _missing(git: Checkout, commits: list[str]) -> list[str]:
    listed = git.ask("rev-list", "--objects", "--no-object-names", "--missing=print", "--no-walk", *commits)
    return re.findall(r"^\?(\w+)$", listed or "", re.MULTILINE)


def _fetch_lfs(git: Checkout, commits: list[str]) -> None:
    """`lfs: true` fetches only the files of the commit that is checked out."""
    if not git.ask("grep", "-l", "filter=lfs", *commits, "--", ":(glob)**/.gitattributes"):
        return
    pointers = git.ask("grep", "-hI", "-A1", "-E", "^oid sha256:[0-9a-f]{64}$", *commits, "--") or ""
    size = sum(map(int, dict(re.findall(r"^oid (\S+)\nsize ([0-9]{1,20})$", pointers, re.MULTILINE)).values()))
    asked = any(path.is_file() for path in (git.job.workspace / ".git/lfs/objects").rglob("*"))
    if not ask(["git-lfs", "version"], git.job.env):
        reason = "git-lfs is not installed on the runner"
    elif size > LFS_UNASKED_BYTES and not asked:
        reason = f"they hold {size >> 20} MB. If a case reads one, give actions/checkout `lfs: true`"
    else:
        fetched = relay(git.command("lfs", "fetch", "origin", *commits), git.authorised())
        if asked:
            fetched.require("Fetching the Git LFS files", _FIX)
        if not fetched.status:
            return
        reason = "they could not be fetched"
    print(runner.annotation("notice", f"Git LFS files are left as pointers, since {reason}."))
