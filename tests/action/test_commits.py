"""Each event's two commits, from a checkout that is one commit deep."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from launcher.commits import choose

from action.jobs import job
from action.origin import Origin, git
from codegen_diff.errors import UsageError


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """root - fork - second - tip on main; fork - topic; and the trial merge of topic into tip."""
    origin = Origin(tmp_path_factory.mktemp("history") / "origin")
    branches = {"root": "main", "fork": "main", "topic": "topic", "second": "main", "tip": "main"}
    commits = {name: origin.commit(branch, {name: name}) for name, branch in branches.items()}
    git(origin.path, "tag", "--annotate", "--message=Release", "v1", commits["root"])
    return SimpleNamespace(origin=origin, merge=origin.trial_merge("topic"), **commits)


@pytest.fixture
def chosen(history, tmp_path):
    def run(event, at, payload=None, env=None, **inputs):
        workspace = tmp_path / "workspace"
        if not workspace.exists():
            history.origin.check_out(at, workspace)
        pair = choose(job(tmp_path, event, payload or {}, {"GITHUB_SHA": at, **(env or {})}, **inputs))
        assert [git(workspace, "cat-file", "-t", f"{commit}^{{tree}}") for commit in pair] == ["tree", "tree"]
        assert git(workspace, "rev-parse", "HEAD") == at
        return pair

    return run


def pull(history):
    return {"pull_request": {"head": {"sha": history.topic}, "base": {"ref": "main", "sha": history.second}}}


def test_a_pull_request_compares_its_merge_with_the_first_parent_and_not_the_lagging_base(history, chosen):
    assert chosen("pull_request", history.merge, pull(history)) == (history.tip, history.merge)


def test_without_a_trial_merge_the_base_is_the_merge_base(history, chosen):
    assert chosen("pull_request", history.topic, pull(history)) == (history.fork, history.topic)


def test_a_merge_group_names_its_base(history, chosen):
    payload = {"merge_group": {"base_sha": history.second}}
    assert chosen("merge_group", history.merge, payload) == (history.second, history.merge)


def test_a_push_to_the_default_branch_compares_what_was_pushed(history, chosen):
    main = {"GITHUB_REF": "refs/heads/main"}
    assert chosen("push", history.tip, {"before": history.fork}, main) == (history.fork, history.tip)
    assert chosen("push", history.tip, {"before": "0" * 40}, main) == (history.second, history.tip)


def test_a_push_to_another_branch_compares_all_of_it(history, chosen):
    pair = chosen("push", history.topic, {"before": history.root}, {"GITHUB_REF": "refs/heads/topic"})
    assert pair == (history.fork, history.topic)


def test_dispatch_takes_a_pull_requests_number(history, chosen):
    assert chosen("workflow_dispatch", history.tip, {"inputs": {"pull-request": "7"}}) == (history.tip, history.merge)
    with pytest.raises(UsageError, match="Cannot fetch refs/pull/8/merge"):
        chosen("workflow_dispatch", history.tip, {"inputs": {"pull-request": "8"}})


@pytest.mark.parametrize(
    ("ref", "name"),
    [("v1", "root"), ("origin/topic", "topic"), ("HEAD~2", "fork"), ("topic^", "fork"), (7, "topic"), (40, "second")],
)
def test_dispatch_takes_any_ref(history, chosen, ref, name):
    commit = getattr(history, name)
    base = commit[:ref] if isinstance(ref, int) else ref
    assert chosen("workflow_dispatch", history.tip, base=base, head="main") == (commit, history.tip)


@pytest.mark.parametrize("ref", ["nope", "$(touch${IFS}ran)", "main:refs/heads/ran", "v1~9"])
def test_an_unknown_ref_is_named_and_never_run(history, chosen, tmp_path, ref):
    with pytest.raises(UsageError, match="There is no commit"):
        chosen("workflow_dispatch", history.tip, base=ref)
    assert list(tmp_path.rglob("ran")) == []


def test_a_full_clone_stays_full(history, chosen, tmp_path):
    git(tmp_path, "clone", "--quiet", "--branch=main", history.origin.path.as_uri(), "workspace")
    chosen("workflow_dispatch", history.tip, {"inputs": {"pull-request": "7"}})
    assert git(tmp_path / "workspace", "rev-parse", "--is-shallow-repository") == "false"


def test_without_a_checkout_it_says_what_to_add(tmp_path):
    with pytest.raises(UsageError, match="actions/checkout"):
        choose(job(tmp_path))


def test_the_fetch_sends_the_token_once_and_stores_it_nowhere(history, chosen, tmp_path):
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent.append(self.headers.get_all("Authorization"))
            self.send_error(404)

    workspace = tmp_path / "workspace"
    history.origin.check_out(history.tip, workspace)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        git(workspace, "remote", "set-url", "origin", f"{url}/acme/lib")
        git(workspace, "config", f"http.{url}/.extraheader", "AUTHORIZATION: basic left-by-checkout")
        with pytest.raises(UsageError):
            chosen("push", history.tip, env={"GITHUB_TOKEN": "dummy", "GITHUB_SERVER_URL": url}, base="private")
        server.shutdown()
    credentials = base64.b64encode(b"x-access-token:dummy")
    assert sent == [[f"basic {credentials.decode()}"]]
    assert not any(credentials in path.read_bytes() for path in workspace.rglob("*") if path.is_file())


def test_after_a_change_of_base_a_merge_into_the_old_base_is_never_compared(tmp_path):
    origin = Origin(tmp_path / "origin")
    origin.commit("main", {"a": "a"})
    topic, release = origin.commit("topic", {"b": "b"}), origin.commit("release", {"c": "c"})
    stale = origin.trial_merge("topic")
    origin.check_out(stale, tmp_path / "workspace")
    pull = {"number": 7, "head": {"sha": topic}, "base": {"ref": "release", "sha": release}}
    payload = {"action": "edited", "changes": {"base": {"ref": {"from": "main"}}}, "pull_request": pull}
    this = job(tmp_path, payload=payload, env={"GITHUB_SHA": stale})
    with pytest.raises(UsageError, match="not yet merged this commit into its new base"):
        choose(this)
    fresh = origin.trial_merge("topic", into="release")
    assert choose(this) == (release, fresh)
