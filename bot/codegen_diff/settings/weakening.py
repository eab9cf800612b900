"""How a change edits the settings, and whether that makes the gate check less than it did."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from codegen_diff.settings import VERIFY, Settings


@dataclass(frozen=True)
class EditedSetting:
    text: str
    weakens: bool


def _selects_fewer_tests(base: str | None, head: str | None) -> bool:
    """Head is sure to keep every test only if its paths cover base's, and its options are base's or none."""
    if base is None or head is None:
        return head is None
    (old_paths, old_options), (paths, options) = _pytest_arguments(base), _pytest_arguments(head)
    covered = all(any(PurePosixPath(old).is_relative_to(new) for new in paths) for old in old_paths)
    return not covered or options not in (old_options, [])


def _pytest_arguments(arguments: str) -> tuple[list[str], list[str]]:
    """Return the leading paths, and all from the first option on."""
    words = arguments.split()
    paths = list(takewhile(lambda word: not word.startswith("-"), words))
    return paths or ["."], words[len(paths) :]


# Each takes base's value and head's. Any change to another setting weakens the gate, as one to `cpu-isa` does:
# the code for the old value is no longer compared.
_WEAKENS: dict[str, Callable[[Any, Any], bool]] = {
    "fail_on": lambda base, head: not set(base) <= set(head),
    "verify": lambda base, head: VERIFY.index(head) < VERIFY.index(base),
    "builtin": lambda base, head: not head,
    "pytest": _selects_fewer_tests,
    "gpu": lambda base, head: base != "none" and (base, head) != ("auto", "real"),
    # A case that runs out of time on both sides is not compared.
    "timeout": lambda base, head: head < base,
    # Both sides take the same copy of a build output, so a change to it is not seen.
    "build_outputs": lambda base, head: not set(head) <= set(base),
    "overlay": lambda base, head: not all(any(f"{old}.".startswith(f"{new}.") for new in head) for old in base),
    "setup": lambda base, head: not head,
    # Moving files is a refactor. A case that is no longer found reads `removed` or `broken`.
    "fixtures": lambda base, head: False,
    "pythonpath": lambda base, head: False,
}
_OF_EACH_SIDE = ("fixtures", "pythonpath", "setup", "overlay")


def edited_settings(base: Settings, head: Settings) -> Iterator[EditedSetting]:
    """Yield each edit that weakens the gate, or that the comparison cannot show since both sides share the value."""
    for name, key in zip(Settings.__struct_fields__, Settings.__struct_encode_fields__, strict=True):
        before, after = getattr(base, name), getattr(head, name)
        if before == after:
            continue
        weakens = name not in _WEAKENS or _WEAKENS[name](before, after)
        text = f"The setting `{key}` changes from `{_spelt(name, before)}` to `{_spelt(name, after)}`"
        text += ", so the gate checks less." if weakens else "."
        if name == "fail_on":
            yield EditedSetting(f"{text} Base's value applies until this is merged.", weakens)
        elif name not in _OF_EACH_SIDE:
            yield EditedSetting(f"{text} Head's applies to both sides.", weakens)
        elif weakens:
            yield EditedSetting(text, weakens)


def _spelt(name: str, value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(value) or ("never" if name == "fail_on" else "unset")
    if isinstance(value, float):
        return f"{value:g}"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
