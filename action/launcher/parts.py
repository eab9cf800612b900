"""The artifacts that carry reports from the jobs that compare to the job that publishes."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

from codegen_diff.errors import UsageError
from launcher import folders, place
from launcher.job import ActionJob
from launcher.place import Launch, Mount

PREFIX = "codegen-diff-part-"


def join(job: ActionJob) -> None:
    """Merges the downloaded parts into `job.out`, or says there why that cannot be done."""
    downloads = job.folder / "parts"
    folders.scrub(downloads)
    # download-artifact gives a lone artifact no folder of its own.
    parts = sorted(filter(Path.is_dir, downloads.glob(f"{PREFIX}*"))) or [downloads] * any(downloads.glob("*"))
    if job.env.get("CODEGEN_DIFF_DOWNLOAD") == "failure":
        return job.record(transfer_error(job, "downloaded"))
    if not parts:
        cause = "No comparing job left a report: they crashed, were cut short, never started or could not upload it."
        return job.record(UsageError(cause, "See those jobs' logs. Under `workflow_run`, grant `actions: read`."))
    if errors := [part / "error.txt" for part in parts if (part / "error.txt").is_file()]:
        shutil.copyfile(errors[0], job.out / "error.txt")
        return None
    where = place.publisher(job)
    source, out = Mount("parts", downloads, writable=False), Mount("out", job.out)
    names = [str(Path(where.path(source)) / part.relative_to(downloads)) for part in parts]
    launch = Launch([place.scratch(job, "merge"), source, out])
    done = where.run([*where.tool(), "merge", *names, "--out", where.path(out)], launch)
    if not job.report():
        job.record(UsageError("The comparison's parts could not be joined.", done.tail))
    return None


def transfer_error(job: ActionJob, verb: str) -> UsageError:
    """Explains why an artifact could not be `uploaded` or `downloaded`."""
    if is_enterprise_server(job):
        return UsageError(
            f"The report could not be {verb}: GitHub's artifact actions do not support GitHub Enterprise Server.",
            "Compare and publish in one job, with `step: all`. A fork's result is then in that job's summary.",
        )
    fix = "See that step's log, and the account's storage quota. Under `workflow_run`, grant `actions: read`."
    return UsageError(f"The report could not be {verb} as an artifact.", fix)


def is_enterprise_server(job: ActionJob) -> bool:
    """This is the test by which the artifact actions refuse a server."""
    host = urlsplit(job.env.get("GITHUB_SERVER_URL", "https://github.com")).hostname or ""
    return host != "github.com" and not host.endswith((".ghe.com", ".localhost"))
