"""The launcher's guards and commands. test_workflows.py runs it whole, with a real engine."""

import ast
import json
import os
import re
import subprocess
import sys

import pytest
import yaml
from launcher import folders, steps
from launcher.job import ACTION, INPUTS
from launcher.place import Host, Launch, Mount
from launcher.process import relay
from packaging.requirements import Requirement

from action.jobs import job, lend_environment
from action.origin import Origin, git
from codegen_diff.errors import UsageError

REQUIREMENTS = ACTION / "action" / "requirements.txt"


def outputs(root):
    return dict(line.split("=", 1) for line in (root / "outputs").read_text().splitlines())


@pytest.mark.parametrize(
    ("event", "inputs", "words"),
    [
        ("pull_request_target", {}, "Refusing to run a pull request's code under `pull_request_target`"),
        ("workflow_run", {"step": "compare"}, "Refusing to run a pull request's code under `workflow_run`"),
        ("push", {"step": "pubish"}, "Did you mean 'publish'"),
        ("push", {"container": "true"}, "`container` cannot be 'true'"),
        ("push", {"base": "--upload-pack=true"}, "`base` cannot be"),
        ("push", {"image": "a --privileged"}, "`image` cannot be"),
        ("push", {"image": "a", "container": "none"}, "no effect"),
        ("push", {"torch": "2.11.0", "container": "none"}, "no effect"),
        ("push", {"torch": "2.11.0 --index-url=x"}, "`torch` cannot be"),
    ],
)
def test_a_refusal_is_left_for_the_publisher(tmp_path, event, inputs, words):
    (tmp_path / "json.py").write_text("raise SystemExit('imported from the workspace')")
    command = [sys.executable, "-IBS", ACTION / "action" / "main.py", "prepare"]  # -S: the standard library alone
    done = subprocess.run(command, env=job(tmp_path, event, **inputs).env, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "")
    assert "head" not in outputs(tmp_path)
    assert words in (tmp_path / outputs(tmp_path)["report"] / "error.txt").read_text()


def test_args_are_split_and_never_run(tmp_path):
    assert job(tmp_path, args='-k "a and b" $(true); `x`').args == ["-k", "a and b", "$(true);", "`x`"]
    with pytest.raises(UsageError, match="Cannot split `args`"):
        _ = job(tmp_path, args='-k "open').args


def test_fixture_output_cannot_issue_workflow_commands(capsys):
    text = "::error::a\n  ::add-mask::b\nx\r::stop-commands::c\ny ##[error]d\n" + "z" * 9999 + "##[group]e"
    relay([sys.executable, "-c", f"import sys; print({text!r}, file=sys.stderr)"], os.environ)
    log = capsys.readouterr().out
    assert "stop-commands" in log
    assert not re.search(r"^\s*::|##\[", log, re.MULTILINE)


def test_without_a_container_the_runners_variables_are_withheld(tmp_path):
    secrets = dict.fromkeys(("GITHUB_TOKEN", "INPUT_TOKEN", "ACTIONS_RUNTIME_TOKEN", "GITHUB_ENV"), "dummy")
    host = Host(job(tmp_path, env=secrets | {"MINE": "kept"}), "compare")
    done = host.run(["sh", "-c", "env | grep -e dummy -e kept"], Launch([Mount("src", tmp_path)]))
    assert done.tail == "MINE=kept"


def test_the_copy_is_at_head_and_holds_no_credentials(tmp_path):
    origin = Origin(tmp_path / "workspace")
    head = origin.commit("main", {"requirements.txt": "head's", ".gitignore": "*.so"})
    origin.commit("main", {"requirements.txt": "later"})
    (origin.path / "_C.so").write_text("built")
    git(origin.path, "init", "--quiet", "--separate-git-dir", ".git/submodule", "sub")
    for folder in (origin.path, origin.path / "sub"):
        git(folder, "config", "http.https://github.example/.extraheader", "AUTHORIZATION: basic dummy-token")
        git(folder, "remote", "add", "origin", "https://x:dummy-token@github.example/acme/lib")
    copy = tmp_path / "copy"
    folders.copy_workspace(job(tmp_path), head, copy)
    assert not any(b"dummy-token" in path.read_bytes() for path in copy.rglob("*") if path.is_file())
    assert [(copy / name).read_text() for name in ("requirements.txt", "_C.so")] == ["head's", "built"]
    assert (origin.path / "requirements.txt").read_text() == "later"


def test_collect_leaves_nothing_that_an_upload_could_follow(tmp_path):
    this = job(tmp_path, container="none")
    (tmp_path / "private").write_text("dummy-secret")
    (this.out / "head").mkdir()
    for name in ("head/graph0.py", "error.txt"):
        (this.out / name).symlink_to(tmp_path / "private")
    os.mkfifo(this.out / "report.json")
    steps.collect(this)
    assert sorted(path.name for path in this.out.rglob("*")) == ["error.txt", "head"]
    assert "crashed or was cut short" in (this.out / "error.txt").read_text()
    assert outputs(tmp_path) == {"verdict": "failed", "changed": "0"}


@pytest.mark.parametrize(("verdict", "expected"), [("changed", ("changed", "2")), ("x\nhead=y", ("failed", "0"))])
def test_outputs_come_from_the_report_but_are_never_its_text(tmp_path, verdict, expected):
    this = job(tmp_path, container="none")
    cases = [{"status": status} for status in ("changed", "added", "unchanged", "skipped")]
    (this.out / "report.json").write_text(json.dumps({"verdict": verdict, "cases": cases}))
    steps.collect(this)
    assert tuple(outputs(tmp_path).values()) == expected


def test_the_action_keeps_its_contract_and_no_script_holds_an_expression():
    action = yaml.safe_load((ACTION / "action.yml").read_text())
    assert set(action["inputs"]) == {*INPUTS, "token", "job-status"}
    assert set(action["outputs"]) == {"verdict", "changed", "report"}
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"])
    with_token = [step["name"] for step in action["runs"]["steps"] if "inputs.token" in str(step)]
    assert with_token == ["Find the commits", "Download the parts", "Publish"]


def test_the_pins_cover_the_packages_dependencies():
    lines = REQUIREMENTS.read_text().splitlines()[1:]
    pins = {pin.name: str(pin.specifier).lstrip("=") for pin in map(Requirement, lines)}
    listed = re.search(r"^dependencies = (\[.*?^\])", (ACTION / "pyproject.toml").read_text(), re.M | re.S)[1]
    for needed in map(Requirement, ast.literal_eval(listed)):
        if needed.name not in ("torch", "triton"):
            assert pins.get(needed.name, "0") in needed.specifier, f"{needed}: run action/lock.sh"


def test_the_image_gets_every_folder_that_the_wheel_ships():
    shipped = re.findall(r'(\w+) = "codegen_diff/', (ACTION / "pyproject.toml").read_text())
    assert "fixtures" in shipped
    assert {f"!{folder}" for folder in shipped} <= set((ACTION / ".dockerignore").read_text().split())


def test_a_cancelled_comparison_is_stopped_and_becomes_a_failure(tmp_path):
    this = job(tmp_path, container="none", install="echo $$ >pid; echo started; exec sleep 600")
    this.workspace.mkdir()
    lend_environment(this)
    env = {**this.env, "CODEGEN_DIFF_FOLDER": str(this.folder), "CODEGEN_DIFF_BASE": "a", "CODEGEN_DIFF_HEAD": "b"}
    command = [sys.executable, "-IBS", ACTION / "action" / "main.py", "compare"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as step:
        assert "started\n" in step.stdout
        step.terminate()
        assert step.wait() == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((this.workspace / "pid").read_text()), 0)
    steps.collect(this)
    assert "cut short" in (this.out / "error.txt").read_text()
