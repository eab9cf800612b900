"""Define the errors that end a command with exit status 2, and those that decide one case."""

import errno
import time
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=BaseException)
_LEAD = "codegen_diff_lead"
_PAUSE = 0.5
"""Within this many seconds, processes that were killed together have all ended and their memory is free."""


class UsageError(Exception):
    """The command cannot be carried out. The user sees a cause and a fix, with no traceback."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}\n{fix}")
        self.cause = cause
        self.fix = fix


class MachineError(UsageError):
    """The machine failed, as when a process is killed or a disk is full. This says nothing about any case."""


class FixtureError(Exception):
    """A fixture is declared or written wrongly. The message says how to mend it."""


class TooManyCasesError(FixtureError):
    """A file declares more cases than a side may have."""


class NoCodeError(FixtureError):
    """The case ran, and its compiler generated nothing. `timeline` is what ran instead, if that was recorded."""

    def __init__(self, message: str, timeline: Any = None) -> None:
        super().__init__(message)
        self.timeline = timeline


class UnavailableError(Exception):
    """The case's backend or device is missing here, so the case is skipped."""


class SkipCase(BaseException):
    """This acts as `UnavailableError`, from within a compiler, which would wrap or swallow any `Exception`."""


def lead_with(error: E, text: str, whole: bool = False) -> E:
    """Put `text` before an error's first line wherever it is reported, or with `whole` in its place.

    The error keeps its type, by which a compiler or a test may catch it.
    """
    vars(error).setdefault(_LEAD, (text, whole))
    return error


def led(error: BaseException | None, summary: str) -> str:
    """Apply what `lead_with` was told of `error`, or of an error that it wraps."""
    while error and _LEAD not in vars(error):
        error = error.__cause__ or vars(error).get("inner_exception")
    text, whole = vars(error)[_LEAD] if error else (summary, True)
    return str(text if whole else f"{text}: {summary}")


def with_one_retry(attempt: Callable[[], T]) -> T:
    """Call `attempt`, and call it once more if the machine fails."""
    try:
        return attempt()
    except MachineError:
        time.sleep(_PAUSE)
        return attempt()


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `choices` to a misspelled word, or else all of them."""
    known = sorted(choices)
    nearest = get_close_matches(word.lower(), known, n=1) or get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


def as_usage_error(error: UsageError | OSError) -> UsageError:
    if isinstance(error, UsageError):
        return error
    where = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return UsageError(f"The disk is full{where}.", "Free some space, or move --out, --cache-dir or TMPDIR.")
    return UsageError(f"{error.strerror or error}{where}.", "Check that path and its permissions.")
