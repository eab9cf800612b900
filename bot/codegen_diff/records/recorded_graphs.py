"""Recognise the scripts in which torch records a graph, as it does under `TORCH_COMPILE_DEBUG` and `TORCH_TRACE`."""

import re
from pathlib import Path

SUFFIXES = (".py", ".txt")
"""tlparse gives the scripts the second of these."""
_NAME = re.compile(r"fx_graph_runnable(?:_\d+)?\.(?:py|txt)")
_PARTS = (re.compile(rb"\nclass Repro\(torch\.nn\.Module\):"), re.compile(rb"\ndef load_args\(reader\):"))
# Dynamo's minifier writes the same two parts, for a graph that Inductor cannot take.
_FOREIGN = re.compile(rb"^\s*(?:from|import) (?:codegen_diff|torch\._dynamo\.repro\.after_dynamo)\b", re.MULTILINE)
_DEVICE = re.compile(rb"\bdevice\(type='(?!cpu|meta)(\w+)'")


def is_recorded(path: Path, data: bytes) -> bool:
    """Tell by a file's content, or by torch's name for it. So a damaged recording is reported, and not passed over."""
    by_content = all(part.search(data) for part in _PARTS)
    return bool(by_content or _NAME.fullmatch(path.name)) and not _FOREIGN.search(data)


def device_of(data: bytes) -> str:
    """Return the kind of device that a recorded graph computes on."""
    found = _DEVICE.search(data)
    return found[1].decode() if found else "cpu"
