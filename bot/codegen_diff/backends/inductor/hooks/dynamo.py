"""Record Dynamo's graph breaks and recompiles, and the sizes that it makes constant."""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, ModuleType
from typing import Any

from codegen_diff.harness.places import Places
from codegen_diff.probing import Hook, find, get
from codegen_diff.records.captures import GraphBreak, Recompile, Specialization
from codegen_diff.records.origins import Location

_EXPLANATION = re.compile(r"Explanation: (.+?)(?:\. |\.?$)", re.MULTILINE)
_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}\b|\b\d{8,}\b")
_GUARD_SOURCE = re.compile(r"# (\S+\.py):(\d+) in ")
_ARGUMENT_TYPES = re.compile(r" with argument types .*")
_RESUMED = re.compile(r"(?:torch_dynamo_resume_in_)+(.*?)(?:_at_\d+)+$")
_MAX_TEXT = 300
_LOGGING_A_BREAK = (
    "torch._dynamo.symbolic_convert:InstructionTranslatorBase.log_graph_break",
    "torch._dynamo.symbolic_convert:log_graph_break",
)


class DynamoRecorder:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.graph_breaks: list[GraphBreak] = []
        self.recompiles: list[Recompile] = []
        self.functions: set[str] = set()
        self.specializations: list[Specialization] = []
        self._recompiling: Recompile | None = None

    def hooks(self) -> Iterator[Hook]:
        yield find(*_LOGGING_A_BREAK), self._graph_break
        yield find("torch._dynamo.symbolic_convert:InstructionTranslator.run"), self._trace_frame
        yield find("torch._dynamo.output_graph:OutputGraph.call_user_compiler"), self._graph
        yield find("torch._dynamo.convert_frame:get_and_maybe_log_recompilation_reasons"), self._recompile
        yield find("torch._dynamo.convert_frame:exceeds_recompile_limit"), self._limit
        yield find("torch.fx.experimental.symbolic_shapes:ShapeEnv._set_replacement"), self._replace_size

    def _graph(self, original: Callable[..., Any], output: Any, *args: Any, **kwargs: Any) -> Any:
        self.functions.add(_name(output.root_tx.f_code))
        return original(output, *args, **kwargs)

    def _replace_size(
        self, original: Callable[..., Any], symbols: Any, size: Any, value: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if value.is_Integer and size in symbols.var_to_sources and size not in symbols.replacements:
            found = Specialization(int(value), self.places.stack(get("torch._guards:TracingContext").extract_stack()))
            self.specializations += [found] * (found not in self.specializations)
        return original(symbols, size, value, *args, **kwargs)

    def _graph_break(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        error = next((value for value in given if isinstance(value, BaseException)), None)
        reason = next((value for value in given if isinstance(value, str)), "")
        self._add_break(error, reason, kwargs.get("user_stack"))
        return original(*args, **kwargs)

    def _trace_frame(self, original: Callable[..., Any], translator: Any) -> Any:
        """Record a break that Dynamo cannot resume from, as in a loop. It leaves the whole frame uncompiled."""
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
        self._keep(GraphBreak(self._tidy(_gist(str(getattr(error, "msg", error or reason)))), stack))

    def _keep(self, found: GraphBreak) -> None:
        # Dynamo meets a break again whenever it restarts, and once more from each frame that leads to it.
        if not any(known.stack[: len(found.stack)] == found.stack for known in self.graph_breaks):
            self.graph_breaks.append(found)

    def _limit(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Record a recompile over the limit as a break. Dynamo checks the limit just after finding the reason."""
        answer = original(*args, **kwargs)
        if answer[0] and self._recompiling:
            reason = f"The recompile limit is reached, so further calls of `{self._recompiling.function}` run eagerly"
            self._keep(GraphBreak(reason, self._recompiling.stack))
            self.recompiles.pop()
        self._recompiling = None
        return answer

    def _recompile(self, original: Callable[..., Any], entries: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        reasons = original(entries, frame, *args, **kwargs)
        if reasons and not kwargs.get("skip_logging"):
            code, reason = frame.f_code, reasons[0]
            guard = re.sub(r"^\S+: ", "", reason.split("\n")[0]).split("  # ")[0]
            cited = self._cited(reason, code.co_filename)
            callers = self.places.stack(traceback.extract_stack())
            stack = [
                *(self.places.parse_stack(reason) or cited),
                self.places.location(code.co_filename, code.co_firstlineno),
                *(caller for caller in callers if not caller.file.startswith(("<", "/"))),
            ]
            self._recompiling = Recompile(_name(code), self._tidy(guard), stack)
            self.recompiles.append(self._recompiling)
        return reasons

    def _cited(self, reason: str, own_file: str) -> list[Location]:
        """Find the line that a guard on a size names. torch cuts off what its path shares with torch's own."""
        if not (cited := _GUARD_SOURCE.search(reason)):
            return []
        modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
        files = [own_file, *(str(vars(module).get("__file__")) for module in modules)]
        return [self.places.location(file, int(cited[2])) for file in files if file.endswith(cited[1])][:1]

    def _tidy(self, text: str) -> str:
        return _ADDRESS.sub("…", self.places.scrub(text)).strip()[:_MAX_TEXT]


def _name(code: CodeType) -> str:
    """Name a function, with its class from Python 3.11 on. What follows a graph break has the name of the whole."""
    name: str = getattr(code, "co_qualname", code.co_name)
    return _RESUMED.sub(r"\1", name.rpartition("<locals>.")[2])


def _gist(message: str) -> str:
    """Return the kind of break, or the first sentence of Dynamo's explanation where only that names the cause."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    explanation = _EXPLANATION.search(message)
    if not explanation:
        return lines[0] if lines else "no reason given"
    kind = next(lines[max(index - 1, 0)] for index, line in enumerate(lines) if "Explanation: " in line)
    return _ARGUMENT_TYPES.sub("", explanation[1]) if "`" in explanation[1] and "`" not in kind else kind
