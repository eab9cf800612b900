"""How a change edits the settings, and whether that makes the gate check less than it did."""

from collections.abc import Iterator
from dataclasses import dataclass

from codegen_diff.settings.registry import KEYS, SETTINGS, Settings, as_text

_APPLIES = {
    "base": " Base's value applies until this is merged.",
    "head": " Head's applies to both sides.",
    "each side": "",
}


@dataclass(frozen=True)
class EditedSetting:
    text: str
    weakens: bool


def edited_settings(base: Settings, head: Settings) -> Iterator[EditedSetting]:
    """Yield each edit that weakens the gate, or that the comparison cannot show since both sides share the value."""
    for name, setting in SETTINGS.items():
        before, after = getattr(base, name), getattr(head, name)
        if before != after and ((weakens := setting.weakens(before, after)) or setting.read_from != "each side"):
            text = f"The setting `{KEYS[name]}` changes from `{as_text(name, before)}` to `{as_text(name, after)}`"
            ending = ", so the gate checks less." if weakens else "."
            yield EditedSetting(text + ending + _APPLIES[setting.read_from], weakens)
