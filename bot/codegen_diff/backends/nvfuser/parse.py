"""Parse nvFuser's fusion IR and scheduled IR (`.ir`), and its CUDA, with or without the surrounding intrinsics."""

import re

from codegen_diff.listing.code import resolve
from codegen_diff.listing.context import GraphContext
from codegen_diff.listing.ir import numbered
from codegen_diff.listing.model import Format, Kernel, Section, Unit
from codegen_diff.listing.tokens import ParseError, code_lines, split_signature
from codegen_diff.records.captures import Source

# This matches tensors, scalars and iteration domains, as in `T2_g_float[iblockIdx.x28{i0}]`.
_NAME = re.compile(r"\b(?:T(?=\d+(?:_|\b))|[bcdfi](?=\d+\b)|[a-z][A-Za-z.]+(?=\d+\{))(?P<name>\d+)")
_KERNEL = re.compile(r"^__global__ void [^\n]*?(nvfuser_\w+)\(.*?^\}$", re.MULTILINE | re.DOTALL)
# Segments list their expressions by position, as `reduction{0, 1}`, and then again in full.
_POSITIONS = re.compile(r"^\(\d+\)$|(?<=[a-z]{3}\{)\d+(?:, \d+)*(?=\})")
_CONTINUED = re.compile(r"\n\s+(?=(?:[-+*/%&|^<>=!]+|[?:]) )")


def parse(sources: list[Source], graph: str) -> Unit:
    (source,) = sources
    if source.name.endswith(".ir"):
        lines = [line.rstrip() for line in source.text.splitlines() if line.strip()]
        bare = [_POSITIONS.sub("", line) for line in lines if not _POSITIONS.fullmatch(line)]
        code = numbered(_statements(bare), _NAME)
        return Unit(sections=(Section(name=source.title, language="text", lines=tuple(lines), code=code),))
    context = GraphContext.of(graph, sources)
    call = source.title.removeprefix("CUDA")
    kernels = [context.kernel(_kernel(found[1], call, found[0])) for found in _KERNEL.finditer(source.text)]
    if len(kernels) != source.kernels:
        raise ParseError(f"the compiler defined {source.kernels} kernels and {len(kernels)} were found")
    shown, bare = code_lines(_KERNEL.sub("", source.text), "cpp")
    support = Section(name=f"intrinsics{call}", language="cuda", lines=tuple(shown), code=resolve(bare, "cpp"))
    return Unit(sections=(*([support] if bare else []), *kernels))


def _kernel(name: str, call: str, text: str) -> Kernel:
    """Parse a kernel. Its name is compared without the process's counters, since it starts with the scheduler's."""
    shown, bare = code_lines(text, "cpp")
    steady = re.sub(r"_f\d+_c\d+_r\d+_g\d+$", "", name)
    signature, body = split_signature("\n".join(_statements(bare)), name, steady)
    lines = [*signature, *body]
    code = resolve(lines, "cpp", fixed={steady}, minor={line for line in lines if line.strip() in ("{", "}", ")")})
    return Kernel(name=name + call, language="cuda", lines=tuple(shown), code=code, body=tuple(body))


def _statements(lines: list[str]) -> list[str]:
    """Join the lines of each statement, since nvFuser starts a new line at each operator."""
    return _CONTINUED.sub(" ", "\n".join(lines)).split("\n")


FORMAT = Format(parse)
