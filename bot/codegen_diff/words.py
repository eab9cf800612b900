"""Format counts, sizes, lists and clipped text for every message. The Action's launcher imports this too."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix

_MOST_NAMES = 3


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def became(before: int, after: int, noun: str, many: str | None = None) -> str:
    """Say how a count changed, or nothing if it did not."""
    if before == after:
        return ""
    if not before:
        return count(after, f"new {noun}", many and f"new {many}")
    return f"{count(before, noun, many)} became {after:,}"


def size(amount: float) -> str:
    for unit in ("B", "KB", "MB"):
        if amount < 1000:
            return f"{amount:.{0 if unit == 'B' else 1}f} {unit}"
        amount /= 1000
    return f"{amount:,.1f} GB"


def durations(*nanoseconds: float) -> str:
    """Format times in the unit that suits the longest, as `3.1 → 4.4 ms`."""
    longest = max(nanoseconds)
    unit, scale = ("µs", 1e3) if longest < 1e6 else ("ms", 1e6) if longest < 1e9 else ("s", 1e9)
    return f"{' → '.join(_two_digits(time / scale) for time in nanoseconds)} {unit}"


def sizes(*amounts: float) -> str:
    """Format bytes as `3.1 → 4.4 MB`, or as `512 KB → 4.4 MB` if one unit does not suit all."""
    return _scaled(amounts, ("B", "KB", "MB", "GB", "TB"))


def arithmetic(*flops: float) -> str:
    return _scaled(flops, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"))


def _scaled(amounts: Sequence[float], units: Sequence[str]) -> str:
    written = []
    for amount in amounts:
        power = sum(amount >= 999.5 * 1000**below for below in range(len(units) - 1))
        number = amount / 1000**power
        written.append((f"{number:,.{1 if power and number < 99.95 else 0}f}", units[power]))
    if len({unit for _, unit in written}) == 1:
        return f"{' → '.join(number for number, _ in written)} {written[0][1]}"
    return " → ".join(map(" ".join, written))


def with_unit(metric: str, *values: int) -> str | None:
    """Format times, sizes or amounts of arithmetic. Return None for any other metric."""
    written = sizes if metric.endswith("_bytes") else {"estimated_ns": durations, "flops": arithmetic}.get(metric)
    return written(*values) if written else None


def transition_of(metric: str, base: int, head: int) -> str:
    """Format both sides of any metric, as `3.1 → 4.4 ms` or `2 → 3`."""
    return with_unit(metric, base, head) or f"{base:,} → {head:,}"


def factor(ratio: float) -> str:
    return f"{ratio:.2f}×" if 0.1 <= ratio < 1.25 else f"{_two_digits(ratio)}×"


def _two_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 or not number else f"{number:#.2g}".rstrip(".")


def names(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    shown = ", ".join(f"`{item}`" for item in distinct[:_MOST_NAMES])
    return f"{shown} and {len(distinct) - _MOST_NAMES} more" if len(distinct) > _MOST_NAMES else shown


def sentence(topic: str, *figures: str) -> str:
    given = "; ".join(filter(None, figures))
    joint = " " if given.startswith("in ") else "; " if ": " in topic else ": "
    return f"{topic}{joint}{given}" if given else topic


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def focused(text: str, others: Sequence[str], width: int) -> str:
    """Drop the start of `text` where clipping it would hide how it differs from the most similar of `others`."""
    if len(text) <= width and all(len(other) <= width for other in others):
        return text
    shared = max((len(commonprefix([text[:10_000], other])) for other in others), default=0)  # noqa: RUF071 (no paths)
    return f"…{text[shared - width // 3 :]}" if shared > width * 2 // 3 else text


def contrasted(before: str, after: str, width: int) -> tuple[str, str]:
    """Clip both texts to `width`, so that each shows where the two first differ."""
    if before == after:
        return clip(before, width), clip(after, width)
    return clip(focused(before, [after], width), width), clip(focused(after, [before], width), width)
