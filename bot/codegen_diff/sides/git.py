"""Ask a repository about its commits."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from codegen_diff.errors import UsageError

# A git hook sets these, and they would point our commands at the user's index.
_LOCAL = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")
_DEFAULT_BRANCHES = ("origin/HEAD", "main", "master", "origin/main", "origin/master")
_DEEPEN = "This clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."


class GitError(UsageError):
    """A git command failed."""


def git(
    *arguments: str, cwd: Path, env: Mapping[str, str] = {}, allowed: tuple[int, ...] = (0,), stdin: str = ""
) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCAL}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=cwd,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **env},
            input=os.fsencode(stdin),
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise UsageError("git is not installed, or not on PATH.", "Install git.") from None
    if done.returncode not in allowed:
        said = done.stderr.decode(errors="replace").strip()[-1000:]
        raise GitError(f"git failed: {said}", "Mend what git reports, and run the command again.")
    return os.fsdecode(done.stdout)


@dataclass(frozen=True)
class Repository:
    root: Path
    git_dir: Path

    @staticmethod
    def find(folder: Path) -> "Repository":
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.", "Give --repo the path of a git checkout.")
        try:
            root, git_dir = git("rev-parse", "--show-toplevel", "--absolute-git-dir", cwd=folder).splitlines()
        except GitError as error:
            if "not a git repository" not in error.cause and "work tree" not in error.cause:
                raise
            raise GitError(
                f"{folder.resolve()} is not in a git repository's working tree.",
                "Run this from your project's checkout, or name it with --repo.",
            ) from None
        return Repository(Path(root).resolve(), Path(git_dir))

    def git(self, *arguments: str, allowed: tuple[int, ...] = (0,)) -> str:
        return git(*arguments, cwd=self.root, allowed=allowed)

    def lookup(self, ref: str) -> str | None:
        found = self.git("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}", allowed=(0, 1, 128))
        return found.strip() if found.strip().isalnum() else None

    def commit(self, ref: str) -> str:
        if found := self.lookup(ref):
            return found
        if ".." in ref:
            fix = "Give base and head as two arguments."
        elif self.lookup(f"origin/{ref}"):
            fix = f"Did you mean 'origin/{ref}'?"
        else:
            fix = f"Check the spelling, or fetch it. {_DEEPEN if self._is_shallow() else ''}".strip()
        raise UsageError(f"{self.root} has no commit named {ref!r}.", fix)

    def merge_base(self) -> tuple[str, str]:
        """Return the default branch, and the commit at which HEAD left it."""
        if not self.lookup("HEAD"):
            raise UsageError(f"{self.root} has no commit yet.", "Commit once, or run `codegen-diff check`.")
        branch = next(filter(self.lookup, _DEFAULT_BRANCHES), None)
        if branch is None:
            raise UsageError(
                "There is no default branch to compare with: no origin/HEAD, main or master.",
                "Fetch it, or name the base, as in `codegen-diff compare develop`.",
            )
        commit = self.git("merge-base", branch, "HEAD", allowed=(0, 1)).strip()
        if not commit:
            fix = _DEEPEN if self._is_shallow() else f"Name the base, as in `codegen-diff compare {branch}`."
            raise UsageError(f"HEAD and {branch} have no commit in common here.", fix)
        return branch, commit

    def uncommitted(self) -> list[str]:
        """List the paths in the working tree that differ from HEAD, untracked ones included."""
        entries = self.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
        # A virtual environment that nobody told git to ignore is still no part of the project.
        return [entry[3:] for entry in entries if entry and not (entry[0] == "?" and "/site-packages/" in entry)]

    def ignored(self, patterns: Iterable[str]) -> list[str]:
        """List the working tree's ignored files that match `patterns`, outside any virtual environment."""
        specs = [f":(glob){pattern}" for pattern in patterns]
        listed = self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *specs)
        return [file for file in listed.split("\0") if file and "/site-packages/" not in file]

    def ignored_among(self, paths: Iterable[str]) -> list[str]:
        """Return those of the working tree's files at `paths` that git ignores, asking submodules about their own."""
        by_repository = defaultdict(list)
        for path in sorted(paths):
            folders = (self.root / path).parents
            by_repository[next(folder for folder in folders if (folder / ".git").exists())].append(self.root / path)
        listed = (
            git("check-ignore", "-z", "--stdin", cwd=root, allowed=(0, 1), stdin="\0".join(map(str, files)))
            for root, files in by_repository.items()
        )
        return [file.removeprefix(f"{self.root}/") for files in listed for file in files.split("\0") if file]

    def is_sparse(self) -> bool:
        return self.git("config", "--bool", "core.sparseCheckout", allowed=(0, 1)).strip() == "true"

    def _is_shallow(self) -> bool:
        return self.git("rev-parse", "--is-shallow-repository").strip() == "true"
