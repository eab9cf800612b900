"""The registry of backends. Each is a folder here, in which the names of the files show where they run:

__init__.py         `TRAITS`. Both processes import it, so it imports no compiler.
capture.py          In the worker: `capture(subject)`, and optionally `build`, `offer_choices` and `compile_seconds`.
hooks.py            In the worker: all that touches the compiler's private interfaces.
preload.py          In the worker: `load` hooks or warms the compiler before any fork. Then any `check` may refuse a job
                    with `UsageError`, and any `begin_case` runs in the case's process. Any `process_state` lets that
                    process be put back for a further case. Optional.
in_tests.py         In the worker: `observing` records what an existing test compiles. Only the default has it.
parse.py            In the controller: `FORMAT` reads the sources whose format is the folder's name. Optional.
"""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

NAMES = ("inductor", "aoti", "triton", "cute", "jit-fuser", "nnc", "nvfuser", "torchgen", "executorch", "custom")
DEFAULT = NAMES[0]
COMPILER_KEYWORDS = ("options", "mode", "dynamic", "train")


@dataclass(frozen=True, kw_only=True)
class Traits:
    keywords: tuple[str, ...] = COMPILER_KEYWORDS
    """Of `COMPILER_KEYWORDS`, a fixture may give only these."""
    always_needs_card: bool = False
    """It compiles for a card even where the case's device is the CPU."""
    any_vendor: bool = False
    """It compiles for every vendor's cards, even those that torch itself cannot generate code for."""
    builds_cpp: bool = False
    """Its CPU code is built against Inductor's precompiled headers."""
    keeps_native_state: bool = False
    """Its compiler has counters or caches that cannot be reset, so no further case may use the process."""
    times_compiling: bool = False
    """Its `capture.py` has `compile_seconds`."""
    distribution: str | None = None
    """A pattern for the name of the package that provides it. A report gives that package's version."""


def traits(backend: str) -> Traits:
    return getattr(import_module(_folder(backend)), "TRAITS", Traits())


def needs_card(backend: str, device: str) -> bool:
    """Return whether a case is compiled for a card, real or virtual."""
    return device != "cpu" or traits(backend).always_needs_card


def module(backend: str, file: str) -> Any:
    return import_module(f"{_folder(backend)}.{file}")


def modules(file: str) -> list[Any]:
    """Import an optional file of each backend that has it."""
    return [module(name, file) for name in NAMES if has(name, file)]


@cache
def has(backend: str, file: str) -> bool:
    return bool(find_spec(_folder(backend)) and find_spec(f"{_folder(backend)}.{file}"))


def _folder(backend: str) -> str:
    return f"{__name__}.{backend.replace('-', '_')}"
