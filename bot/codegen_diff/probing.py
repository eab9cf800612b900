"""Find and wrap a compiler's private interfaces, by probing for them and never by a version number."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

Hook = tuple[tuple[Any, str], Callable[..., Any]]


class MissingHookError(Exception):
    """This torch lacks something that codegen-diff relies on."""


def find(*candidates: str) -> tuple[Any, str]:
    """Return the owner and name of the first candidate that exists. Each is written `module:Class.attribute`."""
    for candidate in candidates:
        if found := probe(candidate):
            return found
    raise MissingHookError(
        f"This torch has no {candidates[0].replace(':', '.')}, which codegen-diff hooks into. "
        "Upgrade codegen-diff, or use a torch that it supports."
    )


def probe(candidate: str) -> tuple[Any, str] | None:
    module, _, path = candidate.partition(":")
    *parents, name = path.split(".")
    try:
        owner = import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        return None
    for parent in parents:
        owner = getattr(owner, parent, None)  # type: ignore[assignment]
    return (owner, name) if hasattr(owner, name) else None


def get(*candidates: str) -> Any:
    return getattr(*find(*candidates))


def override(candidate: str, value: object) -> None:
    """Replace an attribute for good, if this torch has it."""
    if target := probe(candidate):
        setattr(*target, value)


@contextmanager
def wrapped(target: tuple[Any, str], hook: Callable[..., Any]) -> Iterator[None]:
    """Turn calls to `target` into `hook(original, *args, **kwargs)` within the block."""
    owner, name = target
    original = getattr(owner, name)

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    setattr(owner, name, call)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def all_wrapped(hooks: Iterable[Hook]) -> Iterator[None]:
    with ExitStack() as stack:
        for target, hook in hooks:
            stack.enter_context(wrapped(target, hook))
        yield
