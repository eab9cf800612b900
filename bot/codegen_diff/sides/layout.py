"""Find where a project keeps its packages, and which of their files git ignores."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from codegen_diff.sides.git import Repository

_BESIDE_THE_CODE = re.compile(
    r"(.*_)?(tests?|testing|docs?|examples?|tutorials?|benchmarks?|scripts?|tools|fixtures|legacy|third_party|\..*)"
)
_DEEPEST = 4
_ABI_TAG = re.compile(r"\.(cpython-[\w-]+|abi3)(?=\.so$)")


def packages(repository: Repository) -> list[PurePosixPath]:
    """Return the folder of each top-level package. Of two with one name, the shallower is the project's."""
    markers = repository.git("ls-files", "-z", "--cached", "--others", "--exclude-standard", ":(glob)**/__init__.py")
    folders = {PurePosixPath(file).parent for file in markers.split("\0") if "/" in file}
    found: dict[str, PurePosixPath] = {}
    for folder in sorted(folders, key=lambda folder: (len(folder.parts), folder)):
        is_top = folders.isdisjoint(folder.parents) and len(folder.parts) <= _DEEPEST
        if is_top and folder.name.isidentifier() and not any(map(_BESIDE_THE_CODE.fullmatch, folder.parts)):
            found.setdefault(folder.name, folder)
    return list(found.values())


def build_outputs(repository: Repository, own: list[PurePosixPath], opened: Iterable[str]) -> list[str]:
    """Return patterns for the ignored modules and libraries in the packages, and for the ignored files in `opened`."""
    inside = [f"{package}/**/*{suffix}" for package in own for suffix in (".py", ".so")]
    read = (
        path for path in opened if (repository.root / path).is_file() and not re.search(r"-info/|__pycache__", path)
    )
    files = [*(repository.ignored(inside) if inside else ()), *repository.ignored_among(read)]
    return sorted({_ABI_TAG.sub(".*", file) for file in files})
