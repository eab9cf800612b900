"""Which two commits an event compares, and getting them into a checkout that is usually shallow."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from codegen_diff.errors import UsageError
from codegen_diff.github.event import dispatched_pull
from launcher.job import ActionJob
from launcher.process import ask, relay


def choose(job: ActionJob) -> tuple[str, str]:
    """Base and head. Inputs win over the event."""
    git = Checkout(job)
    if not (job.workspace / ".git").is_dir() or not git.find("HEAD"):
        raise UsageError("The workspace holds no git repository.", "Run actions/checkout before codegen-diff.")
    if job.input("head"):
        head = git.resolve(job.input("head"))
    elif job.event == "workflow_dispatch" and (number := dispatched_pull(job.payload)):
        head = git.fetch(f"refs/pull/{number}/merge", "Check that the pull request is open and has no conflicts.")
    else:
        head = git.resolve(job.env["GITHUB_SHA"])
        if "base" in (job.payload.get("changes") or {}) and not job.input("base"):
            head = _merge_into_new_base(git, job.payload["pull_request"], head)
    return git.resolve(job.input("base")) if job.input("base") else _base(job, git, head), head


def _merge_into_new_base(git: "Checkout", pull: dict[str, Any], head: str) -> str:
    """When a pull request's base is changed, the event can still name the trial merge into the old base."""
    fix = "Push to the pull request, or close and reopen it."
    tips = [pull["base"].get("sha"), git.fetch(f"refs/heads/{pull['base']['ref']}", fix)]
    current = [[tip, pull["head"]["sha"]] for tip in tips]
    if head == pull["head"]["sha"] or git.parents(head) in current:
        return head
    head = git.fetch(f"refs/pull/{int(pull['number'])}/merge", fix)
    if git.parents(head) not in current:
        raise UsageError(f"GitHub has not yet merged this commit into its new base, {pull['base']['ref']}.", fix)
    return head


def _base(job: ActionJob, git: "Checkout", head: str) -> str:
    pull = job.payload.get("pull_request")
    if not job.input("head"):
        if job.event == "merge_group":
            return git.resolve(job.payload["merge_group"]["base_sha"])
        # The base of a trial merge is its first parent. The event's `base.sha` can lag behind that.
        trial_merge = head != pull["head"]["sha"] if pull else dispatched_pull(job.payload)
        on_default = job.event == "push" and job.env.get("GITHUB_REF") == f"refs/heads/{job.default_branch}"
        if trial_merge or on_default:
            before = str(job.payload.get("before", "")) if on_default and not job.payload.get("forced") else ""
            return git.resolve(before if before.strip("0") else [*git.parents(head), head][0])
    return git.merge_base(pull["base"]["ref"] if pull else job.default_branch, head)


@dataclass(frozen=True)
class Checkout:
    """The workspace's repository. It gains objects, and nothing else changes."""

    job: ActionJob

    def find(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def resolve(self, ref: str) -> str:
        if found := self.find(ref):
            return found
        # A name, then any steps back from it. With a colon, `fetch` would write to a local ref.
        parts = re.fullmatch(r"([^\s:~^+*][^\s:~^*]*)([~^][~^0-9]*)?", ref)
        unknown = UsageError(f"There is no commit {ref!r}.", "Name a branch, a tag or a commit of this repository.")
        if not parts:
            raise unknown
        name, steps = parts[1].removeprefix("origin/"), parts[2] or ""
        start = self.find(name) or self._fetch(name)
        if start and steps:
            self._fetch(start, history=True)
        elif not start and re.fullmatch("[0-9a-f]{4,39}", name):  # a server takes no abbreviation
            self._fetch("refs/heads/*:refs/codegen-diff/*", history=True)
        if found := self.find((start or name) + steps):
            return found
        raise unknown

    def fetch(self, ref: str, fix: str, *, history: bool = False) -> str:
        if found := self._fetch(ref, history=history):
            return found
        raise UsageError(f"Cannot fetch {ref}.", fix)

    def parents(self, commit: str) -> list[str]:
        # Unlike `rev-parse`, the object itself names its parents in a shallow clone too.
        header = (self.ask("cat-file", "commit", commit) or "").partition("\n\n")[0]
        return re.findall(r"^parent (\w+)$", header, re.MULTILINE)

    def merge_base(self, branch: str, head: str) -> str:
        fix = "Give the `base` input."
        tip = self.fetch(f"refs/heads/{branch}", fix, history=True)
        if self._is_shallow():
            self._fetch(head, history=True)
        if found := self.ask("merge-base", tip, head):
            return found
        raise UsageError(f"{head[:7]} shares no history with {branch}.", fix)

    def _fetch(self, ref: str, *, history: bool = False) -> str | None:
        # `--depth` would cut a full clone short.
        depth = ["--unshallow" if history else "--depth=1"] if self._is_shallow() else []
        command = self.command("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *depth, "origin", "--", ref)
        return None if relay(command, self.authorised()).status else self.find("FETCH_HEAD")

    def authorised(self) -> dict[str, str]:
        """The token goes in the environment of `git fetch`, and never into a file."""
        env = {**self.job.env, **self.job.git_env, "GIT_TERMINAL_PROMPT": "0"}
        if token := env.get("GITHUB_TOKEN"):
            credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            first = int(env.get("GIT_CONFIG_COUNT", 0))
            # The empty value drops any header that actions/checkout left, as GitHub refuses two.
            for index, value in enumerate(("", f"AUTHORIZATION: basic {credentials}"), first):
                env[f"GIT_CONFIG_KEY_{index}"] = f"http.{env['GITHUB_SERVER_URL']}/.extraheader"
                env[f"GIT_CONFIG_VALUE_{index}"] = value
            env["GIT_CONFIG_COUNT"] = str(first + 2)
        return env

    def _is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def ask(self, *arguments: str, allowed: Sequence[int] = (0,)) -> str | None:
        # A partial clone would fetch a commit that it lacks with all of its history, and without the token.
        env = {**self.job.env, **self.job.git_env, "GIT_NO_LAZY_FETCH": "1"}
        return ask(self.command(*arguments), env, allowed)

    def command(self, *arguments: str) -> list[str]:
        return ["git", "-C", str(self.job.workspace), *arguments]
