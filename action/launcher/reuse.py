"""Answering from an earlier report, without the image that compares. In any doubt, the comparison is made in full.

A record is a zip file in the cache's store, so it is trusted exactly as far as the captures beside it. It holds the
report's folder, the files of both commits, and what the report depends on.
"""

import json
import platform
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from codegen_diff.checkout.dependencies import Dependencies
from launcher import folders, images, place
from launcher.commits import Checkout
from launcher.job import Job, fingerprint
from launcher.place import Launch, Mount

KEPT = 4
_FACTS = "facts.json"
_DOCUMENTS = (".md", ".mdx", ".rst", ".adoc", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf")
_FOLDER, _REGULAR = "040000", ("100644", "100755")
_UNUSABLE = (OSError, BadZipFile, ValueError, LookupError, TypeError, AttributeError)


def answer(job: Job, cache: Path, commits: list[str]) -> bool:
    """Fills `job.out` from an earlier report that holds for `commits`. Returns whether there was one."""
    # Running the job again is how a user asks for a fresh look, and so are a manual run and a schedule.
    if job.event not in ("pull_request", "merge_group", "push") or job.env.get("GITHUB_RUN_ATTEMPT", "1") != "1":
        return False
    same = _record(job, cache, commits)
    for record in [same] if same.exists() else _newest_first(same.parent):
        if record == same and job.payload.get("action") in ("labeled", "unlabeled"):
            reason = "only a label has changed"
        elif _still_holds(job, record, commits):
            reason = "nothing that its cases depend on has changed"
        else:
            continue
        if _restate(job, record, commits):
            print(f"An earlier report is reused, since {reason}. Run the job again to compare afresh.")
            return True
    return False


def keep(job: Job, cache: Path, commits: list[str], dependencies: Path) -> None:
    """Records the report in `job.out`. The comparison wrote `dependencies` only if it knows them all."""
    record, staged = _record(job, cache, commits), job.folder / "record"
    folders.scrub(cache / "store")
    folders.scrub(dependencies)
    with suppress(*_UNUSABLE):
        facts: dict[str, object] = {}
        if dependencies.is_file() and _is_reproducible(job):
            facts = {"dependencies": dependencies.read_text(), "trees": [_tree(job, commit) for commit in commits]}
        archive = shutil.make_archive(str(staged), "zip", job.out)
        with ZipFile(archive, "a") as file:
            file.writestr(_FACTS, json.dumps(facts))
        record.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(archive, record)
        for old in _newest_first(record.parent)[KEPT:]:
            old.unlink()


def forget(job: Job, cache: Path, commits: list[str]) -> None:
    """Drops the record of `commits`, so that a label cannot bring back a report that a later run failed to confirm."""
    folders.scrub(cache / "store")
    with suppress(OSError):
        _record(job, cache, commits).unlink()


def _record(job: Job, cache: Path, commits: list[str]) -> Path:
    recipe = fingerprint(images.sources(), platform.machine(), *job.recipe, json.dumps(job.variables))
    return cache / "store" / "reports" / recipe / f"{fingerprint(*commits)}.zip"


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.zip"), key=lambda record: -record.lstat().st_mtime_ns)


def _is_reproducible(job: Job) -> bool:
    """Tells whether the comparison sees only the commits: neither the runner's packages nor an earlier step's files."""
    return job.input("container") != "none" and Checkout(job).ask("status", "--porcelain", "--ignored") == ""


def _still_holds(job: Job, record: Path, commits: list[str]) -> bool:
    with suppress(*_UNUSABLE), ZipFile(record) as file:
        facts = json.loads(file.read(_FACTS))
        dependencies = Dependencies.decode(facts["dependencies"])
        pairs = zip(facts["trees"], commits, strict=True)
        return _is_reproducible(job) and all(_is_inert(job, dependencies, then, commit) for then, commit in pairs)
    return False


def _is_inert(job: Job, dependencies: Dependencies, then: dict[str, str], commit: str) -> bool:
    """Tells whether no file that differs between the tree `then` and `commit` can have any effect on a report."""
    now = _tree(job, commit)
    others = set()
    for path in {path for path, _ in then.items() ^ now.items()}:
        modes = {tree[path].split()[0] for tree in (then, now) if path in tree}
        if dependencies.touched_by(path, appears_or_goes=(path in then) != (path in now)):
            return False
        if modes != {_FOLDER} and not modes <= {*_REGULAR}:  # a link, a submodule, or a folder in place of a file
            return False
        if modes != {_FOLDER} and PurePosixPath(path).suffix.lower() not in _DOCUMENTS:
            others.add(path)
    if not others:
        return True
    # Nobody traced what `install` reads, or what an earlier step built an image from.
    image = job.input("image")
    if dependencies.built or job.input("install") or (image and "@sha256:" not in image):
        return False
    # A file that comes to mention codegen-diff may be new settings, or may make another file a fixture file.
    found = Checkout(job).ask("grep", "-lizE", "codegen[-_]?diff", commit, "--", allowed=(0, 1))
    if found is None or others & {name.removeprefix(f"{commit}:") for name in found.split("\0")}:
        return False
    names = [PurePosixPath(path).name.lower() for path in others]
    return not any(name in (".gitattributes", ".gitmodules", ".lfsconfig") or "codegen" in name for name in names)


def _tree(job: Job, commit: str) -> dict[str, str]:
    """Returns each path's mode and content. A folder has only its mode, since its files speak for themselves."""
    listed = Checkout(job).ask("ls-tree", "-rtz", commit)
    if not listed:
        raise ValueError(f"{commit} cannot be listed")
    entries = (entry.split("\t", 1) for entry in listed.split("\0") if entry)
    return {path: _FOLDER if details.startswith(_FOLDER) else details for details, path in entries}


def _restate(job: Job, record: Path, commits: list[str]) -> bool:
    earlier, out = Mount("earlier", job.folder / "earlier", writable=False), Mount("out", job.out)
    folders.remove(earlier.path)
    with suppress(*_UNUSABLE):
        shutil.unpack_archive(record, earlier.path)
        where = place.publisher(job)
        command = [*where.tool(), "restate", where.path(earlier), *commits, "--out", where.path(out)]
        where.run(command, Launch([place.scratch(job, "restate"), earlier, out]))
        if job.report():
            return True
    folders.remove(job.out)
    job.out.mkdir()
    return False
