"""Describe what generated code is built with and does not show: helpers, the grid, and the compiler's flags."""

import ast
import inspect
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import torch

from codegen_diff.devices import gpu, machine
from codegen_diff.probing import get
from codegen_diff.records.captures import Dependency

Named = tuple[str, Dependency]

# The launch config and the listing hold the first three. The last holds paths.
_LISTED_OPTIONS = ("num_warps", "num_stages", "num_ctas", "extern_libs")
_CPP_NOISE = re.compile(r"//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\n|[^\n])*", re.DOTALL | re.MULTILINE)
_CPP_NAME = re.compile(r"\b(?:struct|class) (\w+)[^;{()]*\{|(\w+)\s*\(")
_CPP_TEMPLATE = re.compile(r"<[^<>]*>")
_WORD = re.compile(r"\w+")


def of_triton_kernel(autotuner: Any, config: Any, compiled: Any) -> Iterator[Named]:
    """Yield a kernel's helpers, grid and compiler options. `compiled` is the kernel as it was built for `config`."""
    yield from _helpers(autotuner.fn.fn, autotuner.fn.src, set(), autotuner.fn.fn.__module__)
    grid = get("torch._inductor.runtime.triton_heuristics:GridExpr").from_meta(autotuner.inductor_meta, config)
    blocks = "".join(f" {name}={value}" for name, value in sorted(config.kwargs.items()))
    lines = [*grid.prefix, f"grid = ({grid.x_grid}, {grid.y_grid}, {grid.z_grid})"]
    yield f"grid {type(grid).__name__}{blocks}", Dependency("python", "\n".join(lines))
    options = [field.name for field in fields(get(gpu.toolchain().OPTIONS))]
    values = {name: getattr(compiled.metadata, name, None) for name in options if name not in _LISTED_OPTIONS}
    # Triton's cache gives a list for what was a tuple.
    lines = [f"{name} = {list(value) if isinstance(value, tuple) else value!r}" for name, value in values.items()]
    yield "Triton compiler options", Dependency(None, "\n".join(lines))


def of_cpp(code: str, *, wrapper: bool, exported: bool) -> Iterator[Named]:
    """Yield the helpers and flags of `code`, which is a graph's C++ kernels, with its wrapper if that is C++ too."""
    helpers = _cpp_helpers()
    waiting, reached = [code], set[str]()
    while waiting:
        for name in sorted(helpers.keys() & set(_WORD.findall(waiting.pop())) - reached):
            reached.add(name)
            waiting.append(helpers[name])
            yield f"helper {name} of cpp_prefix.h", Dependency("cpp", helpers[name])
    if shutil.which(machine.cxx()):  # Inductor asks the compiler which flags it takes.
        yield "C++ compiler flags", _flags(aot_mode=exported)
        if wrapper:
            yield "C++ compiler flags of the wrapper", _flags(aot_mode=exported, min_optimize=True)


def joined(found: set[Dependency]) -> Dependency:
    """Join what the kernels of one case have under one title, such as flags that differ between its graphs."""
    first, *others = sorted(found, key=lambda dependency: dependency.text)
    known = first.text.splitlines()
    more = [line for other in others for line in other.text.splitlines() if line not in known]
    return Dependency(first.syntax, "\n".join([*known, *dict.fromkeys(more)]))


def _flags(**settings: bool) -> Dependency:
    isa = get("torch._inductor.cpu_vec_isa:pick_vec_isa")()
    options = get("torch._inductor.cpp_builder:CppTorchDeviceOptions")(vec_isa=isa, device_type="cpu", **settings)
    flags = [f"-{flag}" for flag in (*options.get_cflags(), *options.get_ldflags())]
    flags += [f"-D{name.strip()}" for name in options.get_definitions()]
    flags += [flag.strip() for flag in options.get_passthrough_args()]
    return Dependency(None, "\n".join(flag for flag in flags if flag and os.sep not in flag))


def _helpers(function: FunctionType, source: str, seen: set[Any], generated: str) -> Iterator[Named]:
    """Follow the globals that `function` uses, up to Triton's primitives. The listing shows the module `generated`."""
    for name, value in _globals_used(function, source):
        inner = getattr(value, "fn", value)
        if isinstance(value, ModuleType):
            if value.__name__.partition(".")[0] == "triton":
                yield f"name {name} in {_home(function, generated)}", Dependency(None, value.__name__)
        elif isinstance(inner, FunctionType):
            inner = inspect.unwrap(inner)
            package = inner.__module__.partition(".")[0]
            built_in = package in sys.stdlib_module_names or (package == "triton" and not hasattr(value, "src"))
            if inner not in seen and not built_in:
                seen.add(inner)
                text = value.src if hasattr(value, "src") else inspect.getsource(inner)
                if inner.__module__ != generated:
                    yield f"helper {_home(inner, generated)}.{inner.__name__}", Dependency("python", _bare(text))
                yield from _helpers(inner, text, seen, generated)
        elif function.__module__ != generated and isinstance(number := getattr(value, "value", value), (int, float)):
            yield f"name {name} in {_home(function, generated)}", Dependency(None, repr(number))


def _home(function: FunctionType, generated: str) -> str:
    return "kernels" if function.__module__ == generated else function.__module__.rpartition(".")[2]


def _globals_used(function: FunctionType, source: str) -> Iterator[tuple[str, Any]]:
    """Yield each global that the source names, and each attribute of a module among them."""
    for node in ast.walk(ast.parse(textwrap.dedent(source))):
        owner = node.value if isinstance(node, ast.Attribute) else node
        if not isinstance(owner, ast.Name) or owner.id in function.__code__.co_varnames:
            continue
        value = function.__globals__.get(owner.id)
        if node is owner:
            yield owner.id, value
        elif isinstance(value, ModuleType) and isinstance(node, ast.Attribute):
            yield f"{owner.id}.{node.attr}", vars(value).get(node.attr)


@cache
def _bare(source: str) -> str:
    """Drop a function's comments, docstring, decorators and layout."""
    function: Any = ast.parse(textwrap.dedent(source)).body[0]
    function.decorator_list = []
    if ast.get_docstring(function) is not None:
        function.body = function.body[1:] or [ast.Pass()]
    return ast.unparse(function)


@cache
def _cpp_helpers() -> dict[str, str]:
    """Return the functions and types of the header that every C++ kernel includes, with a name's overloads joined."""
    header = Path(torch.__file__).parent / "include/torch/csrc/inductor/cpp_prefix.h"
    text = _CPP_NOISE.sub("", header.read_text(encoding="utf-8")) if header.exists() else ""
    helpers: dict[str, str] = {}
    start = depth = 0
    for mark in re.finditer(r"[{};]", text):
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if not depth:
            item, start = text[start : mark.end()], mark.end()
            head = item.partition("{")[0] + "{"
            while (shorter := _CPP_TEMPLATE.sub("", head)) != head:
                head = shorter
            if named := _CPP_NAME.search(head):
                name = named[1] or named[2]
                definition = "".join(f"{line}\n" for line in item.splitlines() if line.strip())
                helpers[name] = helpers.get(name, "") + definition
    return helpers
