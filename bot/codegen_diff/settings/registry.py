"""The registry of settings. Each is one field of `Settings`, with its checks, its bearing on the gate, and its flag."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, get_args, get_type_hints

from msgspec import Meta, Struct

from codegen_diff import gate
from codegen_diff.devices import CARDS, DEFAULT_CARD
from codegen_diff.devices.cpu import CPU_ISAS
from codegen_diff.errors import UsageError, suggest
from codegen_diff.records.cases import BUILT_IN
from codegen_diff.report.schema import Condition

GPUS = ("auto", "real", "none", *CARDS)
VERIFY = ("none", "changed", "all")
RUNNING = "compare check show list bisect log"
CASES, MACHINE = "Which cases", "Where and how"


@dataclass(frozen=True)
class Flag:
    help: str
    metavar: str | None = None
    panel: str | None = None
    commands: str = RUNNING
    choices: tuple[str, ...] = ()
    """The values that shell completion offers."""
    default: str | None = None
    """The default as the help shows it."""


@dataclass(frozen=True)
class Setting:
    check: Callable[[str, Any], Any] = lambda what, value: value
    """It takes the setting's description and its value, and returns the value tidied, or raises `UsageError`."""
    weakens: Callable[[Any, Any], bool] = lambda base, head: True
    """It tells whether a change from base's value to head's makes the gate check less."""
    read_from: Literal["head", "base", "each side"] = "head"
    flag: Flag | None = None


def choose(what: str, value: str, choices: Iterable[str]) -> str:
    word = value.strip().lower()
    if word not in choices:
        raise UsageError(f"{what} cannot be {value!r}.", suggest(word, choices))
    return word


def conditions(what: str, given: Iterable[str]) -> tuple[Condition, ...]:
    """Parse the gate's conditions from words that may hold commas."""
    known: tuple[Condition, ...] = get_args(Condition)
    words = [choose(what, word, (*known, "never")) for item in given for word in item.split(",")]
    if "never" in words and len(set(words)) > 1:
        raise UsageError(f"{what} holds 'never' beside other conditions.", "Give either 'never' or the conditions.")
    return tuple(condition for condition in known if condition in words)


def _gpus(what: str, value: str) -> str:
    chosen = list(dict.fromkeys(choose(what, word, GPUS) for word in value.split(",")))
    if len(chosen) > 1 and (alone := next((word for word in chosen if word in ("auto", "none")), None)):
        raise UsageError(f"{what} holds {alone!r} beside other cards.", "List only the names of cards, and real.")
    return ",".join(chosen)


def _drops_a_card(base: str, head: str) -> bool:
    kept = set(base.split(",")) <= set(head.split(","))
    return not (kept or base == "none" or (base == "auto" and "real" in head.split(",")))


def _paths(what: str, paths: Iterable[str]) -> tuple[str, ...]:
    tidy = [PurePosixPath(path.replace("\\", "/")) for path in paths]
    for path in tidy:
        if path.is_absolute() or ".." in path.parts:
            raise UsageError(
                f"{what} leads out of the repository: {str(path)!r}. Both sides would read the same files.",
                "Give a path relative to the repository's root.",
            )
    return tuple(dict.fromkeys(map(str, tidy)))


def _packages(what: str, packages: tuple[str, ...]) -> tuple[str, ...]:
    for package in packages:
        if not all(part.isidentifier() for part in package.split(".")):
            raise UsageError(f"{what} holds {package!r}.", "Name a package, as in torch._inductor.")
    return packages


def _built_in(what: str, tables: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    for name in tables:
        if not name.startswith(BUILT_IN):
            raise UsageError(
                f"{what} names {name!r}, which is not of the built-in suite.",
                'Quote a whole name, as in [expectations."builtin.norms::rms_norm"]. Edit your own fixtures in place.',
            )
    return tables


def _selects_fewer_tests(base: str | None, head: str | None) -> bool:
    """Tell whether head may drop a test. It cannot if its paths cover base's and its options are base's or none."""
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


def _overlays_less(base: tuple[str, ...], head: tuple[str, ...]) -> bool:
    return not all(any(f"{old}.".startswith(f"{new}.") for new in head) for old in base)


# Moving files is a refactor. A case that is no longer found reads `removed` or `broken`.
_FOLDERS = Setting(_paths, lambda base, head: False, "each side")


class Tolerance(Struct, frozen=True, forbid_unknown_fields=True):
    """These are the shares by which an estimate must move to be `worse` or `better`."""

    time: Annotated[float, Meta(ge=0, le=1000)] = 0.1
    memory: Annotated[float, Meta(ge=0, le=1000)] = 0.1

    def __str__(self) -> str:
        return f"{{ time = {self.time:g}, memory = {self.memory:g} }}"


def _tolerates_more(base: Tolerance, head: Tolerance) -> bool:
    return head.time > base.time or head.memory > base.memory


class Settings(Struct, frozen=True, rename="kebab"):
    fixtures: Annotated[tuple[str, ...], _FOLDERS] = ("fixtures",)
    pythonpath: Annotated[tuple[str, ...], _FOLDERS] = (".", "src")
    builtin: Annotated[
        bool, Setting(weakens=lambda base, head: not head, flag=Flag("Use the built-in suite too.", panel=CASES))
    ] = False
    setup: Annotated[str | None, Setting(weakens=lambda base, head: not head, read_from="each side")] = None
    overlay: Annotated[tuple[str, ...], Setting(_packages, _overlays_less, "each side")] = ()
    # Both sides take the same copy of a build output, so a change to it is not seen.
    build_outputs: Annotated[tuple[str, ...], Setting(_paths, lambda base, head: not set(head) <= set(base))] = ()
    # A case that runs out of time on both sides is not compared.
    timeout: Annotated[float, Meta(gt=0, le=86_400), Setting(weakens=lambda base, head: head < base)] = 300
    pytest: Annotated[
        str | None,
        Setting(
            weakens=_selects_fewer_tests,
            flag=Flag("Use these existing tests as cases too.", "ARGS", CASES, "compare show list bisect log"),
        ),
    ] = None
    gpu: Annotated[
        str,
        Setting(
            _gpus,
            _drops_a_card,
            flag=Flag(
                f"CARD is a virtual {', '.join(CARDS)}; join several with commas. "
                f"auto is the real GPU if there is one, else {DEFAULT_CARD}.",
                "auto|real|none|CARD",
                MACHINE,
                choices=GPUS,
            ),
        ),
    ] = "auto"
    verify: Annotated[
        str,
        Setting(
            partial(choose, choices=VERIFY),
            lambda base, head: VERIFY.index(head) < VERIFY.index(base),
            flag=Flag(
                "Which cases to build and run against eager.", "|".join(VERIFY), None, "compare bisect log demo", VERIFY
            ),
        ),
    ] = "changed"
    cpu_isa: Annotated[str, Setting(partial(choose, choices=CPU_ISAS))] = CPU_ISAS[0]
    threads: Annotated[int, Meta(ge=1, le=1024), Setting()] = 8
    max_configs: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Setting(weakens=lambda base, head: head is not None and (base is None or head < base)),
    ] = None
    fail_on: Annotated[
        tuple[str, ...],
        Setting(
            conditions,
            lambda base, head: not set(base) <= set(head),
            "base",
            Flag(f"What fails the gate: {', '.join(get_args(Condition))}; or never.", "LIST", None, "compare log"),
        ),
    ] = gate.DEFAULT
    tolerance: Annotated[Tolerance, Setting(weakens=_tolerates_more, read_from="base")] = Tolerance()
    # A replaced assertion reads as a deleted one, in its case.
    expectations: Annotated[dict[str, dict[str, str]], Setting(_built_in, lambda base, head: False, "each side")] = {}


SETTINGS: dict[str, Setting] = {
    name: hint.__metadata__[-1] for name, hint in get_type_hints(Settings, include_extras=True).items()
}
KEYS = dict(zip(Settings.__struct_fields__, Settings.__struct_encode_fields__, strict=True))
"""Each setting's name as it is written in a file, and after `--` in its flag."""


def as_text(name: str, value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(value) or ("never" if name == "fail_on" else "unset")
    if isinstance(value, float):
        return f"{value:g}"
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
