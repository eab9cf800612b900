"""Sort the top level of a Python module of Inductor's into kernels, host code, benchmark harness and preamble."""

import ast
import re
import textwrap
from dataclasses import dataclass, field

from codegen_diff.backends.inductor.parse.cpp_kernel import parse_cpp_kernel
from codegen_diff.backends.inductor.parse.triton_kernel import ALIAS, DECORATOR, DEF, PREAMBLE, parse_triton_kernel
from codegen_diff.listing.code import verbatim
from codegen_diff.listing.context import GraphContext, anonymous
from codegen_diff.listing.model import Kernel
from codegen_diff.listing.tokens import PYTHON_STRING, ParseError, code_lines, unclosed

_UP_TO_MARGIN = re.compile(
    rf"""(?:[^'"#\n]+|{PYTHON_STRING}|#[^\n]*|['"]|\n(?=[\s#]|(?:else|elif|except|finally)\b))*\n?""", re.DOTALL
)
_NOT_CODE = re.compile(rf"{PYTHON_STRING}|#[^\n]*", re.DOTALL)
_COMPILE = re.compile(r"(\w+) = async_compile\.(\w+)\(")
_HARNESS = re.compile(r"def get_args\(|def benchmark_compiled_module\(|if __name__ ==")
_SUPPORT = re.compile(
    r"\w+ = (?:torch|runner)\.[\w.]+$|async_compile = |async_compile\.wait\(|del async_compile"
    r"|runner = Runner\(partitions=\[\]\)"
    r"|def _wrap_func\(|call = _wrap_func\(|inductor_entry = CppWrapperCodeCache\.load_pybinding",
    re.MULTILINE,
)
_PER_MODEL = re.compile(r"\s*(?:num_outputs=|constants_tensor = )")  # The wrapper says these too.
_METHOD = re.compile(r"^(?=    def )", re.MULTILINE)


@dataclass
class PythonModule:
    kernels: list[Kernel] = field(default_factory=list)
    host: list[str] = field(default_factory=list)
    """Every statement of no other kind, so that none is lost."""
    cpp: list[str] = field(default_factory=list)
    """The C++ that the module holds under `cpp_wrapper`."""
    harness: str = ""


def parse_module(context: GraphContext, text: str) -> PythonModule:
    module = PythonModule()
    statements = _statements(text)
    at = 0
    while at < len(statements):
        statement = statements[at]
        end = at + 1
        if statement.startswith("@triton"):
            end = _kernel_end(statements, at)
            code = "\n".join(statements[at:end])
            decorator = DECORATOR.search(code)
            definition = decorator and DEF.search(code, decorator.end())
            if not definition:
                raise ParseError("a Triton function belongs to no kernel")
            module.kernels.append(parse_triton_kernel(context, definition[1], code))
        elif statement.startswith(PREAMBLE) or (_SUPPORT.match(statement) and not _holds_cpp(statement)):
            context.add_preamble([line for line in code_lines(statement, "python")[1] if not _PER_MODEL.match(line)])
        elif _HARNESS.match(statement):
            module.harness += f"{statement}\n"
        elif statement.startswith("class Runner:"):
            for method in _METHOD.split(statement):
                if method.startswith(("class Runner:", "    def __init__(", "    def recursively_apply_fns(")):
                    context.add_preamble(code_lines(method, "python")[1])
                else:
                    module.host.append(textwrap.dedent(method))
        elif (call := _COMPILE.match(statement)) and call[2] in ("triton", "cpp_pybinding", "cpp"):
            parse = parse_triton_kernel if call[2] == "triton" else parse_cpp_kernel
            module.kernels.append(parse(context, call[1], max(strings(statement), key=len, default="")))
        elif call and "multi_kernel" not in call[2]:
            module.kernels.append(_foreign_kernel(context, call[1], statement))
        elif _holds_cpp(statement):
            module.cpp += [string for string in strings(statement) if "\n" in string]
        else:
            module.host.append(statement)
        at = end
    return module


def strings(statement: str) -> list[str]:
    """Return the values of a statement's string literals."""
    nodes = [node for node in ast.walk(ast.parse(statement)) if isinstance(node, ast.Constant)]
    return [node.value for node in nodes if isinstance(node.value, str)]


def _foreign_kernel(context: GraphContext, name: str, statement: str) -> Kernel:
    """Keep as text a kernel in a language that has no parser here, such as CUTLASS or Halide."""
    written = statement.rstrip().split("\n")
    while written[-1].startswith("#") or not written[-1].strip():  # These describe the next kernel.
        written.pop()
    code = verbatim(anonymous(line, name) for line in written)
    return context.kernel(Kernel(name=name, language="text", lines=tuple(written), code=code, body=tuple(written)))


def _holds_cpp(statement: str) -> bool:
    holders = ("cpp_wrapper_src", "cpp_kernel_src", "kernel_src", "inductor_entry")
    return statement.startswith(holders) and "#include" in statement


def _statements(text: str) -> list[str]:
    """Cut the module without building its syntax tree, which takes a megabyte for every few Triton kernels."""
    statements = []
    start = depth = 0
    for match in _UP_TO_MARGIN.finditer(text):
        code = _NOT_CODE.sub("", match[0])
        depth += unclosed(code)
        if not depth:
            if code.strip():
                statements.append(text[start : match.end()])
            start = match.end()
    if depth:
        raise ParseError("its brackets do not match")
    return statements


def _kernel_end(statements: list[str], start: int) -> int:
    """Find where a top-level kernel ends, with its helpers and constants: at the next kernel's imports."""
    end = start
    found = False
    while end < len(statements):
        statement = statements[end]
        if statement.startswith("@triton_heuristics"):
            if found:
                break
            found = True
        elif not (
            statement.startswith("@triton")
            or ALIAS.match(statement)
            or (statement.startswith("def ") and statements[end - 1].startswith("@"))
            or re.match(r"\w+\s*(?::[^=\n]*constexpr[^=\n]*=|=\s*[\w.]*constexpr\()", statement)
        ):
            break
        end += 1
    return end
