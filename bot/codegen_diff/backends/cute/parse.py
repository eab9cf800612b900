"""Parse a CuTe DSL kernel: `name.launches` from the worker, then the compiler's `name.ptx`."""

import re
from dataclasses import dataclass, replace

from codegen_diff.devices import DIALECTS
from codegen_diff.listing.code import Code, Line
from codegen_diff.listing.context import GraphContext, extended
from codegen_diff.listing.ir import numbered
from codegen_diff.listing.model import Format, Kernel, Unit
from codegen_diff.listing.tokens import ParseError
from codegen_diff.records.captures import Source

_ENTRY = re.compile(r"\.entry ([\w$]+)\(")
_PTX = DIALECTS["ptx"]
# This matches registers, labels, and the variables that the compiler numbers across all kernels of a function.
_VARIABLE = re.compile(
    r"(?:%(?:r[a-z]?|p|fd?|hh?)|\$L__[A-Za-z_]+|__local_depot|__dynamic_shmem__|printfFormat_)(?P<name>\d[\d_]*)\b"
)


@dataclass(frozen=True, kw_only=True, eq=False)
class CuteKernel(Kernel):
    @property
    def title(self) -> str:
        return f"kernel {self.name} ptx"

    @property
    def computes_in_float64(self) -> bool:
        """Return whether it does arithmetic in float64. `printf` only converts to it."""
        return any(re.match(r"(?!cvt|ld|st|mov)[a-z][\w.]*\.f64 ", line) for line in self.body)


def parse(sources: list[Source], graph: str) -> Unit:
    texts = {source.name.rpartition(".")[2]: source.text for source in sources}
    if texts.keys() != {"launches", "ptx"} or not (entry := _ENTRY.search(texts["ptx"])):
        raise ParseError("it has no entry")
    launches, (lines, compared) = texts["launches"].splitlines(), _PTX.lines(texts["ptx"], entry[1])
    code = numbered(compared, _VARIABLE, minor=lambda line: line in ("{", "}", ")"))
    parsed = CuteKernel(
        name=sources[0].title,
        language="ptx",
        whole_function=True,
        lines=(*launches, *lines),
        code=extended(Code(tuple(Line(line, (), line) for line in launches)), code),
        body=tuple(compared),
    )
    kernel = GraphContext.of(graph, sources).kernel(parsed)
    figures = [used.line for used in kernel.resources]
    return Unit(sections=(replace(kernel, lines=(*figures, *kernel.lines)),))


FORMAT = Format(parse, unit=lambda name: name.rpartition(".")[0])
