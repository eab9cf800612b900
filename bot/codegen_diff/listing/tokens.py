"""Handle tokens, comments, brackets and paths in generated Python, C++ and IR."""

import re
from functools import lru_cache

from codegen_diff.records.captures import Syntax

_STRING = r"""(?:"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*')"""
_LONG_STRING = r"""(?:'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|\"\"\"[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*\"\"\")"""
PYTHON_STRING = f"(?:{_LONG_STRING}|{_STRING})"
CPP_STRING = rf"""(?:R"(?P<fence>\w{{0,16}})\(.*?\)(?P=fence)"|{_STRING})"""

_TOKEN = re.compile(
    rf"[^\W\d]\w*|{_STRING}|\.?\d(?:[eEpP][-+]|[\w.])*|::|->|\+\+|--|&&|\|\||(?:<<|\*\*|//|>>(?==)|[-+*/%&|^<>=!:])=?|\S"
)
_COMMENTS = {
    "python": re.compile(rf"{PYTHON_STRING}|(?P<comment>#[^\n]*)", re.DOTALL),
    "cpp": re.compile(rf"{CPP_STRING}|(?P<comment>//[^\n]*|/\*.*?\*/)", re.DOTALL),
}
_PUNCTUATION = re.compile(rf"""(?:[^][(){{}},'"]+|{_STRING}|['"])*([][(){{}},]|\Z)""")
_PATH = re.compile(
    r"""(?:<tmp>|(?<![\w.)\]>/*]))/(?:[^\s/'"`:;,()*]+(?: [^\s/'"`:;,()*]+)*/)+"""
    r"""[\w.+-]+\.(?:py|cubin|hsaco|ptx|so|cpp)\b"""
    r"""(?::\d+(?::\d+)?|(\\?["'])?, line \d+)?"""
)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")
_PATH_HINT = re.compile(r"\.(?:py|cubin|hsaco|ptx|so|cpp)\b")
OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")


class ParseError(Exception):
    """The code does not have the form that its parser knows."""


@lru_cache(maxsize=1 << 16)
def tokenize(line: str) -> tuple[str, ...]:
    """Split a line so that every character but white space lands in a token. A string literal is one token."""
    return tuple(_TOKEN.findall(line))


def strip_comments(text: str, syntax: Syntax) -> str:
    """Remove comments, and keep the number of lines."""
    if not ("#" in text if syntax == "python" else "//" in text or "/*" in text):
        return text
    return _COMMENTS[syntax].sub(lambda m: "\n" * m[0].count("\n") or " " if m["comment"] else m[0], text)


def strip_paths(text: str) -> str:
    """Replace the absolute path of a source file or a binary, and a line number after it. Drop objects' addresses."""
    if " at 0x" in text:
        text = _ADDRESS.sub("", text)
    if not _PATH_HINT.search(text):
        return text
    lines = text.split("\n")
    return "\n".join(_PATH.sub(r"<path>\1", line) if _PATH_HINT.search(line) else line for line in lines)


def code_lines(text: str, syntax: Syntax) -> tuple[list[str], list[str]]:
    """Return the lines that hold code twice: as they are written, and without their comments."""
    pairs = zip(text.split("\n"), strip_comments(text, syntax).split("\n"), strict=True)
    kept = [(written.rstrip(), bare.rstrip()) for written, bare in pairs if bare and not bare.isspace()]
    return [written for written, _ in kept], [bare for _, bare in kept]


def join_brackets(lines: list[str]) -> list[str]:
    """Join each statement of Python that is continued inside brackets into one line."""
    joined: list[str] = []
    depth = 0
    for line in lines:
        if depth > 0:
            joined[-1] += ("" if joined[-1][-1] in OPENERS or line.lstrip()[0] in CLOSERS else " ") + line.lstrip()
        else:
            joined.append(line)
        depth = max(0, depth + _unclosed_in_line(line))
    return joined


def unclosed(line: str) -> int:
    """Return how many more brackets the line opens than it closes."""
    if "'" in line or '"' in line:
        line = re.sub(_STRING, "", line)
    return sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))


_unclosed_in_line = lru_cache(maxsize=1 << 16)(unclosed)


def split_items(text: str, start: int = 0) -> tuple[list[str], int]:
    """Return the comma-separated items in the bracket that opens at `start`, and the position after it closes."""
    if text[start : start + 1] not in OPENERS:
        raise ParseError(f"expected a bracket in `{text[:60].strip()}`")
    items = []
    depth = 0
    begin = start + 1
    for match in _PUNCTUATION.finditer(text, start):
        mark = match[1]
        if mark == ",":
            if depth == 1:
                items.append(text[begin : match.start(1)].strip())
                begin = match.end()
        elif mark in OPENERS:
            depth += 1
        elif mark in CLOSERS:
            depth -= 1
            if not depth:
                last = text[begin : match.start(1)].strip()
                return [*items, last] if last else items, match.end()
    raise ParseError(f"a bracket is never closed in `{text[start : start + 60].strip()}`")


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def split_signature(function: str, name: str, alias: str) -> tuple[list[str], list[str]]:
    """Split a C++ function into its signature, under `alias` and with one parameter a line, and its body."""
    start = function.index(f"{name}(")
    items, end = split_items(function, start + len(name))
    parameters: list[str] = []
    for item in items:
        if parameters and parameters[-1].count("<") > parameters[-1].count(">"):  # as in `Tensor<float, 2>`
            parameters[-1] += f", {item}"
        else:
            parameters.append(item)
    signature = [" ".join([*function[:start].split(), f"{alias}("]), *(f"    {item}," for item in parameters), ")"]
    return signature, [line for line in function[end:].split("\n") if line.strip()]
