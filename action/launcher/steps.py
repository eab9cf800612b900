"""The Action's steps. Each is a process of its own, and only `prepare` and `publish` are given the token."""

import json
import os
import re
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from codegen_diff.errors import UsageError
from codegen_diff.github import runner
from launcher import commits, folders, place
from launcher.cache import Cache
from launcher.job import ACTION, Job
from launcher.place import Container, Host, Launch, Mount, Place

PARTS = "codegen-diff-part-"
LARGEST_REPORT = 256 << 20
FOR_PUBLISHER = re.compile(
    r"GITHUB_(TOKEN|API_URL|SERVER_URL|REPOSITORY|EVENT_NAME|RUN_ID|SHA)|CODEGEN_DIFF_REPORT_URL"
)


def main(step: str) -> int:
    env = dict(os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = Job.start(env) if step == "prepare" else Job(env, Path(env["CODEGEN_DIFF_FOLDER"]))
    try:
        return STEPS[step](job)
    except UsageError as error:
        job.record(error)
        print(runner.annotation("error", str(error)))
        return 2
    except KeyboardInterrupt:
        return 130


def prepare(job: Job) -> int:
    joining = job.input("step") == "publish"
    artifact = "codegen-diff-report" if joining else PARTS + job.variant
    runner.set_outputs(job.env, {"folder": job.folder, "report": job.out, "artifact": artifact})
    job.validate()
    if not joining:
        base, head = commits.choose(job)
        runner.set_outputs(job.env, {"base": base, "head": head, **Cache(job).outputs()})
    return 0


def compare(job: Job) -> int:
    args, head = job.args, job.env["CODEGEN_DIFF_HEAD"]
    where = place.choose(job, "compare")
    tool = where.tool()
    source = Mount("src", job.workspace)
    scripts = Mount("action", ACTION / "action", writable=False)
    if isolated := isinstance(where, Container):
        source = Mount("src", job.folder / "src")
        folders.copy_workspace(job, head, source.path)
    with Cache(job).opened() as kept:
        cache, out, scratch = Mount("cache", kept), Mount("out", job.out), _scratch(job, "compare")
        # Names only: the values come from the step's `env`.
        env = {name: job.env[name] for name in job.env.get("CODEGEN_DIFF_ENV", "").split() if name in job.env}
        if isolated:
            env.setdefault("PIP_CACHE_DIR", f"{where.path(cache)}/pip")
        launch = Launch([source, scratch, cache, out, scripts], env, job.input("gpus"))
        if job.input("install"):
            install = ["bash", f"{where.path(scripts)}/install.sh", job.input("install")]
            print("::group::install", flush=True)
            installed = where.run([*install, "/tmp/project"] if isolated else install, launch)
            print("::endgroup::", flush=True)
            installed.require("`install`", "Mend the command, or the requirements that it installs.")
        paths = ["--repo", where.path(source), "--out", where.path(out), "--cache-dir", where.path(cache)]
        done = where.run(
            [*tool, "compare", job.env["CODEGEN_DIFF_BASE"], head, "--python", "python3", *args, *paths], launch
        )
    folders.scrub(job.out)
    if (job.out / "error.txt").exists():
        return 2  # it has said why
    report = _read_report(job)
    if done.status not in (0, 1) or not report or (report["verdict"] == "failed") != bool(done.status):
        raise UsageError(f"The comparison ended with status {done.status} and no result.", done.tail)
    # Only the publisher knows whether a label accepts the change.
    blocks = any(condition not in ("worse", "changed") for condition in report.get("failed_on") or [])
    return 1 if job.input("step") == "compare" and blocks else 0


def collect(job: Job) -> int:
    """Runs whatever happened before, and leaves a folder that is safe to upload."""
    if job.input("step") == "publish":
        _join(job)
    else:
        with suppress(UsageError):
            if isinstance(where := place.choose(job, "compare"), Container):
                where.stop()  # if the runner killed the last step outright
        for name in ("src", "compare", "cache"):
            folders.remove(job.folder / name)
        folders.scrub(job.out)
        if (cache := Cache(job)).hosted:
            folders.scrub(cache.folder / "store")
    if not (report := _read_report(job)):
        job.record(UsageError("The comparison crashed or was cut short.", "See the job's log, then run it again."))
    same = ("unchanged", "still-broken", "flaky", "skipped")
    changed = sum(case["status"] not in same for case in report["cases"]) if report else 0
    runner.set_outputs(job.env, {"verdict": report["verdict"] if report else "failed", "changed": changed})
    return 0


def publish(job: Job) -> int:
    where = _publisher(job)
    out = Mount("out", job.out, writable=False)
    scratch = _scratch(job, "publish")
    shutil.copyfile(job.env["GITHUB_EVENT_PATH"], scratch.path / "GITHUB_EVENT_PATH")
    results = ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")
    env = {name: value for name, value in job.env.items() if FOR_PUBLISHER.fullmatch(name)}
    env |= {name: f"{where.path(scratch)}/{name}" for name in ("GITHUB_EVENT_PATH", *results)}
    done = where.run([*where.tool(), "publish", where.path(out)], Launch([scratch, out], env))
    for name in results:
        if (scratch.path / name).exists():
            with Path(job.env[name]).open("ab") as file:
                file.write((scratch.path / name).read_bytes())
    return done.status


def _join(job: Job) -> None:
    """Merge the downloaded parts into `job.out`, or say there why that cannot be done."""
    downloads = job.folder / "parts"
    folders.scrub(downloads)
    # download-artifact gives a lone artifact no folder of its own.
    parts = sorted(filter(Path.is_dir, downloads.glob(f"{PARTS}*"))) or [downloads] * any(downloads.glob("*"))
    if not parts:
        cause = "No comparing job left a report: they crashed, were cut short or never started."
        return job.record(UsageError(cause, "See those jobs' logs. Under `workflow_run`, grant `actions: read`."))
    if errors := [part / "error.txt" for part in parts if (part / "error.txt").is_file()]:
        shutil.copyfile(errors[0], job.out / "error.txt")
        return None
    where = _publisher(job)
    source, out = Mount("parts", downloads, writable=False), Mount("out", job.out)
    names = [str(Path(where.path(source)) / part.relative_to(downloads)) for part in parts]
    launch = Launch([_scratch(job, "merge"), source, out])
    done = where.run([*where.tool(), "merge", *names, "--out", where.path(out)], launch)
    if not _read_report(job):
        job.record(UsageError("The comparison's parts could not be joined.", done.tail))
    return None


def _publisher(job: Job) -> Place:
    """A failure must be posted even if it is that of the container engine, the image or their inputs."""
    try:
        where = place.choose(job, "publish")
        where.tool()
    except UsageError:
        return Host(job, "publish")
    return where


def _scratch(job: Job, name: str) -> Mount:
    (job.folder / name).mkdir(exist_ok=True)
    return Mount("tmp", job.folder / name)


def _read_report(job: Job) -> dict[str, Any] | None:
    """Enough of a check for the Action's outputs. The publisher makes the full one."""
    path = job.out / "report.json"
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if not (job.out / "error.txt").exists() and path.stat().st_size <= LARGEST_REPORT:
            report: dict[str, Any] = json.loads(path.read_bytes())
            known = report["verdict"] in ("failed", "changed", "incomplete", "unchanged")
            if known and all(case["status"] for case in report["cases"]):
                return report
    return None


STEPS: dict[str, Callable[[Job], int]] = {step.__name__: step for step in (prepare, compare, collect, publish)}
