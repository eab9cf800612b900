"""A small GitHub on loopback. It checks each request against GitHub's OpenAPI description, and fails on demand."""

import itertools
import json
import re
import threading
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from openapi_schema_validator import OAS30Validator

DESCRIPTION = Path(__file__).parents[1] / ".tools" / "api.github.com.json"
REPOSITORY = "acme/lib"
BOT = "github-actions[bot]"
TOKEN = "dummy-token-5f3a9c"
FORK = {"id": 2, "owner": {"login": "fork"}, "full_name": "fork/lib"}
OPERATIONS = {
    "pulls/get": "get_pull",
    "pulls/list": "list_pulls",
    "git/get-commit": "get_commit",
    "issues/list-comments": "list_comments",
    "issues/create-comment": "create_comment",
    "issues/update-comment": "edit_comment",
    "issues/delete-comment": "delete_comment",
    "issues/list-events": "list_events",
    "issues/remove-label": "remove_label",
    "repos/get-collaborator-permission-level": "get_permission",
    "repos/create-commit-status": "create_status",
    "repos/get-combined-status-for-ref": "get_statuses",
    "actions/get-workflow-run": "get_run",
    "actions/get-reviews-for-run": "list_approvals",
}
NOT_FOUND = 404, {"message": "Not Found"}


@cache
def description():
    assert DESCRIPTION.exists(), "GitHub's OpenAPI description is missing: run tests/github/setup.sh"
    return json.loads(DESCRIPTION.read_bytes())


@cache
def routes():
    return [
        (method.upper(), re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)), operation)
        for path, methods in description()["paths"].items()
        for method, operation in methods.items()
        if operation["operationId"] in OPERATIONS
    ]


def resolved(node):
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return description()["components"][kind][name]


def violations(operation, values, body):
    """How a request departs from the description of its operation."""
    parameters = {each["name"]: resolved(each["schema"]) for each in map(resolved, operation["parameters"])}
    found = [f"unknown parameter {name}" for name in values if name not in parameters]
    checks = [
        (schema, int(values[name]) if schema["type"] == "integer" and values[name].isdigit() else values[name])
        for name, schema in parameters.items()
        if name in values
    ]
    if "requestBody" in operation:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        checks.append((schema | {"additionalProperties": False}, body))
    elif body is not None:
        found.append("unexpected body")
    return found + [error.message for schema, value in checks for error in OAS30Validator(schema).iter_errors(value)]


@dataclass
class Fault:
    operation: str | int
    """Its name, or the request's index in `calls`."""
    status: int | None
    """None drops the connection."""
    times: int = 1
    lands: bool = False
    """The request takes effect all the same."""
    message: str = "Fault"
    headers: dict = field(default_factory=dict)
    damage: Callable | None = None
    """Makes the answer's body from the true one. Bytes are sent as they are."""


class FakeGitHub:
    def __init__(self):
        self.url = ""
        self.login = BOT
        self.read_only = False
        self.longest_comment = 65_536
        self.pulls, self.parents, self.permissions, self.hooks, self.runs = {}, {}, {}, {}, {}
        self.comments, self.statuses, self.events, self.approvals = [], [], [], []
        self.faults, self.calls, self.violations = [], [], []
        self._ids = itertools.count(1000)

    def push(self, sha, number=7, repo=FORK, ref="topic"):
        pull = self.pulls.setdefault(number, {"number": number, "state": "open", "labels": [], "base": {"ref": "main"}})
        pull["head"] = {"sha": sha, "ref": ref, "repo": repo}
        return pull

    def say(self, login, body, number=7):
        self.comments.append({"id": next(self._ids), "user": {"login": login}, "body": body, "issue": number})
        return self.comments[-1]

    def label(self, login, permission="write", name="codegen-accepted", number=7):
        self.permissions[login] = permission
        self.pulls[number]["labels"].append({"name": name})
        event = {"event": "labeled", "actor": {"login": login}, "label": {"name": name}, "issue": {"number": number}}
        self.events.append({"id": next(self._ids), **event})

    def unlabel(self, name="codegen-accepted", number=7):
        pull = self.pulls[number]
        if {"name": name} in pull["labels"]:
            pull["labels"] = [label for label in pull["labels"] if label["name"] != name]
            event = {"event": "unlabeled", "actor": None, "label": {"name": name}, "issue": {"number": number}}
            self.events.append({"id": next(self._ids), **event})

    def fail(self, *args, **kwargs):
        self.faults.append(Fault(*args, **kwargs))

    def state(self, sha, context="codegen-diff"):
        states = [each["state"] for each in self.statuses if (each["sha"], each["context"]) == (sha, context)]
        return states[-1] if states else None

    def answer(self, method, target, authorization, body):
        """A status, a body and headers; or None to drop the connection."""
        url = urlsplit(target)
        for verb, pattern, operation in routes():
            if verb == method and (found := pattern.fullmatch(url.path)):
                values = {name: unquote(value) for name, value in found.groupdict().items()}
                values |= dict(parse_qsl(url.query))
                self.violations += [f"{method} {target}: {text}" for text in violations(operation, values, body)]
                if authorization not in (f"token {TOKEN}", f"Bearer {TOKEN}"):
                    return 401, {"message": "Bad credentials"}, {}
                if f"{values['owner']}/{values['repo']}" != REPOSITORY:
                    return *NOT_FOUND, {}
                if self.read_only and method != "GET":
                    return 403, {"message": "Resource not accessible by integration"}, {}
                return self._carry_out(OPERATIONS[operation["operationId"]], url.path, values, body)
        self.violations.append(f"{method} {target}: no such operation")
        return *NOT_FOUND, {}

    def _carry_out(self, name, path, values, body):
        keys = name, len(self.calls)
        self.calls.append(name)
        for key in keys:
            self.hooks.pop(key, lambda: None)()
        fault = next((each for each in self.faults if each.operation in keys and each.times), None)
        if fault:
            fault.times -= 1
            true = getattr(self, name)(values, body)[1] if fault.lands else None
            data = fault.damage(true) if fault.damage else {"message": fault.message}
            return fault.status and (fault.status, data, fault.headers)
        status, data = getattr(self, name)(values, body)
        if not isinstance(data, list):
            return status, data, {}
        size, page = min(int(values.get("per_page", 30)), 100), int(values.get("page", 1))
        query = {name: values[name] for name in ("state", "head") if name in values}
        link = f'<{self.url}{path}?{urlencode(query | {"per_page": size, "page": page + 1})}>; rel="next"'
        return status, data[(page - 1) * size : page * size], {"Link": link} if page * size < len(data) else {}

    def get_pull(self, values, _):
        pull = self.pulls.get(int(values["pull_number"]))
        return (200, pull) if pull else NOT_FOUND

    def list_pulls(self, values, _):
        # The filter on `head` is ignored, as GitHub ignores one that it cannot resolve.
        return 200, [pull for pull in self.pulls.values() if pull["state"] == values["state"]]

    def get_commit(self, values, _):
        sha = values["commit_sha"]
        if sha not in self.parents:
            return NOT_FOUND
        return 200, {"sha": sha, "parents": [{"sha": parent} for parent in self.parents[sha]]}

    def list_comments(self, values, _):
        return 200, [each for each in self.comments if each["issue"] == int(values["issue_number"])]

    def create_comment(self, values, body):
        return self._too_long(body) or (201, self.say(self.login, body["body"], int(values["issue_number"])))

    def edit_comment(self, values, body):
        # As on GitHub, a token with write access may edit anyone's comment.
        comment = next((each for each in self.comments if each["id"] == int(values["comment_id"])), None)
        if not comment:
            return NOT_FOUND
        return self._too_long(body) or (200, comment.update(body) or comment)

    def delete_comment(self, values, _):
        self.comments[:] = [each for each in self.comments if each["id"] != int(values["comment_id"])]
        return 204, None

    def list_events(self, values, _):
        return 200, [each for each in self.events if each["issue"]["number"] == int(values["issue_number"])]

    def remove_label(self, values, _):
        self.unlabel(values["name"], int(values["issue_number"]))
        return 200, self.pulls[int(values["issue_number"])]["labels"]

    def get_permission(self, values, _):
        permission = self.permissions.get(values["username"])
        return (200, {"permission": permission}) if permission else NOT_FOUND

    def create_status(self, values, body):
        if len(body["description"]) > 140 or max(map(ord, body["description"])) > 0xFFFF:
            return 422, {"message": "Validation Failed"}
        self.statuses.append({"sha": values["sha"], "creator": {"login": self.login}, **body})
        return 201, self.statuses[-1]

    def get_statuses(self, values, _):
        latest = {each["context"]: each for each in self.statuses if each["sha"] == values["ref"]}
        return 200, {"statuses": list(latest.values())}

    def get_run(self, values, _):
        run = self.runs.get(int(values["run_id"]))
        return (200, run) if run else NOT_FOUND

    def list_approvals(self, values, _):
        return 200, self.approvals

    def _too_long(self, body):
        return len(body["body"].encode()) > self.longest_comment and (422, {"message": "Body is too long"})


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.loads(sent) if sent else None
        answer = self.server.github.answer(self.command, self.path, self.headers.get("Authorization"), body)
        if answer is None:
            return
        status, data, headers = answer
        payload = data if isinstance(data, bytes) else b"" if data is None else json.dumps(data).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(payload), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PATCH = do_DELETE = handle_request

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    """A running `FakeGitHub`. Any request that GitHub's description does not allow fails the test."""
    routes()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.github = github = FakeGitHub()
        github.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
    assert github.violations == []
