"""The flags that several commands share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from codegen_diff import backends
from codegen_diff.records.cases import DEVICES
from codegen_diff.settings import GPUS, VERIFY, choose, conditions, refuse_nested
from codegen_diff.settings.options import Options
from codegen_diff.suite.selection import Selection, parse_shard

_CASES, _MACHINE = "Which cases", "Where and how"


def _completing(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return complete


Repo = Annotated[Path, typer.Option(metavar="DIR", help="The project's checkout.", rich_help_panel=_MACHINE)]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report and both sides' code.")]
CacheDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The cache.", show_default="~/.cache/codegen-diff", rich_help_panel=_MACHINE),
]
NoCache = Annotated[
    bool, typer.Option("--no-cache", help="Capture everything afresh, and keep nothing.", rich_help_panel=_MACHINE)
]
Keyword = Annotated[
    str | None,
    typer.Option("-k", metavar="EXPR", help="Only cases whose id matches, as in pytest.", rich_help_panel=_CASES),
]
Backend = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="Only this backend; may be repeated.",
        autocompletion=_completing(backends.NAMES),
        rich_help_panel=_CASES,
    ),
]
Device = Annotated[
    list[str] | None,
    typer.Option(
        metavar="cpu|cuda", help="Only this device.", autocompletion=_completing(DEVICES), rich_help_panel=_CASES
    ),
]
Pytest = Annotated[
    str | None, typer.Option(metavar="ARGS", help="Use these existing tests as cases too.", rich_help_panel=_CASES)
]
Builtin = Annotated[bool, typer.Option("--builtin", help="Use the built-in suite too.", rich_help_panel=_CASES)]
Shard = Annotated[
    str | None,
    typer.Option(metavar="I/N", help="Only the Ith of N shares; `merge` joins them.", rich_help_panel=_CASES),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=1024, help="Cases at once.", show_default="one a core", rich_help_panel=_MACHINE
    ),
]
Python = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="The project's interpreter.", show_default="this one", rich_help_panel=_MACHINE),
]
SidePython = Annotated[
    str | None, typer.Option(metavar="PATH", help="As --python, for this side.", rich_help_panel=_MACHINE)
]
Gpu = Annotated[
    str | None,
    typer.Option(
        metavar="auto|real|none|CARD",
        help="CARD is a virtual a100, h100, h200 or b200. auto is the real GPU if there is one, else h100.",
        show_default="auto",
        autocompletion=_completing(GPUS),
        rich_help_panel=_MACHINE,
    ),
]
Verify = Annotated[
    str | None,
    typer.Option(
        metavar="none|changed|all",
        help="Which cases to really build, and run against eager.",
        show_default="changed",
        autocompletion=_completing(VERIFY),
    ),
]


def options(values: Mapping[str, Any]) -> Options:
    """From a command's parameters. Each command declares the flags that it takes, and lacks the rest."""
    given = {name: value for name, value in values.items() if value is not None}
    if "repo" in given:
        refuse_nested(Path(given["repo"]))
    return Options(
        repo=Path(given.get("repo", ".")),
        cache_dir=Path(given["cache_dir"]) if "cache_dir" in given else None,
        cached=not given.get("no_cache"),
        selection=Selection(
            keyword=given.get("keyword"),
            backends=_several("--backend", given.get("backend", ()), backends.NAMES),
            devices=_several("--device", given.get("device", ()), DEVICES),
            shard=parse_shard(given.get("shard", "1/1")),
        ),
        builtin=given.get("builtin", False),
        pytest=given.get("pytest"),
        jobs=given.get("jobs"),
        base_python=given.get("base_python", given.get("python")),
        head_python=given.get("head_python", given.get("python")),
        gpu=choose("--gpu", given["gpu"], GPUS) if "gpu" in given else None,
        verify=choose("--verify", given["verify"], VERIFY) if "verify" in given else None,
        fail_on=conditions("--fail-on", given["fail_on"]) if given.get("fail_on") else None,
        time=given.get("time", False),
        dependencies=Path(given["dependencies"]) if "dependencies" in given else None,
    )


def _several(flag: str, values: Sequence[str], choices: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(choose(flag, word, choices) for value in values for word in value.split(",")))
