"""Answering from an earlier report, without the image that compares. In any doubt, the comparison is made in full.

A record is a zip file in the cache's store, so it is trusted exactly as far as the captures beside it. It holds the
report's folder, the files of both commits, and what the report depends on.
"""

import json
import platform
import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

from codegen_diff.records.dependencies import Dependencies
from codegen_diff.records.reach import is_library_code
from launcher import folders, images, place
from launcher.commits import Checkout
from launcher.job import ActionJob, blocks, fingerprint
from launcher.place import Launch, Mount

KEPT = 4
_FACTS = "facts.json"
_DOCUMENTS = (".md", ".mdx", ".rst", ".adoc", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")
_ONLY_PIP = re.compile(r"""(python3? -m )?pip3? install [\w .,=<>!~@:/+\[\]"'-]+""")
_FOLDER, _REGULAR = "040000", {"100644", "100755"}
# A damaged zip file can claim to be encrypted, or packed by an unknown method: those are RuntimeErrors.
_DAMAGED = (OSError, EOFError, BadZipFile, zlib.error, RuntimeError)
_UNUSABLE = (*_DAMAGED, ValueError, LookupError, TypeError, AttributeError)


def answer(job: ActionJob, cache: Path, commits: list[str]) -> bool:
    """Fills `job.out` from an earlier report that holds for `commits`. Returns whether there was one."""
    folders.scrub(cache / "store")
    # Running the job again is how a user asks for a fresh look, and so are a manual run and a schedule.
    if job.event not in ("pull_request", "merge_group", "push") or job.env.get("GITHUB_RUN_ATTEMPT", "1") != "1":
        return False
    if _bar(job, cache, commits).exists():
        return False
    for record in _newest_first(_record(job, cache, commits).parent):
        with suppress(*_UNUSABLE):
            if (reason := _why_it_holds(job, record, commits)) and _restate(job, record, commits):
                print(f"An earlier report is reused, since {reason}. Run the job again to compare afresh.")
                return True
    return False


def keep(job: ActionJob, cache: Path, commits: list[str], dependencies: Path) -> None:
    """Records the report in `job.out`. The comparison wrote `dependencies` only if it knows them all."""
    record, staged = _record(job, cache, commits), job.folder / "record"
    folders.scrub(cache / "store")
    folders.scrub(dependencies)
    if not _is_conclusive(job.report()):
        return
    with suppress(*_UNUSABLE):
        facts: dict[str, object] = {"recipe": _recipe(job), "commits": commits}
        if dependencies.is_file() and _is_reproducible(job):
            facts |= {"dependencies": dependencies.read_text(), "trees": [_tree(job, commit) for commit in commits]}
        archive = shutil.make_archive(str(staged), "zip", job.out)
        with ZipFile(archive, "a") as file:
            file.writestr(_FACTS, json.dumps(facts))
        record.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(archive, record)
        _bar(job, cache, commits).unlink(missing_ok=True)
        for old in _newest_first(record.parent)[KEPT:]:
            old.unlink()


def doubt(job: ActionJob, cache: Path, commits: list[str]) -> None:
    """Bars every record from answering for `commits`, until a full comparison of them has been kept."""
    with suppress(OSError):
        _bar(job, cache, commits).parent.mkdir(parents=True, exist_ok=True)
        _bar(job, cache, commits).touch()


def _is_conclusive(report: dict[str, Any] | None) -> bool:
    """Tells whether every case was compared, and nothing fails the gate but what a label can accept."""
    if not report or blocks(report) or report["verdict"] == "incomplete" or report.get("untested"):
        return False
    return not any(case["status"] in ("broken", "still-broken", "flaky") for case in report["cases"])


def _recipe(job: ActionJob) -> str:
    return fingerprint(images.sources(), platform.machine(), *job.recipe, json.dumps(job.variables))


def _record(job: ActionJob, cache: Path, commits: list[str]) -> Path:
    return cache / "store" / "reports" / _recipe(job) / f"{fingerprint(*commits)}.zip"


def _bar(job: ActionJob, cache: Path, commits: list[str]) -> Path:
    return _record(job, cache, commits).with_suffix(".unconfirmed")


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.zip"), key=lambda record: -record.lstat().st_mtime_ns)


def _why_it_holds(job: ActionJob, record: Path, commits: list[str]) -> str | None:
    with ZipFile(record) as file:
        facts = json.loads(file.read(_FACTS))
    if facts["recipe"] != _recipe(job):
        return None
    if facts["commits"] == commits and job.payload.get("action") in ("labeled", "unlabeled"):
        return "only a label has changed"
    if "dependencies" not in facts or not _is_reproducible(job):
        return None
    # A change that no case can see is just what a report lists as unreached.
    if _library_edits(*facts["trees"]) != _library_edits(*(_tree(job, commit) for commit in commits)):
        return None
    dependencies = Dependencies.decode(facts["dependencies"])
    if all(_is_inert(job, dependencies, *pair) for pair in zip(facts["trees"], commits, strict=True)):
        return "nothing that its cases depend on has changed"
    return None


def _library_edits(base: dict[str, str], head: dict[str, str]) -> set[tuple[str, str | None, str | None]]:
    """Returns each file of the project's Python code that differs between two trees, with its two versions."""
    paths = {path for path, _ in base.items() ^ head.items()}
    return {(path, base.get(path), head.get(path)) for path in paths if is_library_code(path)}


def _is_reproducible(job: ActionJob) -> bool:
    """Tells whether the comparison sees only the commits, and what the inputs name.

    It must see neither the runner's packages, nor an earlier step's files, nor an image whose tag may have moved.
    """
    image = job.input("image")
    if job.input("container") == "none" or job.input("gpus") or (image and "@sha256:" not in image):
        return False
    if not all(_ONLY_PIP.fullmatch(line.strip()) for line in job.input("install").splitlines()):
        return False
    return Checkout(job).ask("--no-optional-locks", "status", "--porcelain", "--ignored") == ""


def _is_inert(job: ActionJob, dependencies: Dependencies, then: dict[str, str], commit: str) -> bool:
    """Tells whether no file that differs between the tree `then` and `commit` can have any effect on a report."""
    now, install = _tree(job, commit), job.input("install")
    files = set()
    for path in {path for path, _ in then.items() ^ now.items()}:
        modes = {tree[path].split()[0] for tree in (then, now) if path in tree}
        if dependencies.built or dependencies.touched_by(path, appears_or_goes=(path in then) != (path in now)):
            return False
        if modes <= _REGULAR:
            files.add(path)
        elif modes != {_FOLDER}:  # a link, a submodule, or a folder in place of a file
            return False
    others = {path for path in files if not path.lower().endswith(_DOCUMENTS) or PurePosixPath(path).name in install}
    if not others:
        return True
    if install:  # Nobody traced which files pip reads.
        return False
    names = [PurePosixPath(path).name.lower() for path in others]
    if any(name in (".gitattributes", ".gitmodules", ".lfsconfig") or "codegen" in name for name in names):
        return False
    # A file that comes to mention codegen-diff may be new settings, or may make another file a fixture file.
    found = Checkout(job).ask("grep", "-lizE", "codegen[-_]?diff", commit, "--", allowed=(0, 1))
    return found is not None and others.isdisjoint(name.removeprefix(f"{commit}:") for name in found.split("\0"))


def _tree(job: ActionJob, commit: str) -> dict[str, str]:
    """Returns each path's mode and content. A folder has only its mode, since its files speak for themselves."""
    listed = Checkout(job).ask("ls-tree", "-rtz", commit)
    if not listed:
        raise ValueError(f"{commit} cannot be listed")
    entries = (entry.split("\t", 1) for entry in listed.split("\0") if entry)
    return {path: _FOLDER if details.startswith(_FOLDER) else details for details, path in entries}


def _restate(job: ActionJob, record: Path, commits: list[str]) -> bool:
    earlier, out = Mount("earlier", job.folder / "earlier", writable=False), Mount("out", job.out)
    folders.remove(earlier.path)
    shutil.unpack_archive(record, earlier.path)
    where = place.publisher(job)
    command = [*where.tool(), "restate", where.path(earlier), *commits, "--out", where.path(out)]
    where.run(command, Launch([place.scratch(job, "restate"), earlier, out]))
    if _is_conclusive(job.report()):
        return True
    folders.remove(job.out)
    job.out.mkdir()
    return False
