"""Sort the top-level items in the C++ of AOTInductor and of `cpp_wrapper` into kernels, host code and preamble."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from codegen_diff.backends.inductor.parse.cpp_kernel import ENTRY, parse_cpp_kernel
from codegen_diff.backends.inductor.parse.python_module import strings
from codegen_diff.backends.inductor.parse.triton_kernel import parse_triton_kernel
from codegen_diff.listing.code import resolve
from codegen_diff.listing.context import GraphContext, anonymous, extended
from codegen_diff.listing.model import Kernel
from codegen_diff.listing.tokens import CPP_STRING, ParseError, code_lines, strip_comments

_TRITON = re.compile(r"async_compile\.triton\('(\w+)', '''.*?''', device_str='\w+'\)", re.DOTALL)
_LAUNCHER = re.compile(r"\bvoid call_(\w+)\(")
_MARK = re.compile(rf"{CPP_STRING}|^[ \t]*#(?:\\\n|[^\n])*|[{{}};]", re.DOTALL | re.MULTILINE)
_TRANSPARENT = re.compile(r'\s*(?:namespace\b[\w:\s]*|extern "C"\s*)\{')
_HOST = re.compile(r"\b(?:inductor_entry_impl|AOTInductorModel::(?:_const_)?run_impl)\([^;{]*\{(?!\s*\})")
_KERNEL_START = re.compile(r"\s*#include [<\"].*cpp_prefix\.h")
_PER_MODEL = re.compile(
    r"(?<=info_\[)\d+(\]\.\w+ = ).*|\b(?:arg|in_out_ptr|in_ptr|out_ptr|ks|check_input_)[\d_]*\d|(?<=handles\[)\d+"
)


@dataclass
class CppModule:
    kernels: list[Kernel] = field(default_factory=list)
    host: list[str] = field(default_factory=list)
    support: list[str] = field(default_factory=list)


def parse_cpp_module(context: GraphContext, texts: list[str]) -> CppModule:
    module = CppModule()
    launchers = {}
    triton: list[tuple[str, str]] = []
    for text in texts:
        triton += _triton_sources(text)
        pending: list[str] | None = None  # These are the helpers of the coming kernel.
        for item in _items(_TRITON.sub("", text)):
            bare = strip_comments(item, "cpp")
            head = bare.partition("{")[0]
            if _KERNEL_START.match(bare):
                module.support += pending or []
                pending = [item]
            elif "{" in bare and (entry := ENTRY.search(head)):
                module.kernels.append(parse_cpp_kernel(context, entry[1], "".join([*(pending or []), item])))
                pending = [] if pending is not None else None
            elif _HOST.search(bare):
                module.host.append(item)
            elif "{" in bare and (launcher := _LAUNCHER.search(head)):
                launchers[launcher[1]] = item
            else:
                (module.support if pending is None else pending).append(item)
        module.support += pending or []
    for name, source in dict(triton).items():
        kernel = parse_triton_kernel(context, name, source)
        module.kernels.append(_with_launcher(kernel, launchers.pop(name, "")))
    module.host[:0] = launchers.values()
    names = {kernel.name for kernel in module.kernels}
    context.add_preamble([_general(line, names) for line in code_lines("\n".join(module.support), "cpp")[1]])
    return module


def _triton_sources(text: str) -> Iterator[tuple[str, str]]:
    """Yield the Triton kernels in comments and raw strings. A user's kernel is named as its launcher names it."""
    for match in _TRITON.finditer(text):
        source = textwrap.dedent(max(strings(match[0]), key=len))
        named = re.search(r"'kernel_name': '(\w+)'", source)
        yield named[1] if named and "custom_kernel=True" in source else match[1], source


def _with_launcher(kernel: Kernel, launcher: str) -> Kernel:
    """Append a kernel's launcher, which holds the grid, the warps and the shared memory."""
    shown, bare = code_lines(launcher, "cpp")
    lines = [anonymous(line, kernel.name) for line in bare]
    code = extended(kernel.code, resolve(lines, "cpp", minor=set(lines)))
    return replace(kernel, lines=(*kernel.lines, *shown), code=code)


def _general(line: str, kernels: set[str]) -> str:
    """Strip from a line of the preamble what the compared code already says of this model."""
    line = re.sub(r"\b(\w*_\d+)(_[a-z_]+)?\b", lambda m: f"kernel{m[2] or ''}" if m[1] in kernels else m[0], line)
    return _PER_MODEL.sub(lambda m: f"N{m[1]}...;" if m[1] else m[0].rstrip("0123456789_") + "N", line)


def _items(text: str) -> Iterator[str]:
    """Cut the whole text into directives, declarations and definitions, in and outside namespaces."""
    lines = text.split("\n")
    bare = strip_comments(text, "cpp")
    depth = start = row = 0
    opened = 0
    counted = ended = 0
    for match in _MARK.finditer(bare):
        mark = match[0]
        if mark == "{":
            if depth or not _TRANSPARENT.fullmatch(bare, ended, match.end()):
                depth += 1
                continue
            opened += 1
        elif mark == "}":
            if depth:
                depth -= 1
            else:
                opened -= 1
        elif mark != ";" and not mark.lstrip().startswith("#"):
            continue
        if not depth:
            ended = match.end()
            row += bare.count("\n", counted, ended)
            counted = ended
            if row >= start:
                yield "".join(f"{line}\n" for line in lines[start : row + 1])
                start = row + 1
    if depth or opened:
        raise ParseError("its braces do not match")
    yield "\n".join(lines[start:])
