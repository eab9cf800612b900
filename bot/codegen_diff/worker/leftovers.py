"""Make sure that a case has left nothing behind, before its process runs another.

Starting a real card takes longer than most cases. So a process stays if the compiler can be put back as it was, and if
nothing else has changed. Where that is in doubt, it ends.
"""

import gc
import hashlib
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import torch

from codegen_diff import backends
from codegen_diff.devices import approximation
from codegen_diff.harness.places import is_installed
from codegen_diff.harness.reach import files, lines, missed_imports
from codegen_diff.worker import imports, variables

_MOST_OBJECTS = 300_000
_ATOMS = (type(None), bool, int, float, complex, str, bytes, CodeType, ModuleType)
# These keep only caches and books, in objects that the project's modules hold.
_BOOKKEEPERS = ("triton", "pytest", "_pytest", "pluggy", "logging", "typing", "abc", "_abc", "importlib", "threading")
_COMPILER = ("torch", "triton", "sympy", "mpmath", "codegen_diff", "pytest", "_pytest", "pluggy")
_PER_JOB = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "PYTEST_CURRENT_TEST")


class ProcessState:
    def __init__(self, cases: object) -> None:
        """`cases` holds the params, which several cases may share."""
        self._compilers = [
            each.process_state() for each in backends.modules("preload") if hasattr(each, "process_state")
        ]
        self._restore_reach = lines.saved()
        self._surroundings, self._variables = _surroundings(), dict(os.environ)
        self._modules = dict(_modules())
        self._objects = _contents(self._modules, cases)

    def restore(self) -> Iterator[object]:
        """Put back what can be, and yield what is left behind."""
        try:
            yield from self._restore()
        except Exception as error:  # A kernel's fault may show only now.
            yield error

    def _restore(self) -> Iterator[object]:
        for compiler in self._compilers:
            yield from compiler.restore()
        self._restore_reach()
        approximation.clear()
        yield from (now for now, before in zip(_surroundings(), self._surroundings, strict=True) if now != before)
        for name in self._variables.keys() | variables.assigned():  # The compiler sets some as it starts a card.
            yield from [name] * (name not in _PER_JOB and os.environ.get(name) != self._variables.get(name))
        yield from (name for name, module in _modules() if self._is_new(name, module))
        if self._objects is None:
            yield "The project holds objects whose state cannot be seen."
        yield from (value for value, before in self._objects or () if not _is_same(value, before))

    def _is_new(self, name: str, module: Any) -> bool:
        """Tell whether the case loaded a module. The compiler may load a package that the project has never touched."""
        if name in self._modules:
            return self._modules[name] is not module
        package = name.partition(".")[0]
        is_the_projects = not is_installed(imports.file_of(module) or "") or package in missed_imports.packages()
        return is_the_projects or package in self._modules


def _surroundings() -> list[object]:
    return [Path.cwd(), list(sys.path), [thread for thread in threading.enumerate() if not thread.daemon]]


def _modules() -> Iterator[tuple[str, Any]]:
    """Yield the modules of the project, and those of the packages that it has loaded."""
    for name, module in list(sys.modules.items()):
        package = str(name).partition(".")[0]
        is_apart = package in _COMPILER or package in sys.stdlib_module_names or package in imports.preloaded
        file = None if is_apart else imports.file_of(module)
        # Triton builds native modules of its own for a real card.
        if file and (not file.endswith(".so") or is_installed(file) or files.name(file)):
            yield name, module


def _contents(modules: dict[str, Any], cases: object) -> list[tuple[Any, list[Any]]] | None:
    """List every object of the project with what it holds. Of an installed package, list its modules and classes."""
    own = {name for name, module in modules.items() if not is_installed(imports.file_of(module) or "")}
    found, waiting, seen = [], [cases], set[int]()
    for name, module in modules.items():
        found.append((module, held := _held(module)))
        if name in own:
            waiting += held
        else:
            found += [(each, _held(each)) for each in held if issubclass(type(each), type) and _owner(each) == name]
    while waiting:
        value = waiting.pop()
        kind = type(value)
        if id(value) in seen or issubclass(kind, _ATOMS) or _owner(kind).partition(".")[0] in _BOOKKEEPERS:
            continue
        if (issubclass(kind, type) and _owner(value) not in own) or _is_a_librarys_function(value, own):
            continue
        if len(found) > _MOST_OBJECTS or hasattr(kind, "__next__") or kind.__name__.endswith(("Generator", "Random")):
            return None  # It has a state that cannot be seen.
        seen.add(id(value))
        found.append((value, held := _held(value)))
        waiting += held
    return found


def _owner(kind: Any) -> str:
    return str(vars(kind).get("__module__"))


def _is_a_librarys_function(value: Any, own: set[str]) -> bool:
    return type(value) is FunctionType and value.__globals__.get("__name__") not in own and value.__module__ not in own


def _held(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, (ModuleType, type)):
        # Dynamo and Python itself add names such as `__compiled_fn_1` and `__warningregistry__`.
        space = vars(value) if issubclass(kind, type) else vars(ModuleType)["__dict__"].__get__(value)
        return [each for pair in list(space.items()) if not _is_added(pair[0], kind) for each in pair]
    if kind is FunctionType:
        return [value.__defaults__, value.__kwdefaults__, vars(value), *(value.__closure__ or ())]
    if issubclass(kind, dict):
        return [each for pair in dict.items(value) for each in pair]
    if issubclass(kind, torch.Tensor):
        with torch._C.DisableTorchFunction():
            state = (
                value.is_inference() or value._version,
                value.requires_grad,
                value.dtype,
                value.device,
                value.shape,
            )
            memory = (value.stride(), value.data_ptr()) if value.layout == torch.strided else ()
            return [repr((state, memory)), value.grad if value.is_leaf else None, vars(value)]
    if kind.__name__ in ("ndarray", "bytearray"):
        return [hashlib.sha256(value.tobytes() if hasattr(value, "tobytes") else value).hexdigest()]
    if kind.__dictoffset__ and not issubclass(kind, (list, set, deque, CellType)):
        object.__getattribute__(
            value, "__dict__"
        )  # Until it is asked for, the collector names the values in its place.
    return gc.get_referents(value)


def _is_added(name: object, kind: type) -> bool:
    if issubclass(kind, type):
        return name in ("__slotnames__", "__annotations__")
    return str(name).startswith("__")


def _is_same(value: Any, before: list[Any]) -> bool:
    now = _held(value)
    pairs = zip(now, before, strict=False)
    return len(now) == len(before) and all(
        new is old or (type(new) is str is type(old) and new == old) for new, old in pairs
    )
