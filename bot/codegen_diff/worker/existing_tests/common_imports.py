"""Find the modules that many files of tests start by importing, so that one process can import them for all.

A file gets only modules that it would import itself before it runs any other statement. So what another file imports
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
    """Return the imports of each file in the side, the most common first. Call this once all have been imported."""
    root = Path(places.job.root)
    wanted = {file: set(filter(_takes_time, _leading(file))) for file in files if file.is_relative_to(root)}
    users = Counter(name for names in wanted.values() for name in names)
    common = sorted((name for name in users if users[name] > 1), key=lambda name: (-users[name], name))[:_MOST_MODULES]

    def chain(file: Path) -> list[Ancestor]:
        folder = next(each for each in file.parents if each == root or (each / "conftest.py").is_file())
        node = str(folder.relative_to(root))
        return [Ancestor("imports", node, (name, _origin(name, places))) for name in common if name in wanted[file]]

    return {file: chain(file) for file in wanted}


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
            case ast.ImportFrom(module, _, level):
                names = [module] if module and not level else []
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
