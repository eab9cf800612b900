"""`codegen-diff publish`: a finished comparison becomes a job summary, annotations, a comment and a status."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from codegen_diff import gate
from codegen_diff.errors import UsageError
from codegen_diff.github import runner
from codegen_diff.github.annotations import annotations
from codegen_diff.github.api import Forbidden, Rejected
from codegen_diff.github.client import Client, Pull, State, connect
from codegen_diff.github.event import GATE, Branch, Destination, read_event, repository_url, route
from codegen_diff.github.result import Failure, read_result
from codegen_diff.github.thread import Standing, Thread
from codegen_diff.render.comment import render
from codegen_diff.render.summary import LABEL, headline
from codegen_diff.render.text import plain, visible
from codegen_diff.report.schema import Report, SideInfo

ACTIONS_BOT = "github-actions[bot]"
# The limits are in bytes, and leave room for the marker and the note on the label.
COMMENT_LIMIT = 64_000
SHORT_COMMENT_LIMIT = 8_000
SUMMARY_LIMIT = 1_000_000
ROUNDS = 4
"""How often a result is posted anew because the pull request changed while it was being posted."""


def publish(folder: Path, env: Mapping[str, str], client: Client | None = None) -> int:
    """Return 0 if the gate passed or the change is accepted, else 1. Raise once a failure has been posted."""
    try:
        target = route(env, read_event(env))
        if client is None:
            if not env.get("GITHUB_TOKEN"):
                raise UsageError("GITHUB_TOKEN is not set.", "Set it to `${{ github.token }}` for this step.")
            api = connect(env.get("GITHUB_API_URL", "https://api.github.com"), env["GITHUB_TOKEN"])
            client = Client(api, env["GITHUB_REPOSITORY"])
        return Publication(client, env, target, read_result(folder, target.conclusion)).run()
    except UsageError as error:
        # The message may quote the report, and is bound for the runner's log.
        raise UsageError(plain(error.cause), plain(error.fix)) from error


@dataclass
class Publication:
    """One result on its way to GitHub. Each step is tried whatever became of those before it."""

    client: Client
    env: Mapping[str, str]
    target: Destination
    result: Report | Failure
    commit: str | None = None
    """The commit that gets the status."""
    compared: str | None = None
    """The commit that the report's line numbers refer to: `commit`, or GitHub's trial merge of it."""
    author: str = ACTIONS_BOT
    pulls: list[Pull] | None = None
    """The pull requests that the result is about, as they were when `standings` was worked out."""
    standings: dict[int, Standing] = field(default_factory=dict)
    base_branches: dict[int, str | None] = field(default_factory=dict)
    """The branch that each pull request was compared with."""
    accepted_by: str | None = None
    state: State | None = None
    """The last status that was set."""
    errors: list[UsageError] = field(default_factory=list)

    @property
    def report(self) -> Report | None:
        return self.result if isinstance(self.result, Report) else None

    @property
    def passed(self) -> bool:
        return self.report is not None and (self.report.verdict != "failed" or bool(self.accepted_by))

    def run(self) -> int:
        self.commit = self.compared = self.target.commit
        if self.target.conclusion == "action_required":
            self._set_status("pending", "Waiting for a maintainer to approve the run")
            return 0
        try:
            self._post()
        except BaseException:  # This includes the signal of a cancelled job.
            with self._step():
                self._set_status("failure", "Publishing was cut short. Run the job again.")
            raise
        self._tell_runner()
        if isinstance(self.result, Failure):
            raise UsageError(self.result.cause, self.result.fix)
        if faults := [error for error in self.errors if not isinstance(error, Forbidden)]:
            raise faults[-1]
        return 0 if self.passed else 1

    def _post(self) -> None:
        try:
            self.client.retry("find out which commit was compared", self._find_commits)
        except UsageError as error:
            self._fail(error.cause, error.fix)
        with self._step():
            # Should we die now, an earlier green does not stand.
            self.author = self._set_status("pending", "Publishing the result") or self.author
        for _ in range(ROUNDS):
            with self._step():
                try:
                    self.client.retry("write the comment", partial(self._comment, COMMENT_LIMIT))
                except Rejected:
                    self.client.retry("write the comment", partial(self._comment, SHORT_COMMENT_LIMIT))
            # GitHub has no conditional write. So look before a green, which may merge at once, and again after it.
            if self._is_current():
                self._conclude()
                if not self.passed or (self._is_current() and self.passed):
                    break
        else:
            self._fail("The pull request kept changing while its result was being posted.", "Run the job again.")
            self._conclude()
        for number, standing in self.standings.items():
            if standing.refusal and not self.target.queued:
                with suppress(UsageError):  # Removing it is only a courtesy, so that it can be added again.
                    self.client.retry("remove the label", partial(self.client.remove_label, number, LABEL))

    @contextmanager
    def _step(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.errors.append(error)

    def _fail(self, cause: str, fix: str) -> None:
        """Post this in place of the report. An earlier failure stands."""
        if self.report:
            self.result, self.accepted_by = Failure(visible(cause), fix), None

    def _find_commits(self) -> None:
        """Check that the report is about the commit that would get the status."""
        target, report = self.target, self.report
        head = target.commit or (self.client.pull(target.pull).head.sha if isinstance(target.pull, int) else None)
        if not head or not report:
            self.commit = self.compared = head
        elif self._stands_for(report.head, head):
            self.commit, self.compared = head, report.head.commit
        else:
            named = (report.head.commit or "")[:7] or "no commit"
            cause = f"The report is about {named}{' with uncommitted edits' * report.head.dirty}, not about {head[:7]}."
            if target.name == GATE and target.commit:
                self._fail(
                    cause, "Compare that commit or GitHub's trial merge of it: `codegen-diff compare BASE HEAD`."
                )
            else:  # A manual run that a push overtook, or a comparison of two refs of the user's choice.
                print(plain(f"{cause} So only the job summary has the result."))
                self.commit = self.compared = None

    def _stands_for(self, side: SideInfo, head: str) -> bool:
        """Tell whether `side` is the commit `head`, or a pull request's trial merge of it."""
        if side.dirty or not side.commit:
            return False
        if side.commit in (head, self.target.trial_merge):
            return True
        may_be_merge = self.target.is_pull_head and re.fullmatch("[0-9a-f]{40,64}", side.commit)
        return bool(may_be_merge) and self.client.parents(side.commit)[1:] == [head]

    def _read_pulls(self) -> list[Pull]:
        """Return the pull requests that `commit` now stands for, with no label but ours."""
        which = self.target.pull
        if not which or not self.commit:
            return []
        pulls = self.client.pulls_from(which) if isinstance(which, Branch) else [self.client.pull(which)]
        pulls = [pull.with_only(LABEL) for pull in pulls if self.target.queued or pull.head.sha == self.commit]
        # One branch may be proposed to several bases, and each of those pull requests has a run of its own.
        base = self.report and self.report.base.commit
        own = [pull for pull in pulls if pull.merge_commit_sha == self.compared or (base and pull.base.sha == base)]
        return own or pulls

    def _is_current(self) -> bool:
        """Tell whether the pull request is as it was last read. If GitHub does not say, no acceptance holds."""
        with self._step():
            if self.pulls:
                return self.client.retry("read the pull request", self._read_pulls) == self.pulls
            return True
        self.accepted_by = None
        return True

    def _comment(self, limit: int) -> None:
        """Write the comments. This reads everything afresh, as it may run again after a long wait."""
        self.pulls = self.accepted_by = None
        pulls = self._read_pulls()
        if self.target.pull and self.commit and not pulls:
            print("The pull request has moved on or closed since this comparison, so its comment is left alone.")
        self._require_same_base(pulls)
        self.pulls = pulls
        report = self.report if self.target.name == GATE else None
        threads = {pull.number: Thread(self.client, pull, self.target.name, self.author) for pull in pulls}
        self.standings = {
            number: thread.standing(report, self.standings.get(number, Standing()))
            for number, thread in threads.items()
        }
        # Pull requests with one head share its status, so each of them must accept the diff.
        accepters = [standing.accepted_by for standing in self.standings.values()]
        self.accepted_by = accepters[0] if accepters and all(accepters) else None
        for number, thread in () if self.target.queued else threads.items():
            standing = self.standings[number]
            thread.write(self._markdown(limit, [standing]), standing.shown, create=self._is_news())

    def _require_same_base(self, pulls: list[Pull]) -> None:
        for pull in pulls:
            before = self.base_branches.setdefault(pull.number, self.target.base_branch or pull.base.ref)
            if pull.base.ref and pull.base.ref != before:
                cause = f"The pull request's base changed from {before} to {pull.base.ref} after this run began."
                self._fail(cause, "Push to the pull request, or close and reopen it, to compare it with the new base.")

    def _conclude(self) -> None:
        conclude = partial(self._set_status, "success" if self.passed else "failure", self._headline())
        with self._step():
            try:
                conclude()
            except UsageError:
                if not self.state:
                    raise
                conclude()  # The token has set a status that must not stay, so even a refusal is retried.

    def _is_news(self) -> bool:
        """Tell whether the result deserves a first comment. A manual run's always does, as someone is waiting."""
        return self.report is None or self.target.name != GATE or gate.is_news(self.report)

    def _set_status(self, state: State, description: str) -> str | None:
        if not self.commit:
            return None
        send = partial(self.client.set_status, self.commit, self.target.name, state, description, self.target.run_url)
        author = self.client.retry("set the status", send)
        self.state = state
        return author

    def _headline(self) -> str:
        if isinstance(self.result, Failure):
            return self.result.cause
        accepted = f"Accepted by {self.accepted_by}: " if self.accepted_by else ""
        return accepted + headline(self.result)

    def _markdown(self, limit: int, standings: Iterable[Standing]) -> str:
        report = self.result
        if isinstance(report, Failure):
            return report.markdown(self.target.run_url)
        if self.target.pull and self.commit:
            # Reviewers know the commit that was pushed, not its trial merge.
            report = replace(report, head=replace(report.head, ref=self.compared or "", commit=self.commit))
        text = render(
            report,
            limit=limit,
            report_url=self.env.get("CODEGEN_DIFF_REPORT_URL") or self.target.run_url,
            source_url=f"{repository_url(self.env)}/blob/{self.compared}" if self.compared else None,
            accepted_by=self.accepted_by,
        )
        for refusal in dict.fromkeys(standing.refusal for standing in standings if standing.refusal):
            text += f"\nThe label `{LABEL}` does not count, and must be added again: {refusal}.\n"
        return text

    def _tell_runner(self) -> None:
        runner.add_summary(self.env, self._markdown(SUMMARY_LIMIT, self.standings.values()))
        for command in annotations(self.report) if self.report else []:
            print(command)
        if refusals := [error for error in self.errors if isinstance(error, Forbidden)]:
            forks = "A fork's or Dependabot's token is always read-only: publish those from `workflow_run`."
            print(runner.annotation("warning", f"{refusals[0]}\n{forks}\nThe job summary has the result."))
        verdict = "failed"
        if self.report and self.passed:
            verdict = "changed" if self.accepted_by else self.report.verdict
        runner.set_outputs(self.env, {"verdict": verdict})
        print(plain(f"codegen-diff: {self._headline()}"))
