"""The commit's status before there is a result. This cannot wait for the publisher, whose image comes later."""

import json
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

from codegen_diff.github.event import GATE, route
from launcher.job import ActionJob


def set_pending(job: ActionJob) -> None:
    """Withdraws an earlier result, which a rerun, a removed label or another base has put in doubt."""
    target = route(job.env, job.payload)
    if target.name != GATE or not target.commit:
        return
    description = "Comparing the generated code"
    if job.event == "workflow_run":
        # This job may start late. A run that is over has its result posted, and nothing would replace `pending`.
        run = _call(job, f"actions/runs/{int(job.payload['workflow_run']['id'])}")
        if run.get("conclusion") == "action_required":
            description = "Waiting for a maintainer to approve the run"
        elif run.get("status", "completed") == "completed":
            return
    link = {"target_url": target.run_url} if target.run_url else {}
    _call(job, f"statuses/{target.commit}", state="pending", context=GATE, description=description, **link)


def is_settled(job: ActionJob) -> bool:
    """Tells whether the run that this one follows has posted its own failure, or a later run has taken over."""
    run = job.payload["workflow_run"]
    statuses = _call(job, f"commits/{run['head_sha']}/status?per_page=100").get("statuses") or []
    status: dict[str, Any] = next((each for each in statuses if each.get("context") == GATE), {})
    runs, _, poster = str(status.get("target_url")).rpartition("/")
    if runs != run["html_url"].rpartition("/")[0] or not poster.isdigit():
        return False
    if run["conclusion"] == "cancelled" and int(poster) > run["id"]:
        return True
    own = (run["head_repository"] or {}).get("id") == job.payload["repository"]["id"]
    return own and int(poster) == run["id"] and run["conclusion"] == status.get("state") == "failure"


def _call(job: ActionJob, path: str, **body: str) -> dict[str, Any]:
    """Returns GitHub's answer, or nothing after a fault: a fork's token may not write, and the run must go on."""
    url = f"{job.env['GITHUB_API_URL'].rstrip('/')}/repos/{job.env['GITHUB_REPOSITORY']}/{path}"
    request = Request(url, json.dumps(body).encode() if body else None, {"Content-Type": "application/json"})
    request.add_unredirected_header("Authorization", f"token {job.env.get('GITHUB_TOKEN', '')}")
    try:
        with urlopen(request, timeout=30) as response:
            return dict(json.load(response))
    except (OSError, HTTPException, ValueError, TypeError) as error:
        print(f"The request for {path} failed ({type(error).__name__} {getattr(error, 'code', '')}).")
        return {}
