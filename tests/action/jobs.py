"""A `Job` for the launcher, with the folders and variables that a runner would give it."""

import json
import os
import tempfile
from pathlib import Path

from launcher.job import Job


def job(root, event="pull_request", payload=None, env=None, **inputs):
    for name in ("temp", "tools"):
        (root / name).mkdir(exist_ok=True)
    payload = {"pull_request": {"number": 7}} if payload is None else payload
    event_file = Path(tempfile.mkdtemp(dir=root)) / "event.json"
    event_file.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
    return Job.start(
        {
            "PATH": os.environ["PATH"],
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(event_file),
            "GITHUB_REPOSITORY": "acme/lib",
            "GITHUB_RUN_ID": "42",
            "GITHUB_WORKSPACE": str(root / "workspace"),
            "GITHUB_OUTPUT": str(root / "outputs"),
            "RUNNER_TEMP": str(root / "temp"),
            "RUNNER_TOOL_CACHE": str(root / "tools"),
            **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
            **(env or {}),
        }
    )
