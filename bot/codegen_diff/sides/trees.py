"""Write a commit's files to a folder of ours.

The folders are kept in the cache, each with a git index of its own, so the next run writes only the files that differ.
"""

import fcntl
import hashlib
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.sides import history, lfs
from codegen_diff.sides.git import GitError, Repository, git

# These undo what the user's configuration could do to our checkouts.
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
_LINK, _SUBMODULE = "120000", "160000"


@dataclass(frozen=True)
class Slot:
    """A folder that this process alone may use."""

    folder: Path
    checkout: Path
    """The user's own checkout."""

    @property
    def root(self) -> Path:
        """The root has the name of the user's checkout, since a project can see that name."""
        return self.folder / "tree" / self.checkout.name

    def fill(self, repository: Repository, commit: str) -> list[str]:
        """Make `root` hold exactly `commit`. Return the submodules that were never initialised."""
        return self._fill(repository.root, repository.git_dir, commit, "")

    def copy_working_tree(self, repository: Repository) -> list[str]:
        """Make `root` hold the working tree's files, except those that git ignores. Return what `fill` does."""
        absent = self.fill(repository, repository.commit("HEAD"))
        for path in repository.uncommitted():
            _copy(repository.root / path, self.root / path)
            self.repoint(Path(path))
        return absent

    def _fill(self, checkout: Path, git_dir: Path, commit: str, prefix: str) -> list[str]:
        tree = self.root / prefix
        index = self.folder / f"index-{hashlib.sha256(os.fsencode(prefix)).hexdigest()[:16]}"

        def run(*arguments: str, allowed: tuple[int, ...] = (0,), config: tuple[str, ...] = ()) -> str:
            overrides = [word for override in (*_OVERRIDES, *config) for word in ("-c", override)]
            env = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(index)}
            return git(*overrides, *arguments, cwd=tree, env=env, allowed=allowed)

        tree.mkdir(parents=True, exist_ok=True)
        try:
            run("read-tree", "--reset", "-u", commit)
        except GitError:  # A run that was killed can leave a lock or a torn index, and Git LFS may be out of reach.
            for leftover in (index, index.with_suffix(".lock")):
                leftover.unlink(missing_ok=True)
            try:
                run("read-tree", "--reset", "-u", commit, config=lfs.WITHOUT_FILTER)
            except GitError:
                _require_objects(run("rev-list", "--objects", "--no-walk", "--missing=print", commit), checkout, commit)
                raise
        run("clean", "-ffdxq")
        common_dir = Path(run("rev-parse", "--git-common-dir").removesuffix("\n"))
        history.add(tree, common_dir, commit, index)
        for path in run("ls-files", "-z", "--", ":(attr:filter=lfs)").split("\0")[:-1]:
            lfs.fill(tree / path, common_dir)
        entries = [entry.split(maxsplit=2) for entry in run("ls-files", "-z", "--stage").split("\0")[:-1]]
        for mode, _, rest in entries:
            if mode == _LINK:
                self.repoint(Path(prefix, rest.partition("\t")[2]))
        if not (tree / ".gitmodules").is_file():
            return []

        listed = run("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", allowed=(0, 1))
        names = {path: key[10:-5] for key, _, path in (entry.partition("\n") for entry in listed.split("\0"))}
        absent = []
        for mode, pinned, rest in entries:
            if mode == _SUBMODULE:
                path = rest.partition("\t")[2]
                where = f"{prefix}{path}"
                module = _submodule(checkout / path, git_dir / "modules" / names.get(path, path), pinned, where)
                if module:
                    absent += self._fill(checkout / path, module, pinned, f"{where}/")
                else:
                    shutil.rmtree(tree / path, ignore_errors=True)
                    absent.append(where)
        return absent

    def repoint(self, path: Path) -> None:
        """Make a link that leaves the side mean here what it means in the user's checkout.

        It leads to the side's own copy of a file of the checkout, and otherwise to the same file as from there.
        """
        link = self.root / path
        if not link.is_symlink() or not os.path.normpath(path.parent / link.readlink()).startswith(("/", "..")):
            return
        target = Path(os.path.normpath(self.checkout / path.parent / link.readlink()))
        target = Path(os.path.realpath(target.parent), target.name)
        if target.is_relative_to(self.checkout):
            own = self.root / target.relative_to(self.checkout)
            target = own if os.path.lexists(own) else target
        link.unlink()
        link.symlink_to(target)


@contextmanager
def claim(cache: Path, repository: Repository, side: str) -> Iterator[Slot]:
    name = hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:16]
    for number in itertools.count():
        folder = cache / "checkouts" / f"{name}-{side}{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            folder.touch()
            yield Slot(folder, repository.root)
            return


def link_build_outputs(repository: Repository, patterns: tuple[str, ...], roots: list[Path]) -> list[str]:
    """Link the working tree's ignored files that match `patterns` into each of `roots`. Return those files."""
    anchored = [pattern if "/" in pattern else f"**/{pattern}" for pattern in patterns]
    files = repository.ignored(pattern + tail for pattern in anchored for tail in ("", "/**"))
    for root, file in itertools.product(roots, files):
        target = root / file
        if root != repository.root and not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.symlink_to(repository.root / file)
    return files


def _submodule(checkout: Path, stored: Path, commit: str, path: str) -> Path | None:
    """Return the git folder of a submodule, or None if it was never initialised."""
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


def _require_objects(listed: str, checkout: Path, commit: str) -> None:
    """Refuse a partial clone. `listed` holds the commit's objects, with a `?` before each that is missing."""
    if missing := sum(line.startswith("?") for line in listed.splitlines()):
        raise UsageError(
            f"{checkout} lacks the content of {missing} of the files and folders of commit {commit[:12]}, and git "
            "could not fetch it. A clone that was made with --filter, or with `sparse-checkout`, holds only a part.",
            f"Fetch it where the remote can be reached: `git fetch --refetch --no-filter origin {commit}`.",
        )


def remove(path: Path) -> None:
    """Remove whatever is at `path`. Of a link, that is the link itself."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    remove(target)
    if (source / ".git").exists():
        shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    elif source.is_file() or source.is_symlink():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target, follow_symlinks=False)
