"""Whatever goes wrong ends in exactly one comment or a clear error, and never in a false green."""

import time

import pytest
from msgspec.structs import replace

from codegen_diff.errors import UsageError
from codegen_diff.report.schema import Part
from reports import case, check, report, section

CHANGED = report(case(status="changed"))
FAILED = report(case(checks=[check(head="fail")]))
OPERATIONS = ["get_commit", "get_pull", "list_comments", "create_comment", "edit_comment", "create_status"]


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("status", [502, None], ids=["502", "dropped"])
@pytest.mark.parametrize("lands", [False, True], ids=["lost", "landed"])
def test_a_passing_fault_ends_in_one_comment(github, runner, operation, status, lands):
    if operation == "edit_comment":
        runner.publish(FAILED)
    github.fail(operation, status, lands=lands)
    assert runner.publish(CHANGED) == 0
    assert runner.waits == [1]
    assert "1 of 1 case changed" in runner.comment
    assert "delete_comment" not in github.calls
    assert github.state(runner.head) == "success"


@pytest.mark.parametrize(("status", "words"), [(503, "GitHub answered 503"), (None, "connection to GitHub failed")])
def test_a_lasting_fault_is_an_error_but_the_rest_is_posted(github, runner, status, words):
    github.fail("create_comment", status, times=99)
    with pytest.raises(UsageError, match=f"Could not write the comment: .*{words}"):
        runner.publish(FAILED)
    assert runner.waits == [1, 3, 9, 27]
    assert github.state(runner.head) == "failure"
    assert "newly fails" in runner.summary


def test_a_publisher_that_cannot_finish_does_not_leave_an_earlier_green(github, runner):
    runner.publish(CHANGED)
    github.hooks["list_comments"] = lambda: github.fail("create_status", 500, times=99)
    with pytest.raises(UsageError, match="Could not set the status"):
        runner.publish(FAILED)
    assert github.state(runner.head) == "pending"


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (403, "You have exceeded a secondary rate limit", {"Retry-After": "17"}, 17),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (429, "Too many requests", {}, 60),
    ],
)
def test_a_secondary_rate_limit_is_waited_out(github, runner, status, message, headers, wait):
    github.fail("create_comment", status, message=message, headers=headers)
    runner.publish(CHANGED)
    assert (runner.waits, len(github.comments)) == ([wait], 1)


def exhaust(github, seconds):
    headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + seconds}
    github.fail("list_comments", 403, message="API rate limit exceeded for installation", headers=headers)


def test_a_rate_limit_that_ends_soon_is_waited_out(github, runner):
    exhaust(github, 100)
    runner.publish(CHANGED)
    assert runner.waits == [pytest.approx(100, abs=20)]
    assert len(github.comments) == 1


def test_a_long_rate_limit_is_an_error_and_not_taken_for_a_read_only_token(github, runner):
    exhaust(github, 3000)
    with pytest.raises(UsageError, match="API rate limit exceeded"):
        runner.publish(CHANGED)


def test_a_push_during_a_wait_stops_the_comment(github, runner):
    github.fail("create_comment", 502)
    github.hooks["create_comment"] = lambda: github.push("2" * 40)
    runner.publish(CHANGED)
    assert github.comments == []


@pytest.mark.parametrize(("result", "status"), [(CHANGED, 0), (FAILED, 1)])
def test_a_read_only_token_falls_back_to_the_summary(github, runner, capsys, result, status):
    github.read_only = True
    assert runner.publish(result) == status
    assert runner.summary.startswith("### ")
    assert "`pull-requests: write` and `statuses: write`" in capsys.readouterr().out
    assert runner.waits == []


def test_a_token_that_cannot_set_statuses_still_keeps_one_comment(github, runner):
    github.login = "a-user"
    github.fail("create_status", 403, times=99)
    runner.publish(CHANGED)
    runner.publish(FAILED)
    assert "newly fails" in runner.comment


def test_a_bad_token_is_an_error(runner):
    with pytest.raises(UsageError, match=r"401 \(Bad credentials\)"):
        runner.publish(CHANGED, GITHUB_TOKEN="expired")


def test_a_comment_that_is_too_long_is_sent_shorter(github, runner):
    lines = [[f"+{name} {row} " + "x" * 150 for row in range(30)] for name in "abcdef"]
    long = report(*(case(each[0][1], "changed", changes=[section(each)]) for each in lines))
    github.longest_comment = 9000
    runner.publish(long)
    assert github.calls.count("create_comment") == 2
    assert "6 of 6 cases changed" in runner.comment


def test_a_comment_that_is_always_rejected_is_an_error(github, runner):
    github.fail("create_comment", 422, times=99, message="Commenting is disabled")
    with pytest.raises(UsageError, match="Commenting is disabled"):
        runner.publish(CHANGED)
    assert github.state(runner.head) == "success"


def posts_failure(runner, result, words, **event):
    with pytest.raises(UsageError, match=words) as raised:
        runner.publish(result, **event)
    assert runner.github.state(runner.head) == "failure"
    assert "could not be made" in runner.comment
    assert "could not be made" in runner.summary
    assert runner.outputs == "verdict=failed\n"
    return str(raised.value)


def test_a_crash_posts_a_failure(runner):
    posts_failure(runner, None, "crashed or was cut short")


def test_an_error_posts_its_cause_as_text(runner):
    (runner.folder / "error.txt").write_text("No fixtures 🔥" + "!" * 200 + "\n```\n::error::@everyone\n" + "x" * 10**6)
    message = posts_failure(runner, CHANGED, "No fixtures")
    assert "````text\nNo fixtures" in runner.comment
    assert len(runner.comment) < 5000
    assert "\n::" not in message


@pytest.mark.parametrize("name", ["error.txt", "report.json"])
def test_a_link_in_the_folder_is_not_followed(runner, name):
    (runner.root / "private").write_text("dummy-secret")
    (runner.folder / name).symlink_to(runner.root / "private")
    posts_failure(runner, None, "symbolic link")
    assert "dummy-secret" not in runner.comment


@pytest.mark.parametrize("text", ["", '{"schema": 1, "verdict": "unch', "[]", '{"schema": 1, "verdict": "green"}'])
def test_an_invalid_report_posts_a_failure(runner, text):
    (runner.folder / "report.json").write_text(text)
    posts_failure(runner, None, "report")


def test_a_huge_report_posts_a_failure(runner):
    with (runner.folder / "report.json").open("wb") as file:
        file.truncate(1 << 32)
    posts_failure(runner, None, "report")


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (report(), "no cases"),
        (report(case(status="skipped")), "Every case was skipped"),
        (report(case(), part=Part(shard=1, shards=2, cases=[case().id])), "shard 2/2"),
        (report(case(), part=Part(shard=1, shards=1, cases=[case().id, case(device="cuda").id])), "inductor:cuda"),
    ],
)
def test_a_report_that_is_not_the_whole_posts_a_failure(runner, result, words):
    posts_failure(runner, result, words)


@pytest.mark.parametrize("conclusion", ["cancelled", "timed_out", "failure", "skipped", None])
def test_a_run_that_did_not_succeed_is_not_green(runner, conclusion):
    posts_failure(runner, CHANGED, "cut short|run failed", **runner.workflow_run(conclusion=conclusion))


def test_the_verdict_follows_from_the_cases(github, runner):
    assert runner.publish(replace(FAILED, verdict="unchanged", failed_on=[])) == 1
    assert github.state(runner.head) == "failure"
