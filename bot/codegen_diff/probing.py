"""Find and wrap a compiler's private interfaces, by probing for them and never by a version number."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

Hook = tuple[tuple[Any, str], Callable[..., Any]]


class MissingHookError(Exception):
    """This torch lacks something that codegen-diff relies on."""


def find(*candidates: str) -> tuple[Any, str]:
    """Return the owner and name of the first candidate that exists. Each is written `module:Class.attribute`."""
    if found := probe(*candidates):
        return found
    raise MissingHookError(
        f"This torch has no {candidates[0].replace(':', '.')}, which codegen-diff hooks into. "
        "Upgrade codegen-diff, or use a torch that it supports."
    )


def probe(*candidates: str) -> tuple[Any, str] | None:
    """Do as `find` does, or return None. tests/test_probing.py lists the probes that may find nothing."""
    return next(filter(None, map(_look_up, candidates)), None)


def _look_up(candidate: str) -> tuple[Any, str] | None:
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
    setattr(owner, name, _calling(hook, original))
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


def after_import(package: str, install: Callable[[], None]) -> None:
    """Call `install` once `package` has been imported. So only a project that uses a compiler pays for its import."""
    if package in sys.modules:
        install()
    else:
        sys.meta_path.insert(0, _ImportWatcher(package, install))


class _ImportWatcher:
    def __init__(self, package: str, install: Callable[[], None]) -> None:
        self._package, self._install, self._searching = package, install, False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != self._package or self._searching:
            return None
        self._searching = True
        try:
            spec = find_spec(name)
        finally:
            self._searching = False
        if spec and spec.loader:
            spec.loader.exec_module = functools.partial(self._execute, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _execute(self, original: Callable[[Any], None], module: Any) -> None:
        original(module)
        self._install()


def wrap_for_good(hooks: Iterable[Hook]) -> None:
    """Do as `wrapped` does, for the rest of the process."""
    for target, hook in hooks:
        setattr(*target, _calling(hook, getattr(*target)))


def _calling(hook: Callable[..., Any], original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    return call
