"""Canonicalise paths so that they are the same on both sides and on every machine."""

import dis
import json
import os
import re
import site
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from codegen_diff.errors import led
from codegen_diff.records import tracebacks
from codegen_diff.records.captures import Failed, Source
from codegen_diff.records.origins import Location
from codegen_diff.records.protocol import Job, WorkerConfig

_PACKAGE = str(Path(__file__).parents[1])
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
# A path follows a character that no path holds, a flag such as `-I`, a URL's scheme or an escaped line break.
_BEFORE_A_PATH = re.compile(r"(?:(?<![\w/.-])(?:-[\w-]*)?|://|\\[nrt])\Z")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_MAX_ERROR = 12_000
_MOST_WRAPPERS = 8
# A virtual environment often lies inside the checkout, and its packages belong to no side.
ENVIRONMENT = [
    os.path.realpath(folder)
    for folder in (*site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent))
] + [os.path.realpath(entry) for entry in sys.path if entry.endswith(("/site-packages", "/dist-packages"))]
_INSTALLED = tuple(f"{folder}/" for folder in ENVIRONMENT)


def is_installed(path: str) -> bool:
    return f"{path}/".startswith(_INSTALLED)


@dataclass(frozen=True)
class Places:
    job: Job
    config: WorkerConfig

    @cached_property
    def _replacements(self) -> dict[str, str]:
        checkouts = [*self.job.others, self.job.suite, self.job.root]
        folders = {
            **dict.fromkeys(checkouts, "."),
            **dict.fromkeys(ENVIRONMENT, "<site>"),
            **({self.config.overlay: "<site>"} if self.config.overlay else {}),
            **self.config.overlaid,
            _PACKAGE: "<site>/codegen_diff",
            self.config.scratch: "<tmp>",
            self.job.folder: "<tmp>",
        }
        escaped = {form: name for folder, name in folders.items() for form in (quote(folder), json.dumps(folder)[1:-1])}
        # An include guard may be made from a header's path.
        identifiers = [re.sub(r"\W", "_", folder[1:]) for folder in checkouts if _is_distinctive(folder)]
        return {form: "ROOT" for name in identifiers for form in (name, name.upper())} | escaped | folders

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        ends = {form: r"(?![\w-]|\.\w)" if form[0] == "/" else r"(?![^\W_])" for form in self._replacements}
        return re.compile("|".join(re.escape(form) + ends[form] for form in sorted(ends, key=len, reverse=True)))

    def scrub(self, text: str) -> str:
        """Replace the paths of this run in `text`."""

        def substitute(found: re.Match[str]) -> str:
            certain = found[0][0] != "/" or _is_distinctive(found[0])
            starts_a_path = certain or _BEFORE_A_PATH.search(text, max(found.start() - 40, 0), found.start())
            return self._replacements[found[0]] if starts_a_path else found[0]

        return self._pattern.sub(substitute, text)

    def scrub_source(self, source: Source) -> Source:
        name, title = (self.scrub(label) for label in (source.name, source.title))
        return replace(source, name=name, title=title, text=self.scrub(source.text))

    def location(self, file: str, line: int | None) -> Location:
        return Location(self.scrub(file).removeprefix("./"), line or 0)

    def stack(self, frames: Iterable[traceback.FrameSummary]) -> list[Location]:
        """Return the frames' locations, innermost first."""
        return [self.location(frame.filename, frame.lineno) for frame in frames][::-1]

    def parse_stack(self, text: str) -> list[Location]:
        """Return the frames of a formatted traceback, innermost first."""
        return [self.location(file, int(line)) for file, line in _FRAME.findall(text)][::-1]

    def failure(self, error: BaseException, text: str | None = None) -> Failed:
        """Describe `error`, unless there is a `text` for it, and name the file or module that it did not find."""
        file = error.filename if isinstance(error, FileNotFoundError) and error.filename else None
        module = _missing_module(error) if isinstance(error, ImportError) else None
        return Failed(text or self.describe(error), missing_file=file and self.scrub(str(file)), missing_module=module)

    def describe(self, error: BaseException) -> str:
        """Return the root cause on one line, then the traceback without our own frames."""
        error = _first_of_a_group(error)
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename.startswith((_PACKAGE, "<frozen")):
            frames = frames.tb_next
        cause = _root_cause(error)
        lines = [line.strip() for line in str(cause).splitlines() if line.strip()] or [""]
        # A compiler's message starts with its command line; the first diagnostic says more.
        diagnostic = next((line[line.index("error: ") :] for line in lines[1:] if " error: " in line), None)
        summary = ": ".join(filter(None, [type(cause).__name__, lines[0], diagnostic]))
        summary = self.scrub(led(error, summary)).removeprefix("./")[:1000]
        detail = "".join(traceback.format_exception(type(error), error, frames)) if frames else "\n".join(lines[1:])
        detail = tracebacks.without_our_frames(self.scrub(detail))
        if len(detail) > _MAX_ERROR:
            detail = f"{detail[: _MAX_ERROR // 3]}\n[…]\n{detail[-_MAX_ERROR * 2 // 3 :]}"
        text = _COLOUR.sub("", f"{summary}\n{detail}").rstrip()
        return re.sub(r"\b0x[0-9a-f]{9,}\b", "0x…", text)


def _first_of_a_group(error: BaseException) -> BaseException:
    """Return the first error that was raised within an exception group. Any other error is returned as it is."""
    members = getattr(error, "exceptions", ()) if type(error).__name__.endswith("ExceptionGroup") else ()
    return next((_first_of_a_group(each) for each in members if each.__traceback__), error)


def _root_cause(error: BaseException) -> BaseException:
    """Return the earliest error that one of torch's only wraps or quotes. The project's own are left as they are."""
    cause = getattr(error, "inner_exception", None) or error
    quoting = str(cause) if type(cause).__module__.startswith("torch.") else ""
    earlier: BaseException | None = cause
    for _ in range(_MOST_WRAPPERS):
        earlier = earlier and (earlier.__cause__ or earlier.__context__) if quoting else None
        message = str(earlier or "").strip().partition("\n")[0]
        if earlier and " " in message and message in quoting:  # A single word may be there by chance.
            cause = earlier
    return cause


def _missing_module(error: ImportError) -> str | None:
    """Name the missing module. For `from acme import _C` the error names `acme`, and the failed instruction `_C`."""
    frames = error.__traceback__
    while frames and frames.tb_next:
        frames = frames.tb_next
    for step in dis.get_instructions(frames.tb_frame.f_code) if frames else ():
        if frames and step.offset == frames.tb_lasti and step.opname == "IMPORT_FROM":
            return f"{error.name}.{step.argval}"
    return error.name if isinstance(error, ModuleNotFoundError) else None


def _is_distinctive(folder: str) -> bool:
    """Return whether a folder is too deep to be the end of another path by chance, as `/src` is of `/usr/src`."""
    return folder.count("/") > 2
