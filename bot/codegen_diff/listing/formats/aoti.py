"""AOTInductor's C++: a wrapper and its kernels, as in `graph0.wrapper.cpp` and `graph0.kernel.cpp`."""

import re

from codegen_diff.listing.cpp_module import parse_cpp_module
from codegen_diff.listing.cpp_wrapper import parse_cpp_wrapper
from codegen_diff.listing.harness import parse_examples
from codegen_diff.listing.model import Unit
from codegen_diff.listing.site import Site
from codegen_diff.listing.tokens import strip_paths
from codegen_diff.records import Source


def unit(name: str) -> str:
    return re.sub(r"[-_]?(?:wrapper|kernels?)", "", name.partition(".")[0])


def parse(sources: list[Source], graph: str) -> Unit:
    site = Site.of(graph, sources)
    module = parse_cpp_module(site, [strip_paths(source.text) for source in sources])
    wrapper = parse_cpp_wrapper(site, module, parse_examples(""), exported=True)
    return Unit(graph=graph, role=sources[0].title, sections=(*module.kernels, wrapper), preamble=tuple(site.preamble))
