"""Parse a Python file into statements: what each does, however it is written, and the names it reads and defines."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SETTERS = ("register_buffer", "register_parameter", "register_module", "add_module", "setattr")
_LIBRARY = ("torch", "F", "torch.nn.functional", "nn.functional")
_SYNONYMS = {"mult": "mul", "matmult": "matmul", "usub": "neg", "view": "reshape"}
_SILENT = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.Expr, ast.Import, ast.ImportFrom, ast.Pass)


class Word(NamedTuple):
    text: str
    line: int
    variable: bool = False


@dataclass(eq=False)
class Statement:
    """This is a simple statement, a decorator, or the header of a compound statement."""

    file: str
    lines: range
    kind: Literal["function", "class", "other"]
    parent: "Statement | None"
    name: str = ""
    words: list[Word] = field(default_factory=list)
    """Its variables, constants and operations, in the order of evaluation."""
    defines: set[str] = field(default_factory=set)
    """The names that it binds. An attribute is written `.name`."""
    reads: set[str] = field(default_factory=set)
    """The variables that it reads, and dotted paths such as `self.gain`."""
    keywords: set[str] = field(default_factory=set)
    """The keywords of its calls."""
    parameters: set[str] = field(default_factory=set)
    decorators: list["Statement"] = field(default_factory=list)
    returns: list["Statement"] = field(default_factory=list)
    imports: dict[str, tuple[str, str]] = field(default_factory=dict)
    """This maps each name that it imports to the module, and to the name in that module if any."""

    def within(self, kind: str) -> "Statement | None":
        """Return the nearest function or class around the statement."""
        around = self.parent
        while around and around.kind != kind:
            around = around.parent
        return around


@dataclass(frozen=True, eq=False)
class Module:
    statements: list[Statement]

    @cached_property
    def at(self) -> dict[int, Statement]:
        return {line: statement for statement in self.statements for line in statement.lines}

    @cached_property
    def definitions(self) -> dict[str, list[Statement]]:
        found = defaultdict(list)
        for statement in self.statements:
            for name in statement.defines:
                found[name].append(statement)
        return dict(found)

    @cached_property
    def inside(self) -> dict[Statement | None, list[Statement]]:
        """Return the statements in the body of each and, under None, those of the module itself."""
        found = defaultdict(list)
        for statement in self.statements:
            found[statement.parent].append(statement)
        return dict(found)

    @cached_property
    def variables(self) -> dict[Statement | None, set[str]]:
        """Return the names that each function binds and, under None, those of the module and its classes."""
        found: dict[Statement | None, set[str]] = defaultdict(set)
        for statement in self.statements:
            found[statement] |= statement.parameters
            for name in statement.defines:
                found[None if name[0] == "." else statement.within("function")].add(name)
        return found


@lru_cache(maxsize=512)
def parse(file: str, text: str) -> Module:
    """Parse a file. One that this Python cannot parse has no statements, and so is never blamed."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Module(list(_statements(file, ast.parse(text).body, None)))
    except (SyntaxError, ValueError, RecursionError):
        return Module([])


def _statements(file: str, nodes: Sequence[ast.AST], parent: Statement | None) -> Iterator[Statement]:
    for node in nodes:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        children = list(ast.iter_child_nodes(node))
        body = [child for child in children if isinstance(child, (ast.stmt, ast.excepthandler, ast.match_case))]
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            statement = _definition(file, node, parent)
            yield from statement.decorators
        else:
            annotation = getattr(node, "annotation", None)
            header = [child for child in children if child not in body and child is not annotation]
            statement = _plain(file, node, header, bool(body), parent)
        yield statement
        yield from _statements(file, body, statement)


def _definition(
    file: str, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, parent: Statement | None
) -> Statement:
    lines = range(node.lineno, max(node.lineno + 1, node.body[0].lineno))
    kind: Literal["class", "function"] = "class" if isinstance(node, ast.ClassDef) else "function"
    statement = Statement(file, lines, kind, parent, node.name)
    _bind(statement, node.name)
    statement.decorators = [_plain(file, decorator, [decorator], False, parent) for decorator in node.decorator_list]
    if isinstance(node, ast.ClassDef):
        _read(statement, node.bases)
    else:
        parameters = [child for child in ast.walk(node.args) if isinstance(child, ast.arg)]
        statement.parameters = {parameter.arg for parameter in parameters}
        if any(path.endswith("jit") for decorator in statement.decorators for path in decorator.reads):
            _read(statement, [each.annotation for each in parameters if each.annotation])  # A kernel's types count.
        _read(statement, list(filter(None, [*node.args.defaults, *node.args.kw_defaults])))
    return statement


def _plain(file: str, node: ast.AST, header: list[ast.AST], compound: bool, parent: Statement | None) -> Statement:
    placed = [part for child in header for part in ast.walk(child) if hasattr(part, "lineno")]
    first = getattr(node, "lineno", None) or getattr(placed[0], "lineno", 0)
    last = max((getattr(part, "end_lineno", first) for part in (placed if compound else [node])), default=first)
    statement = Statement(file, range(first, last + 1), "other", parent)
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        for alias in node.names:
            if isinstance(node, ast.Import):
                origin = alias.name, ""
            else:
                origin = "." * node.level + (node.module or ""), alias.name
            statement.imports[alias.asname or alias.name] = origin
            statement.words.append(Word(" ".join(origin), alias.lineno))
        statement.defines.update(statement.imports)
        return statement
    # A target is stored after its value is worked out.
    _read(statement, header[::-1] if isinstance(node, (ast.Assign, ast.AnnAssign)) else header)
    if isinstance(node, ast.AugAssign):
        statement.words.append(Word(_operator(node.op), first))
        statement.reads.add(_path(node.target))
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        _bind_by_call(statement, node.value)
    elif isinstance(node, ast.Return) and (function := statement.within("function")):
        function.returns.append(statement)
        statement.words += [Word("result", first) for _ in getattr(node.value, "elts", ())]
    elif isinstance(node, ast.stmt) and not isinstance(node, _SILENT):
        statement.words.append(Word(type(node).__name__.lower(), first))
    return statement


def _bind(statement: Statement, path: str) -> None:
    owner, dot, name = path.rpartition(".")
    in_class = statement.parent is not None and statement.parent.kind == "class"
    if name:
        statement.defines.add(f".{name}" if dot or in_class else name)
    if owner.isidentifier() and owner != "self":
        statement.defines.add(owner)


def _bind_by_call(statement: Statement, call: ast.Call) -> None:
    """Record what a call changes. One whose result is dropped is made for its effect, as `x.add_(1)` is."""
    owner, _, function = _path(call.func).rpartition(".")
    if function in _SETTERS:
        names = [item.value for item in call.args if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        statement.defines.update(f".{name}" for name in names[:1])
    elif owner and owner != "self" and not owner.startswith(_LIBRARY[0]):
        _bind(statement, owner)


def _read(statement: Statement, nodes: Sequence[ast.AST]) -> None:
    for node in nodes:
        line = getattr(node, "end_lineno", None) or statement.lines.start
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            _bind(statement, _path(node.value if isinstance(node, ast.Subscript) else node))
        elif isinstance(node, (ast.Name, ast.Attribute)) and (path := _path(node)):
            statement.reads.add(path)
        match node:
            case ast.Name(id=name):
                statement.words.append(Word(name, line, variable=True))
            case ast.Constant(value=value):
                statement.words.append(Word(repr(value), line))
            case ast.Attribute(value=owner, attr=name):
                _read(statement, [] if _path(owner) in _LIBRARY else [owner])
                own = _path(owner) == "self"
                statement.words.append(Word(f".{name}" if own else _SYNONYMS.get(name, name), line, own))
            case ast.Call(func=function, args=arguments, keywords=keywords):
                # The operation goes last, so that `torch.exp(x)` and `x.exp()` read alike.
                _read(statement, [function])
                called = statement.words.pop() if isinstance(function, (ast.Name, ast.Attribute)) else None
                _read(statement, [*arguments, *sorted(keywords, key=lambda keyword: keyword.arg or "")])
                statement.words += [called] if called else []
                statement.keywords.update(keyword.arg or "" for keyword in keywords)
            case _:
                _read(statement, list(ast.iter_child_nodes(node)))
                for operator in filter(None, [getattr(node, "op", None), *getattr(node, "ops", ())]):
                    statement.words.append(Word(_operator(operator), line))
                if isinstance(node, (ast.Subscript, ast.Slice, ast.IfExp)):
                    statement.words.append(Word(type(node).__name__.lower(), line))


def _operator(node: ast.AST) -> str:
    name = type(node).__name__.lower()
    return _SYNONYMS.get(name, name)


def _path(node: ast.AST) -> str:
    """Return a path such as `a.b.c`, or nothing for what is not a variable or an attribute of one."""
    if isinstance(node, ast.Attribute):
        owner = _path(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
