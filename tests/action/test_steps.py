"""What a pull request is told, from the Action's steps as processes and a fake GitHub."""

import re
import shutil
import subprocess

import msgspec
import pytest
import yaml
from launcher.job import ACTION

from action.jobs import Steps, job, talking_to
from action.origin import GIT_ENV, Origin, git
from fake_github import FORK
from reports import case, check, report, side

RUNS = "https://github.example/acme/lib/actions/runs"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    origin = Origin(tmp_path_factory.mktemp("steps") / "origin")
    origin.commit("main", {"a": "a"})
    origin.commit("topic", {"b": "b"})
    origin.trial_merge("topic")
    git(origin.path, "checkout", "--quiet", "main")
    return origin


@pytest.fixture
def use(origin, github, tmp_path):
    """Starts the Action for a pull request that is green already."""
    merge, pull = origin.tip("refs/pull/7/merge"), github.push(origin.tip("topic"))
    origin.check_out(merge, tmp_path / "workspace")
    github.statuses.append({"sha": origin.tip("topic"), "context": "codegen-diff", "state": "success"})

    def start(event="pull_request", payload=None, **inputs):
        env = {"GITHUB_SHA": merge, **talking_to(github)}
        return Steps(job(tmp_path, event, {"pull_request": pull, **(payload or {})}, env, container="none", **inputs))

    return start


@pytest.fixture
def state(origin, github):
    return lambda: github.state(origin.tip("topic"))


def leave(folder, origin, *cases):
    """Writes what a comparison of the trial merge would."""
    base, head = origin.tip("main"), origin.tip("refs/pull/7/merge")
    sides = {"base": side(base, ref=base), "head": side(head, ref=head)}
    made = report(*cases, reproduce=["codegen-diff", "compare", base, head], **sides)
    folder.mkdir(exist_ok=True)
    (folder / "report.json").write_bytes(msgspec.json.encode(made))
    (folder / "report.html").write_text("The page")


@pytest.mark.parametrize(
    ("payload", "inputs"),
    [
        ({"action": "synchronize"}, {}),
        ({"action": "unlabeled", "label": {"name": "codegen-accepted"}}, {}),
        ({"action": "edited", "changes": {"base": {}}}, {}),
        ({"action": "synchronize"}, {"step": "start"}),
    ],
)
def test_an_old_green_is_withdrawn_before_anything_is_compared(use, state, payload, inputs):
    assert use(payload=payload, **inputs).run("prepare") == [0]
    assert state() == "pending"


def test_a_token_that_may_not_write_still_compares(use, github):
    github.read_only = True
    steps = use()
    assert steps.run("prepare") == [0]
    assert "head" in steps.outputs


@pytest.mark.parametrize("name", ["pull-request", "matrix", "gpu"])
def test_a_removed_label_and_another_base_start_a_run(name):
    workflow = yaml.safe_load((ACTION / f"workflows/{name}.yml").read_text())
    assert {"unlabeled", "edited"} <= set(workflow[True]["pull_request"]["types"])


def following(use, origin, action, **run):
    run = {"id": 41, "event": "pull_request", "html_url": f"{RUNS}/41", "conclusion": None} | run
    run = {"head_sha": origin.tip("topic"), "head_branch": "topic", "head_repository": FORK} | run
    payload = {"action": action, "workflow_run": run, "repository": {"id": 1}}
    return use("workflow_run", payload, step="publish")


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ({"status": "in_progress"}, "pending"),
        ({"status": "completed", "conclusion": "action_required"}, "pending"),
        ({"status": "completed", "conclusion": "success"}, "success"),  # nothing would replace `pending`
    ],
)
def test_a_forks_old_green_is_withdrawn_while_its_run_goes_on(use, origin, github, state, now, expected):
    github.runs[41] = now
    steps = following(use, origin, "in_progress")
    assert (steps.run("prepare"), steps.outputs, state()) == ([0], {}, expected)


@pytest.mark.parametrize(
    ("conclusion", "repository", "standing", "poster", "posts"),
    [
        ("failure", {"id": 1}, "failure", 41, False),
        ("cancelled", {"id": 1}, "pending", 43, False),
        ("failure", {"id": 1}, "pending", 41, True),
        ("failure", {"id": 1}, "success", 41, True),
        ("cancelled", {"id": 1}, "success", 40, True),
        ("failure", {}, "failure", 41, True),
    ],
)
def test_a_run_that_failed_is_posted_unless_it_or_a_later_one_has_spoken(
    use, origin, github, conclusion, repository, standing, poster, posts
):
    github.statuses[-1] |= {"state": standing, "target_url": f"{RUNS}/{poster}"}
    steps = following(use, origin, "completed", conclusion=conclusion, head_repository=FORK | repository)
    assert (steps.run("prepare"), "folder" in steps.outputs) == ([0], posts)


def test_after_a_failed_step_nothing_is_compared_and_a_failure_is_posted(use, github, state):
    steps = use()
    assert steps.run("prepare", "collect", "publish", CODEGEN_DIFF_JOB_STATUS="failure") == [2, 0, 2]
    assert "head" not in steps.outputs
    assert "An earlier step of the job failed" in github.comments[0]["body"]
    assert state() == "failure"


@pytest.mark.parametrize(("head", "words"), [("pass", "An earlier step"), ("fail", "1 assertion newly fails")])
def test_after_a_failed_step_no_part_is_published_as_a_success(use, origin, github, state, head, words):
    steps = use(step="publish")
    assert steps.run("prepare", CODEGEN_DIFF_JOB_STATUS="failure") == [0]
    leave(steps.out.with_name("parts"), origin, case(checks=[check(head=head)]))
    steps.run("collect", "publish", CODEGEN_DIFF_JOB_STATUS="failure")
    assert words in github.comments[0]["body"]
    assert state() == "failure"


def test_the_steps_are_told_the_jobs_status():
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    assert action["inputs"]["job-status"]["default"] == "${{ job.status }}"
    steps = {step.get("id"): step for step in action["runs"]["steps"]}
    for name in ("prepare", "collect"):
        assert steps[name]["env"]["CODEGEN_DIFF_JOB_STATUS"] == "${{ inputs.job-status }}"


@pytest.mark.parametrize(
    ("server", "words"), [("https://git.example", "GitHub Enterprise Server"), ("https://a.ghe.com", "storage quota")]
)
def test_a_failed_transfer_is_named_and_is_no_crash(use, server, words):
    steps = use(step="publish")
    steps.run("prepare", "collect", GITHUB_SERVER_URL=server, CODEGEN_DIFF_DOWNLOAD="failure")
    assert words in steps.error
    assert "crashed" not in steps.error

    steps = use(step="compare")
    assert steps.run("prepare", "undelivered", GITHUB_SERVER_URL=server) == [0, 2]
    assert "could not be uploaded" in steps.error
    assert words in steps.error


def test_the_comment_links_a_page_and_its_commands_work_in_a_fresh_clone(use, origin, github, tmp_path):
    steps = use()
    steps.run("prepare")
    leave(steps.out, origin, case(status="changed"))
    assert steps.run("collect", "publish") == [0, 0]

    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--quiet", origin.path.as_uri(), clone)
    script = re.search(r"(?s)Reproduce locally.*?```sh\n(.*?)```", github.comments[0]["body"])[1]
    stand_in = 'codegen-diff() { git rev-parse --verify "$2^{tree}" && git rev-parse --verify "$3^{tree}"; }\n'
    found = subprocess.run(["bash", "-ec", stand_in + script], cwd=clone, env=GIT_ENV, capture_output=True, text=True)
    assert found.stdout.split() == [origin.tip(f"{ref}^{{tree}}") for ref in ("main", "refs/pull/7/merge")]

    assert steps.outputs["page"].endswith(".html")
    assert (tmp_path / steps.outputs["page"]).read_text() == "The page"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(("supported", "refused"), [(12080, True), (13000, False)])
def test_a_driver_that_is_too_old_for_torch_is_named(use, tmp_path, supported, refused):
    source = f'extern "C" int cuDriverGetVersion(int* version) {{ *version = {supported}; return 0; }}'
    build = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    steps = use(gpus="all", args="--no-such-flag")
    assert steps.run("prepare", "compare", LD_LIBRARY_PATH=str(tmp_path)) == [0, 2]
    assert ("needs driver 580 or newer, but this runner's driver stops at CUDA 12.8" in steps.error) == refused
    assert ("torch: 2.11.0+cu128" if refused else "--no-such-flag") in steps.error
