"""Find the words of one line that could be variables, and those of them that the line declares."""

import keyword
import re
from functools import lru_cache
from typing import NamedTuple

from codegen_diff.listing.tokens import CLOSERS, OPENERS, tokenize
from codegen_diff.records.captures import Syntax

USE, BIND, PARAMETER, MEMBER, OPEN, CLOSE = range(6)

# Compilers quote their own names in messages: "index out of bounds: 0 <= tmp7 < 32".
_NUMBERED = re.compile(r"(\b[A-Za-z_]+\d\w*)")
_CPP_TYPES = frozenset(
    {"auto", "bool", "char", "const", "double", "float", "half", "bfloat16", "int", "long", "short", "unsigned", "void"}
)
_CPP_KEYWORDS = frozenset(
    tokenize(
        "return else case goto new delete throw struct class enum namespace using do sizeof operator and or not"
        " template typedef if for while switch static_cast constexpr noexcept override final public private"
        " static inline extern"
    )
)
_AFTER_DECLARATION = frozenset("=;,)([{:")


class Lexed(NamedTuple):
    tokens: tuple[str, ...]
    """The tokens that `tokenize` gives, with string literals cut around numbered names."""
    events: tuple[tuple[int, str, int], ...]
    """Each holds a token's index, the token, and its role."""
    indent: int


@lru_cache(maxsize=1 << 16)
def lex(line: str, syntax: Syntax) -> Lexed:
    whole = tokenize(line)
    roles = _python_roles(whole) if syntax == "python" else _cpp_roles(whole)
    indent = len(line) - len(line.lstrip())
    if "'" not in line and '"' not in line:
        return Lexed(whole, tuple([(i, whole[i], role) for i, role in roles.items()]), indent)
    tokens: list[str] = []
    events = []
    for i, token in enumerate(whole):
        if token[0] in "'\"":
            pieces = _NUMBERED.split(token)
            events += [(len(tokens) + k, pieces[k], USE) for k in range(1, len(pieces), 2)]
            tokens += pieces
            continue
        if i in roles:
            events.append((len(tokens), token, roles[i]))
        tokens.append(token)
    return Lexed(tuple(tokens), tuple(events), indent)


def _python_roles(tokens: tuple[str, ...]) -> dict[int, int]:  # noqa: C901 (one pass, on a hot path)
    roles = {}
    first = tokens[0] if tokens else ""
    depth = 0
    targets: list[int] | None = []  # This holds the names so far, while the statement can still assign to them.
    previous = ""
    for i, token in enumerate(tokens):
        if token.isidentifier():
            if keyword.iskeyword(token):
                if token == "in" and first == "for" and targets:
                    roles.update(dict.fromkeys(targets, BIND))
                if (token, i) != ("for", 0):
                    targets = None
            elif previous == ".":
                roles[i] = MEMBER
            elif previous in ("def", "as"):
                roles[i] = BIND
            elif first == "def" and depth == 1 and previous in ("(", ",", "*", "**"):
                roles[i] = PARAMETER
            elif not (depth and tokens[i + 1 : i + 2] == ("=",)):
                roles[i] = USE
                if targets is not None:
                    targets.append(i)
        elif token in OPENERS:
            depth += 1
            if previous not in ("", ",", "(", "for", ";"):
                targets = None
        elif token in CLOSERS:
            depth -= 1
        elif token == ";":
            targets = []
        elif token != ",":
            if token in ("=", ":") and targets and not depth:
                roles.update(dict.fromkeys(targets, BIND))
            targets = None
        previous = token
    return roles


def _cpp_roles(tokens: tuple[str, ...]) -> dict[int, int]:
    roles = {}
    directive = tokens[:1] == ("#",)
    previous = ""
    for i, token in enumerate(tokens):
        if token == "{":
            roles[i] = OPEN
        elif token == "}":
            roles[i] = CLOSE
        elif token.isidentifier() and token not in _CPP_KEYWORDS and not _is_type(token):
            if previous in (".", "->", "::"):
                roles[i] = MEMBER
            else:
                roles[i] = BIND if i and not directive and _declares(tokens, i) else USE
        previous = token
    return roles


def _is_type(token: str) -> bool:
    return token in _CPP_TYPES or token.endswith("_t")


def _declares(tokens: tuple[str, ...], i: int) -> bool:
    """Say whether token `i` is declared here. Err towards no, which only makes both sides keep the name the same."""
    after = tokens[i + 1] if i + 1 < len(tokens) else ","
    before = tokens[i - 1]
    if after not in _AFTER_DECLARATION:
        return (before, after) == ("typename", ">")
    if before.isidentifier():
        return before not in _CPP_KEYWORDS
    if before not in ("*", "&", ">") or i < 2:
        return False
    kind = tokens[i - 2]
    qualified = i > 2 and tokens[i - 3] == "::" and kind[0].isupper() and after != "("
    if _is_type(kind) or (before != ">" and (kind == ">" or qualified or tokens[i - 3 : i - 2] == ("const",))):
        return True
    if after == "=":
        return before == ">" or kind.isidentifier()
    head = tokens[:i]
    return before == ">" and "<" in head and not {"=", "(", "?", "return", "&&", "||"}.intersection(head)
