"""The few GitHub requests that publishing needs, and the parts of their answers that it reads."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypeVar
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from codegen_diff.github.api import Api, GitHubError
from codegen_diff.github.event import Branch
from codegen_diff.words import clip
from github import Auth, Github

T = TypeVar("T")
State = Literal["pending", "success", "failure"]

BACKOFF = (1, 3, 9, 27)
LONGEST_WAIT = 120


class _User(Struct, frozen=True):
    login: str


class _Label(Struct, frozen=True):
    name: str


class _Repository(Struct, frozen=True):
    id: int | None = None


class _Tip(Struct, frozen=True):
    sha: str
    ref: str | None = None
    repo: _Repository | None = None


class _Base(Struct, frozen=True):
    sha: str | None = None
    ref: str | None = None


class Pull(Struct, frozen=True):
    number: int
    head: _Tip
    labels: frozenset[_Label]
    base: _Base = _Base()
    merge_commit_sha: str | None = None

    def has_label(self, name: str) -> bool:
        return _Label(name) in self.labels

    def with_only(self, label: str) -> "Pull":
        """Return the same pull request without its other labels, which come and go freely."""
        return replace(self, labels=self.labels & {_Label(label)})


class Comment(Struct, frozen=True):
    id: int
    user: _User | None
    body: str


class IssueEvent(Struct, frozen=True):
    """Something that was done to a pull request. Later events have higher ids."""

    id: int | None
    event: str
    actor: _User | None = None
    label: _Label | None = None


class _Commit(Struct):
    parents: list[_Tip]


class _Permission(Struct):
    permission: str


class _Status(Struct):
    creator: _User | None


def connect(api_url: str, token: str) -> Github:
    # PyGithub's own retry sends a POST again after a 502, which duplicates comments. `Client.retry` replaces it.
    return Github(
        base_url=api_url.rstrip("/"),
        auth=Auth.Token(token),
        retry=None,
        timeout=30,
        seconds_between_requests=None,
        seconds_between_writes=None,
    )


class Client:
    def __init__(self, github: Github, repository: str, sleep: Callable[[float], None] = time.sleep) -> None:
        self._api = Api(github, repository)
        self._sleep = sleep

    def retry(self, purpose: str, attempt: Callable[[], T]) -> T:
        """Run `attempt` until a transient fault is over. A failed write may have landed, so it must read first."""
        backoff = iter(BACKOFF)
        while True:
            try:
                return attempt()
            except GitHubError as error:
                planned = next(backoff, None)
                if error.wait is None or planned is None or error.wait > LONGEST_WAIT:
                    raise error.explained(purpose) from error
                self._sleep(max(error.wait, planned))

    def pull(self, number: int) -> Pull:
        return self._api.call("GET", f"pulls/{number}", Pull)

    def pulls_from(self, branch: Branch) -> list[Pull]:
        found = self._api.pages("pulls", list[Pull], state="open", head=f"{branch.owner}:{branch.name}")
        # GitHub ignores a filter that it cannot resolve.
        wanted = _Repository(branch.repository_id), branch.name
        return [pull for pull in found if (pull.head.repo, pull.head.ref) == wanted]

    def parents(self, commit: str) -> list[str]:
        """Return the commit's parents, or an empty list if GitHub has no such commit."""
        with _unless(404, 422):
            return [parent.sha for parent in self._api.call("GET", f"git/commits/{commit}", _Commit).parents]
        return []

    def comments(self, pull: int) -> list[Comment]:
        return self._api.pages(f"issues/{pull}/comments", list[Comment])

    def add_comment(self, pull: int, body: str) -> Comment:
        return self._api.call("POST", f"issues/{pull}/comments", Comment, {"body": body})

    def edit_comment(self, comment: int, body: str) -> None:
        with _unless(404):
            self._api.call("PATCH", f"issues/comments/{comment}", Comment, {"body": body})
            return
        raise GitHubError("the comment was deleted meanwhile")

    def delete_comment(self, comment: int) -> None:
        with _unless(404):  # Another run deleted it first.
            self._api.call("DELETE", f"issues/comments/{comment}", type(None))

    def labelling(self, pull: int, label: str) -> IssueEvent:
        """Return the event that added `label`, which the pull request is known to have."""
        events = self._api.pages(f"issues/{pull}/events", list[IssueEvent])
        ours = [event for event in events if event.label == _Label(label)]
        last = max(ours, key=lambda event: event.id or 0, default=None)
        if last is None or last.event != "labeled":  # It has just been removed, or the list lags behind.
            raise GitHubError(f"GitHub does not say who added the label {label}")
        return last

    def remove_label(self, pull: int, label: str) -> None:
        self._api.call("DELETE", f"issues/{pull}/labels/{label}", list[_Label])

    def can_write(self, login: str) -> bool:
        with _unless(404):  # The login is not a user's. It may be an app's.
            path = f"collaborators/{quote(login, safe='', errors='replace')}/permission"
            return self._api.call("GET", path, _Permission).permission in ("admin", "write")
        return False

    def set_status(self, commit: str, name: str, state: State, description: str, url: str | None) -> str | None:
        """Set a status, and return the token's login, which an Actions token may not ask for directly."""
        # GitHub takes 140 characters, and none that needs four bytes.
        text = "".join(character for character in " ".join(description.split()) if ord(character) < 0x10000)
        body = {"state": state, "description": clip(text, 140), "context": name} | ({"target_url": url} if url else {})
        creator = self._api.call("POST", f"statuses/{commit}", _Status, body).creator
        return creator.login if creator else None


@contextmanager
def _unless(*statuses: int) -> Iterator[None]:
    """End the block quietly if GitHub answers with one of `statuses`."""
    try:
        yield
    except GitHubError as error:
        if error.status not in statuses:
            raise
