"""Cut generated files into one source for each operator, and one for what is left of each file.

No code is lost but the brackets of a block that holds only operators' code, and each piece's heading names those.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from codegen_diff.errors import FixtureError
from codegen_diff.records.captures import Source

_SHARD = re.compile(r"_\d+(?=\.\w+$)")
_NOT_CODE = re.compile(r'"(?:\\.|[^"\\])*"|//.*')
_NAMESPACE = re.compile(r"namespace\b\s*([\w:]*)")
_TAGS = re.compile(r"\s*const std::vector<at::Tag> (tags_\d+) = (\{.*\});")
_REGISTRATION = re.compile(r"^\s*(?:Kernel|m\.impl)\(", re.MULTILINE)


@dataclass
class _Node:
    """A trie holds the pieces by their lines, without indents or blank lines, since templates change those."""

    children: dict[str, "_Node"] = field(default_factory=dict)
    last: dict[str, str] = field(default_factory=dict)
    """The operator, by the last line of a piece whose other lines lead here."""


@dataclass
class _Block:
    opener: str
    start: int
    """The position at which it starts among the lines that are left."""
    has_operator: bool = False
    has_other: bool = False


def sources(folder: Path, pieces: Mapping[str, str], selective: bool = False) -> list[Source]:
    """Cut the files in `folder` into sources. Only a `selective` build may leave out every operator."""
    root = _index(pieces)
    operators: dict[str, dict[str, list[str]]] = defaultdict(dict)
    rests: dict[tuple[str, str], str] = {}
    for path in sorted(folder.rglob("*")):
        # `Everything` repeats a file's shards for people to read, and is never compiled.
        if path.is_file() and not path.stem.endswith("Everything"):
            name = path.relative_to(folder).as_posix()
            whole = _SHARD.sub("", name)
            rests.setdefault((whole, _cut(path.read_text(), whole, root, operators)), name)
    if not (operators or selective):
        raise FixtureError("It generated no operator's code. Check the YAML, and that templates have placeholders.")
    found = [
        _source(f"{operator.replace('::', '.')}.cpp", operator, _joined(places))
        for operator, places in sorted(operators.items())
    ]
    shards = defaultdict(list)
    for (whole, text), name in rests.items():
        shards[whole].append((name, text))
    for whole, parts in shards.items():
        named = parts if len(parts) > 1 else [(whole, parts[0][1])]
        found += [_source(name, name, text) for name, text in named if text.strip()]
    return found


def _source(name: str, title: str, text: str) -> Source:
    known = not name.endswith((".yaml", ".json"))
    return Source(name, "torchgen" if known else "text", text, title, kernels=len(_REGISTRATION.findall(text)))


def _joined(places: dict[str, list[str]]) -> str:
    return "".join(f"//== {place}\n" + "".join(f"{line}\n" for line in places[place]) for place in sorted(places))


def _index(pieces: Mapping[str, str]) -> _Node:
    root = _Node()
    for piece, operator in pieces.items():
        if lines := [line.strip() for line in piece.splitlines() if line.strip()]:
            node = root
            for line in lines[:-1]:
                node = node.children.get(line) or node.children.setdefault(line, _Node())
            node.last.setdefault(lines[-1], operator)
    return root


def _cut(text: str, file: str, root: _Node, operators: dict[str, dict[str, list[str]]]) -> str:
    """Move each piece to its operator, and return what is left."""
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    tags: dict[str, str] = {}
    rest: list[str] = []
    blocks = [_Block("", 0)]
    at = 0
    while at < len(lines):
        if found := _longest(lines, at, root):
            end, last, operator = found
            cut = lines[end].index(last) + len(last)
            piece = filter(None, (_inline_tags(line, tags) for line in [*lines[at:end], lines[end][:cut]]))
            operators[operator].setdefault(_place(file, blocks), []).extend(piece)
            blocks[-1].has_operator = True
            lines[end] = lines[end][cut:]  # A template may go on after its placeholder.
            at = end + (not lines[end])
        else:
            _keep(lines[at], rest, blocks)
            at += 1
    return "".join(f"{line}\n" for line in rest)


def _inline_tags(line: str, lists: dict[str, str]) -> str:
    """Inline the lists of tags, which are numbered and defined only beside the first operator that has them."""
    if "tags_" not in line:
        return line
    if defined := _TAGS.fullmatch(line):
        lists[defined[1]] = defined[2]
        return ""
    return re.sub(r"\btags_\d+\b", lambda name: lists.get(name[0], name[0]), line)


def _longest(lines: list[str], start: int, root: _Node) -> tuple[int, str, str] | None:
    """Find the longest piece that starts here. Return the position and text of its last line, and its operator."""
    found = None
    node = root
    for at in range(start, len(lines)):
        line = lines[at].strip()
        for last in (line, line.partition(" //")[0].rstrip(), line.removesuffix(";")):
            if last in node.last:
                found = at, last, node.last[last]
                break
        if line not in node.children:
            break
        node = node.children[line]
    return found


def _keep(line: str, rest: list[str], blocks: list[_Block]) -> None:
    code = _NOT_CODE.sub("", line).strip()
    depth = code.count("{") - code.count("}")
    rest.append(line)
    if code.endswith("{") and "}" not in code:
        openers = line[: line.rindex("{")].split("{", depth - 1)
        blocks += [_Block(opener.strip(), len(rest) - 1) for opener in openers]
    elif code and not code.strip("}; ") and len(blocks) > -depth > 0:
        closed = blocks[depth:]
        del blocks[depth:]
        has_operator = any(block.has_operator for block in closed)
        blocks[-1].has_operator |= has_operator
        # Shards repeat their empty namespaces, and their number follows the operators'.
        if not any(block.has_other for block in closed) and (has_operator or _NAMESPACE.match(closed[0].opener)):
            del rest[closed[0].start :]
        else:
            blocks[-1].has_other = True
    elif code:
        blocks[-1].has_other = True
        blocks += [_Block(code, len(rest), has_other=True) for _ in range(depth)]
        del blocks[max(1, len(blocks) + min(depth, 0)) :]
        blocks[-1].has_other = True


def _place(file: str, blocks: list[_Block]) -> str:
    named = [_NAMESPACE.fullmatch(block.opener) for block in blocks[1:]]
    namespace = "::".join(found[1] or "(anonymous)" for found in named if found)
    others = [block.opener for block, found in zip(blocks[1:], named, strict=True) if not found]
    return " in ".join(filter(None, [file, ", ".join(filter(None, [namespace, *others]))]))
