"""Record Dynamo's graph breaks and recompiles."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from codegen_diff.records import GraphBreak, Recompile
from codegen_diff.worker.hooks import find, get
from codegen_diff.worker.places import Places

_EXPLANATION = re.compile(r"Explanation: (.+?)(?:\. |\.?$)", re.MULTILINE)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}\b|\b\d{8,}\b")
_GUARD_SOURCE = re.compile(r"# (\S+\.py):(\d+) in ")
_MAX_TEXT = 300


class DynamoRecorder:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.graph_breaks: list[GraphBreak] = []
        self.recompiles: list[Recompile] = []

    def hooks(self) -> Iterator[tuple[tuple[Any, str], Callable[..., Any]]]:
        yield find("torch._dynamo.symbolic_convert:InstructionTranslatorBase.log_graph_break"), self._graph_break
        yield find("torch._dynamo.symbolic_convert:InstructionTranslator.run"), self._trace_frame
        yield find("torch._dynamo.convert_frame:get_and_maybe_log_recompilation_reasons"), self._recompile

    def _graph_break(self, original: Callable[..., Any], translator: Any, *args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        error = next((value for value in given if isinstance(value, BaseException)), None)
        reason = next((value for value in given if isinstance(value, str)), "")
        self._add_break(error, reason, kwargs.get("user_stack"))
        return original(translator, *args, **kwargs)

    def _trace_frame(self, original: Callable[..., Any], translator: Any) -> Any:
        """A break that Dynamo cannot resume from, as in a loop, leaves the whole frame uncompiled."""
        try:
            return original(translator)
        except get("torch._dynamo.exc:Unsupported") as error:
            self._add_break(error, "", None)
            raise
        except get("torch._dynamo.exc:SkipFrame") as error:
            if cause := error.__cause__ or error.__context__:
                self._add_break(cause, "", None)
            raise

    def _add_break(self, error: BaseException | None, reason: str, frames: Any) -> None:
        # A break in a loop is wrapped in an error that says only that.
        while error is not None and isinstance(error.__cause__, type(error)):
            error = error.__cause__
        frames = getattr(error, "real_stack", None) or frames or get("torch._guards:TracingContext").extract_stack()
        stack = [frame for frame in self.places.stack(frames) if not frame.file.startswith("<site>/torch/_dynamo/")]
        # Dynamo meets a break once for each frame that leads to it, and again whenever it restarts.
        if not any(known.stack[:1] == stack[:1] for known in self.graph_breaks):
            self.graph_breaks.append(GraphBreak(self._tidy(_gist(str(getattr(error, "msg", error or reason)))), stack))

    def _recompile(self, original: Callable[..., Any], entries: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        reasons = original(entries, frame, *args, **kwargs)
        if reasons and not kwargs.get("skip_logging"):
            code, reason = frame.f_code, reasons[0]
            guard = re.sub(r"^\S+: ", "", reason.split("\n")[0]).split("  # ")[0]
            cited = [self.places.location(file, int(line)) for file, line in _GUARD_SOURCE.findall(reason)[:1]]
            stack = [
                *(self.places.parse_stack(reason) or cited),
                self.places.location(code.co_filename, code.co_firstlineno),
            ]
            function = re.sub(r"^(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)+$", r"\1", code.co_name)
            self.recompiles.append(Recompile(function, self._tidy(guard), stack))
        return reasons

    def _tidy(self, text: str) -> str:
        return _ADDRESS.sub("…", self.places.scrub(text)).strip()[:_MAX_TEXT]


def _gist(message: str) -> str:
    """The kind of break, with the first sentence of Dynamo's explanation where that names the culprit."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    explanation = _EXPLANATION.search(message)
    if not explanation:
        return lines[0] if lines else "no reason given"
    kind = next(lines[max(index - 1, 0)] for index, line in enumerate(lines) if "Explanation: " in line)
    return explanation[1] if "`" in explanation[1] and "`" not in kind else kind
