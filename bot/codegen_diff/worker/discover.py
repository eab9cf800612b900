"""Import a fixture file and name its cases."""

import ast
import inspect
import io
import re
import sys
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module, util
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from codegen_diff import backends, decorator
from codegen_diff.errors import FixtureError, TooManyCasesError, suggest
from codegen_diff.harness.usage import functions
from codegen_diff.records.cases import MAX_CASES, Case, Fixture, Limit, SourceComment
from codegen_diff.records.protocol import Job
from codegen_diff.worker import imports, loaders

_PACKAGE = "codegen_diff_fixtures"
_DIRECTIVE = r"CHECK(?:-[A-Z0-9]+)*:"


@dataclass(frozen=True)
class DeclaredCase:
    case: Case
    fixture: Fixture
    arguments: dict[str, Any]


def cases_of(job: Job) -> tuple[dict[str, DeclaredCase], list[SourceComment]]:
    """Return the cases of a job's file by id, and the comments that lie outside every fixture."""
    path = Path(job.suite, job.file)
    if not imports.is_recorded(job):
        return _find_cases(_import_file(path, job.name, job.pythonpath), job.file, job.name)
    if package := imports.package_above(job):  # It may register the graph's custom operators.
        _import_file(package / "__init__.py", "__init__", job.pythonpath)
    fixture: Fixture = backends.module(backends.DEFAULT, "recorded").fixture(path)
    assert fixture.recorded
    name, backend, device = fixture.function.__name__, fixture.backends[0], fixture.devices[0]
    case = Case(f"{job.name}::{name}@{backend}:{device}", job.file, fixture.recorded.line, name, backend, device)
    return {case.id: DeclaredCase(case, fixture, {})}, []


def _import_file(path: Path, name: str, pythonpath: list[str]) -> str:
    """Import a fixture file after the packages that hold it, and return the module's name.

    Inside a package of the project it has the name that Python would give it. Elsewhere it gets a package of its own,
    where its name hides nothing.
    """
    folders = [path.parents[depth] for depth in reversed(range(name.count("/") + 1))]
    module_name = _name_in_the_project(path, pythonpath)
    # These go last on the path: a fixture file is often named after the package that it imports.
    sys.path += map(str, reversed(folders))
    if module_name:
        return import_module(module_name).__name__
    module_name = _PACKAGE
    for source in [*(folder / "__init__.py" for folder in folders), path]:
        if source.parent != folders[0] or source.name != "__init__.py":
            module_name += "." + (source.parent.name if source.name == "__init__.py" else source.stem).replace(".", "_")
        _load(module_name, source)
        if source == path:
            break
    return module_name


def _name_in_the_project(path: Path, pythonpath: list[str]) -> str | None:
    """Return the name under which `import` finds `path`, if a regular package holds it."""
    if (path.with_suffix("") / "__init__.py").exists():
        return None
    for entry in sorted(filter(path.is_relative_to, pythonpath), key=len, reverse=True):
        parts = path.relative_to(entry).with_suffix("").parts
        packages = [Path(entry, *parts[:depth]) for depth in range(1, len(parts))]
        if "." in "".join(parts) or not any((package / "__init__.py").is_file() for package in packages):
            continue
        top = util.find_spec(parts[0])
        if top and str(packages[0]) in (top.submodule_search_locations or ()):
            return ".".join(parts).removesuffix(".__init__")
    return None


def _load(name: str, source: Path) -> None:
    """Import `source` as `name`, unless its package already has. A missing `__init__.py` gives an empty package."""
    if name in sys.modules:
        return
    spec = util.spec_from_file_location(name, source, loader=loaders.for_file(name, str(source)))
    assert spec and spec.loader
    sys.modules[name] = module = util.module_from_spec(spec)
    if source.is_file():
        spec.loader.exec_module(module)


def _find_cases(module_name: str, file: str, name: str) -> tuple[dict[str, DeclaredCase], list[SourceComment]]:
    module = sys.modules[module_name]
    source = util.decode_source(functions.read_untraced(str(module.__file__)))
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = [SourceComment(token.start[0], token.string[1:]) for token in tokens if token.type == tokenize.COMMENT]
    definitions = {
        min([node.lineno, *(part.lineno for part in node.decorator_list)]): node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef)
    }
    found: dict[str, DeclaredCase] = {}
    claimed: set[int] = set()
    names: set[str] = set()
    # A label may be the path of a data file, and the sides lie in different folders.
    roots = sorted([str(module.__file__).removesuffix(file), f"{Path.cwd()}/"], key=len, reverse=True)
    root = re.compile(rf"(?<![\w/.])(?:{'|'.join(map(re.escape, roots))})")
    fixtures = [fixture for fixture in decorator.declared if fixture.module == module_name]
    if (count := sum(map(_case_count, fixtures))) > MAX_CASES:
        raise TooManyCasesError(f"it has {count:,} cases, and the limit is {MAX_CASES:,}.")
    for fixture in fixtures:
        function = _outermost(fixture.function, vars(module))
        fixture = replace(fixture, function=function)
        if function.__name__ in names:
            raise FixtureError(f"{file} has two fixtures named {function.__name__!r}. Rename one.")
        names.add(function.__name__)
        code = getattr(inspect.unwrap(function), "__code__", None)
        line = code.co_firstlineno if code and code.co_filename == module.__file__ else 0
        node = definitions.get(line)
        _refuse_ignored_decorators(function)
        _refuse_ignored_assertions(function, elsewhere=not line)
        span = range(line, _last_line(node, source) + 1) if node else range(0)
        claimed.update(span)
        own = [comment for comment in comments if comment.line in span]
        limits = [Limit(metric, *bounds, _line_of(metric, node) or line) for metric, bounds in fixture.limits.items()]
        for labels, backend, device in product(fixture.combinations(), fixture.backends, fixture.devices):
            shown = {param: root.sub("", label) for param, label in labels.items()}
            suffix = f"[{','.join(f'{param}={label}' for param, label in shown.items())}]" if shown else ""
            case_id = f"{name}::{function.__name__}{suffix}@{backend}:{device}"
            if case_id in found:
                raise FixtureError(f"Two cases have the id {case_id}. Change the labels of their params.")
            case = Case(
                case_id, file, line, function.__name__, backend, device, [*shown.values()], limits, own, fixture.verify
            )
            values = {param: fixture.params[param][label] for param, label in labels.items()}
            found[case_id] = DeclaredCase(case, fixture, _arguments(fixture, {"device": device, **values}))
    return found, [comment for comment in comments if comment.line not in claimed]


def _layers(function: Any) -> Iterator[Any]:
    """Yield `function`, and then each one that it wraps."""
    while inspect.isfunction(function):
        yield function
        function = getattr(function, "__wrapped__", None)


def _outermost(function: Any, namespace: dict[str, Any]) -> Any:
    """Return `function` with the decorators that stand above `@fixture`, such as `unittest.skipIf`."""
    bound = namespace.get(function.__name__)
    return bound if function in _layers(bound) else function


def _refuse_ignored_decorators(function: Any) -> None:
    """Refuse the decorators that would seem to apply to the case, and have no effect on it."""
    for mark in getattr(function, "pytestmark", ()):
        if mark.name in ("skip", "skipif", "xfail", "parametrize"):
            fix = "Use params={...}." if mark.name == "parametrize" else "Call pytest.skip in its body."
            raise FixtureError(f"pytest.mark.{mark.name} has no effect on the fixture {function.__name__}. {fix}")
    for wrapper in [*_layers(function)][:-1]:
        for held in inspect.getclosurevars(wrapper).nonlocals.values():
            if hasattr(type(held), "__enter__") and type(held).__module__.startswith("torch."):
                raise FixtureError(
                    f"The {type(held).__name__} that decorates {function.__name__} ends before anything is compiled. "
                    "Open it in a `with` block, and yield (callable, args) inside that."
                )


def _refuse_ignored_assertions(function: Any, elsewhere: bool) -> None:
    """Refuse assertions that would never run, and so never fail. Only comments in a fixture's own file are read."""
    if re.search(rf"^[\s#]*{_DIRECTIVE}", function.__doc__ or "", re.MULTILINE):
        raise FixtureError(f"An assertion in the docstring of {function.__name__} would never run. Make it a comment.")
    with suppress(OSError, TypeError):  # It has no source.
        if elsewhere and re.search(rf"^\s*#\s*{_DIRECTIVE}", inspect.getsource(function), re.MULTILINE):
            raise FixtureError(
                f"The assertions of {function.__name__} would never run, since another file defines it. "
                "Move them to a fixture here that calls it."
            )


def _case_count(fixture: Fixture) -> int:
    return prod(map(len, (fixture.backends, fixture.devices, *fixture.params.values())))


def _arguments(fixture: Fixture, offered: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for name, parameter in inspect.signature(fixture.function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            return offered
        if name in offered:
            arguments[name] = offered[name]
        elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
            raise FixtureError(
                f"{fixture.function.__name__} takes {name!r}, which is neither `device` nor one of its params. "
                + suggest(name, offered)
            )
    return arguments


def _last_line(node: ast.FunctionDef, source: str) -> int:
    """Return where a function ends, counting the indented comments that follow its last statement."""
    last = end = node.end_lineno or node.lineno
    for number, line in enumerate(source.split("\n")[end:], end + 1):
        text = line.lstrip()
        if text and not (text.startswith("#") and len(line) - len(text) > node.col_offset):
            break
        last = number
    return last


def _line_of(metric: str, node: ast.FunctionDef | None) -> int | None:
    parts = (part for call in (node.decorator_list if node else []) for part in ast.walk(call))
    return next((part.lineno for part in parts if isinstance(part, ast.Constant) and part.value == metric), None)
