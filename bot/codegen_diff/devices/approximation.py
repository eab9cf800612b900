"""Record why a real card might generate other code for this case than the virtual one did."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

_PASSING_ON = {"torch", "codegen_diff", "contextlib", "functools"}
_reasons: dict[str, str] = {}
"""Each cause has one sentence, about its first occurrence."""


def note(sentence: str, cause: str = "") -> None:
    _reasons.setdefault(cause or sentence, sentence)


def note_read(cause: str) -> None:
    """Name the function that reads a value which the card would compute differently."""
    reader = "Host code"
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = str(frame.f_globals.get("__name__"))
        if module == "torch.nn.init":  # `trunc_normal_` only asks whether to draw again.
            return
        if module.partition(".")[0] not in _PASSING_ON:
            reader = f"Host code in `{getattr(frame.f_code, 'co_qualname', frame.f_code.co_name)}`"
            break
    note(f"{reader} reads a value that depends on {cause}, which a virtual GPU cannot reproduce.", cause)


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
    return " ".join(list(_reasons.values())[:3]) or None
