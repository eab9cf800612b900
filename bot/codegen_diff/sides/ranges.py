"""List the commits of a range, for `log`."""

from dataclasses import dataclass

from codegen_diff.errors import UsageError
from codegen_diff.sides.git import GitError, Repository

MAX_COMMITS = 500
_EXAMPLE = "as in `codegen-diff log v1.0..main` or `codegen-diff log HEAD~20..`"


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str | None
    """The first parent. It is None for a first commit, and at the end of a shallow clone."""
    subject: str


def commits(repository: Repository, revisions: str) -> list[Commit]:
    """Return the commits that `git log` lists for a range, with each after its parents."""
    flags = f"-z --reverse --topo-order --no-show-signature --encoding=UTF-8 --max-count={MAX_COMMITS + 1}".split()
    try:
        listed = repository.git("log", *flags, "--format=%H%n%P%n%s", "--end-of-options", revisions, "--")
    except GitError:
        for end in filter(None, revisions.replace("...", "..").split("..")):
            repository.commit(end)  # This names the end that is wrong.
        raise UsageError(f"{revisions!r} is not a range of commits.", f"Give OLD..NEW, {_EXAMPLE}.") from None
    entries = [entry.split("\n", 2) for entry in listed.split("\0") if entry]
    if not entries:
        raise UsageError(f"The range {revisions!r} holds no commit.", f"Name the older commit first, {_EXAMPLE}.")
    if len(entries) > MAX_COMMITS:
        raise UsageError(
            f"The range {revisions!r} holds more than {MAX_COMMITS} commits, which is the limit.",
            f"Give a shorter one, {_EXAMPLE}. To find one commit among many, use `bisect --current-fixtures`.",
        )
    return [Commit(commit, parents.partition(" ")[0] or None, subject) for commit, parents, subject in entries]
