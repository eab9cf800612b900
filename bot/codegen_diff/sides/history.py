"""Make a side's folder a git checkout, for a project that asks git for its version or for its root."""

import os
import shutil
from pathlib import Path

from codegen_diff.sides.git import git

_CONFIG = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {}\n"
_SHA256_DIGITS = 64


def add(tree: Path, common_dir: Path, commit: str, index: Path) -> None:
    """Give `tree` a `.git` at `commit`, which borrows the objects in `common_dir` and has a copy of its refs.

    Nothing done in `tree` can reach the user's repository. Its configuration, which may hold a token, stays out.
    """
    env = {"GIT_DIR": str(common_dir), "GIT_WORK_TREE": str(tree)}
    kinds = ("refs/heads", "refs/remotes", "refs/tags")
    files = {
        "HEAD": f"{commit}\n",
        "config": _CONFIG.format("sha256" if len(commit) == _SHA256_DIGITS else "sha1"),
        "packed-refs": git("for-each-ref", "--format=%(objectname) %(refname)", *kinds, cwd=tree, env=env),
        "objects/info/alternates": f"{common_dir}/objects\n",
    }
    folder = tree / ".git"
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("refs", "objects/info"):
        (folder / name).mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(os.fsencode(text))
    shutil.copy2(index, folder / "index")
    if (common_dir / "shallow").is_file():
        shutil.copyfile(common_dir / "shallow", folder / "shallow")
