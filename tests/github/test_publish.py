"""One comment and one status, for each event."""

import pytest
from msgspec.structs import replace

import fake_github
from codegen_diff.errors import UsageError
from codegen_diff.github.publish import publish
from fake_github import BOT
from reports import case, check, finding, report, side

CHANGED = report(case(status="changed"), case("other"))
UNCHANGED = report(case(), case("other"))
FAILED = report(case(checks=[check(head="fail", detail="head has 2")]))
MERGE = CHANGED.head.commit
MANUAL = "codegen-diff (manual)"


def test_the_first_push_comments_and_the_next_edits(github, runner):
    assert runner.publish(CHANGED) == 0
    assert "1 of 2 cases changed" in runner.comment
    first = github.comments[0]["id"]
    github.push("2" * 40)
    assert runner.publish(FAILED) == 1
    assert "1 assertion newly fails" in runner.comment
    assert github.comments[0]["id"] == first
    assert (github.state("1" * 40), github.state("2" * 40)) == ("success", "failure")
    assert github.statuses[-1]["target_url"] == "https://github.example/acme/lib/actions/runs/42"
    assert runner.outputs == "verdict=failed\n"


def test_no_change_makes_no_comment(github, runner):
    assert runner.publish(UNCHANGED) == 0
    assert github.comments == []
    assert github.state(runner.head) == "success"
    assert "no change in 2 cases" in runner.summary


def test_a_case_that_base_skips_too_makes_no_comment(github, runner):
    assert runner.publish(report(case(), case("other", "skipped"))) == 0
    assert github.comments == []


def test_no_change_updates_an_earlier_comment(runner):
    runner.publish(CHANGED)
    runner.publish(UNCHANGED)
    assert "no change in 2 cases" in runner.comment


@pytest.mark.parametrize(
    ("news", "words"),
    [
        (report(case(), warnings=["The change sets fail-on to never"]), "fail-on to never"),
        (report(case(checks=[check(head=None, declared="base")])), "kernels <= 1"),
        (report(case(checks=[check(head="fail", declared="head")]), fail_on=[]), "1 assertion newly fails"),
        (
            report(case(), case("other", "skipped", base=case().base)),
            "Newly skipped, so no longer checked: needs a GPU",
        ),
    ],
)
def test_a_loosened_gate_is_news_although_no_case_changed(runner, news, words):
    runner.publish(news)
    assert words in runner.comment


def test_the_same_result_is_not_written_twice(github, runner):
    runner.publish(CHANGED)
    runner.publish(CHANGED)
    assert "edit_comment" not in github.calls


def test_a_late_run_sets_only_its_own_status(github, runner):
    github.push("2" * 40)
    runner.publish(FAILED)
    runner.publish(CHANGED, commit="1" * 40)
    assert "newly fails" in runner.comment
    assert (github.state("1" * 40), github.state("2" * 40)) == ("success", "failure")


def test_the_comment_links_to_the_artifact_and_names_the_pushed_commit(runner):
    runner.publish(CHANGED, CODEGEN_DIFF_REPORT_URL="https://github.example/artifacts/9")
    assert "(https://github.example/artifacts/9)" in runner.comment
    assert "`a1b2c3d` → `1111111`" in runner.comment


@pytest.mark.parametrize("commit", [MERGE, "1" * 40], ids=["trial merge", "head"])
def test_lines_link_to_the_commit_that_was_compared(github, runner, commit):
    runner.publish(report(case(status="changed", findings=[finding(file="lib/norm.py", line=12)]), head=side(commit)))
    assert f"https://github.example/acme/lib/blob/{commit}/lib/norm.py#L12" in runner.comment
    assert {status["sha"] for status in github.statuses} == {"1" * 40}


@pytest.mark.parametrize("event", ["pull_request", "workflow_run", "merge_group"])
@pytest.mark.parametrize(
    ("head", "parents"),
    [
        (side(MERGE), ["0" * 40]),
        (side(MERGE), ["1" * 40]),
        (side(MERGE), ["0" * 40, "9" * 40]),
        (side(MERGE), ["1" * 40, "9" * 40]),
        (side(MERGE), None),
        (side(None), None),
        (side("../../pulls/7"), None),
        (side("1" * 40, dirty=True), None),
    ],
    ids=["earlier", "later", "another merge", "merged into", "unknown", "none", "path", "edited"],
)
def test_a_report_of_another_commit_is_a_failure(github, runner, event, head, parents):
    if parents:
        github.parents[MERGE] = parents
    group = {"merge_group": {"head_sha": runner.head, "head_ref": "refs/heads/gh-readonly-queue/main/pr-7-0"}}
    given = {"workflow_run": runner.workflow_run(), "merge_group": {"event": event, "payload": group}}.get(event, {})
    with pytest.raises(UsageError, match="not about 1111111"):
        runner.publish(report(case(), head=head), merges=False, **given)
    assert [status["state"] for status in github.statuses] == ["pending", "failure"]
    assert runner.outputs == "verdict=failed\n"


def test_the_events_own_trial_merge_needs_no_confirming(github, runner):
    assert runner.publish(CHANGED, merges=False, GITHUB_SHA=MERGE) == 0
    assert "get_commit" not in github.calls


@pytest.mark.parametrize("status", [403, 500])
def test_a_commit_that_github_does_not_confirm_is_not_green(github, runner, status):
    github.fail("get_commit", status, times=99)
    with pytest.raises(UsageError, match="which commit was compared"):
        runner.publish(CHANGED)
    assert github.state(runner.head) == "failure"


def test_a_push_that_compares_other_refs_sets_no_status(github, runner):
    assert runner.publish(CHANGED, event="push", payload={"before": "0" * 40}, GITHUB_SHA=runner.head) == 0
    assert github.calls == []
    assert "1 of 2 cases changed" in runner.summary


def test_a_branch_proposed_to_two_bases_gets_each_result_on_its_own_pull_request(github, runner):
    github.push(runner.head, number=8)["merge_commit_sha"] = MERGE
    runner.publish(CHANGED, **runner.workflow_run())
    assert [comment["issue"] for comment in github.comments] == [8]


@pytest.mark.parametrize("login", [BOT, "some-app[bot]", "a-user"])
def test_only_the_tokens_own_comment_is_edited(github, runner, login):
    github.login = login
    runner.publish(CHANGED)
    ours = github.comments.pop()["body"]
    copied, quoted = github.say("stranger", ours), github.say(login, f"> {ours}")
    runner.publish(CHANGED)
    runner.publish(FAILED)
    assert (copied["body"], quoted["body"]) == (ours, f"> {ours}")
    assert len(github.comments) == 3
    assert "newly fails" in github.comments[2]["body"]


def test_the_comment_is_found_on_a_later_page(github, runner):
    for number in range(230):
        github.say("someone", f"remark {number}")
    runner.publish(CHANGED)
    runner.publish(FAILED)
    assert len(github.comments) == 231
    assert "newly fails" in github.comments[-1]["body"]


def test_two_runs_at_once_leave_one_comment(github, runner):
    github.hooks["create_comment"] = lambda: github.say(BOT, "<!-- codegen-diff: -->\nthe other run's")
    runner.publish(CHANGED)
    assert "1 of 2 cases changed" in runner.comment


def test_workflow_run_finds_the_forks_pull_request(github, runner):
    github.push("1" * 40, number=5, repo={"id": 3})  # another fork, with the same branch and commit
    github.push("1" * 40, number=6, repo=None)  # a deleted fork
    assert runner.publish(FAILED, **runner.workflow_run(conclusion="failure")) == 1
    assert [comment["issue"] for comment in github.comments] == [7]
    assert github.state(runner.head) == "failure"
    assert github.statuses[-1]["target_url"].endswith("/runs/41")


@pytest.mark.parametrize("changes", [{"head_sha": "0" * 40}, {"head_repository": None}])
def test_workflow_run_without_a_current_pull_request_only_sets_the_status(github, runner, changes):
    assert runner.publish(CHANGED, **runner.workflow_run(**changes)) == 0
    assert github.comments == []
    assert github.state(changes.get("head_sha", runner.head)) == "success"


def test_a_run_that_awaits_approval_is_pending(github, runner):
    assert runner.publish(None, **runner.workflow_run(conclusion="action_required")) == 0
    assert (github.state(runner.head), github.comments) == ("pending", [])


def test_a_merge_group_gets_a_status_and_no_comment(github, runner):
    group = {"head_sha": "3" * 40, "head_ref": "refs/heads/gh-readonly-queue/main/pr-7-" + "0" * 40}
    assert (
        runner.publish(replace(FAILED, head=side("3" * 40)), event="merge_group", payload={"merge_group": group}) == 1
    )
    assert (github.state("3" * 40), github.state(runner.head), github.comments) == ("failure", None, [])


def test_a_push_cannot_turn_a_pull_requests_status_green(github, runner):
    runner.publish(FAILED)
    runner.publish(
        replace(UNCHANGED, head=side(runner.head)), event="push", payload={"before": "0" * 40}, GITHUB_SHA=runner.head
    )
    assert (github.state(runner.head), github.state(runner.head, "codegen-diff (push)")) == ("failure", "success")


def dispatch(runner, result, **inputs):
    given = {"pull-request": "7", "base": "", "filter": ""} | inputs
    return runner.publish(result, event="workflow_dispatch", payload={"inputs": given})


def test_dispatch_of_a_whole_pull_request_sets_its_status(github, runner):
    github.parents[MERGE] = ["0" * 40, runner.head]
    assert dispatch(runner, CHANGED) == 0
    assert github.state(runner.head) == "success"
    assert "1 of 2 cases changed" in runner.comment


def test_a_filtered_dispatch_leaves_the_gate_and_its_comment_alone(github, runner):
    github.parents[MERGE] = ["0" * 40, runner.head]
    runner.publish(FAILED)
    dispatch(runner, UNCHANGED, filter="other")
    assert (github.state(runner.head), github.state(runner.head, MANUAL)) == ("failure", "success")
    gate, manual = (comment["body"] for comment in github.comments)
    assert "newly fails" in gate
    assert "no change" in manual


def test_a_dispatch_that_a_push_overtook_posts_nothing(github, runner):
    github.parents[MERGE] = ["0" * 40, runner.head]
    github.push("2" * 40)
    dispatch(runner, CHANGED)
    assert (github.statuses, github.comments) == ([], [])


def test_dispatch_of_two_refs_only_writes_the_summary(github, runner):
    assert dispatch(runner, report(case(status="changed"), head=side(runner.head)), **{"pull-request": ""}) == 0
    assert github.calls == []
    assert "1 of 1 case changed" in runner.summary


def test_dispatch_refuses_what_is_no_number(runner):
    with pytest.raises(UsageError, match="not a pull request's number"):
        dispatch(runner, CHANGED, **{"pull-request": "7; true"})


def test_annotations_mark_assertions_and_causes_once(runner, capsys):
    trouble = {
        "checks": [check(head="fail", detail="head has 2\n100% sure")],
        "findings": [finding("New graph break", file="lib/a,b.py", line=12), finding(file="<site>/torch/x.py", line=1)],
    }
    runner.publish(report(case("a", "changed", **trouble), case("b", "changed", **trouble), case("c", "broken")))
    assert [line for line in capsys.readouterr().out.splitlines() if line.startswith("::")] == [
        "::error title=codegen-diff,file=fixtures/norms.py,line=6::kernels <= 1 fails%0Ahead has 2%0A100%25 sure"
        "%0AIn norms::a@inductor:cpu and 1 more",
        "::error title=codegen-diff,file=fixtures/norms.py,line=5::RuntimeError: no kernel%0AIn norms::c@inductor:cpu",
        "::warning title=codegen-diff,file=lib/a%2Cb.py,line=12::New graph break%0AIn norms::a@inductor:cpu and 1 more",
    ]


def test_a_broken_case_is_marked_at_the_projects_own_line(runner, capsys):
    error = 'ValueError: odd\n  File "./lib/a.py", line 7, in f\n    g()\n  File "<site>/torch/x.py", line 1, in g'
    runner.publish(report(case("c", "broken", error=error)))
    assert capsys.readouterr().out.startswith("::error title=codegen-diff,file=lib/a.py,line=7::ValueError: odd%0A")


def test_a_report_cannot_issue_workflow_commands(runner, capsys):
    text = "x\n::add-mask::a\r::stop-commands::b ##[error]c"
    runner.publish(report(case(status="changed", findings=[finding(text, file=text, line=1)])))
    command, last = capsys.readouterr().out.splitlines()
    assert command.startswith("::warning ")
    assert "##[" not in command
    assert last.startswith("codegen-diff: ")


def test_outside_a_workflow_it_says_so(github, tmp_path):
    with pytest.raises(UsageError, match="GITHUB_EVENT_NAME is not set"):
        publish(tmp_path, {"GITHUB_API_URL": github.url})


def test_the_fake_notices_requests_that_github_does_not_describe():
    fake = fake_github.FakeGitHub()
    fake.answer("POST", "/repos/acme/lib/statuses/abc", None, {"state": "green"})
    fake.answer("GET", "/repos/acme/lib/pulls?branch=x", None, None)
    fake.answer("GET", "/user", None, None)
    assert [text.split(": ", 1)[1][:20] for text in fake.violations] == [
        "'green' is not one o",
        "unknown parameter br",
        "no such operation",
    ]
