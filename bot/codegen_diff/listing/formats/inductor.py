"""A Python module of Inductor's, which under `cpp_wrapper` holds C++."""

from codegen_diff.listing.cpp_module import parse_cpp_module
from codegen_diff.listing.cpp_wrapper import parse_cpp_wrapper
from codegen_diff.listing.harness import parse_examples
from codegen_diff.listing.model import Unit
from codegen_diff.listing.python_module import parse_module
from codegen_diff.listing.python_wrapper import parse_python_wrapper
from codegen_diff.listing.site import Site
from codegen_diff.listing.tokens import strip_paths
from codegen_diff.records import Source


def parse(sources: list[Source], graph: str) -> Unit:
    site = Site.of(graph, sources)
    module = parse_module(site, strip_paths("\n".join(source.text for source in sources)))
    examples = parse_examples(module.harness)
    kernels = module.kernels
    if module.cpp:
        cpp = parse_cpp_module(site, module.cpp)
        kernels = kernels + cpp.kernels
        wrapper = parse_cpp_wrapper(site, cpp, examples, exported=False)
    else:
        wrapper = parse_python_wrapper(site, module.host, kernels, examples)
    return Unit(graph=graph, role=sources[0].title, sections=(*kernels, wrapper), preamble=tuple(site.preamble))
