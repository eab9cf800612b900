"""A Python module of Inductor's, which under `cpp_wrapper` holds C++."""

import re
from dataclasses import replace

from codegen_diff.listing.code import resolve
from codegen_diff.listing.cpp_module import parse_cpp_module
from codegen_diff.listing.cpp_wrapper import parse_cpp_wrapper
from codegen_diff.listing.harness import parse_examples
from codegen_diff.listing.model import Unit, Wrapper
from codegen_diff.listing.python_module import parse_module
from codegen_diff.listing.python_wrapper import host_lines, parse_python_wrapper
from codegen_diff.listing.site import Site, extended
from codegen_diff.listing.tokens import strip_paths
from codegen_diff.records import Source

_PROGRAM = re.compile(r"# AOT ID: \['(\d+)_")


def parse(sources: list[Source], graph: str) -> Unit:
    site = Site.of(graph, sources)
    module = parse_module(site, strip_paths("\n".join(source.text for source in sources)))
    examples = parse_examples(module.harness)
    kernels = module.kernels
    if module.cpp:
        cpp = parse_cpp_module(site, module.cpp)
        kernels = kernels + cpp.kernels
        wrapper = _with_python(parse_cpp_wrapper(site, cpp, examples, exported=False), module.host)
    else:
        wrapper = parse_python_wrapper(site, module.host, kernels, examples)
    program = _PROGRAM.match(sources[0].text)
    return Unit(
        graph=graph,
        role=sources[0].title,
        program=program[1] if program else "",
        sections=(*kernels, wrapper),
        preamble=tuple(site.preamble),
    )


def _with_python(wrapper: Wrapper, host: list[str]) -> Wrapper:
    """Adds what stands outside the C++, such as frozen constants."""
    shown, bare = host_lines(host)
    return replace(wrapper, lines=(*shown, *wrapper.lines), code=extended(wrapper.code, resolve(bare, "python")))
