"""A `Job` for the launcher, with the folders and variables that a runner would give it, and its steps as processes."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from launcher.job import ACTION, ActionJob, fingerprint

from fake_github import TOKEN


def job(root, event="pull_request", payload=None, env=None, **inputs):
    for name in ("temp", "tools"):
        (root / name).mkdir(exist_ok=True)
    payload = {"pull_request": {"number": 7}} if payload is None else payload
    event_file = Path(tempfile.mkdtemp(dir=root)) / "event.json"
    event_file.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
    return ActionJob.start(
        {
            "PATH": os.environ["PATH"],
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(event_file),
            "GITHUB_REPOSITORY": "acme/lib",
            "GITHUB_RUN_ID": "42",
            "GITHUB_WORKSPACE": str(root / "workspace"),
            "GITHUB_OUTPUT": str(root / "outputs"),
            "GITHUB_STEP_SUMMARY": str(root / "summary"),
            "RUNNER_TEMP": str(root / "temp"),
            "RUNNER_TOOL_CACHE": str(root / "tools"),
            **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
            **(env or {}),
        }
    )


def talking_to(github):
    return {"GITHUB_API_URL": github.url, "GITHUB_SERVER_URL": "https://github.example", "GITHUB_TOKEN": TOKEN}


def lend_environment(job):
    """Spares the job from installing codegen-diff's dependencies, which this interpreter has."""
    pins = (ACTION / "action/requirements.txt").read_text()
    venv = job.kept / "tools" / fingerprint(pins, sys.executable, sys.version)
    (venv / "bin").mkdir(parents=True, exist_ok=True)
    (venv / "bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (venv / "bin/python").chmod(0o755)
    (venv / "complete").touch()


@dataclass
class Steps:
    """Runs the Action's steps as a runner does, each with the outputs of those before it."""

    job: ActionJob

    @property
    def outputs(self):
        file = Path(self.job.env["GITHUB_OUTPUT"])
        return dict(line.split("=", 1) for line in file.read_text().splitlines()) if file.exists() else {}

    @property
    def out(self):
        return Path(self.outputs["report"])

    @property
    def error(self):
        return (self.out / "error.txt").read_text()

    def run(self, *steps, **env):
        """Returns the exit status of each."""
        lend_environment(self.job)
        statuses = []
        for step in steps:
            given = {f"CODEGEN_DIFF_{name.upper()}": value for name, value in self.outputs.items()}
            path = {"PATH": f"{Path(sys.executable).parent}:{self.job.env['PATH']}"}
            command = [sys.executable, "-IBS", ACTION / "action/main.py", step]
            statuses.append(subprocess.run(command, env={**self.job.env, **given, **path, **env}).returncode)
        return statuses
