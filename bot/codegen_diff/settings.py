"""A side's settings, from `codegen-diff.toml` or `[tool.codegen-diff]` in `pyproject.toml`."""

import platform
import sys
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, get_args

import msgspec

from codegen_diff.errors import UsageError, suggest
from codegen_diff.report import gate
from codegen_diff.report.schema import Condition

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE = "codegen-diff.toml"
GPUS = ("auto", "real", "none", "a100", "h100", "h200", "b200")
VERIFY = ("none", "changed", "all")
CPU_ISAS = {"x86_64": ("avx2", "avx512", "none"), "aarch64": ("neon", "none")}.get(platform.machine(), ("none",))


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    fixtures: tuple[str, ...] = ("fixtures",)
    pythonpath: tuple[str, ...] = (".", "src")
    builtin: bool = False
    setup: str | None = None
    overlay: tuple[str, ...] = ()
    build_outputs: tuple[str, ...] = ()
    timeout: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 300
    gpu: str = "auto"
    verify: str = "changed"
    pytest: str | None = None
    cpu_isa: str = CPU_ISAS[0]
    threads: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 8
    fail_on: tuple[str, ...] = gate.DEFAULT


_KEYS = Settings.__struct_encode_fields__
_LISTS = ("fixtures", "pythonpath", "overlay", "build-outputs", "fail-on")


def load(root: Path, side: str) -> Settings:
    """The settings of the checkout at `root`. `side` names it in errors."""
    file, table = _table(root, side)
    where = f"{file} on {side}"
    for key in table:
        if key not in _KEYS:
            raise UsageError(f"{where} has an unknown setting, {key!r}.", suggest(key, _KEYS))
    table = {key: [value] if key in _LISTS and isinstance(value, str) else value for key, value in table.items()}
    try:
        settings = msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "")
        raise UsageError(f"{where} has a wrong value: {problem}.", "Correct that setting.") from None
    choose(f"gpu in {where}", settings.gpu, GPUS)
    choose(f"verify in {where}", settings.verify, VERIFY)
    choose(f"cpu-isa in {where}", settings.cpu_isa.lower(), CPU_ISAS)
    for package in settings.overlay:
        if not all(part.isidentifier() for part in package.split(".")):
            raise UsageError(f"overlay in {where} holds {package!r}.", "Name a package, as in torch._inductor.")
    return msgspec.structs.replace(
        settings,
        fixtures=_paths(f"fixtures in {where}", settings.fixtures),
        pythonpath=_paths(f"pythonpath in {where}", settings.pythonpath),
        build_outputs=_paths(f"build-outputs in {where}", settings.build_outputs),
        cpu_isa=settings.cpu_isa.lower(),
        fail_on=conditions(f"fail-on in {where}", settings.fail_on),
    )


def choose(what: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise UsageError(f"{what} cannot be {value!r}.", suggest(value, choices))
    return value


def conditions(what: str, given: Iterable[str]) -> tuple[Condition, ...]:
    """The gate's conditions, from words that may hold commas."""
    known: tuple[Condition, ...] = get_args(Condition)
    words = [word.strip() for item in given for word in item.split(",")]
    for word in words:
        choose(what, word, (*known, "never"))
    if "never" in words and len(set(words)) > 1:
        raise UsageError(f"{what} holds 'never' beside other conditions.", "Give either 'never' or the conditions.")
    return tuple(condition for condition in known if condition in words)


def _table(root: Path, side: str) -> tuple[str, dict[str, Any]]:
    for file in (FILE, "pyproject.toml"):
        try:
            data = (root / file).read_bytes()
        except (FileNotFoundError, IsADirectoryError):
            continue
        try:
            text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
            if file != FILE and "codegen-diff" not in text and "codegen_diff" not in text:
                break
            document = tomllib.loads(text)
        except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
            raise UsageError(
                f"{file} on {side} is not valid TOML: {error}.", "Correct it, and save it as UTF-8."
            ) from None
        tools = document.get("tool")
        if isinstance(tools, dict) and "codegen_diff" in tools:
            raise UsageError(f"{file} on {side} has [tool.codegen_diff].", "Did you mean [tool.codegen-diff]?")
        if isinstance(tools, dict) and (file != FILE or len(document) == 1):
            table = tools.get("codegen-diff", {} if file != FILE else document)
        else:
            table = document if file == FILE else {}
        if not isinstance(table, dict):
            raise UsageError(f"tool.codegen-diff in {file} on {side} is not a table.", "Write [tool.codegen-diff].")
        return file, table
    return FILE, {}


def _paths(what: str, paths: Iterable[str]) -> tuple[str, ...]:
    tidy = [PurePosixPath(path.replace("\\", "/")) for path in paths]
    for path in tidy:
        if path.is_absolute() or ".." in path.parts:
            raise UsageError(
                f"{what} leads out of the repository: {str(path)!r}. Both sides would read the same files.",
                "Give a path relative to the repository's root.",
            )
    return tuple(dict.fromkeys(map(str, tidy)))
