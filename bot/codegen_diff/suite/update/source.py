"""Rewrite limits and counts in a fixture file, and leave every other byte as it was."""

import ast
import io
import re
import tokenize
from pathlib import Path

from codegen_diff.errors import UsageError
from codegen_diff.filecheck import Directive
from codegen_diff.records.cases import Limit
from codegen_diff.suite.suggestions import written

_ARITHMETIC = (ast.Constant, ast.Tuple, ast.List, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop, ast.expr_context)


class FixtureSource:
    def __init__(self, path: Path) -> None:
        self._path, data = path, path.read_bytes()
        self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self._text = data.decode(self._encoding).encode()  # The parser counts columns in bytes of UTF-8.
        self._lines = self._text.splitlines(keepends=True)
        self._functions = [node for node in ast.walk(ast.parse(data)) if isinstance(node, ast.FunctionDef)]
        self._edits: dict[tuple[int, int], str] = {}

    def set_limit(self, fixture_line: int, limit: Limit) -> bool:
        """Rewrite a limit, if its fixture's decorator writes it out in numbers. Others may share a variable."""
        own = (each for each in self._functions if fixture_line in (call.lineno for call in each.decorator_list))
        keywords = (node for each in own for call in each.decorator_list for node in getattr(call, "keywords", ()))
        values = (_entries(keyword.value).get(limit.metric) for keyword in keywords if keyword.arg == "limits")
        node = next(filter(None, values), None)
        if not (node and node.end_lineno and all(isinstance(part, _ARITHMETIC) for part in ast.walk(node))):
            return False
        span = self._offset(node.lineno) + node.col_offset, self._offset(node.end_lineno) + (node.end_col_offset or 0)
        self._edits[span] = written(limit.lowest, limit.highest)
        return True

    def set_count(self, directive: Directive) -> None:
        start = re.escape((directive.prefix + directive.kind.value).encode())
        found = re.search(rb"#.*?%b(\d+)" % start, self._lines[directive.line - 1])
        if not found:
            raise UsageError(f"{self._path} was edited while it was checked.", "Run the command again.")
        offset = self._offset(directive.line)
        self._edits[offset + found.start(1), offset + found.end(1)] = str(directive.count)

    def save(self) -> None:
        text = self._text
        for (start, end), new in sorted(self._edits.items(), reverse=True):
            text = text[:start] + new.encode() + text[end:]
        if self._edits:
            self._path.write_bytes(text.decode().encode(self._encoding))

    def _offset(self, line: int) -> int:
        return sum(map(len, self._lines[: line - 1]))


def _entries(node: ast.expr) -> dict[object, ast.expr]:
    """Return the values of `{"kernels": 1}` or `dict(kernels=1)` by their keys."""
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
    is_dict = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "dict"
    return {keyword.arg: keyword.value for keyword in node.keywords} if isinstance(node, ast.Call) and is_dict else {}
