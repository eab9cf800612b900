"""Compare two versions of a Python module, function by function.

What a module does at import is all of it but the bodies of its functions. That includes their decorators, defaults,
annotations and docstrings. Comments and blank lines count for nothing, but move the lines below them.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Pairs = set[tuple[int, int]]


@dataclass(frozen=True)
class _Body:
    old: range
    """The lines that the whole function had."""
    new: range
    """The lines that its body now has to itself."""
    is_same: bool


@dataclass(frozen=True)
class ModuleEdit:
    """This is an edit that leaves what a module does at import."""

    lines: dict[int, int]
    """Where each line of unchanged code now stands."""
    bodies: list[_Body]

    def spares(self, used: Iterable[int]) -> bool:
        """Tell whether the functions that started at these lines are all unchanged."""
        return not any(line in body.old for body in self.bodies if not body.is_same for line in used)

    def is_unused(self, line: int, used: Iterable[int]) -> bool:
        """Tell whether a line of the new version lies in the body of a function that is not among `used`."""
        return any(line in body.new and not any(first in body.old for first in used) for body in self.bodies)


def between(old: bytes, new: bytes) -> ModuleEdit | None:
    """Return None if the edit may change what the module does at import."""
    pairs: _Pairs = set()
    functions: list[tuple[_Function, _Function]] = []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            trees = ast.parse(old), ast.parse(new)
        if not (_is_same(*trees, pairs, functions) and _keeps_order(pairs)):
            return None
        bodies = []
        for before, after in functions:
            own: _Pairs = set()
            is_same = _is_same(before, after, own, None) and _keeps_order(own)
            pairs |= own if is_same else set()
            first = min(node.lineno for node in (before, *before.decorator_list))
            bodies.append(_Body(range(first, _last_line(before) + 1), _own_lines(after), is_same))
    except (SyntaxError, ValueError, RecursionError):  # The side's Python may be newer than ours.
        return None
    return ModuleEdit(dict(pairs), bodies) if _keeps_order(pairs) else None


def _is_same(old: object, new: object, pairs: _Pairs, functions: list[tuple[_Function, _Function]] | None) -> bool:
    """Compare two trees, and pair their lines. With `functions`, gather those and leave out their bodies."""
    if type(old) is not type(new):
        return False
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(_is_same(*each, pairs, functions) for each in zip(old, new, strict=True))
    if not (isinstance(old, ast.AST) and isinstance(new, ast.AST)):
        return old == new
    fields = old._fields
    if functions is not None and isinstance(old, _Function) and isinstance(new, _Function):
        functions.append((old, new))
        fields = tuple(name for name in fields if name != "body")
        if _seen_from_outside(old) != _seen_from_outside(new):
            return False
    if hasattr(old, "lineno"):  # A block ends where its last statement does, which may be a function that grew.
        places = ("lineno",) if isinstance(getattr(old, "body", None), list) else ("lineno", "end_lineno")
        pairs.update((getattr(old, name), getattr(new, name)) for name in places)
    return all(_is_same(getattr(old, name), getattr(new, name), pairs, functions) for name in fields)


def _keeps_order(pairs: _Pairs) -> bool:
    """Tell whether no line was split, and no two were joined."""
    return all(low[0] < high[0] and low[1] < high[1] for low, high in pairwise(sorted(pairs)))


def _seen_from_outside(function: _Function) -> tuple[str | None, bool]:
    """Return a function's docstring, and whether it is a generator."""
    yields = any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in _in_scope(function.body))
    return ast.get_docstring(function, clean=False), yields


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        yield node
        inner = node.body if isinstance(node, _Function) else [node.body] if isinstance(node, ast.Lambda) else []
        yield from _in_scope(child for child in ast.iter_child_nodes(node) if child not in inner)


def _own_lines(function: _Function) -> range:
    header = (node for part in (function.args, function.returns) if part for node in ast.walk(part))
    return range(max([function.lineno, *map(_last_line, header)]) + 1, _last_line(function) + 1)


def _last_line(node: ast.AST) -> int:
    return getattr(node, "end_lineno", None) or 0
