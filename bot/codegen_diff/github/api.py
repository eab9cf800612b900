"""Requests to GitHub's REST API. Each gives an answer of the type that was asked for, or raises `GitHubError`."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from github.Requester import Requester

from codegen_diff.errors import UsageError
from codegen_diff.words import clip
from github import Github

T = TypeVar("T")

MOST_PAGES = 100
PAGE_SIZE = 100


class Forbidden(UsageError):
    """The token may not do this."""


class Rejected(UsageError):
    """GitHub will not take what was sent."""


class GitHubError(Exception):
    """A request failed. The message is a clause that says how."""

    def __init__(self, clause: str, status: int | None = None, wait: float | None = 0) -> None:
        super().__init__(clause)
        self.status = status
        self.wait = wait
        """The seconds to wait before another try, or None if waiting will not help."""

    def explained(self, purpose: str) -> UsageError:
        cause = f"Could not {purpose}: {self}."
        if self.wait is not None:
            return UsageError(cause, "Run the job again later.")
        if self.status == 403:
            return Forbidden(cause, "Give the job `contents: read`, `pull-requests: write` and `statuses: write`.")
        if self.status == 422:
            return Rejected(cause, "The job summary has the result. If the commit was force-pushed away, ignore this.")
        return UsageError(cause, "Check that the token is valid and may read this repository and its pull requests.")


class Api:
    """PyGithub sends the requests. Its objects are not used, as they take a missing field or list to be empty."""

    def __init__(self, github: Github, repository: str) -> None:
        self._requester = github.requester
        self._prefix = f"/repos/{repository}/"

    def call(self, verb: str, path: str, answer: type[T], body: Mapping[str, str] | None = None) -> T:
        return _decode(self._send(verb, path, None, body)[1], answer)

    def pages(self, path: str, answer: type[list[T]], **query: str) -> list[T]:
        """Return the items of all the pages of a list."""
        items: list[T] = []
        for page in range(1, MOST_PAGES + 1):
            headers, text = self._send("GET", path, {**query, "per_page": PAGE_SIZE, "page": page}, None)
            items += _decode(text, answer)
            if 'rel="next"' not in headers.get("link", ""):
                return items
        raise GitHubError(f"GitHub lists more than {MOST_PAGES} pages of {path}", wait=None)

    def _send(
        self, verb: str, path: str, query: dict[str, Any] | None, body: Mapping[str, str] | None
    ) -> tuple[dict[str, str], str]:
        try:
            status, headers, text = self._requester.requestJson(verb, self._prefix + path, query, input=body)
        except Exception as error:  # A strange redirect or header makes PyGithub raise errors of many types.
            raise GitHubError(f"the connection to GitHub failed ({type(error).__name__})") from error
        if 200 <= status < 300:
            return headers, text
        said = ""
        with suppress(GitHubError):
            said = clip(" ".join(_decode(text, _Refusal).message.split()), 300)
        clause = f"GitHub answered {status}" + (f" ({said})" if said else "")
        raise GitHubError(clause, status, _wait(status, headers, said))


class _Refusal(msgspec.Struct):
    message: str


def _decode(text: str, answer: type[T]) -> T:
    try:
        # Unlike msgspec's parser, the standard one takes half of a surrogate pair, as a stranger's comment may hold.
        return msgspec.convert(json.loads(text) if text else None, answer)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise GitHubError(f"the answer is not one of GitHub's API ({clip(str(error), 200)})") from error


def _wait(status: int, headers: Mapping[str, str], said: str) -> float | None:
    """Return the seconds that GitHub asks us to wait, or None if waiting will not help."""
    with suppress(KeyError, ValueError):
        return int(headers["retry-after"])
    if status in (403, 429) and headers.get("x-ratelimit-remaining") == "0":
        with suppress(KeyError, ValueError):
            return int(headers["x-ratelimit-reset"]) - time.time() + 1
    if status == 429 or (status == 403 and Requester.isRateLimitError(said.lower())):
        return 60
    return None if 400 <= status < 500 and status != 408 else 0
