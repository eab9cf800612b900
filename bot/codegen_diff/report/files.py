"""The folder that holds a report. Only files that an earlier run wrote there are ever replaced."""

import fcntl
import hashlib
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import msgspec

from codegen_diff.errors import UsageError
from codegen_diff.records.captures import Source
from codegen_diff.report.schema import SCHEMA, Report

REPORT, COMMENT, PAGE, ERROR = "report.json", "comment.md", "report.html", "error.txt"
MAX_REPORT_BYTES = 256 << 20
_MANIFEST = ".codegen-diff-files"
_COMMIT_FOLDER = re.compile(r"commits/[0-9a-f]+")


class _Version(msgspec.Struct):
    schema: int


def load(folder: Path) -> Report:
    """Read a report, which may come from anyone."""
    path = folder / REPORT
    fix = "Give the folder that `codegen-diff compare --out` wrote."
    if (folder / ERROR).is_file():
        raise UsageError(f"The run that wrote {folder} failed: see {folder / ERROR}.", "Mend that, and run it again.")
    if path.is_symlink() or not path.is_file():
        raise UsageError(f"{folder} holds no {REPORT}.", fix)
    if path.stat().st_size > MAX_REPORT_BYTES:
        raise UsageError(f"{path} is over {MAX_REPORT_BYTES >> 20} MiB.", "Compare fewer cases, with -k.")
    try:
        data = path.read_text("utf-8-sig")
        version = msgspec.json.decode(data, type=_Version).schema
        if version != SCHEMA:
            raise UsageError(f"{path} has schema {version}, not {SCHEMA}.", "Upgrade codegen-diff.")
        return msgspec.json.decode(data, type=Report)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a report: {str(error)[:300]}.", fix) from None


def encode(report: Report) -> bytes:
    data = msgspec.json.format(msgspec.json.encode(report), indent=1) + b"\n"
    if len(data) > MAX_REPORT_BYTES:
        raise UsageError(f"The report is over {MAX_REPORT_BYTES >> 20} MiB.", "Compare fewer cases, with -k.")
    return data


@contextmanager
def claim(folder: Path) -> Iterator["Output"]:
    """Open `folder` for this run alone. The claim ends with the process, however that ends."""
    _make(folder)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another run of codegen-diff is writing to {folder}.", "Wait for it, or give --out another folder."
            ) from None
        yield Output(folder)
    finally:
        os.close(descriptor)


def commit_folder(commit: str) -> str:
    """Return where the folder of a `log` holds a commit's report."""
    return f"commits/{commit[:12]}"


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        if not folder.is_dir():
            raise UsageError(f"{folder} is a file.", "Give --out a folder.") from None
    else:  # The default folder is inside the user's checkout.
        (folder / ".gitignore").write_text("*\n")


class Output:
    """Opening it removes the last run's files, so that a failed run leaves no older verdict to be published."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        _make(folder)
        self._clear(folder)
        for name in (REPORT, COMMENT, PAGE, ERROR):
            self._require_free(name)

    def write(self, name: str, data: bytes) -> None:
        self._require_free(name)
        path = self.folder / name
        draft = f"{name}.partial"
        self._record([draft, name])
        try:
            (self.folder / draft).write_bytes(data)
            (self.folder / draft).replace(path)
        except BaseException:
            (self.folder / draft).unlink(missing_ok=True)
            raise

    def for_commit(self, commit: str) -> "Output":
        """Open the folder for one commit of a `log`. The next run in this folder clears that one too."""
        name = commit_folder(commit)
        folder = _without_links(self.folder.resolve() / name)
        self._record([name])
        folder.mkdir(parents=True, exist_ok=True)
        return Output(folder)

    def write_sources(self, side: str, case_id: str, sources: Iterable[Source]) -> list[str]:
        """Write one side's sources for a case, and return their paths, relative to the folder."""
        folder = f"{side}/{_plain(case_id)[:100]}-{hashlib.sha256(case_id.encode()).hexdigest()[:8]}"
        names: dict[str, Source] = {}
        for source in sources:
            name = _plain(_plain(source.name)[-150:])
            while name in names:
                name = f"{len(names)}-{name}"
            names[name] = source
        paths = [f"{folder}/{name}" for name in names]
        if paths:
            self._store({path: source.text.encode() for path, source in zip(paths, names.values(), strict=True)})
        return paths

    def copy_sources(self, origin: Path, report: Report) -> None:
        sides = (side for case in report.cases for side in (case.base, case.head) if side)
        for name in dict.fromkeys(source for side in sides for source in side.sources):
            self.copy_source(origin, name)

    def copy_source(self, origin: Path, name: str) -> None:
        """Take over one of another report's sources, if it is there and is what it claims to be."""
        file = origin / name
        if _is_source(name) and file.is_file() and file.resolve().is_relative_to(origin.resolve()):
            self._store({name: file.read_bytes()})

    def _store(self, sources: dict[str, bytes]) -> None:
        """Write one case's sources. They need no draft, as nothing refers to them until the report is written."""
        parent = _without_links((self.folder.resolve() / next(iter(sources))).parent)
        for name in sources:
            self._require_free(name)
        self._record(list(sources))
        parent.mkdir(parents=True, exist_ok=True)
        for name, data in sources.items():
            (self.folder / name).write_bytes(data)

    def _record(self, names: list[str]) -> None:
        with self._lock, (self.folder / _MANIFEST).open("a", encoding="utf-8") as manifest:
            manifest.write("".join(f"{name}\n" for name in names))

    def _require_free(self, name: str) -> None:
        path = self.folder / name
        if os.path.lexists(path):
            raise UsageError(
                f"{path} exists, and codegen-diff did not write it.", "Move it, or give --out another folder."
            )

    @classmethod
    def _clear(cls, folder: Path) -> None:
        manifest = folder / _MANIFEST
        if not manifest.is_file():
            return
        names = manifest.read_text(encoding="utf-8", errors="replace").splitlines()
        root = folder.resolve()
        folders = set()
        for name in reversed(names):  # The report is removed first.
            path = root / name
            ours = _is_source(name) or name.removesuffix(".partial") in (REPORT, COMMENT, PAGE, ERROR)
            if ours and path.parent.resolve() == path.parent:
                path.unlink(missing_ok=True)
                folders |= {root / parent for parent in PurePosixPath(name).parents[:-1]}
            elif _COMMIT_FOLDER.fullmatch(name) and path.resolve() == path:
                cls._clear(path)
                folders |= {path, path.parent}
        for emptied in sorted(folders, reverse=True):
            with suppress(OSError):
                emptied.rmdir()
        manifest.unlink()


def _without_links(folder: Path) -> Path:
    if folder.resolve() != folder:
        raise UsageError(f"{folder} leads through a symbolic link.", "Remove it, or give --out another folder.")
    return folder


def _plain(name: str) -> str:
    """Make `name` safe in any file system and any archive."""
    return re.sub(r"[^A-Za-z0-9_.=-]+", "-", name).strip("-.") or "source"


def _is_source(name: str) -> bool:
    return re.fullmatch(r"(?:base|head)(?:/\.*[A-Za-z0-9_=-][A-Za-z0-9_.=-]*){2}", name) is not None
