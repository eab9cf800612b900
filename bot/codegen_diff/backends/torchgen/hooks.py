"""Note which operator each piece of torchgen's or ExecuTorch's output was generated for."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FunctionType
from typing import Any

from codegen_diff.probing import all_wrapped, get, probe, wrapped

_GENERATORS = ("torchgen.", "executorch.codegen.")
_GENERATES = re.compile(r"\bNativeFunction.*'return': '(?:str|str \| None|list\[str\])'")


@contextmanager
def attributing() -> Iterator[dict[str, str]]:
    """Yield the operator for each piece of text, as the generators that are imported so far produce it.

    Whatever generates code for an operator wears a decorator of `torchgen.context`, or is declared to take one and
    return text. What this misses stays with its file, so it is compared all the same.
    """
    pieces: dict[str, str] = {}

    def note(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if result and (operator := next(filter(None, map(_operator, args[:2])), None)):
            for piece in result if isinstance(result, list) else [result]:
                if isinstance(piece, str):
                    pieces.setdefault(piece, operator)  # The innermost call knows the overload.
        return result

    with all_wrapped([(target, note) for target in _targets()]):
        yield pieces


def without_the_rest_of_aten() -> AbstractContextManager[None]:
    """Turn off the check with which newer releases refuse a YAML that lacks certain of ATen's own kernels."""
    check = probe("torchgen.dest.native_functions:validate_cpu_dll_cuda_kernels")
    return wrapped(check, lambda *_: None) if check else nullcontext()


def _targets() -> Iterator[tuple[Any, str]]:
    context = get("torchgen.context:with_native_function").__code__.co_filename
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_GENERATORS)]
    members = (member for module in modules for member in vars(module).values())
    classes = {member for member in members if isinstance(member, type) and member.__module__.startswith(_GENERATORS)}
    for owner in (*modules, *classes):
        for name, member in vars(owner).items():
            if isinstance(member, FunctionType):
                decorated = member.__code__.co_filename == context and hasattr(member, "__wrapped__")
                if decorated or _GENERATES.search(str(member.__annotations__)):
                    yield owner, name


def _operator(subject: Any) -> str | None:
    """Name the operator, if `subject` is one. A whole group of overloads takes the name of its functional one."""
    subject = subject[0] if isinstance(subject, tuple) and subject else subject
    function = getattr(subject, "functional", None) or getattr(subject, "view", None) or subject
    if type(function).__name__ != "NativeFunction":
        return None
    return f"{function.namespace}::{function.func.name}"
