"""Notice when the project, or a package that it loads, may have changed the compiler.

A lowering, a decomposition, a pattern or a patched method is part of the compiler, and no key can name them all. But
code cannot reach Inductor without naming it, and a function that is put anywhere else in torch can be found there.
"""

import dis
import functools
import os
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from codegen_diff.harness.places import is_installed
from codegen_diff.harness.usage import functions
from codegen_diff.harness.usage.functions import LoadedCode

_COMPILER = ("torch", "triton", "sympy")
_INTERNALS = re.compile(r"\b_inductor\b|\btorch\b.*\b_decomp\b")
_SETTINGS = re.compile(r"_inductor\.config\b")
_WRAPPERS = (staticmethod, classmethod, MethodType, functools.partial, property, type(functools.cache(id)))
_NO_MODULES = ("pybind11_builtins", "nanobind")
"""Native classes name these as their module."""
_CONTENT = ("__func__", "func", "fget", "__wrapped__")

_trusted: set[str] = set()
"""The top-level packages that were loaded with the compiler."""
_naming: list[LoadedCode] = []
"""The code from outside those packages that names the compiler's internals."""
_cleared: dict[int, object] = {}
"""By id, the functions that are not foreign. Holding one keeps its id from being used again."""


def watch() -> None:
    _trusted.update({name.partition(".")[0] for name in sys.modules}, sys.stdlib_module_names, _NO_MODULES)
    sys.addaudithook(_audit)


def callbacks() -> list[Callable[..., Any]]:
    return [_audit]


def found() -> Iterator[object]:
    """Yield the code that has named the compiler's internals, and the foreign functions that the compiler holds."""
    yield from (each.code for each in _naming if each.is_used() and _goes_beyond_settings(each.code))
    for value in _held():
        if id(value) in _cleared:
            continue
        if _is_foreign(value):
            yield value
        elif type(value) is FunctionType or type(value) in _WRAPPERS:
            _cleared[id(value)] = value


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and isinstance(module := arguments[0], CodeType) and not _is_the_compilers(module.co_filename):
        # A project may also name them in a string, as `mock.patch` has it.
        is_own = not is_installed(module.co_filename)
        for code in functions.nested(module):
            texts = [each for each in code.co_consts if type(each) is str and " " not in each] if is_own else ()
            if _INTERNALS.search(" ".join([*code.co_names, *texts])):
                _naming.append(LoadedCode(code))


def _is_the_compilers(file: str) -> bool:
    """Tell whether a file is part of the compiler, of the worker, or of the code that they generate and run."""
    if file.startswith("<"):
        return str(sys._getframe(2).f_globals.get("__name__")).partition(".")[0] in _trusted
    generated = f"{os.environ.get('TORCHINDUCTOR_CACHE_DIR')}/"
    folders = (sys.modules[name].__path__[0] + "/" for name in (*_COMPILER, "codegen_diff") if name in sys.modules)
    return file.startswith((generated, *folders))


def _goes_beyond_settings(code: CodeType) -> bool:
    """Tell whether code names anything of the compiler's internals but `config`, which a graph's key holds."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        name = step.argval if type(step.argval) is str and " " not in step.argval else ""
        if name == "_decomp" or (_INTERNALS.search(name) and not _SETTINGS.search(name)):
            if step.opname == "IMPORT_NAME":
                is_config = steps[at - 1].argval == ("config",)
            else:
                following = (
                    each.argval for each in steps[at + 1 :] if each.opname not in ("SWAP", "ROT_TWO", "POP_TOP")
                )
                is_config = name == "_inductor" and next(following, None) == "config"
            if not is_config:
                return True
    return False


def _held() -> Iterator[Any]:
    """Yield what the compiler's modules and their classes hold."""
    for name, module in list(sys.modules.items()):
        if str(name).partition(".")[0] in _COMPILER and issubclass(type(module), ModuleType):
            for value in list(vars(ModuleType)["__dict__"].__get__(module).values()):
                yield value
                if issubclass(type(value), type) and (members := vars(value)).get("__module__") == name:
                    yield from members.values()


def _is_foreign(value: Any) -> bool:
    kind = type(value)
    if kind is FunctionType:
        space = value.__globals__
        owner, inner = "__file__" in space and space.get("__name__"), vars(value).get("__wrapped__")
    elif kind in _WRAPPERS:
        owner, inner = None, next(filter(None, (getattr(value, name, None) for name in _CONTENT)), None)
    else:
        owner, inner = vars(value if issubclass(kind, type) else kind).get("__module__"), None
    is_a_mock = owner == "unittest.mock" and "Mock" in kind.__name__
    is_untrusted = type(owner) is str and owner.partition(".")[0] not in _trusted
    return is_a_mock or is_untrusted or (inner is not None and _is_foreign(inner))
