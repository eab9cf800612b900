"""Take a Helion kernel's config by a rule, and make the Triton that Helion generates lead back to the kernel's lines.

Helion writes a module with `@triton.jit` kernels and a function that launches them. A comment above each statement
names the line that it is for:

    # src[ops.py:12]: out[tile] = x[tile] + y[tile]
    load = tl.load(x + indices_0 * 1, None)

Each function of that module is given the user's file and these lines. So all that reads a kernel's places, or a
launch's stack, finds the user's code and not a temporary file.
"""

import ast
import inspect
import linecache
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from codegen_diff.errors import lead_with
from codegen_diff.harness.reach import lines
from codegen_diff.harness.timeline import eager
from codegen_diff.probing import find, get, probe, wrap_for_good

_KERNEL = "helion.runtime.kernel"
_ORIGIN = re.compile(r"\s*# src\[(.+?):(\d+)")
notes: dict[str, None] = {}
"""These sentences name the kernels of which some configs were not compiled."""


def install() -> None:
    hooks = {"BoundKernel.autotune": _choose, "BoundKernel.compile_config": _compile, "Kernel.bind": _bind}
    wrap_for_good((find(f"{_KERNEL}:{name}"), hook) for name, hook in hooks.items())
    if visiting := probe("helion._compiler.source_location:SourceLocation.__enter__"):
        wrap_for_good([(visiting, _visit)])


def _visit(original: Callable[..., Any], place: Any) -> Any:
    """Helion's front end enters the place of each node that it reads."""
    lines.note(place.filename, place.lineno)
    return original(place)


def _choose(original: Callable[..., Any], bound: Any, *args: Any, **kwargs: Any) -> Any:
    """Take the first of the kernel's configs, or else Helion's default. Its own search would time hundreds."""
    configs = bound.kernel.configs
    if len(configs) > 1:
        notes[f"Only the first of the {len(configs)} configs of `{bound.kernel.name}` is compiled."] = None
    config = configs[0] if configs else bound.config_spec.default_config()
    bound.set_config(config)
    return config


def _bind(original: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any) -> Any:
    """Helion's front end runs here. Its operators are no work of the case's."""
    with eager.unobserved():
        try:
            return original(kernel, *args, **kwargs)
        except get("helion.exc:Base") as error:
            raise _placed(error, kernel) from error.__cause__


def _compile(original: Callable[..., Any], bound: Any, *args: Any, **kwargs: Any) -> Any:
    with eager.unobserved():
        try:
            launcher = original(bound, *args, **kwargs)
        except get("helion.exc:Base") as error:
            raise _placed(error, bound.kernel) from error.__cause__
    if isinstance(launcher, FunctionType) and launcher.__code__.co_filename == launcher.__globals__.get("__file__"):
        _relocate(launcher, bound.kernel.fn.__code__)
    return launcher


def _placed(error: Exception, kernel: Any) -> Exception:
    """Lead an error with its file, its line and its cause."""
    code, place = kernel.fn.__code__, getattr(error, "location", None)
    file, line = (place.filename, place.lineno) if place else (code.co_filename, code.co_firstlineno)
    cause = str(error).strip().partition("\n")[0]
    return lead_with(error, f"{file}:{line}: {kernel.name} does not compile: {cause}", whole=True)


def _relocate(launcher: FunctionType, source: CodeType) -> None:
    generated = linecache.getlines(launcher.__code__.co_filename)
    origins = _origins(generated, source)
    for value in launcher.__globals__.values():
        if isinstance(value, get("triton.runtime.jit:JITFunction")) and value.fn.__globals__ is launcher.__globals__:
            _relocate_kernel(value, origins, source)
    module = ast.parse("".join(generated))
    for node in ast.walk(module):
        if isinstance(node, (ast.stmt, ast.expr, ast.arg, ast.keyword)):
            node.lineno = node.end_lineno = origins[node.lineno]
            node.col_offset = node.end_col_offset = 0
    codes = filter(inspect.iscode, compile(module, source.co_filename, "exec", dont_inherit=True).co_consts)
    launcher.__code__ = next(code for code in codes if code.co_name == launcher.__code__.co_name)


def _origins(generated: list[str], source: CodeType) -> dict[int, int]:
    """Give the user's line for each generated one. A statement of several lines has a comment for each."""
    origins, line, above = {}, source.co_firstlineno, None
    for number, text in enumerate(generated, 1):
        comment = _ORIGIN.match(text)
        if text.startswith(("def ", "@")):
            line = source.co_firstlineno
        elif comment and not above and comment[1] == Path(source.co_filename).name:
            line = int(comment[2])
        origins[number], above = line, comment
    return origins


def _relocate_kernel(jit: Any, origins: dict[int, int], source: CodeType) -> None:
    """Triton counts a node's line from the `def`. Some releases keep that place, and others work it out each time."""
    decorators = next(at for at, text in enumerate(jit.raw_src) if text.lstrip().startswith("def "))
    first, before = source.co_firstlineno, jit.starting_line_number + decorators - 1
    numbers = {number - before: line - first + 1 for number, line in origins.items()}
    jit.parse = partial(_with_lines, jit.parse, numbers)
    jit.fn.__code__ = jit.fn.__code__.replace(co_filename=source.co_filename, co_firstlineno=first)
    jit.file_name, jit.def_file_line_number, jit.starting_line_number = source.co_filename, first, first - decorators


def _with_lines(parse: Callable[[], ast.AST], numbers: dict[int, int]) -> ast.AST:
    """Renumber a kernel's lines. Places that were distinct get distinct columns, since each names an operation."""
    tree = parse()
    columns: dict[tuple[int, int], int] = {}
    for node in ast.walk(tree):
        if isinstance(node, (ast.stmt, ast.expr, ast.arg, ast.keyword)):
            node.col_offset = columns.setdefault((node.lineno, node.col_offset), len(columns))
            node.lineno = numbers[node.lineno]
    return tree
