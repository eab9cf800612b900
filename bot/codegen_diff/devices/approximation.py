"""Record why a real card might generate other code for this case than the virtual one did."""

from collections.abc import Iterator
from contextlib import contextmanager

_reasons: dict[str, None] = {}


def note(sentence: str) -> None:
    _reasons[sentence] = None


@contextmanager
def unobserved() -> Iterator[None]:
    """Ignore the values that are read within the block. They do not reach the case, so its capture stays exact."""
    before = dict(_reasons)
    yield
    _reasons.clear()
    _reasons.update(before)


def clear() -> None:
    _reasons.clear()


def reasons() -> str | None:
    return " ".join(list(_reasons)[:3]) or None
