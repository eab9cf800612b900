"""Work out from a workflow's event where its result belongs. Nothing here comes from the report."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen_diff.errors import UsageError

GATE = "codegen-diff"


@dataclass(frozen=True)
class Branch:
    """The head of a pull request whose number the event does not give."""

    repository_id: int
    owner: str
    name: str


@dataclass(frozen=True)
class Destination:
    name: str
    """The name of the status and the comment. Only a comparison of a whole pull request may use `GATE`."""
    run_url: str | None
    commit: str | None = None
    """The commit that gets the status. If the event names only a pull request, its head gets the status."""
    pull: int | Branch | None = None
    queued: bool = False
    """`commit` is the pull request's entry in a merge queue: its acceptance counts, but its comment is left alone."""
    conclusion: str | None = None
    """How the comparing run ended, if that was another run."""
    trial_merge: str | None = None
    """GitHub's merge of `commit` into the base branch, where the event names it."""
    base_branch: str | None = None
    """The branch that the pull request was to be merged into when the run began, where the event names it."""

    @property
    def is_pull_head(self) -> bool:
        """Whether the status goes on a pull request's head, for which a trial merge may stand."""
        return not self.queued and (self.name == GATE or self.pull is not None)


def read_event(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the payload of the event, once it is clear that this is a workflow run."""
    for name in ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_REPOSITORY"):
        if not env.get(name):
            raise UsageError(f"{name} is not set.", "Run this inside a GitHub Actions workflow.")
    try:
        payload = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
        if not isinstance(payload, dict):
            raise ValueError("it is not a JSON object")
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the event: {error}.", "Point GITHUB_EVENT_PATH at its payload.") from error
    return payload


def dispatched_pull(payload: Mapping[str, Any]) -> int | None:
    """Return the number in a manual run's `pull-request` input."""
    text = str((payload.get("inputs") or {}).get("pull-request") or "").strip()
    if not text:
        return None
    if not re.fullmatch(r"#?[1-9][0-9]{0,9}", text):
        raise UsageError(f"{text!r} is not a pull request's number.", "Give `pull-request` a number, such as 12.")
    return int(text.lstrip("#"))


def route(env: Mapping[str, str], payload: Mapping[str, Any]) -> Destination:
    event = env["GITHUB_EVENT_NAME"]
    run_id = env.get("GITHUB_RUN_ID")
    url = f"{repository_url(env)}/actions/runs/{run_id}" if run_id else None
    try:
        match event:
            case "pull_request" | "pull_request_target":
                pull = payload["pull_request"]
                merge = env.get("GITHUB_SHA") if event == "pull_request" else None
                branch = pull["base"].get("ref") if "base" in pull else None
                return Destination(
                    GATE, url, pull["head"]["sha"], int(pull["number"]), trial_merge=merge, base_branch=branch
                )
            case "merge_group":
                group = payload["merge_group"]
                return Destination(GATE, url, group["head_sha"], _queued_pull(group["head_ref"]), queued=True)
            case "workflow_run":
                return _route_run(payload["workflow_run"])
            case "workflow_dispatch":
                given = [name for name, value in (payload.get("inputs") or {}).items() if value]
                name = GATE if given == ["pull-request"] else f"{GATE} (manual)"
                return Destination(name, url, pull=dispatched_pull(payload))
            case _:
                return Destination(f"{GATE} ({event})", url, env.get("GITHUB_SHA"))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"The payload is not that of a {event} event ({error!r}).", "Check GITHUB_EVENT_NAME and GITHUB_EVENT_PATH."
        ) from error


def repository_url(env: Mapping[str, str]) -> str:
    return f"{env.get('GITHUB_SERVER_URL', 'https://github.com').rstrip('/')}/{env['GITHUB_REPOSITORY']}"


def _route_run(run: Mapping[str, Any]) -> Destination:
    url, commit, conclusion = run["html_url"], run["head_sha"], run["conclusion"] or "unfinished"
    if run["event"] == "merge_group":
        return Destination(GATE, url, commit, _queued_pull(run["head_branch"]), queued=True, conclusion=conclusion)
    if run["event"] != "pull_request":
        return Destination(f"{GATE} ({run['event']})", url, commit, conclusion=conclusion)
    # `pull_requests` is empty for a fork, and the fork may have been deleted since.
    fork = run["head_repository"]
    branch = fork and Branch(fork["id"], fork["owner"]["login"], run["head_branch"])
    return Destination(GATE, url, commit, branch, conclusion=conclusion)


def _queued_pull(ref: str) -> int | None:
    found = re.search(r"/pr-([0-9]+)-[0-9a-f]+$", ref)
    return int(found[1]) if found else None
