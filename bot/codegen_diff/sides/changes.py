"""Which files and lines differ between the sides."""

import hashlib
import os
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

from codegen_diff.sides.git import Repository, git


@dataclass(frozen=True)
class Hunk:
    """Lines of base that were replaced by lines of head. An empty range starts at the line after the gap."""

    base: range
    head: range


@dataclass(frozen=True)
class Changes:
    base_root: Path
    head_root: Path
    paths: list[str]
    """Every file that was added, edited, renamed or deleted. A submodule counts as one."""
    renamed: dict[str, str]
    """Base's path of each renamed file, by head's path."""
    _hunks: dict[str, list[Hunk]] = field(default_factory=dict)

    def text(self, side: Literal["base", "head"], path: str) -> str:
        """Return the text of a side's source file, or an empty string if the side has no such file."""
        root = self.base_root if side == "base" else self.head_root
        file = root / path
        try:
            return decode_source(file.read_bytes()) if file.resolve().is_relative_to(root) else ""
        except (OSError, SyntaxError, ValueError):
            return ""

    def hunks(self, path: str) -> list[Hunk]:
        """Diff head's file at `path` against base's. This is done on demand, since few files ever matter."""
        if path not in self._hunks:
            self._hunks[path] = self._diff(self.renamed.get(path, path), path)
        return self._hunks[path]

    def _diff(self, base_path: str, head_path: str) -> list[Hunk]:
        from unidiff import PatchSet

        before, after = self.text("base", base_path), self.text("head", head_path)
        if before == after:
            return []
        if not before or not after:
            return [Hunk(range(1, len(before.splitlines()) + 1), range(1, len(after.splitlines()) + 1))]
        files = str(self.base_root / base_path), str(self.head_root / head_path)
        flags = "--no-index --no-ext-diff --no-textconv --no-color --text --ignore-cr-at-eol --histogram -U0"
        patch = git("diff", *flags.split(), "--inter-hunk-context=0", "--", *files, cwd=self.head_root, allowed=(0, 1))
        # The real headers hold absolute paths, which git may quote.
        _, found, body = patch.partition("\n@@ ")
        return [
            Hunk(_lines(hunk.source_start, hunk.source_length), _lines(hunk.target_start, hunk.target_length))
            for file in PatchSet(f"--- a\n+++ b{found}{body}" if found else "")
            for hunk in file
        ]


def between(repository: Repository, base: str, head: str | None, base_root: Path, head_root: Path) -> Changes:
    """List the changes from commit `base` to commit `head`, or to the working tree."""
    fields = iter(repository.git("diff-tree", "-r", "-z", "-M", "--name-status", base, head or "HEAD").split("\0")[:-1])
    paths, renamed = [], {}
    for status in fields:
        paths.append(next(fields))
        if status.startswith("R"):
            paths.append(next(fields))
            renamed[paths[-1]] = paths[-2]
    if head is None:
        paths += repository.uncommitted()
    return Changes(base_root, head_root, sorted(set(paths)), renamed)


def uncommitted_digest(repository: Repository, out: Path | None) -> str | None:
    """Digest the working tree's edits, or return None if it has none outside the report's folder `out`.

    Of untracked files only Python and TOML enter the digest, so that one run's log does not set it apart from the next.
    """
    report = out.resolve() if out and out.resolve() != repository.root else None
    files = [repository.root / path for path in repository.uncommitted()]
    files = [file for file in files if not (report and file.is_relative_to(report))]
    if not files:
        return None
    patch = repository.git("diff-index", "--patch", "--full-index", "HEAD", "--")
    digest = hashlib.sha256(os.fsencode(patch))
    for file in sorted(files):
        if file.suffix in (".py", ".toml") and file.is_file():
            digest.update(b"\0".join([os.fsencode(file.relative_to(repository.root)), file.read_bytes(), b""]))
    return digest.hexdigest()[:16]


def _lines(start: int, length: int) -> range:
    return range(start, start + length) if length else range(start + 1, start + 1)
