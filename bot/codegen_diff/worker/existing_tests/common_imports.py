"""Find the modules that many files of tests start by importing, so that one process can import them for all.

A file gets only the modules that it would import first itself, and in its own order. So what another file imports
changes how fast a test starts, and never what the test sees.
"""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from codegen_diff.devices import machine
from codegen_diff.harness.places import Places, is_installed
from codegen_diff.records.cases import Ancestor
from codegen_diff.worker import imports

_MOST_MODULES = 6
_before_the_tests = set(sys.modules)


def by_file(files: set[Path], places: Places) -> dict[Path, list[Ancestor]]:
    """Return the imports that each file starts with, as far as another does too. Call this once all are imported."""
    root = Path(places.job.root)
    leading = {
        file: [*dict.fromkeys(filter(_takes_time, _leading(file)))] for file in files if file.is_relative_to(root)
    }
    starts = {file: [tuple(names[: at + 1]) for at in range(len(names))] for file, names in leading.items()}
    users = Counter(start for each in starts.values() for start in each)

    def chain(file: Path) -> list[Ancestor]:
        folder = next(each for each in file.parents if each == root or (each / "conftest.py").is_file())
        shared = [start[-1] for start in starts[file] if users[start] > 1][:_MOST_MODULES]
        return [Ancestor("imports", str(folder.relative_to(root)), (name, _origin(name, places))) for name in shared]

    return {file: chain(file) for file in starts}


def load(ancestor: Ancestor, places: Places) -> bool:
    """Import a module, and return whether it is the one that the tests got."""
    name, origin = ancestor.names
    try:
        import_module(name)
    except BaseException as error:
        machine.abort_if_at_fault(error)
        return False
    return _origin(name, places) == origin


def _leading(file: Path) -> Iterator[str]:
    """Yield the modules, with the packages above them, that a file imports before it does anything else."""
    statements: list[ast.stmt] = []
    with suppress(SyntaxError, ValueError):  # A plugin may collect files of any kind.
        statements = ast.parse(file.read_bytes()).body
    for statement in statements:
        match statement:
            case ast.Import(aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(str(module), aliases, 0):  # A name may be that of a module too.
                names = [f"{module}.{alias.name}" for alias in aliases]
            case ast.Expr(ast.Constant()):
                names = []
            case _:
                return
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def _takes_time(name: str) -> bool:
    """Leave out what is loaded before any test, and packages that hold nothing themselves."""
    file = imports.file_of(sys.modules.get(name))
    if (
        not file
        or name in _before_the_tests
        or (name.partition(".")[0] in sys.stdlib_module_names and is_installed(file))
    ):
        return False
    return Path(file).is_file() and Path(file).stat().st_size > 0


def _origin(name: str, places: Places) -> str:
    return places.scrub(imports.file_of(sys.modules.get(name)) or "")
