"""At each request that a publication makes, GitHub answers badly or the pull request changes."""

import copy
import json
from contextlib import suppress
from dataclasses import dataclass

import pytest

from codegen_diff.errors import UsageError
from codegen_diff.report.schema import Report
from reports import case, check, report, section

HEAD = "1" * 40
GATE = ("broken", "checks", "changed")
PASSES = report(case(status="changed"))
FAILS = report(case(checks=[check(head="fail")]))
DIFF = report(case(status="changed"), fail_on=GATE)
OTHER = report(case(status="changed", changes=[section(["-a", "+c"])]), fail_on=GATE)


@dataclass
class Scene:
    result: Report
    right: str
    """The status that it earns when nothing goes wrong."""
    earlier: Report | None = None
    permission: str | None = None
    """That of someone who labelled the earlier result."""
    merges: bool = True
    fork: bool = False

    def publish(self, runner):
        """The exit status. An error other than a `UsageError`, which would be a traceback, fails the test."""
        event = runner.workflow_run(head_sha=HEAD) if self.fork else {"commit": HEAD}
        with suppress(UsageError):
            return runner.publish(self.result, merges=self.merges, **event)
        return 2

    def at_each_request(self, github, runner):
        """Sets the scene anew for each request of an undisturbed publication, and yields its index and name."""
        if self.earlier:
            runner.publish(self.earlier)
            github.parents.clear()
        if self.permission:
            github.label("someone", self.permission)
        github.calls.clear()
        names = ("pulls", "comments", "statuses", "events", "calls", "faults", "hooks")
        start = copy.deepcopy({name: getattr(github, name) for name in names})
        self.publish(runner)
        assert github.state(HEAD) == self.right
        for request in enumerate(github.calls[:]):
            vars(github).update(copy.deepcopy(start))
            yield request


SCENES = {
    "first comment": Scene(PASSES, "success"),
    "fork": Scene(FAILS, "failure", PASSES, fork=True),
    "accepted": Scene(DIFF, "success", DIFF, "write"),
    "lapsed": Scene(OTHER, "failure", DIFF, "write"),
    "triager": Scene(DIFF, "failure", DIFF, "read"),
    "another commit": Scene(PASSES, "failure", PASSES, merges=False),
}
scenes = pytest.mark.parametrize("scene", SCENES.values(), ids=SCENES)


def each_field(change):
    def damage(data):
        if isinstance(data, list):
            return [damage(item) for item in data] or [{}]
        return change(data or {})

    return damage


def answer(body, status=200, **fault):
    return {"status": status, "damage": body if callable(body) else lambda _: body, **fault}


PASSING = {
    "html": answer(b"<html>Down for maintenance</html>", headers={"Content-Type": "text/html"}),
    "empty": answer(b""),
    "not text": answer(b"\xff\xfe\x00"),
    "another shape": answer(lambda true: {"items": true} if isinstance(true, list) else [true], lands=True),
    "missing fields": answer(each_field(lambda _: {}), lands=True),
    "wrong types": answer(each_field(lambda fields: dict.fromkeys(fields, 1.5)), lands=True),
    "cut short": answer(lambda true: json.dumps(true).encode()[:-1], lands=True),
    "less than promised": answer(b"[", headers={"Content-Length": 99}),
    "301 to nowhere": {"status": 301, "headers": {"Location": "nowhere"}},
    "302": {"status": 302},
    "429 with nonsense": answer([], 429, headers={"Retry-After": "²", "X-RateLimit-Reset": "soon"}),
    "502 with html": answer(b"<h1>Bad gateway</h1>", 502, lands=True),
    "dropped": {"status": None},
    "dropped late": {"status": None, "lands": True},
}
REFUSALS = {
    "401": {"status": 401},
    "403": answer({"message": ["no"]}, 403),
    "404": answer(b"", 404),
    "422": {"status": 422},
}
TABLE = [
    pytest.param(SCENES[scene], fault, id=f"{scene}-{name}", marks=() if scene == "accepted" else pytest.mark.slow)
    for scene in SCENES
    for name, fault in (PASSING | REFUSALS).items()
]


def check_outcome(github, scene, status, request):
    state = github.state(HEAD)
    assert state in ("failure", scene.right), request
    assert status != 0 or state == "success", request
    if scene.right == "failure":
        assert all(each["state"] != "success" for each in github.statuses[2:]), request
    assert len(github.comments) <= 1, request


@pytest.mark.parametrize(("scene", "fault"), TABLE)
def test_one_bad_answer(github, runner, scene, fault):
    for index, name in scene.at_each_request(github, runner):
        github.fail(index, **fault)
        status = scene.publish(runner)
        assert github.faults[0].times == 0
        check_outcome(github, scene, status, (index, name))
        if fault in PASSING.values():
            assert (github.state(HEAD), len(github.comments)) == (scene.right, 1), (index, name)
            assert (status == 0) == (scene.right == "success"), (index, name)


@scenes
@pytest.mark.parametrize("fault", [PASSING["html"], REFUSALS["404"]], ids=["html", "404"])
def test_a_bad_answer_that_lasts(github, runner, scene, fault):
    for index, name in scene.at_each_request(github, runner):
        if name != "create_status":
            github.hooks[index] = lambda name=name: github.fail(name, times=99, **fault)
            check_outcome(github, scene, scene.publish(runner), (index, name))


CHANGES = {
    "new head": lambda github: github.push("2" * 40),
    "new base": lambda github: github.pulls[7].update(base={"ref": "release"}),
    "label removed": lambda github: github.unlabel(),
    "label added": lambda github: github.pulls[7]["labels"] or github.label("triager", "read"),
    "closed": lambda github: github.pulls[7].update(state="closed"),
    "comment deleted": lambda github: github.comments.clear(),
}


@scenes
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_pull_request(github, runner, scene, change):
    for index, name in scene.at_each_request(github, runner):
        github.hooks[index] = lambda: CHANGES[change](github)
        check_outcome(github, scene, scene.publish(runner), (index, name))
        assert github.state("2" * 40) is None
        if change == "new base" or (change == "label removed" and scene.permission):
            assert github.state(HEAD) == "failure", (index, name)
        elif change in ("label added", "closed") or not scene.permission:
            assert github.state(HEAD) == scene.right, (index, name)


def test_a_label_that_is_added_while_a_diff_is_being_posted_does_not_accept_it(github, runner):
    scene = Scene(OTHER, "failure", DIFF)
    for index, name in scene.at_each_request(github, runner):
        github.hooks[index] = lambda: github.label("maintainer")
        assert [scene.publish(runner), scene.publish(runner)] == [1, 1], (index, name)
        if name == "edit_comment":
            break
    assert name == "edit_comment"


def test_a_label_that_the_events_do_not_list_yet_does_not_accept_the_next_diff(github, runner):
    runner.publish(DIFF)
    github.label("maintainer")
    github.fail("list_events", **answer([]))
    assert [runner.publish(OTHER), runner.publish(OTHER)] == [1, 1]


def test_a_pull_request_that_never_rests_ends_in_a_failure(github, runner):
    for index in range(200):
        github.hooks[index] = lambda: github.calls[-1] == "get_pull" and flip()

    def flip():
        return github.unlabel() if github.pulls[7]["labels"] else github.label("maintainer")

    with pytest.raises(UsageError, match="kept changing"):
        runner.publish(PASSES)
    assert github.state(HEAD) == "failure"


def test_a_list_without_end_is_an_error(github, runner):
    github.fail("list_comments", **answer([], times=999, headers={"Link": '</again>; rel="next"'}))
    with pytest.raises(UsageError, match="more than 100 pages"):
        runner.publish(FAILS)
    assert github.state(HEAD) == "failure"


def test_a_cancelled_publisher_leaves_a_failure(github, runner, monkeypatch):
    def cancel(*_):
        raise SystemExit(143)

    monkeypatch.setattr("codegen_diff.github.client.Client.comments", cancel)
    with pytest.raises(SystemExit):
        runner.publish(PASSES)
    assert github.state(HEAD) == "failure"
