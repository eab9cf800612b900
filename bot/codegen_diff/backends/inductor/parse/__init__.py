"""Parse a Python module of Inductor's, which under `cpp_wrapper` holds C++."""

import re
from dataclasses import replace

from codegen_diff.backends.inductor.parse.cpp_module import parse_cpp_module
from codegen_diff.backends.inductor.parse.cpp_wrapper import parse_cpp_wrapper
from codegen_diff.backends.inductor.parse.examples import parse_examples
from codegen_diff.backends.inductor.parse.python_module import parse_module
from codegen_diff.backends.inductor.parse.python_wrapper import host_lines, parse_python_wrapper
from codegen_diff.listing.code import resolve
from codegen_diff.listing.context import GraphContext, extended
from codegen_diff.listing.model import Format, Unit, Wrapper
from codegen_diff.listing.tokens import strip_paths
from codegen_diff.records.captures import Source

_PROGRAM = re.compile(r"# AOT ID: \['(\d+)_")
# These comments and addresses differ between two runs on one program, or name the user's variables.
VOLATILE = (
    r"(?m)(?<=\)) [0-9a-f]{8,}$|^[ \t]*(?:#|//) "
    r"(?:AOT ID|kernel path|Original path|Source node to|Graph fragment|  |(?:\w+ )*Source Nodes).*\n"
)


def parse(sources: list[Source], graph: str) -> Unit:
    context = GraphContext.of(graph, sources)
    module = parse_module(context, strip_paths("\n".join(source.text for source in sources)))
    examples = parse_examples(module.harness)
    kernels = module.kernels
    if module.cpp:
        cpp = parse_cpp_module(context, module.cpp)
        kernels = kernels + cpp.kernels
        wrapper = _with_python(parse_cpp_wrapper(context, cpp, examples, exported=False), module.host)
    else:
        wrapper = parse_python_wrapper(context, module.host, kernels, examples)
    program = _PROGRAM.match(sources[0].text)
    return Unit(
        graph=graph,
        role=sources[0].title,
        program=program[1] if program else "",
        sections=(*kernels, wrapper),
        preamble=tuple(context.preamble),
    )


def _with_python(wrapper: Wrapper, host: list[str]) -> Wrapper:
    """Add what stands outside the C++, such as frozen constants."""
    shown, bare = host_lines(host)
    return replace(wrapper, lines=(*shown, *wrapper.lines), code=extended(wrapper.code, resolve(bare, "python")))


FORMAT = Format(parse, graph=True, volatile=VOLATILE)
