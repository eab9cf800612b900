"""Talk to the Actions runner: its log, annotations, outputs and the job summary."""

from collections.abc import Mapping
from pathlib import Path

from codegen_diff.render.text import plain


def annotation(level: str, message: str, **properties: str | int) -> str:
    """Return the workflow command that shows `message`, at `file` and `line` if those are given."""
    fields = ",".join(
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in {"title": "codegen-diff", **properties}.items()
    )
    return f"::{level} {fields}::{_escape(message)}"


def set_outputs(env: Mapping[str, str], outputs: Mapping[str, object]) -> None:
    lines = [f"{name}={value}" for name, value in outputs.items()]
    if any(len(line.splitlines()) > 1 for line in lines):
        raise ValueError(f"an output has several lines: {outputs!r}")
    _append(env.get("GITHUB_OUTPUT"), "\n".join(lines))


def add_summary(env: Mapping[str, str], markdown: str) -> None:
    _append(env.get("GITHUB_STEP_SUMMARY"), markdown)


def _append(path: str | None, text: str) -> None:
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text + "\n")


def _escape(text: str) -> str:
    return plain(text).replace("%", "%25").replace("\n", "%0A")
