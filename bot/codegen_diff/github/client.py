"""The few GitHub requests that publishing needs, and what to do when they fail."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from github.PullRequest import PullRequest
from requests import RequestException

from codegen_diff.errors import UsageError
from codegen_diff.github.event import Branch
from codegen_diff.report.clipping import clip
from github import Auth, Github, GithubException, RateLimitExceededException, UnknownObjectException

T = TypeVar("T")

BACKOFF = (1, 3, 9, 27)
LONGEST_WAIT = 120


class Forbidden(UsageError):
    """The token may not do this."""


class Rejected(UsageError):
    """GitHub will not take what was sent."""


@dataclass(frozen=True)
class Pull:
    number: int
    head: str
    labels: frozenset[str]


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str


@dataclass(frozen=True)
class Labelling:
    """Someone's adding a label. Later ones have higher ids."""

    id: int
    actor: str | None


def connect(api_url: str, token: str) -> Github:
    # PyGithub's own retry sends a POST again after a 502, which duplicates comments. `Client.persist` stands in.
    return Github(
        base_url=api_url.rstrip("/"),
        auth=Auth.Token(token),
        lazy=True,
        retry=None,
        timeout=30,
        per_page=100,
        seconds_between_requests=None,
        seconds_between_writes=None,
    )


class Client:
    def __init__(self, github: Github, repository: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self._repository = github.get_repo(repository)
        self._sleep = sleep

    def persist(self, purpose: str, attempt: Callable[[], T]) -> T:
        """Run `attempt` until a passing fault is over. A failed write may have landed, so it must look first."""
        backoff = iter(BACKOFF)
        while True:
            try:
                return attempt()
            except (GithubException, RequestException, ValueError) as error:  # ValueError: JSON that was cut short
                asked, planned = _wait(error), next(backoff, None)
                if asked is None or planned is None or asked > LONGEST_WAIT:
                    raise _explain(purpose, error) from error
                self._sleep(max(asked, planned))

    def pull(self, number: int) -> Pull:
        return _pull(self._repository.get_pull(number))

    def pulls_from(self, branch: Branch) -> list[Pull]:
        found = self._repository.get_pulls(state="open", head=f"{branch.owner}:{branch.name}")
        # GitHub ignores a filter that it cannot resolve.
        return [
            _pull(pull)
            for pull in found
            if pull.head.repo and (pull.head.repo.id, pull.head.ref) == (branch.repository_id, branch.name)
        ]

    def parents(self, commit: str) -> list[str]:
        """Empty if GitHub has no such commit."""
        try:
            return [parent.sha for parent in self._repository.get_git_commit(commit).parents]
        except GithubException as error:
            if error.status in (404, 422):
                return []
            raise

    def comments(self, pull: int) -> list[Comment]:
        found = self._repository.get_issue(pull).get_comments()
        return [Comment(each.id, each.user.login, each.body or "") for each in found if each.user]

    def add_comment(self, pull: int, body: str) -> Comment:
        made = self._repository.get_issue(pull).create_comment(body)
        return Comment(made.id, made.user.login, body)

    def edit_comment(self, pull: int, comment: int, body: str) -> None:
        self._repository.get_issue(pull).get_comment(comment).edit(body)

    def delete_comment(self, pull: int, comment: int) -> None:
        with suppress(UnknownObjectException):  # another run was first
            self._repository.get_issue(pull).get_comment(comment).delete()

    def labelling(self, pull: int, label: str) -> Labelling | None:
        """The last time that `label` was added."""
        found = [
            Labelling(event.id, event.actor.login if event.actor else None)
            for event in self._repository.get_issue(pull).get_events()
            if event.event == "labeled" and event.label and event.label.name == label
        ]
        return max(found, key=lambda labelling: labelling.id, default=None)

    def remove_label(self, pull: int, label: str) -> None:
        self._repository.get_issue(pull).remove_from_labels(label)

    def can_write(self, login: str) -> bool:
        try:
            return self._repository.get_collaborator_permission(login) in ("admin", "write")
        except GithubException as error:
            if error.status == 404:  # not a user, such as an app
                return False
            raise

    def set_status(self, commit: str, name: str, state: str, description: str, url: str | None) -> str | None:
        """Returns whom GitHub takes the token for, which an Actions token may not ask outright."""
        # GitHub takes 140 characters, and none that needs four bytes.
        text = "".join(character for character in " ".join(description.split()) if ord(character) < 0x10000)
        link = {"target_url": url} if url else {}
        status = self._repository.get_commit(commit).create_status(
            state, description=clip(text, 140), context=name, **link
        )
        return status.creator.login if status.creator else None


def _pull(pull: PullRequest) -> Pull:
    return Pull(pull.number, pull.head.sha, frozenset(label.name for label in pull.labels))


def _wait(error: Exception) -> float | None:
    """The seconds that GitHub asks us to wait after `error`, or None if waiting will not help."""
    if not isinstance(error, GithubException):
        return 0
    headers = error.headers or {}
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if error.status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
        return int(headers.get("x-ratelimit-reset", 0)) - time.time() + 1
    if error.status == 429 or isinstance(error, RateLimitExceededException):
        return 60
    return 0 if error.status >= 500 else None


def _explain(purpose: str, error: Exception) -> UsageError:
    again = "Run the job again later."
    if not isinstance(error, GithubException):
        return UsageError(f"Could not {purpose}: the connection to GitHub failed ({type(error).__name__}).", again)
    said = error.data.get("message") if isinstance(error.data, dict) else None
    cause = f"Could not {purpose}: GitHub answered {error.status}" + (f" ({said})." if said else ".")
    if _wait(error) is not None:
        return UsageError(cause, again)
    if error.status == 403:
        return Forbidden(cause, "Give the job `pull-requests: write` and `statuses: write`.")
    if error.status == 422:
        return Rejected(cause, "The job summary has the result. If the commit was force-pushed away, ignore this.")
    return UsageError(cause, "Check that the token is valid and may read this repository and its pull requests.")
