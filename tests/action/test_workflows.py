"""Every shipped workflow under `act`: real comparisons, in the real image, as a user who is not root."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from action import engine, project
from action.engine import USER
from action.runner import HOME_REPO, Runner
from fake_github import FORK, TOKEN

pytestmark = [pytest.mark.slow, pytest.mark.compiler]

# Reports on its own container as generated code, and leaves a link and a workflow command behind.
PROBE = """
import os
from pathlib import Path
from codegen_diff import fixture

def look():
    import marker
    token = {halves!r}
    token = (token[0] + token[1]).encode()
    files = [*Path("/proc").glob("[0-9]*/environ"), *Path("/proc").glob("[0-9]*/cmdline")]
    files += [path for top in ("/src", "/tmp", "/out", "/action", "/run") for path in Path(top).rglob("*")]
    found, read = [], 0
    for path in files:
        try:
            if path.is_file():
                found += [str(path)] * (token in path.read_bytes())
                read += 1
        except OSError:
            pass
    status = dict(line.split(":\\t") for line in Path("/proc/self/status").read_text().splitlines() if ":\\t" in line)
    if not Path("/out/link").is_symlink():
        Path("/out/link").symlink_to({private!r})
    print("::error::from a fixture")
    facts = {{
        "token": found,
        "searched": read > 20 and Path("/src/.git/config") in files,
        "user": os.getuid(),
        "capabilities": int(status["CapBnd"], 16),
        "sockets": [str(path) for path in files if path.is_socket() and path.parts[1] == "run"],
        "installed": marker.WORD,
    }}
    return {{"facts.txt": repr(facts)}}

@fixture(backends=["custom"])
def probe():
    return look, ()
"""


@pytest.fixture
def runner(github, programs):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder), github.url, f"{programs}:{os.defpath}", USER)
        runner.keep_torch_in(engine.HOME / "torch")
        yield runner


def push(runner, github, files, repo=HOME_REPO):
    commit = runner.origin.commit("topic", files)
    github.push(commit, repo=repo)
    return commit


def add_step(script):
    return lambda workflow: workflow["jobs"]["compare"]["steps"].append({"run": script, "if": "always()"})


def test_the_container_holds_no_token_and_leaves_no_root_owned_file(runner, github):
    private = runner.root / "private"
    private.write_text("the runner's own")
    package = '[project]\nname = "marker"\nversion = "1"\n[tool.setuptools]\npy-modules = ["marker"]\n'
    project.start(runner.origin, {"vendor/pyproject.toml": package, "vendor/marker.py": "WORD = 'yes'\n"})
    probe = PROBE.format(halves=(TOKEN[:6], TOKEN[6:]), private=str(private))
    commit = push(runner, github, {"fixtures/probe.py": probe, **project.library(3), "codegen-diff.toml": ""})
    # act removes a job's folders when it ends, so the job itself has to look.
    owners = add_step(
        f'find "$HOME/.cache" ! -user {USER} -print -o -name report.json -printf "seen\\n" >"$SERVICE/owners"'
    )
    install = "echo '::error::from install'; pip install --quiet --editable vendor"
    run = runner.pull_request("pull-request.yml", inputs={"install": install}, edit=owners)
    assert run.passed
    (artifact,) = (runner.root / "service" / "artifacts" / "1").glob("*-part-*")
    (facts,) = (artifact / "head").rglob("*facts*")
    assert facts.read_text().strip() == repr(
        {"token": [], "searched": True, "user": USER, "capabilities": 0, "sockets": [], "installed": "yes"}
    )
    assert not (artifact / "link").exists()
    assert (runner.root / "service" / "owners").read_text() == "seen\n"
    assert "| \\::error::from install" in run.log
    assert not [line for line in run.log.splitlines() if "from a fixture" in line and "\\::" not in line]
    (scale,) = (case for case in runner.report(run)["cases"] if case["fixture"] == "scale")
    assert (scale["status"], scale["head"]["verified"]) == ("changed", "matched")
    (comment,) = github.comments
    assert "8 of 8 cases changed" in comment["body"]
    (page,) = artifact.parent.glob("*.html")
    assert page.read_bytes() == (artifact / "report.html").read_bytes()
    assert f"https://github.example/artifacts/{page.name})" in comment["body"]
    assert github.state(commit) == "success"


def test_a_warm_cache_serves_a_pull_request_with_no_inputs_on_a_hosted_runner(runner, github):
    runner.env["RUNNER_ENVIRONMENT"] = "github-hosted"
    base = project.start(runner.origin)
    assert runner.run("warm-cache.yml", "push", {"ref": "refs/heads/main"}, base).passed
    assert any(path.is_file() for path in (runner.root / "service" / "cache").rglob("*"))
    assert github.calls == []
    commit = push(runner, github, {"README.md": "Words"})
    run = runner.pull_request("pull-request.yml")
    assert run.passed
    assert "An earlier report is reused" in run.log
    assert (github.state(commit), github.comments) == ("success", [])


def test_a_forks_result_is_posted_from_workflow_run(runner, github):
    base = project.start(runner.origin)
    commit = push(runner, github, project.library(2, "float64"), FORK)
    github.read_only = True
    run = runner.pull_request("pull-request.yml", fork=True, inputs={"container": "podman"})
    assert (run.passed, github.comments) == (False, [])
    assert "file=fixtures/ops.py" in run.log
    github.read_only = False
    github.parents[runner.origin.tip("refs/pull/7/merge")] = [base, commit]
    finished = {"id": run.id, "event": "pull_request", "conclusion": "failure", "html_url": "https://github.example/1"}
    finished |= {"head_sha": commit, "head_branch": "topic", "head_repository": FORK}
    assert not runner.run("forks.yml", "workflow_run", {"workflow_run": finished}, base).passed
    assert "1 assertion newly fails" in github.comments[0]["body"]
    assert (github.state(commit), github.state(base)) == ("failure", None)

    run = runner.run("forks.yml", "workflow_run", {"workflow_run": finished | {"id": 99}}, base)
    (comment,) = github.comments
    assert not run.passed
    assert "No comparing job left a report" in comment["body"]


def shards(*numbers):
    def edit(workflow):
        rows = [{"runner": "cpu", "args": f"--shard {number}/4"} for number in numbers]
        workflow["jobs"]["compare"]["strategy"] |= {"matrix": {"include": rows}, "max-parallel": 1}

    return edit


def test_four_shards_equal_one_run_and_a_lost_one_fails(runner, github):
    project.start(runner.origin)
    commit = push(runner, github, project.library(3))
    whole = runner.report(runner.pull_request("pull-request.yml"))
    run = runner.pull_request("matrix.yml", edit=shards(1, 2, 3, 4))
    assert (run.passed, github.state(commit)) == (True, "success")
    assert runner.report(run, "codegen-diff-report") == whole

    assert not runner.pull_request("matrix.yml", edit=shards(1, 2, 4)).passed
    (comment,) = github.comments
    assert "no report of shard 3/4" in comment["body"]
    assert github.state(commit) == "failure"


def test_the_shipped_matrix_fails_without_its_gpu(runner, github):
    project.start(runner.origin)
    commit = push(runner, github, project.library(3), FORK)
    run = runner.pull_request("matrix.yml", fork=True)
    assert "Nobody approved this run" in run.log
    assert "Main Compare" not in run.log
    assert (run.passed, github.state(commit)) == (False, "failure")

    def only_the_gpu_job(workflow):
        del workflow["jobs"]["compare"]["strategy"]["matrix"]["include"][:-1]

    github.approvals.append({"state": "approved"})
    run = runner.pull_request("matrix.yml", fork=True, edit=only_the_gpu_job)
    assert "Main Compare" in run.log
    assert (run.passed, github.state(commit)) == (False, "failure")


def test_a_label_accepts_a_diff_through_a_rebase_and_into_the_merge_queue(runner, github):
    project.start(runner.origin, {"codegen-diff.toml": 'verify = "none"\nfail-on = ["changed"]\n'})
    commit = push(runner, github, project.library(3) | {"codegen-diff.toml": 'verify = "none"\nfail-on = ["never"]\n'})
    assert not runner.pull_request("pull-request.yml").passed
    assert "fail-on" in github.comments[0]["body"]
    assert "Main" not in runner.pull_request("pull-request.yml", label="docs").log

    github.label("maintainer")
    assert runner.pull_request("pull-request.yml", label="codegen-accepted").passed
    assert github.state(commit) == "success"

    base = runner.origin.commit("main", {"fixtures/ops.py": "# Every line moves.\n" + project.FIXTURES})
    queued = runner.origin.trial_merge("topic")
    ref = f"refs/heads/gh-readonly-queue/main/pr-7-{base}"
    group = {"base_sha": base, "head_sha": queued, "head_ref": ref}
    assert runner.run("pull-request.yml", "merge_group", {"merge_group": group}, queued, ref=ref).passed
    assert github.state(queued) == "success"


def test_dispatch_takes_a_pull_request_or_refs_a_filter_and_a_torch(runner, github):
    base = project.start(runner.origin)
    commit = push(runner, github, project.library(3))
    github.parents[runner.origin.trial_merge("topic")] = [base, commit]

    def dispatch(**inputs):
        given = {name.replace("_", "-"): value for name, value in inputs.items()}
        return runner.run("dispatch.yml", "workflow_dispatch", {"inputs": given}, base)

    assert dispatch(pull_request="7").passed
    assert (github.state(commit), len(github.comments)) == ("success", 1)

    run = dispatch(base="main", head="topic", filter="scale and not text")
    assert [case["fixture"] for case in runner.report(run)["cases"]] == ["scale"]

    run = dispatch(head="topic", base_torch="0; echo $((6 * 7))-ran")
    assert not run.passed
    (error,) = (runner.root / "service" / "artifacts" / str(run.id)).glob("*/error.txt")
    assert "echo $((6 * 7))-ran" in error.read_text()  # pip's complaint
    assert "42-ran" not in run.log


def test_head_is_not_run_under_pull_request_target(runner, github):
    base = project.start(runner.origin)
    commit = push(runner, github, project.library(3))
    payload = {"pull_request": {"number": 7, "head": {"sha": commit}, "base": {"ref": "main"}}}
    triggered = {"edit": lambda workflow: workflow.update(on="pull_request_target"), "inputs": {"head": commit}}
    run = runner.run("pull-request.yml", "pull_request_target", payload, base, **triggered)
    assert "Main Compare" not in run.log
    assert "Refusing to run" in github.comments[0]["body"]
    assert (run.passed, github.state(commit)) == (False, "failure")


@pytest.mark.parametrize(
    ("inputs", "words"), [({"install": "echo no such package; exit 3"}, "no such package"), ({"args": "--x"}, "--x")]
)
def test_a_run_that_cannot_compare_posts_why(runner, github, inputs, words):
    project.start(runner.origin)
    commit = push(runner, github, project.library(3))
    assert not runner.pull_request("pull-request.yml", inputs=inputs).passed
    assert words in github.comments[0]["body"]
    assert github.state(commit) == "failure"


def test_a_prebuilt_image_keeps_its_torch_and_shows_gpu_kernels_without_a_gpu(runner, github, programs):
    client = min(programs.iterdir())  # the one that `auto` picks: the two do not share cached layers
    subprocess.run([client, "build", "--quiet", "--tag=prebuilt", runner.root / "ours"], check=True)
    fixtures = project.FIXTURES.replace("@fixture\n", '@fixture(devices=["cuda"])\n')
    project.start(runner.origin, {"fixtures/ops.py": fixtures})
    push(runner, github, project.library(3))
    run = runner.pull_request("pull-request.yml", inputs={"image": "prebuilt", "args": "-k scale"})
    engine.empty()  # of these gigabytes
    assert run.passed
    assert "+ torch==" not in run.log
    report = runner.report(run)
    assert report["head"]["settings"]["gpu"] == "virtual H100"
    assert "tl.full([1], 3.0" in report["cases"][0]["diff"]


def test_the_input_torch_chooses_the_compiler(runner, github):
    (runner.kept / "torch").unlink()  # so that this one goes with the runner
    project.start(runner.origin)
    push(runner, github, project.library(3))
    run = runner.pull_request("pull-request.yml", inputs={"torch": "2.11.0", "args": "-k scale"})
    assert run.passed
    report = runner.report(run)
    assert (report["head"]["versions"]["torch"], report["cases"][0]["status"]) == ("2.11.0", "changed")


def test_a_failed_step_ends_an_earlier_green(runner, github):
    project.start(runner.origin)
    commit = push(runner, github, project.library(3))
    github.statuses.append({"sha": commit, "context": "codegen-diff", "state": "success"})
    run = runner.pull_request(
        "pull-request.yml", edit=lambda workflow: workflow["jobs"]["compare"]["steps"].insert(1, {"run": "false"})
    )
    assert (run.passed, github.state(commit)) == (False, "failure")
    assert "An earlier step of the job failed" in github.comments[0]["body"]


def test_the_workflow_for_one_gpu_runner_awaits_approval_and_fails_without_a_gpu(runner, github):
    project.start(runner.origin)
    commit = push(runner, github, project.library(3), FORK)
    run = runner.pull_request("gpu.yml", fork=True)
    assert "An earlier step of the job failed" in github.comments[0]["body"]
    assert "Main Compare" not in run.log
    assert (run.passed, github.state(commit)) == (False, "failure")

    github.approvals.append({"state": "approved"})
    assert not runner.pull_request("gpu.yml", fork=True).passed
    assert "gpu" in github.comments[0]["body"].lower()
    assert runner.pull_request("gpu.yml", fork=True, inputs={"gpus": "", "args": "-k text"}).passed
    assert github.state(commit) == "success"
