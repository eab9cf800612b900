"""Apply the Inductor options that `--base-option` or `--head-option` gives to every case of a side."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from codegen_diff.errors import UsageError, suggest
from codegen_diff.probing import get

applied: dict[str, Any] = {}
"""These win over a fixture's own options."""


def read(given: Mapping[str, str]) -> dict[str, Any]:
    """Give each option's text the type that Inductor declares for it, or raise `UsageError`."""
    config, values = _config(), {}
    for name, text in given.items():
        if name not in config._config:
            # Many options are known by their last part alone, such as `cudagraphs` for `triton.cudagraphs`.
            nested = [known for known in config._config if known.endswith(f".{name}")]
            fix = f"Did you mean {nested[0]!r}?" if nested else suggest(name, config._config)
            is_near = fix.startswith("Did")
            raise UsageError(
                f"Inductor has no option {name!r}.", fix if is_near else "torch._inductor.list_options() lists them."
            )
        declared = config.get_type(name)
        fitting = [value for value in _readings(text) if declared is NoneType or _fits(value, declared)]
        if not fitting:
            wanted = declared.__name__ if isinstance(declared, type) else str(declared).replace("typing.", "")
            raise UsageError(f"Inductor's option {name!r} cannot be {text!r}.", f"Give it a value of type {wanted}.")
        values[name] = fitting[0]
    return values


def apply(given: Mapping[str, str]) -> None:
    """Set the options for the rest of this process."""
    applied.update(read(given))
    config = _config()
    for name, value in applied.items():
        setattr(config, name, value)
        config._config[name].default = value  # What is set may hold in this thread alone, and backward has another.


def _config() -> Any:
    return get("torch._inductor.config:patch").__self__


def _readings(text: str) -> Iterator[Any]:
    """Yield what `text` may mean, the likeliest first: `1` gives 1, True, 1.0 and "1"."""
    is_keyword = text.lower() in ("true", "false", "none")
    with suppress(ValueError, SyntaxError, TypeError):
        yield (value := ast.literal_eval(text.capitalize() if is_keyword else text))
        if type(value) is int:
            yield from [bool(value)] * (value in (0, 1))
            yield float(value)
    yield text


def _fits(value: Any, declared: Any) -> bool:
    origin = get_origin(declared)
    if origin is Literal:
        return value in get_args(declared)
    if origin in (Union, UnionType):
        return any(_fits(value, member) for member in get_args(declared))
    kind = origin or declared
    if kind is Any or not isinstance(kind, type):
        return True
    return isinstance(value, kind) and not (kind is int and isinstance(value, bool))
