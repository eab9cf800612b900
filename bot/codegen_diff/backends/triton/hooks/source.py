"""Make a job depend on a kernel's file only if it uses the kernel. `@triton.jit` reads the source at import."""

from collections.abc import Callable
from typing import Any

from codegen_diff.harness.usage import functions, source_text
from codegen_diff.probing import find, wrap_for_good

_TEXTS = ("_src", "raw_src")
_FILES = "_files_of_source"


def install() -> None:
    owner, name = find("triton.runtime.jit:JITCallable.__init__")
    wrap_for_good([((owner, name), _define)])
    for text in _TEXTS:
        setattr(owner, text, _Text(text))


def _define(original: Callable[..., Any], kernel: Any, *args: Any, **kwargs: Any) -> None:
    with source_text.deferring() as files:
        original(kernel, *args, **kwargs)
    vars(kernel)[_FILES] = files
    if not vars(kernel).keys() >= set(_TEXTS):  # This Triton keeps the text where its use cannot be seen.
        _use(kernel)


def _use(kernel: Any) -> None:
    for file in vars(kernel).get(_FILES, ()):
        functions.depend_on_bytes(file)


class _Text:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, kernel: Any, owner: type | None = None) -> Any:
        if kernel is None:
            return self
        _use(kernel)
        return vars(kernel)[self._name]

    def __set__(self, kernel: Any, text: Any) -> None:
        vars(kernel)[self._name] = text
