"""Define which changed statements a worker looks out for, and what it saw. The Action's launcher imports this too."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

WATCHED = "watched.json"
"""This file, in the folder of a job or of an overlay's worker, holds a `Watched`."""
INSTALLED = "<setup>"
"""This stands for the folder into which `setup` installed a side's packages."""
Watched = dict[str, list[tuple[int, int]]]
"""The first and last line of each changed statement, by its file's path in the side."""

_TEST_FOLDERS = {"test", "tests"}
_TOP_FOLDERS = {"bench", "benchmark", "benchmarks", "dev", "doc", "docs", "examples", "fixtures", "scripts", "tools"}
_SCRIPTS = ("test_*.py", "*_test.py", "conftest.py", "setup.py", "noxfile.py", "__main__.py")
_BESIDE_A_RECORDED_GRAPH = ("fx_graph_*.py", "output_code.py")


@dataclass(frozen=True, order=True)
class ImportMiss:
    file: str
    line: int
    module: str


@dataclass(frozen=True)
class CaseReach:
    """What one case ran of a side's own code. A statement is named by its first line."""

    sought: dict[str, list[int]] = field(default_factory=dict)
    """Each file that was run as a module, with the statements that were watched in it."""
    reached: dict[str, list[int]] = field(default_factory=dict)
    missed_imports: list[ImportMiss] = field(default_factory=list)
    at_start: dict[str, list[int]] = field(default_factory=dict)
    """What an overlay reached as it was imported and warmed up. That is in `reached` only if the case ran it again."""


def is_library_code(path: str) -> bool:
    """Tell whether `path` names Python code of the project, and not a test, a script or a part of the docs."""
    file = PurePosixPath(path)
    top = file.parts[0]
    is_apart = top in _TOP_FOLDERS or top.startswith(".") or not _TEST_FOLDERS.isdisjoint(file.parts)
    return file.suffix == ".py" and not is_apart and not any(map(file.match, _SCRIPTS + _BESIDE_A_RECORDED_GRAPH))
