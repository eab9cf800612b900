"""Find and digest the package's own files."""

import hashlib
import os
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def shipped(name: str) -> Path:
    """Locate `fixtures` or `workflows`: inside the package in a wheel, and at the root in this project's checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parents[1] / name


@cache
def package_digest() -> str:
    """Digest every file of the package. In the cache's keys this stands for our version, also between releases."""
    digest = hashlib.sha256()
    for file in sorted(PACKAGE.rglob("*")):
        name = file.relative_to(PACKAGE)
        if "__pycache__" not in name.parts and file.is_file():
            digest.update(os.fsencode(name) + b"\0" + hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()
