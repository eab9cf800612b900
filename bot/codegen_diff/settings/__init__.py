"""A side's settings, from `codegen-diff.toml` or `[tool.codegen-diff]` in `pyproject.toml`."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import msgspec

from codegen_diff.errors import UsageError, suggest
from codegen_diff.settings.registry import KEYS, SETTINGS, Settings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE = "codegen-diff.toml"
_OUR_NAME = re.compile(r"codegen[-_]?diff", re.IGNORECASE)
_MISNAMED = (".codegen-diff.toml", "codegen_diff.toml", ".codegen_diff.toml", "codegen-diff.yml", "codegen-diff.yaml")


def load(root: Path, side: str) -> Settings:
    """Read the settings of the checkout at `root`. `side` names it in errors."""
    file, table = _table(root, side)
    where = f"{file} on {side}"
    for key in table:
        if key not in KEYS.values():
            raise UsageError(f"{where} has an unknown setting, {key!r}.", suggest(key, KEYS.values()))
    lists = {key for name, key in KEYS.items() if isinstance(getattr(Settings(), name), tuple)}
    table = {key: [value] if key in lists and isinstance(value, str) else value for key, value in table.items()}
    try:
        settings = msgspec.convert(table, Settings)
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "")
        raise UsageError(f"{where} has a wrong value: {problem}.", "Correct it. Only text takes quotes.") from None
    return Settings(
        **{name: SETTINGS[name].check(f"{key} in {where}", getattr(settings, name)) for name, key in KEYS.items()}
    )


def exist(root: Path, side: str) -> bool:
    """Tell whether a checkout has a file or a table of settings, even an empty one."""
    file = root / "pyproject.toml"
    return (root / FILE).exists() or (file.is_file() and bool(_our_tables(_read(file, side))))


def lines(root: Path) -> tuple[str, list[str]]:
    """Return the name and the lines of the file that holds a checkout's settings, or that would."""
    file = FILE if (root / FILE).exists() or not exist(root, "the project") else "pyproject.toml"
    data = (root / file).read_bytes() if (root / file).is_file() else b""
    return file, data.decode(json.detect_encoding(data), errors="replace").splitlines(keepends=True)


def refuse_nested(start: Path) -> None:
    """Refuse settings in a subfolder of the repository, where they would never be read."""
    folders = [start.resolve(), *start.resolve().parents]
    root = next((folder for folder in folders if (folder / ".git").exists()), None)
    for folder in folders[: folders.index(root)] if root else ():
        for file in (folder / name for name in (FILE, "pyproject.toml", *_MISNAMED)):
            if file.is_file() and (file.name != "pyproject.toml" or _our_tables(_read(file, f"the path {folder}"))):
                raise UsageError(
                    f"The settings in {file} would not be read.",
                    f"Move them to {FILE} at the repository's root, {root}, and give their paths from there.",
                )


def _table(root: Path, side: str) -> tuple[str, dict[str, Any]]:
    """Return the name of the file that holds the settings, and their table.

    A name that is nearly ours would quietly loosen the gate, so it is refused, except on base, so that a fix can land.
    """
    strict = side != "base"
    for file in (FILE, "pyproject.toml"):
        if not (root / file).is_file():
            continue
        document = _read(root / file, side)
        if file == FILE and list(document) != ["tool"]:
            return file, document
        ours = _our_tables(document)
        table = ours.pop("tool.codegen-diff", None)
        if ours and strict:
            raise UsageError(f"{file} on {side} has [{min(ours)}].", "Did you mean [tool.codegen-diff]?")
        if isinstance(table, dict):
            return file, table
        if table is not None:
            raise UsageError(f"tool.codegen-diff in {file} on {side} is not a table.", "Write [tool.codegen-diff].")
        if file == FILE and not ours:
            return file, document
    for file in _MISNAMED:
        if strict and (root / file).is_file():
            raise UsageError(f"{file} on {side} would not be read.", f"Put the settings in {FILE}.")
    return FILE, {}


def _our_tables(document: dict[str, Any]) -> dict[str, Any]:
    """Return the tables that have our name, or nearly, by their dotted names."""
    parents = {"": document, "tool.": document.get("tool"), "tools.": document.get("tools")}
    return {
        prefix + name: table
        for prefix, parent in parents.items()
        if isinstance(parent, dict)
        for name, table in parent.items()
        if _OUR_NAME.fullmatch(name)
    }


def _read(path: Path, side: str) -> dict[str, Any]:
    data = path.read_bytes()
    encoding = json.detect_encoding(data)
    if path.name != FILE and not _OUR_NAME.search(data.decode(encoding, errors="replace")):
        return {}
    try:
        return tomllib.loads(data.decode(encoding))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(
            f"{path.name} on {side} is not valid TOML: {error}.", "Correct it, and save it as UTF-8."
        ) from None
