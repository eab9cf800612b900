"""`--current-fixtures`: put the working tree's fixture folders in place of a commit's own.

They are copied into the side, so a fixture imports that side's code, and the cache sees them as any other file of it.
"""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from codegen_diff import settings as settings_file
from codegen_diff.errors import UsageError
from codegen_diff.settings.registry import Settings
from codegen_diff.sides.changes import Changes
from codegen_diff.sides.git import Repository
from codegen_diff.sides.trees import Slot, remove


@dataclass(frozen=True)
class CurrentFixtures:
    settings: Settings
    """The working tree's, which stand for those of every commit."""

    @staticmethod
    def of(checkout: Path) -> "CurrentFixtures":
        """Read the working tree's settings. Refuse a fixture folder whose copy would replace the code under test."""
        settings = settings_file.load(checkout, "the working tree")
        # The default folder is on a project's path only for the sake of its helpers.
        entries = [entry for entry in settings.pythonpath if entry not in Settings().fixtures]
        packages = [checkout, *((checkout / entry).resolve() for entry in entries)]
        for folder in settings.fixtures:
            if any(each.is_relative_to((checkout / folder).resolve()) for each in packages):
                raise UsageError(
                    f"The fixture folder {folder!r} also holds the code under test, "
                    "so the current fixtures would replace each commit's code too.",
                    "In the setting `fixtures`, name the fixture files themselves, or a folder outside `pythonpath`.",
                )
        return CurrentFixtures(settings)

    def copy_into(self, slot: Slot) -> None:
        for folder in self.settings.fixtures:
            source, target = slot.checkout / folder, slot.root / folder
            _make_parents(slot.root, folder)
            remove(target)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True, ignore=_unwanted, copy_function=_copy_file)
                for link in filter(Path.is_symlink, list(target.rglob("*"))):
                    slot.repoint(link.relative_to(slot.root))
            else:
                _copy_file(str(source), str(target))

    def _holds(self, path: str) -> bool:
        return any(map(PurePosixPath(path).is_relative_to, self.settings.fixtures))

    def replaced(self, repository: Repository, base: str, changes: Changes) -> list[str]:
        """Return the changed files in the fixture folders, except those that commit `base` does not have."""
        listed = repository.git("ls-tree", "-r", "-z", "--name-only", base, "--", *self.settings.fixtures)
        return sorted(filter(self._holds, set(listed.split("\0")).intersection(changes.paths)))

    def left_of(self, changes: Changes) -> Changes:
        """Return the changes outside the fixture folders. Inside them, both sides now have the same files."""
        renamed = {new: old for new, old in changes.renamed.items() if not (self._holds(new) or self._holds(old))}
        return replace(changes, paths=[path for path in changes.paths if not self._holds(path)], renamed=renamed)


def _make_parents(root: Path, path: str) -> None:
    """Make the folders above `path`. The commit may have a file there, or a link that leads out of the side."""
    for parent in reversed(PurePosixPath(path).parents[:-1]):
        folder = root / parent
        if not (folder.is_dir() and folder.resolve().is_relative_to(root.resolve())):
            remove(folder)
            folder.mkdir()


def _unwanted(parent: str, names: list[str]) -> list[str]:
    """Leave out bytecode, history and virtual environments, and a cache of ours, which would be copied into itself."""
    markers = ("pyvenv.cfg", "CACHEDIR.TAG")
    marked = (name for name in names if any(os.path.lexists(f"{parent}/{name}/{marker}") for marker in markers))
    return [".git", "__pycache__", *marked]


def _copy_file(source: str, target: str) -> None:
    if Path(source).is_file():
        shutil.copy(source, target)
