"""Parse the kernels of TorchScript's legacy fuser and of NNC, and the graph that calls them."""

import re

from codegen_diff.listing.code import resolve
from codegen_diff.listing.context import GraphContext
from codegen_diff.listing.ir import numbered
from codegen_diff.listing.model import Format, Kernel, Section, Unit
from codegen_diff.listing.tokens import ParseError, code_lines, split_signature
from codegen_diff.records.captures import Source

_ENTRY = re.compile(r'^(?:static void |extern "C" __global__\s+void |void )(\w+)(?=\()', re.MULTILINE)
_RUNTIME = re.compile(r"^#ifdef _WIN32", re.MULTILINE)
_NNC_BUFFER = re.compile(r"\b[A-Za-z_]\w*(?=\[)")
_VALUE = re.compile(r"[%@](?P<name>[\w.]+)")
_GROUP = re.compile(r"prim::\w+Group_(\d+)")
_SOURCE_LINE = re.compile(r" # .*:\d+:\d+$", re.MULTILINE)


def parse(sources: list[Source], graph: str) -> Unit:
    """Parse the kernels that one call generated, and its graph, which is the last source."""
    context = GraphContext.of(graph, sources)
    kernels = [context.kernel(_kernel(context, source)) for source in sources[:-1]]
    return Unit(sections=(*kernels, _graph(sources[-1], kernels)), preamble=tuple(context.preamble))


def _kernel(context: GraphContext, source: Source) -> Kernel:
    entries = list(_ENTRY.finditer(source.text))
    if not entries:
        raise ParseError("it has no entry function")
    entry = entries[-1]
    # The legacy fuser's preamble calls `sqrtf`, so an assertion that saw it could not fail.
    text, *epilogue = _RUNTIME.split(source.text[entry.start() :])
    support = "".join([source.text[: entry.start()], *epilogue]).replace(source.title, "kernel")
    context.add_preamble([line for line in code_lines(support, "cpp")[1] if "kernel_kernel(" not in line])
    shown, bare = code_lines(text, "cpp")
    loop_ir = source.name.endswith(".stmt")
    whole = "\n".join(shown if loop_ir else bare)  # There an allocation's type and size are a comment.
    signature, body = split_signature(whole, entry[1], "kernel")
    lines = [*signature, *body]
    code = resolve(
        lines,
        "cpp",
        declared=set(_NNC_BUFFER.findall(whole)) if loop_ir else (),
        fixed={"kernel"},
        minor={line for line in lines if line.strip() in ("{", "}", ")")},
    )
    language = "cuda" if source.name.endswith(".cu") else "c"
    return Kernel(name=source.title, language=language, lines=tuple(shown), code=code, body=tuple(body))


def _graph(source: Source, kernels: list[Kernel]) -> Section:
    """Replace each group by its kernel's name. If some did not run, they cannot be matched, so their graphs stay."""
    text = _SOURCE_LINE.sub("", source.text)
    outer = text.partition("\nwith ")[0]
    if len(_GROUP.findall(outer)) != len(kernels):
        lines = bare = text.splitlines()
    else:
        lines = outer.splitlines()
        bare = _GROUP.sub(lambda group: f"@{kernels[int(group[1])].name}", outer).splitlines()
    code = numbered(bare, _VALUE, kernels={f"@{kernel.name}" for kernel in kernels})
    return Section(name=source.title, language="text", lines=tuple(lines), code=code)


FORMAT = Format(parse, unit=lambda name: name.partition(".")[0])
