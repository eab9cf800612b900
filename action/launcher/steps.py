"""The Action's steps. Each is a process of its own, and only `prepare` and `publish` are given the token."""

import os
import re
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.github import runner
from launcher import commits, comparison, folders, objects, parts, place, reuse, status
from launcher.cache import SavedCache
from launcher.job import ActionJob, blocks
from launcher.place import Container, Launch, Mount

FOR_PUBLISHER = re.compile(
    r"GITHUB_(TOKEN|API_URL|SERVER_URL|REPOSITORY|EVENT_NAME|RUN_ID|SHA)|CODEGEN_DIFF_REPORT_URL"
)


def main(step: str) -> int:
    env = dict(os.environ)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = ActionJob.start(env) if step == "prepare" else ActionJob(env, Path(env["CODEGEN_DIFF_FOLDER"]))
    try:
        return STEPS[step](job)
    except UsageError as error:
        job.record(error)
        print(runner.annotation("error", str(error)))
        return 2
    except KeyboardInterrupt:
        return 130


def prepare(job: ActionJob) -> int:
    """Sets no output, so that no other step runs, where the status is all that there is to do."""
    step = job.input("step")
    follows = job.event == "workflow_run" and step == "publish"
    if step == "start" or (follows and job.payload.get("action", "completed") != "completed"):
        status.set_pending(job)
        return 0
    if follows and status.is_settled(job):
        print("That run, or a later one, has set the status itself.")
        return 0
    artifact = "codegen-diff-report" if step == "publish" else parts.PREFIX + job.variant
    runner.set_outputs(job.env, {"folder": job.folder, "report": job.out, "artifact": artifact})
    job.validate()
    if step == "all":
        status.set_pending(job)
    if step != "publish":
        _require_earlier_steps(job)
        base, head = commits.choose(job)
        objects.complete(job, [base, head])
        runner.set_outputs(job.env, {"base": base, "head": head, **SavedCache(job).outputs()})
    return 0


def _require_earlier_steps(job: ActionJob) -> None:
    # In a composite action, `success()` sees only the action's own steps.
    if job.env.get("CODEGEN_DIFF_JOB_STATUS", "success") != "success":
        raise UsageError(
            "An earlier step of the job failed or was cancelled, so there is no result.",
            "See the job's log. A step that does not matter to the comparison can have `continue-on-error: true`.",
        )


def compare(job: ActionJob) -> int:
    pair = [job.env["CODEGEN_DIFF_BASE"], job.env["CODEGEN_DIFF_HEAD"]]
    with SavedCache(job).opened() as cache:
        if reuse.answer(job, cache, pair):
            runner.set_outputs(job.env, {"reused": "true"})
        else:
            reuse.doubt(job, cache, pair)
            reuse.keep(job, cache, pair, comparison.run(job, cache, pair))
    if not (report := job.report()):
        return 2  # it has said why
    return 1 if job.input("step") == "compare" and blocks(report) else 0


def collect(job: ActionJob) -> int:
    """Runs whatever happened before, and leaves a folder that is safe to upload."""
    if job.input("step") == "publish":
        parts.join(job)
        try:
            if not blocks(job.report() or {}):  # or else the step that failed may be `step: compare`
                _require_earlier_steps(job)
        except UsageError as error:
            job.record(error)
    else:
        with suppress(UsageError):
            if isinstance(where := place.choose(job, "compare"), Container):
                where.stop()  # if the runner killed the last step outright
        for name in ("src", "compare", "cache"):
            folders.remove(job.folder / name)
        folders.scrub(job.out)
        if (cache := SavedCache(job)).hosted:
            folders.scrub(cache.folder / "store")
    if not (report := job.report()):
        job.record(UsageError("The comparison crashed or was cut short.", "See the job's log, then run it again."))
    same = ("unchanged", "still-broken", "flaky", "skipped")
    changed = sum(case["status"] not in same for case in report["cases"]) if report else 0
    runner.set_outputs(job.env, {"verdict": report["verdict"] if report else "failed", "changed": changed})
    if report and job.input("step") != "compare" and (job.out / "report.html").is_file():
        # An artifact that is not zipped takes its file's name, which no other job or attempt of the run may use.
        page = job.folder / f"codegen-diff-{job.variant}-{job.env.get('GITHUB_RUN_ATTEMPT', 1)}.html"
        runner.set_outputs(job.env, {"page": shutil.copyfile(job.out / "report.html", page)})
    return 0


def undelivered(job: ActionJob) -> int:
    """Fails a job that compared for another job to publish, and could not hand its report over."""
    raise parts.transfer_error(job, "uploaded")


def publish(job: ActionJob) -> int:
    where = place.publisher(job)
    out = Mount("out", job.out, writable=False)
    scratch = place.scratch(job, "publish")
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


STEPS: dict[str, Callable[[ActionJob], int]] = {
    step.__name__: step for step in (prepare, compare, collect, undelivered, publish)
}
