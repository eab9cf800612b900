"""`codegen-diff publish`: a finished comparison becomes a job summary, annotations, a comment and a status."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from codegen_diff import gate
from codegen_diff.errors import UsageError
from codegen_diff.github import runner
from codegen_diff.github.annotations import annotations
from codegen_diff.github.client import Client, Forbidden, Pull, Rejected, connect
from codegen_diff.github.event import GATE, Branch, Target, read_event, repository_url, route
from codegen_diff.github.result import Failure, read_result
from codegen_diff.github.thread import Standing, Thread
from codegen_diff.render.comment import render
from codegen_diff.render.summary import LABEL, headline
from codegen_diff.render.text import plain
from codegen_diff.report.schema import Report

ACTIONS_BOT = "github-actions[bot]"
# In bytes, with room for the marker and the note on the label.
COMMENT_LIMIT = 64_000
SHORT_COMMENT_LIMIT = 8_000
SUMMARY_LIMIT = 1_000_000


def publish(folder: Path, env: Mapping[str, str], client: Client | None = None) -> int:
    """Returns 0 if the gate passed or the change is accepted, else 1. Raises once a failure has been posted."""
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
    target: Target
    result: Report | Failure
    commit: str | None = None
    """Gets the status."""
    compared: str | None = None
    """The commit that the report's line numbers refer to: `commit`, or GitHub's trial merge of it."""
    author: str = ACTIONS_BOT
    standing: Standing = field(default_factory=Standing)
    errors: list[UsageError] = field(default_factory=list)

    @property
    def report(self) -> Report | None:
        return self.result if isinstance(self.result, Report) else None

    def run(self) -> int:
        self.commit = self.compared = self.target.commit
        if self.target.conclusion == "action_required":
            self._set_status("pending", "Waiting for a maintainer to approve the run")
            return 0
        with self._step():
            self.client.persist("find the commit", self._find_commits)
        with self._step():
            # Should we die now, an earlier green does not stand.
            self.author = self._set_status("pending", "Publishing the result") or self.author
        with self._step():
            try:
                self.client.persist("write the comment", partial(self._comment, COMMENT_LIMIT))
            except Rejected:
                self.client.persist("write the comment", partial(self._comment, SHORT_COMMENT_LIMIT))
        passed = self.report is not None and (self.report.verdict != "failed" or bool(self.standing.accepted_by))
        with self._step():
            self._set_status("success" if passed else "failure", self._headline())
        self._tell_runner(passed)
        if isinstance(self.result, Failure):
            raise UsageError(self.result.cause, self.result.fix)
        if faults := [error for error in self.errors if not isinstance(error, Forbidden)]:
            raise faults[-1]
        return 0 if passed else 1

    @contextmanager
    def _step(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.errors.append(error)

    def _find_commits(self) -> None:
        """The report's word for its commit counts only where GitHub confirms it."""
        if not self.target.pull or self.target.queued:
            return
        head = self.target.commit or self._pulls()[0].head
        claimed = (self.report and self.report.head.commit) or ""
        confirmed = claimed == head or (
            bool(re.fullmatch("[0-9a-f]{40,64}", claimed)) and self.client.parents(claimed)[1:] == [head]
        )
        if confirmed:
            self.commit, self.compared = head, claimed
        elif self.report is None:
            self.commit = head

    def _pulls(self) -> list[Pull]:
        if isinstance(self.target.pull, Branch):
            return self.client.pulls_from(self.target.pull)
        return [self.client.pull(self.target.pull)] if self.target.pull else []

    def _comment(self, limit: int) -> None:
        """Reads everything afresh, as it may run again after a long wait."""
        pulls = [pull for pull in self._pulls() if self.target.queued or pull.head == self.commit]
        if self.target.pull and not pulls:
            print("The pull request has moved on or closed since this comparison, so its comment is left alone.")
        for pull in pulls:
            thread = Thread(self.client, pull, self.target.name, self.author)
            self.standing = thread.standing(self.report if self.target.name == GATE else None)
            if self.target.queued:
                continue
            thread.write(self._markdown(limit), self.standing.shown, create=self._is_news())
            if self.standing.refusal:
                with suppress(UsageError):  # a courtesy, so that it can be added again
                    self.client.persist("remove the label", partial(self.client.remove_label, pull.number, LABEL))

    def _is_news(self) -> bool:
        """Whether the result deserves a comment where there is none yet. Someone is waiting for a manual run's."""
        return self.report is None or self.target.name != GATE or gate.is_news(self.report)

    def _set_status(self, state: str, description: str) -> str | None:
        if not self.commit:
            return None
        send = partial(self.client.set_status, self.commit, self.target.name, state, description, self.target.run_url)
        return self.client.persist("set the status", send)

    def _headline(self) -> str:
        if isinstance(self.result, Failure):
            return self.result.cause
        accepted = f"Accepted by {self.standing.accepted_by}: " if self.standing.accepted_by else ""
        return accepted + headline(self.result)

    def _markdown(self, limit: int) -> str:
        report = self.result
        if isinstance(report, Failure):
            return report.markdown(self.target.run_url)
        if self.target.pull and self.commit:
            # Reviewers know the commit that was pushed, not its trial merge.
            report = replace(report, head=replace(report.head, commit=self.commit))
        text = render(
            report,
            limit=limit,
            report_url=self.env.get("CODEGEN_DIFF_REPORT_URL") or self.target.run_url,
            source_url=f"{repository_url(self.env)}/blob/{self.compared}" if self.compared else None,
            accepted_by=self.standing.accepted_by,
        )
        if self.standing.refusal:
            text += f"\nThe label `{LABEL}` does not count, and must be added again: {self.standing.refusal}.\n"
        return text

    def _tell_runner(self, passed: bool) -> None:
        runner.add_summary(self.env, self._markdown(SUMMARY_LIMIT))
        for command in annotations(self.report) if self.report else []:
            print(command)
        if refusals := [error for error in self.errors if isinstance(error, Forbidden)]:
            forks = "A fork's or Dependabot's token is always read-only: publish those from `workflow_run`."
            print(runner.annotation("warning", f"{refusals[0]}\n{forks}\nThe job summary has the result."))
        verdict = "failed"
        if self.report and passed:
            verdict = "changed" if self.standing.accepted_by else self.report.verdict
        runner.set_outputs(self.env, {"verdict": verdict})
        print(plain(f"codegen-diff: {self._headline()}"))
