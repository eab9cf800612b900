"""Parse a C++ kernel of Inductor's: its parameters and its loop nests."""

import re
from dataclasses import dataclass, field

from codegen_diff.backends.inductor.parse.parameters import order_parameters
from codegen_diff.listing.code import resolve
from codegen_diff.listing.context import GraphContext, anonymous
from codegen_diff.listing.model import Kernel, Loop, Parameter
from codegen_diff.listing.sizes import dtype_named, size_of
from codegen_diff.listing.tokens import ParseError, code_lines, split_items, tokenize

ENTRY = re.compile(r'^[ \t]*extern "C"\s+(?:\w+\s+)*?void\s+(\w+)\s*(?=\()', re.MULTILINE)
_PARAMETER = re.compile(r"(?:const\s+)?(.*?)\s*(\*?)\s*(?:__restrict__\s+)?(\w+)", re.DOTALL)
_FOR = re.compile(r"for\s*\(\s*[\w:]+\s+(\w+)\s*=([^;]*);\s*\1\s*<([^;]*);(?:\s*\1\s*\+=(.*)|.*)\)\s*\{?$")
_VECTOR = re.compile(r"at::vec::|_mm\d+_|_vec\b")
_BOOKKEEPING = re.compile(r" *(?:[{}]$|(?:std::atomic<int> )?inductor_cpu_|int tid =|#pragma GCC ivdep)")


def parse_cpp_kernel(context: GraphContext, name: str, text: str) -> Kernel:
    shown, bare = (context.without_preamble(lines, "#include") for lines in code_lines(text, "cpp"))
    whole = anonymous("\n".join(bare), name)
    entries = list(ENTRY.finditer(whole))
    if not entries:
        raise ParseError(f"`{name}` has no entry function")
    entry = entries[-1]
    declarations, end = split_items(whole, entry.end())
    parameters = [_parameter(declaration) for declaration in declarations]
    helpers = whole[: entry.start()].split("\n")[:-1]
    body = [line for line in whole[end:].split("\n") if line.strip()]
    order, ordered = order_parameters([parameter.name for parameter in parameters], body)
    signature = [f"    {' '.join(declarations[i].split())}," for group in order for i in group]
    opening = " ".join(entry[0].split()) + "("
    lines = [*helpers, opening, *signature, ")", *ordered]
    minor = {opening, ")", *filter(_BOOKKEEPING.match, set(lines))}
    loops, regions = _loops(body)
    return context.kernel(
        Kernel(
            name=name,
            language="cpp",
            lines=tuple(shown),
            code=resolve(lines, "cpp", fixed={entry[1]}, minor=minor),
            body=tuple(bare),
            parameters=tuple(parameters),
            order=order,
            loops=loops,
            made_of_loops=True,
            parallel_regions=regions,
        )
    )


def _parameter(declaration: str) -> Parameter:
    match = _PARAMETER.fullmatch(declaration)
    if not match:
        raise ParseError(f"`{declaration[:60]}` is not a parameter")
    return Parameter(match[3], dtype_named(match[1]), bool(match[2]))


@dataclass
class _OpenLoop:
    header: re.Match[str]
    depth: int
    parallel: bool
    vectorized: bool = False
    children: list[Loop] = field(default_factory=list)

    def closed(self) -> Loop:
        variable, start, end, step = self.header.groups("1")
        bounds = size_of(start), size_of(end), size_of(step)
        return Loop(variable, *bounds, self.parallel, self.vectorized, tuple(self.children))


def _loops(body: list[str]) -> tuple[tuple[Loop, ...], tuple[int, ...]]:
    nests: list[Loop] = []
    regions = []
    stack: list[_OpenLoop] = []
    depth = shared = 0  # `shared` counts the coming loops that the last `omp for` covers.
    for line in map(str.lstrip, body):
        if line.startswith("#pragma omp"):
            words = tokenize(line)
            if "parallel" in words:
                regions.append(len(stack))
            if "for" in words:
                collapse = re.search(r"collapse\((\d\d?)\)", line)
                shared = int(collapse[1]) if collapse else 1
        elif line.startswith("for") and (header := _FOR.match(line)):
            stack.append(_OpenLoop(header, depth, shared > 0))
            shared = max(0, shared - 1)
        elif stack and not stack[-1].vectorized and _VECTOR.search(line):
            stack[-1].vectorized = True
        depth += line.count("{") - line.count("}")
        while stack and depth <= stack[-1].depth and line.endswith(("}", ";")):
            loop = stack.pop().closed()
            # A parallel reduction sets up and joins its threads' accumulators in loops that touch no tensor.
            if loop.variable not in ("i", "tid") or loop.children:
                (stack[-1].children if stack else nests).append(loop)
    return tuple(nests), tuple(regions)
