"""Shorten a broken case's error to what its author needs: the cause, their own lines, and the messages."""

from codegen_diff.records import tracebacks
from codegen_diff.records.tracebacks import ErrorText
from codegen_diff.render.text import SENTENCE, Phrase, brief, code, ends, excerpt, prose

_MOST_FRAMES = 4


def cause(error: ErrorText) -> Phrase:
    """State the cause, and quote the project's statement at which it arose unless that only raises it."""
    source = error.place.source if error.place else ""
    if not source or source.startswith("raise ") or source in error.cause:
        return prose(brief(error.cause))
    return (*prose(brief(error.cause).removesuffix(".")), ", in ", code(source))


def details(error: str, most: int, width: int) -> list[str]:
    """Return the cause, the project's frames from the innermost, and about `most` further lines.

    An error that has no frame of the project's ends with the one frame that raised it, unless that is ours.
    """
    text = tracebacks.read(error)
    own = [frame for frame in text.frames if frame.is_projects][:_MOST_FRAMES]
    raised = [f"Raised at {frame}" for frame in text.frames[:1] if not (text.place or frame.is_ours)]
    messages = ends("\n".join(text.messages), most, width) if text.messages else []
    lead = [text.cause, *(f"  at {frame}" for frame in own)]
    return [*excerpt(lead, len(lead), width), *messages, *excerpt(raised, 1, width)]


def say_more(details: list[str]) -> bool:
    """Tell whether `details` hold more than a row does, which has the start of the cause and one frame."""
    return len(details[0]) > SENTENCE or len(details) > 2 or not all(line.startswith("  at ") for line in details[1:])
