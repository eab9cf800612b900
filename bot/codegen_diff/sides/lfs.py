"""Git LFS keeps a file's content outside git, and commits a pointer to it."""

import re
import shutil
from pathlib import Path

WITHOUT_FILTER = ("filter.lfs.process=", "filter.lfs.smudge=", "filter.lfs.clean=", "filter.lfs.required=false")
"""Under this configuration, git checks out the pointers themselves."""
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize \d+\s*")
_POINTER_BYTES = range(120, 160)


def pointer(file: Path) -> str | None:
    """Return the id of the object that `file` points to, or None if it is no pointer."""
    try:
        found = file.stat().st_size in _POINTER_BYTES and _POINTER.fullmatch(file.read_bytes())
    except OSError:
        return None
    return found[1].decode() if found else None


def fill(file: Path, common_dir: Path) -> None:
    """Replace a pointer by its content, if the repository has fetched that. This needs no git-lfs."""
    if not file.is_symlink() and (name := pointer(file)):
        content = common_dir / "lfs" / "objects" / name[:2] / name[2:4] / name
        if content.is_file():
            shutil.copyfile(content, file)
