"""Figures and names as a finding spells them."""

from collections.abc import Iterable

_MOST_NAMES = 3


def count(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("py") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def became(before: int, after: int, noun: str) -> str:
    """Empty where nothing changed."""
    if before == after:
        return ""
    return f"{count(before, noun)} became {after:,}" if before else count(after, f"new {noun}")


def size(amount: float) -> str:
    for unit in ("B", "KB", "MB"):
        if amount < 1000:
            return f"{amount:.{0 if unit == 'B' else 1}f} {unit}"
        amount /= 1000
    return f"{amount:,.1f} GB"


def names(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    shown = ", ".join(f"`{item}`" for item in distinct[:_MOST_NAMES])
    return f"{shown} and {len(distinct) - _MOST_NAMES} more" if len(distinct) > _MOST_NAMES else shown


def sentence(topic: str, *figures: str) -> str:
    given = "; ".join(filter(None, figures))
    joint = " " if given.startswith("in ") else "; " if ": " in topic else ": "
    return f"{topic}{joint}{given}" if given else topic
