"""Parse a `@triton.jit` kernel: `name.launch` from the worker, then the compiler's `name.ttgir` and assembly."""

import re
from dataclasses import dataclass, replace

from codegen_diff.devices import DIALECTS
from codegen_diff.devices.assembly import Dialect
from codegen_diff.listing.code import Code, Line
from codegen_diff.listing.context import GraphContext, extended, without_names
from codegen_diff.listing.hand_written import without_unit_axes
from codegen_diff.listing.ir import numbered
from codegen_diff.listing.model import Format, Kernel, Parameter, Stage, Unit
from codegen_diff.listing.sizes import dtype_named
from codegen_diff.listing.tokens import ParseError, split_items, strip_paths
from codegen_diff.records.captures import Source

_FUNCTION = re.compile(r"tt\.func public @([\w$.]+)(?=\()")
_LOCATION = re.compile(r""" loc\((?:[^()"]|"(?:\\.|[^"\\])*"|\((?:[^()"]|"(?:\\.|[^"\\])*"|\([^()]*\))*\))*\)""")
# This matches values, blocks and the aliases of layouts. A dialect's attribute, such as `#ttg.blocked`, has a dot.
_MLIR = re.compile(r"(?:[%^]|#(?=\w+(?![\w.<])))(?P<name>[\w$.]+)")
_DEFINITION = re.compile(r"(?::\d+)?(?:, %[\w$.]+)* = |: (?!\d)")
_SETTING = re.compile(r"(\w+)=(.*?)(?= \w+=|$)")
_POINTER = re.compile(r"!tt\.ptr<(\w+)")
# Triton's IR writes a tensor's type as one word, such as `128xf64`.
_IR_DOUBLE = re.compile(r"(?:\d+x)*f64")


@dataclass(frozen=True, kw_only=True, eq=False)
class TritonKernel(Kernel):
    @property
    def title(self) -> str:
        return f"kernel {self.name} ttgir"

    @property
    def computes_in_float64(self) -> bool:
        """Return whether any statement uses float64, other than to narrow an argument."""
        return any(any(map(_IR_DOUBLE.fullmatch, line)) for line in self.statements if "truncf" not in line)


def parse(sources: list[Source], graph: str) -> Unit:
    texts = {source.name.rpartition(".")[2]: strip_paths(source.text) for source in sources}
    stage = next((stage for stage in DIALECTS if stage in texts), "")
    if texts.keys() != {"launch", "ttgir", stage} or not (function := _FUNCTION.search(texts["ttgir"])):
        raise ParseError("it has no public function")
    name, own = sources[0].title, function[1]
    kernel = _ttgir(name, texts["ttgir"], texts["launch"].splitlines())
    # A lone config shows in the code itself. Its label has the user's names, and renaming one is no change.
    kernel = GraphContext.of(graph, sources).kernel(kernel, with_configs=kernel.tuning is not None)
    figures = [used.line for used in kernel.resources]
    config = "" if kernel.tuning or not kernel.resources else kernel.resources[0].config
    launch = {**dict(_SETTING.findall(config)), **kernel.launch}
    kernel = replace(kernel, lines=(*figures, *kernel.lines), launch=launch)
    return Unit(sections=(kernel, _assembly(name, own, texts[stage], DIALECTS[stage])))


def _ttgir(name: str, text: str, launches: list[str]) -> Kernel:
    lines = [_LOCATION.sub("", line) for line in text.splitlines() if line.strip() and not line.startswith("#loc")]
    # Each parameter gets a line, or a change to one would be lost in a line of a thousand characters.
    at, function = next((i, found) for i, line in enumerate(lines) if (found := _FUNCTION.search(line)))
    parameters, end = _parameters(lines[at], function.end())
    opening = lines[at][: function.start(1)] + "kernel("
    bare = [*lines[:at], opening, *(f"      {item}," for item in parameters), f"  ){lines[at][end:]}", *lines[at + 1 :]]
    code = numbered(bare, _MLIR, defines=_defines, minor=lambda line: line.strip() in ("}", "tt.return"))
    grids = [line.partition(" with grid ")[2] for line in launches if line.startswith("launches: ")]
    return TritonKernel(
        name=name,
        language="mlir",
        whole_function=True,
        lines=(*launches, *lines),
        code=extended(Code(tuple(map(_launch_line, launches))), code),
        body=tuple(lines[at + 1 :]),
        parameters=tuple(map(_parameter, parameters)),
        launch={"grid": ", ".join(grids)} if grids else {},
        tuning=next((line.removeprefix("listed: ") for line in launches if line.startswith("listed: ")), None),
    )


def _launch_line(text: str) -> Line:
    return Line(without_names(text) if text.startswith("listed: ") else without_unit_axes(text), (), text)


def _parameters(line: str, start: int) -> tuple[list[str], int]:
    end = split_items(line, start)[1]
    return list(filter(None, re.split(r", (?=%)", line[start + 1 : end - 1]))), end


def _parameter(declaration: str) -> Parameter:
    name, _, kind = declaration.partition(": ")
    pointer = _POINTER.match(kind)
    element = pointer[1] if pointer else kind.partition(" ")[0]
    return Parameter(name, dtype_named(element), bool(pointer))


def _defines(line: str, found: re.Match[str]) -> bool:
    """Return whether a value is defined here. Sibling regions use the same names for other values."""
    return found[0][0] == "%" and bool(_DEFINITION.match(line, found.end()))


def _assembly(name: str, own: str, text: str, dialect: Dialect) -> Stage:
    listed, compared = dialect.lines(text, own)
    code = numbered(compared, dialect.variable, minor=lambda line: line in ("{", "}", ")"))
    return Stage(name=f"kernel {name} {dialect.stage}", language=dialect.lexer, lines=tuple(listed), code=code)


FORMAT = Format(parse, unit=lambda name: name.rpartition(".")[0])
