"""Name the files of a side as the repository does."""

import os

from codegen_diff.harness.places import is_installed

_folders: dict[str, str] = {}


def own(folders: dict[str, str]) -> None:
    """Treat each of these folders or files as the side's, with the path that it has there."""
    _folders.update(folders)


def name(path: str) -> str | None:
    """Return the path in the side of a file that Python has loaded, or None if it is not the side's own."""
    if path.startswith("<"):
        return None
    path = os.path.abspath(path)  # noqa: PTH100
    holders = [folder for folder in _folders if f"{path}/".startswith(f"{folder}/")]
    folder = max(holders, key=len, default=None)
    # A virtual environment may lie inside the checkout.
    if folder is None or (is_installed(path) and not is_installed(folder)):
        return None
    return os.path.normpath(_folders[folder] + path[len(folder) :])
