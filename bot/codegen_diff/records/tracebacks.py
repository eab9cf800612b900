"""Read the text of an error: its cause, the project's own lines in it, and what a crashed process last said.

The frames may be in the format of Python, of its fault handler or of pytest.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_OURS = ("<site>/codegen_diff/", f"{Path(__file__).parents[1]}/")
_FRAME = re.compile(
    r'(?P<indent> *)File "(?P<file>[^"]+)", line (?P<line>\d{1,9})(?:,? in (?P<name>.+))?'
    r"|(?P<short>\S+\.py):(?P<at>\d{1,9}): in (?P<test>.+)"
)
_PLACE_FIRST = re.compile(r"(?P<file>[^\s:]+\.py):(?P<line>\d{1,9}): ")
_PLACE_WITHIN = re.compile(r" at (?P<file>\./[^\s:]+):(?P<line>\d{1,9})\b")
_THREAD = re.compile(r"(?:Current thread|Thread|Stack) .*\(most recent call first\):")
_BOILERPLATE = (
    *("Traceback (most recent call last):", "During handling of the above", "The above exception was the direct"),
    *("Set TORCHDYNAMO_VERBOSE=1", "from user code:", "Extension modules: ", "frame #", "<no Python frame>"),
    *("Traceback:", "[Previous line repeated", "Developer debug context:", "For more details about this graph break"),
)
_FATAL = "Fatal Python error: "
_NATIVE_CAUSE = re.compile(r"what\(\): +(.+)|^(.*(?:Assertion .* failed|LLVM ERROR: ).*)")
_LONGEST_LINE = 2000
_SHORTEST_MESSAGE = 7


@dataclass(frozen=True)
class ErrorFrame:
    file: str
    line: int
    name: str = ""
    source: str = ""

    @property
    def is_ours(self) -> bool:
        """Whether it lies in codegen-diff itself."""
        return self.file.startswith(_OURS)

    @property
    def is_projects(self) -> bool:
        """Whether it lies in the repository. Every other path is absolute, or starts with a placeholder."""
        return not self.file.startswith(("<", "/", "../"))

    def __str__(self) -> str:
        return (
            f"{self.file}:{self.line}" + f" in {self.name}" * bool(self.name) + f": {self.source}" * bool(self.source)
        )


@dataclass(frozen=True)
class ErrorText:
    """An error, taken apart."""

    cause: str
    place: ErrorFrame | None
    """The innermost line of the project, if the error names one."""
    frames: list[ErrorFrame]
    """The innermost comes first."""
    messages: list[str]
    """The other lines that say something, such as a compiler's diagnostics or the end of a log."""


def read(error: str) -> ErrorText:
    """Take apart an error whose paths are canonical, and whose first line is its cause."""
    first, _, rest = error.strip().partition("\n")
    first = first[:_LONGEST_LINE].rstrip()
    frames: list[ErrorFrame] = []
    messages = []
    thread = ""  # A fault handler lists each thread under a heading, with the innermost frame first.
    crashed: list[ErrorFrame] = []
    for frame, lines in _entries(rest):
        text = lines[0].removeprefix("E   ").rstrip()
        if frame:
            (crashed if thread.startswith(("Current", "Stack")) else frames).append(frame)
        elif _THREAD.fullmatch(text):
            thread = text
        elif _is_news(text, first):
            messages.append(text)
    frames = list(dict.fromkeys(crashed + (frames if thread else frames[::-1])))
    leading = _PLACE_FIRST.match(first)
    named = leading or _PLACE_WITHIN.search(first)
    place = next((frame for frame in frames if frame.is_projects), None)
    cause = first
    if named and (stated := ErrorFrame(named["file"].removeprefix("./"), int(named["line"]))).is_projects:
        place = next((frame for frame in frames if (frame.file, frame.line) == (stated.file, stated.line)), stated)
        cause = first[leading.end() :] if leading else first
    return ErrorText(cause, place, frames, messages)


def _is_news(line: str, cause: str) -> bool:
    """Tell whether a line is neither part of a traceback's scaffolding nor the cause over again."""
    message = line.partition(": ")[2] or line
    is_repeated = line.endswith(cause) or (len(message) >= _SHORTEST_MESSAGE and message in cause)
    return line.strip() not in ("", "E") and not line.lstrip().startswith(_BOILERPLATE) and not is_repeated


def without_our_frames(text: str) -> str:
    """Drop codegen-diff's own frames from a traceback or a log."""
    return "\n".join(line for frame, lines in _entries(text) if not (frame and frame.is_ours) for line in lines)


def of_process(ending: str, log: str, most: int) -> str:
    """Join how a process ended, the last `most` characters that it printed, and the stacks that it dumped.

    The first line of an abort ends with the reason that was printed for it, such as `double free or corruption`.
    """
    lines = [line for line in without_our_frames(log).split("\n") if not line.startswith("Extension modules: ")]
    fatal = next((at for at in reversed(range(len(lines))) if lines[at].startswith(_FATAL)), len(lines))
    printed, dump = "\n".join(lines[:fatal]).strip(), "\n".join(lines[fatal:]).strip()
    if printed and dump.startswith(f"{_FATAL}Aborted"):
        found = next(filter(None, (_NATIVE_CAUSE.search(line[:_LONGEST_LINE]) for line in lines[:fatal][::-1])), None)
        reason = found[1] or found[2] if found else printed.rpartition("\n")[2]
        ending = f"{ending.removesuffix('.')}: {reason.strip()[:500]}"
    return "\n".join(filter(None, [ending, printed[-most:], dump[: 4 * most]]))


def _entries(text: str) -> Iterator[tuple[ErrorFrame | None, list[str]]]:
    """Yield each frame with the lines that quote its source, and each other line with no frame."""
    lines, at = text.split("\n"), 0
    while at < len(lines):
        found, start = _FRAME.fullmatch(lines[at][:_LONGEST_LINE]), at
        at += 1
        if not found:
            yield None, lines[start:at]
            continue
        deeper = (found["indent"] or "") + " "
        while at < len(lines) and lines[at].startswith(deeper) and not _FRAME.fullmatch(lines[at][:_LONGEST_LINE]):
            at += 1
        file, line = (found["file"] or found["short"]).removeprefix("./"), int(found["line"] or found["at"])
        source = lines[start + 1].strip() if at > start + 1 else ""
        yield ErrorFrame(file, line, found["name"] or found["test"] or "", source), lines[start:at]
