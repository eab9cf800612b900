"""Running `install` and `codegen-diff compare`: all of the code under test."""

from pathlib import Path

from codegen_diff.errors import UsageError
from launcher import compiler, folders, place
from launcher.job import ActionJob
from launcher.place import SCRIPTS, Container, Launch, Mount, Place
from launcher.process import group

_DEPENDENCIES = "dependencies.json"


def run(job: ActionJob, kept: Path, commits: list[str]) -> Path:
    """Leaves a report or an error in `job.out`. Returns the file that lists what the report depends on, if any does."""
    args = job.args
    where = place.choose(job, "compare", job.input("image"))
    tool = where.tool()
    cache, out, scratch = Mount("cache", kept), Mount("out", job.out), place.scratch(job, "compare")
    source, env, torch = Mount("src", job.workspace), job.variables, []
    if isolated := isinstance(where, Container):
        torch = [compiler.provide(job, where, env)]
        source = Mount("src", job.folder / "src")
        folders.copy_workspace(job, commits[1], source.path)
        env.setdefault("PIP_CACHE_DIR", f"{where.path(cache)}/pip")
    launch = Launch([source, scratch, cache, out, SCRIPTS, *torch], env, job.input("gpus"))
    if job.input("install"):
        install = ["bash", f"{where.path(SCRIPTS)}/install.sh", job.input("install")]
        with group("install"):
            installed = where.run([*install, "/tmp/project"] if isolated else install, launch)
        installed.require("`install`", "Mend the command, or the requirements that it installs.")
    if job.input("gpus"):
        _check_driver(where, launch)
    paths = ["--repo", where.path(source), "--out", where.path(out), "--cache-dir", where.path(cache)]
    paths += ["--dependencies", f"{where.path(scratch)}/{_DEPENDENCIES}"]
    done = where.run([*tool, "compare", *commits, "--python", "python3", *args, *paths], launch)
    folders.scrub(job.out)
    if not (job.out / "error.txt").exists():
        report = job.report()
        if done.status not in (0, 1) or not report or (report["verdict"] == "failed") != bool(done.status):
            raise UsageError(f"The comparison ended with status {done.status} and no result.", done.tail)
    return scratch.path / _DEPENDENCIES


def _check_driver(where: Place, launch: Launch) -> None:
    checked = where.run(["python3", "-I", f"{where.path(SCRIPTS)}/driver.py"], launch)
    if checked.status:
        fix = "Upgrade the driver, or choose an older CUDA build with the input `torch`, as in `torch: 2.11.0+cu128`."
        raise UsageError(checked.tail.rpartition("\n")[2], fix)
