"""The flags that several commands share: those of the settings, and those that choose the cases and the machine."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from codegen_diff import backends
from codegen_diff.errors import UsageError
from codegen_diff.records.cases import DEVICES
from codegen_diff.settings import refuse_nested
from codegen_diff.settings.options import Options, Selection
from codegen_diff.settings.registry import CASES, KEYS, MACHINE, RUNNING, SETTINGS, Flag, Settings, as_text, choose
from codegen_diff.suite.selection import parse_shard

OUT = Path("codegen-diff-out")
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report and both sides' code.")]
ReadOptions = Callable[[], Options]
"""A command calls this itself, so that it can leave the error of a wrong flag in its output folder."""

_SIDE_PYTHON = Flag("As --python, for this side.", "PATH", MACHINE, "compare")
_SIDE_OPTION = Flag("An Inductor option for every case of this side; may be repeated.", "KEY=VALUE", MACHINE, "compare")
_FLAGS: dict[str, tuple[Any, Flag]] = {
    "-k": (str, Flag("Only cases whose id matches, as in pytest.", "EXPR", CASES)),
    "--backend": (list[str], Flag("Only this backend; may be repeated.", "NAME", CASES, choices=backends.NAMES)),
    "--device": (list[str], Flag("Only this device.", "|".join(DEVICES), CASES, choices=DEVICES)),
    "--shard": (str, Flag("Only the Ith of N shares; `merge` joins them.", "I/N", CASES, "compare check list")),
    "--current-fixtures": (
        bool,
        Flag("Use the working tree's fixtures and settings on both sides.", None, CASES, "compare bisect"),
    ),
    "--repo": (Path, Flag("The project's checkout.", "DIR", MACHINE, f"{RUNNING} init", default=".")),
    "--python": (str, Flag("The project's interpreter.", "PATH", MACHINE, f"{RUNNING} demo init", default="this one")),
    "--base-python": (str, _SIDE_PYTHON),
    "--head-python": (str, _SIDE_PYTHON),
    "--base-option": (list[str], _SIDE_OPTION),
    "--head-option": (list[str], _SIDE_OPTION),
    "--jobs": (int, Flag("How many cases run at once.", "N", MACHINE, f"{RUNNING} init", default="one per core")),
    "--cache-dir": (Path, Flag("The cache.", "DIR", MACHINE, f"{RUNNING} demo init", default="~/.cache/codegen-diff")),
    "--no-cache": (bool, Flag("Capture everything afresh, and keep nothing.", panel=MACHINE)),
}
_TYPES: dict[type, Any] = {tuple: list[str], type(None): str}
_RANGES: dict[str, dict[str, Any]] = {"--jobs": {"min": 1, "max": 1024}}


def with_shared(name: str, command: Callable[..., int]) -> Callable[..., None]:
    """Give a command the shared flags that name it. It takes them as `options`, and returns its exit status."""
    own = inspect.signature(command).parameters

    def call(**values: Any) -> None:
        raise typer.Exit(command(**{key: partial(options, values) if key == "options" else values[key] for key in own}))

    parameters = [*(each for each in own.values() if each.name != "options"), *_shared(name)]
    vars(call)["__signature__"] = inspect.Signature(parameters)
    call.__doc__ = command.__doc__
    return call


def options(values: Mapping[str, Any]) -> Options:
    """Read a command's parameters. It lacks those of the flags that it does not take."""
    given = {name: value for name, value in values.items() if value not in (None, [], ()) and value is not False}
    repo = Path(given.get("repo", "."))
    if "repo" in values:
        refuse_nested(repo)
    return Options(
        repo=repo,
        cache_dir=Path(given["cache_dir"]) if "cache_dir" in given else None,
        cached="no_cache" not in given,
        selection=Selection(
            keyword=given.get("k"),
            backends=_several("--backend", given.get("backend", ()), backends.NAMES),
            devices=_several("--device", given.get("device", ()), DEVICES),
            shard=parse_shard(given.get("shard", "1/1")),
        ),
        overrides={name: SETTINGS[name].check(f"--{key}", given[name]) for name, key in KEYS.items() if name in given},
        current_fixtures="current_fixtures" in given,
        jobs=given.get("jobs"),
        base_python=given.get("base_python", given.get("python")),
        head_python=given.get("head_python", given.get("python")),
        base_options=_assignments("--base-option", given.get("base_option", ())),
        head_options=_assignments("--head-option", given.get("head_option", ())),
    )


def _assignments(flag: str, values: Sequence[str]) -> dict[str, str]:
    """Read `KEY=VALUE`s. A key may be written as in Python, after `torch._inductor.config.`, or with hyphens."""
    found = {}
    for value in values:
        key, equals, text = map(str.strip, value.partition("="))
        if not (key and equals):
            raise UsageError(f"{flag} cannot be {value!r}.", "Write KEY=VALUE, as in max_fusion_size=16.")
        found[key.removeprefix("torch._inductor.").removeprefix("config.").replace("-", "_")] = text
    return dict(sorted(found.items()))


def _shared(command: str) -> Iterator[inspect.Parameter]:
    table = {option_name: (kind, flag, flag.default) for option_name, (kind, flag) in _FLAGS.items()}
    for name, setting in SETTINGS.items():
        if setting.flag:
            value = getattr(Settings(), name)
            kind = _TYPES.get(type(value), type(value))
            table[f"--{KEYS[name]}"] = kind, setting.flag, as_text(name, value) if value else None
    for option_name, (kind, flag, default) in table.items():
        if command in flag.commands.split():
            option = typer.Option(
                option_name,
                help=flag.help,
                metavar=flag.metavar,
                show_default=default or False,
                rich_help_panel=flag.panel,
                autocompletion=_completing(flag.choices) if flag.choices else None,
                **_RANGES.get(option_name, {}),
            )
            name, annotation = option_name.lstrip("-").replace("-", "_"), Annotated[kind | None, option]
            yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _completing(choices: Sequence[str]) -> Callable[[str], list[str]]:
    return lambda incomplete: [choice for choice in choices if choice.startswith(incomplete)]


def _several(flag: str, values: Sequence[str], choices: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(choose(flag, word, choices) for value in values for word in value.split(",")))
