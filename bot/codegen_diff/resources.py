"""Folders that ship with the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def shipped(name: str) -> Path:
    """`fixtures` or `workflows`: inside the package in a wheel, and at the root in this project's own checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parents[1] / name
