"""Divide a Python file into the statements that a case can reach."""

import ast
import io
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

MODULE = "<module>"
_NO_CODE = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
_NEVER_IN_A_CASE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
_Span = tuple[int, str | None]
"""The last line of a statement, with the name of its scope, or with None if it holds nothing to reach."""


@dataclass(frozen=True)
class SourceStatement:
    """A simple statement, or the header of a compound one. `else:` and `try:` belong to the statement after them."""

    lines: tuple[int, ...]
    """Blank lines and comments are left out."""
    name: str
    """The `__qualname__` of the function or class that holds it, or that it defines."""
    indent: int
    is_import: bool = False


def statements(text: str) -> list[SourceStatement]:
    """Return a file's statements in order. If it does not parse, each line with code counts as one."""
    source = text.split("\n")
    code = {number for number, line in enumerate(source, 1) if line.strip()}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            spans = list(_spans(ast.parse(text), MODULE, ""))
        tokens = (token for token in tokenize.generate_tokens(io.StringIO(text).readline) if token.type not in _NO_CODE)
        code &= {line for token in tokens for line in range(token.start[0], token.end[0] + 1)}
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        spans = [(line, MODULE) for line in sorted(code) if not source[line - 1].lstrip().startswith("#")]
        code = {line for line, _ in spans}
    found, taken = [], 0
    for last, name in spans:
        lines = tuple(line for line in range(taken + 1, last + 1) if line in code)
        taken = max(taken, last)
        if lines and name:
            first = source[lines[0] - 1]
            is_import = first.split()[0] in ("import", "from")
            found.append(SourceStatement(lines, name, len(first) - len(first.lstrip()), is_import))
    return found


def _spans(parent: ast.AST, name: str, prefix: str) -> Iterator[_Span]:
    """Yield the spans below `parent` in order. `prefix` leads the qualified name of what is defined there."""
    for node in ast.iter_child_nodes(parent):
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                own = prefix + node.name
                yield _header(node.lineno, node.body[0], own)
                yield from _spans(node, own, f"{own}." if isinstance(node, ast.ClassDef) else f"{own}.<locals>.")
            case ast.If() if ast.unparse(node.test) in _NEVER_IN_A_CASE:
                yield node.body[-1].end_lineno or node.lineno, None
                yield from _spans(ast.Module(node.orelse, []), name, prefix)
            case ast.stmt() if hasattr(node, "handlers"):
                yield from _spans(node, name, prefix)
            case ast.Match():
                yield node.cases[0].pattern.lineno - 1, name
                yield from _spans(node, name, prefix)
            case ast.match_case():
                yield _header(node.pattern.lineno, node.body[0], name)
                yield from _spans(node, name, prefix)
            case ast.stmt() | ast.ExceptHandler() if body := getattr(node, "body", None):
                yield _header(node.lineno, body[0], name)
                yield from _spans(node, name, prefix)
            case ast.stmt():
                yield node.end_lineno or node.lineno, None if _does_nothing(node, prefix) else name


def _header(line: int, first: ast.stmt, name: str) -> _Span:
    """Span a compound statement up to `first`, which opens its body."""
    start = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
    return max(line, start - 1), name


def _does_nothing(node: ast.stmt, prefix: str) -> bool:
    match node:
        case ast.Pass() | ast.Global() | ast.Nonlocal() | ast.Expr(ast.Constant()):
            return True
    return isinstance(node, ast.AnnAssign) and node.value is None and prefix.endswith("<locals>.")
