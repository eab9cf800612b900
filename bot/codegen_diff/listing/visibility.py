"""Find the names in a generator's files that code outside their scope can refer to, so that renaming one counts."""

import ast
import re
from collections.abc import Iterator

from codegen_diff.listing.tokens import CPP_STRING, strip_comments, tokenize

WORD = re.compile(r"\w+")
_DIRECTIVE_OR_STRING = re.compile(rf"^[ \t]*#(?![ \t]*pragma)(?:\\\n|[^\n])*|{CPP_STRING}", re.DOTALL | re.MULTILINE)
_DEFINITIONS = frozenset({"struct", "class", "union", "enum", "namespace", "extern", "include"})
_BEFORE_A_BODY = frozenset({")", "const", "noexcept", "override"})


def referred_to(text: str, syntax: str) -> set[str]:
    """Return the words that a macro, a string, a keyword argument or an attribute mentions, which reach any scope."""
    if syntax == "cpp":
        return set(WORD.findall(" ".join(found[0] for found in _DIRECTIVE_OR_STRING.finditer(text))))
    return {word for node in ast.walk(ast.parse(text)) for word in _mentions(node)}


def outside_functions(text: str, syntax: str) -> tuple[set[str], bool]:
    """Give the names that stand outside every function, and whether the text is a whole file.

    Text that defines no function or type is taken for a part of some function's body.
    """
    if syntax == "cpp":
        return _outside_cpp_functions(tokenize(" ".join(strip_comments(text, "cpp").split("\n"))))
    names, whole = set(), False
    waiting: list[ast.AST] = [ast.parse(text)]
    while waiting:
        node = waiting.pop()
        whole |= isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom))
        names |= {getattr(node, field) for field in ("id", "name", "asname") if getattr(node, field, None)}
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            waiting += ast.iter_child_nodes(node)
    return names, whole


def _mentions(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.keyword) and node.arg:
        yield node.arg
    elif isinstance(node, ast.Attribute):
        yield node.attr
    elif isinstance(node, ast.Global):
        yield from node.names
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from WORD.findall(node.value)


def _outside_cpp_functions(tokens: tuple[str, ...]) -> tuple[set[str], bool]:
    names = set()
    whole = not _DEFINITIONS.isdisjoint(tokens)
    bodies: list[bool] = []  # This says of each open brace whether it is in a function.
    parentheses = 0
    external = False
    for previous, token in zip(("", *tokens), tokens, strict=False):
        if token == "{":
            bodies.append(previous in _BEFORE_A_BODY or any(bodies))
        elif token == "}" and bodies:
            bodies.pop()
        parentheses += (token == "(") - (token == ")")
        external = token == "extern" or (external and token not in ";({")
        if external or not (parentheses or any(bodies)):
            names.add(token)
        whole |= token == "(" and not bodies and previous.isidentifier() and previous not in ("for", "if", "while")
    return names, whole and (any(token == "{" for token in tokens) or not _DEFINITIONS.isdisjoint(tokens))
