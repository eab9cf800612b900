"""Add to a repository's settings, and keep their comments and layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codegen_diff import settings
from codegen_diff.errors import UsageError


def add_expectations(root: Path, tables: Mapping[str, Mapping[str, str]]) -> None:
    """Set expectations, given by case and then by built-in assertion."""
    import tomlkit

    file, lines = settings.lines(root)
    text = "".join(lines)
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    ours: Any = document["tool"]["codegen-diff"] if "tool" in document else document
    is_inline = isinstance(ours, tomlkit.items.InlineTable)
    expectations = ours.setdefault("expectations", tomlkit.inline_table() if is_inline else tomlkit.table(True))
    for name, table in tables.items():
        if name in expectations:
            expectations[name].update(table)
        else:
            expectations[name] = dict(table)
    written = tomlkit.dumps(document)
    try:  # tomlkit puts a table in the wrong place if its parent is written with dotted keys.
        is_sound = tomlkit.parse(written).unwrap() == document.unwrap()
    except tomlkit.exceptions.TOMLKitError:
        is_sound = False
    if not is_sound:
        raise UsageError(
            f"Expectations cannot be added to {file} as it is laid out.",
            "Put its settings under a [tool.codegen-diff] header.",
        )
    (root / file).write_text(written, "utf-8", newline="\r\n" if "\r\n" in text else "\n")
