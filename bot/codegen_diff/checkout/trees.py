"""Write a commit's files to a folder of ours.

The folders are kept in the cache, each with a git index of its own, so the next run writes only the files that differ.
"""

import fcntl
import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from codegen_diff.checkout.git import GitError, Repository, git
from codegen_diff.errors import UsageError

# What the user's configuration could do to a checkout that is not theirs.
_OVERRIDES = (
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustCtime=true",
    "core.hooksPath=/dev/null",
    "submodule.recurse=false",
    "checkout.workers=0",
)


@dataclass(frozen=True)
class Slot:
    """A folder that this process alone may use."""

    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "tree"

    def fill(self, repository: Repository, commit: str) -> list[str]:
        """Make `root` hold exactly `commit`. Returns the submodules that are not there to be had."""
        return self._fill(repository.root, repository.git_dir, commit, "")

    def copy_working_tree(self, repository: Repository) -> list[str]:
        """As `fill`, with the working tree's files, less those that git ignores."""
        absent = self.fill(repository, repository.commit("HEAD"))
        _copy_uncommitted(repository, self.root)
        return absent

    def _fill(self, checkout: Path, git_dir: Path, commit: str, prefix: str) -> list[str]:
        tree = self.root / prefix
        index = self.folder / f"index-{hashlib.sha256(os.fsencode(prefix)).hexdigest()[:16]}"

        def run(*arguments: str, allowed: tuple[int, ...] = (0,)) -> str:
            overrides = [word for override in _OVERRIDES for word in ("-c", override)]
            env = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(index)}
            return git(*overrides, *arguments, cwd=tree, env=env, allowed=allowed)

        tree.mkdir(parents=True, exist_ok=True)
        try:
            run("read-tree", "--reset", "-u", commit)
        except GitError:  # A run that was killed can leave a lock or a torn index.
            for leftover in (index, index.with_suffix(".lock")):
                leftover.unlink(missing_ok=True)
            run("read-tree", "--reset", "-u", commit)
        run("clean", "-ffdxq")
        if not (tree / ".gitmodules").is_file():
            return []

        listed = run("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", allowed=(0, 1))
        names = {path: key[10:-5] for key, _, path in (entry.partition("\n") for entry in listed.split("\0"))}
        absent = []
        for entry in run("ls-files", "-z", "--stage").split("\0"):
            if entry.startswith("160000 "):
                details, _, path = entry.partition("\t")
                pinned, where = details.split()[1], f"{prefix}{path}"
                module = _submodule(checkout / path, git_dir / "modules" / names.get(path, path), pinned, where)
                if module:
                    absent += self._fill(checkout / path, module, pinned, f"{where}/")
                else:
                    shutil.rmtree(tree / path, ignore_errors=True)
                    absent.append(where)
        return absent


@contextmanager
def claim(cache: Path, repository: Repository, side: str) -> Iterator[Slot]:
    name = hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:12]
    for number in itertools.count():
        folder = cache / "checkouts" / f"{name}-{side}{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            folder.touch()
            yield Slot(folder)
            return


def lend(repository: Repository, patterns: tuple[str, ...], roots: list[Path]) -> list[str]:
    """Link the working tree's ignored files that match `patterns` into each of `roots`. Returns those files."""
    anchored = [pattern if "/" in pattern else f"**/{pattern}" for pattern in patterns]
    files = repository.ignored(pattern + tail for pattern in anchored for tail in ("", "/**"))
    for root, file in itertools.product(roots, files):
        target = root / file
        if root != repository.root and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(repository.root / file)
    return files


def add_history(repository: Repository, commit: str, copy: Path) -> None:
    """Make a copy of a side a git checkout at `commit`, for a build that asks git for its version."""
    with tempfile.TemporaryDirectory(dir=copy.parent) as clone:
        git("clone", "-q", "--shared", "--no-checkout", "--", str(repository.root), clone, cwd=copy)
        Path(clone, ".git").rename(copy / ".git")
    # In a shallow clone, or with a commit that no branch holds, the copy goes without.
    git("reset", "-q", commit, "--", cwd=copy, allowed=(0, 128))


def _submodule(checkout: Path, stored: Path, commit: str, path: str) -> Path | None:
    """The git folder of a submodule, or None if it was never initialised."""
    git_dir = Repository.find(checkout).git_dir if (checkout / ".git").exists() else stored
    if not git_dir.is_dir():
        return None
    try:
        git("cat-file", "-e", commit, cwd=git_dir, env={"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(git_dir)})
    except GitError:
        raise UsageError(
            f"The submodule {path} lacks commit {commit[:12]}, which one side needs.",
            f"Fetch it: `git -C {path} fetch origin {commit}`.",
        ) from None
    return git_dir


def _copy_uncommitted(repository: Repository, root: Path) -> None:
    for path in repository.uncommitted():
        source, target = repository.root / path, root / path
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        else:
            target.unlink(missing_ok=True)
        if (source / ".git").exists():
            shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        elif source.is_file() or source.is_symlink():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target, follow_symlinks=False)
