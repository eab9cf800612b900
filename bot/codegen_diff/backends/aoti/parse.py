"""Parse AOTInductor's C++: a wrapper and its kernels, as in `graph0.cpp` and `graph0.kernels.cpp`."""

import re

from codegen_diff.backends.inductor.parse import VOLATILE
from codegen_diff.backends.inductor.parse.cpp_module import parse_cpp_module
from codegen_diff.backends.inductor.parse.cpp_wrapper import parse_cpp_wrapper
from codegen_diff.backends.inductor.parse.examples import parse_examples
from codegen_diff.listing.context import GraphContext
from codegen_diff.listing.model import Format, Unit
from codegen_diff.listing.tokens import strip_paths
from codegen_diff.records.captures import Source


def parse(sources: list[Source], graph: str) -> Unit:
    context = GraphContext.of(graph, sources)
    module = parse_cpp_module(context, [strip_paths(source.text) for source in sources])
    wrapper = parse_cpp_wrapper(context, module, parse_examples(""), exported=True)
    sections = (*module.kernels, wrapper)
    return Unit(graph=graph, role=sources[0].title, sections=sections, preamble=tuple(context.preamble))


FORMAT = Format(parse, True, lambda name: re.sub(r"[-_]?(?:wrapper|kernels?)", "", name.partition(".")[0]), VOLATILE)
