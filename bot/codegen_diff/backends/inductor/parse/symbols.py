"""Canonicalise the order of the factors and terms of size expressions.

SymPy prints them in the order of their symbols' names, and Dynamo makes those names from a hash of the user's
variables. So renaming an argument can turn `s27*s77` into `s77*s27`.
"""

import re
from collections.abc import Callable, Iterable, Mapping

from codegen_diff.listing.tokens import CLOSERS, OPENERS

SYMBOL = re.compile(r"\b(?:ks|s|u|zuf|zf)\d+\b")
_PIECE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|\s+|\*\*|::|.""")
_COMMUTATIVE = frozenset({"max", "min", "Max", "Min"})
_LOOSER_THAN_SUM = frozenset(",;=<>?:&|!")

Rename = Callable[[re.Match[str]], str]


def order_expressions(line: str, rank: Mapping[str, int]) -> str:
    """Sort the parts of sums and products that hold symbols. Other parts keep their places."""
    if len(SYMBOL.findall(line)) < 2:
        return line
    return _ordered(line, lambda symbol: f"s{rank.get(symbol[0], len(rank)):06}")


def rank_symbols(lines: Iterable[str]) -> dict[str, int]:
    """Rank symbols by where they are used and never by name. Symbols that nothing tells apart share a rank."""
    uses: dict[str, list[tuple[int, str]]] = {}
    for number, line in enumerate(lines):
        symbols = SYMBOL.findall(line)
        for symbol in set(symbols):
            marked = SYMBOL.sub(lambda found, own=symbol: "s0" if found[0] == own else "s1", line)  # type: ignore[misc]
            context = _ordered(marked, lambda found: found[0]) if len(symbols) > 1 else ""
            uses.setdefault(symbol, []).append((number, context))
    ranks = {use: rank for rank, use in enumerate(sorted({tuple(use) for use in uses.values()}))}
    return {symbol: ranks[tuple(use)] for symbol, use in uses.items()}


def _ordered(line: str, rename: Rename) -> str:
    stack: list[list[str]] = [[]]
    for piece in _PIECE.findall(line):
        if piece in OPENERS:
            stack.append([piece])
        elif piece in CLOSERS and len(stack) > 1:
            opener, *inside = stack.pop()
            commutes = bool(stack[-1]) and stack[-1][-1] in _COMMUTATIVE
            stack[-1].append(opener + _group(inside, rename, commutes) + piece)
        else:
            stack[-1].append(piece)
    return _group(stack[0], rename, False) if len(stack) == 1 else line


def _group(pieces: list[str], rename: Rename, commutes: bool) -> str:
    """Order the pieces of one bracket, in which each inner bracket is already a single piece."""
    parts: list[list[str]] = [[]]
    marks = []
    for piece in pieces:
        if piece in _LOOSER_THAN_SUM:
            marks.append(piece)
            parts.append([])
        else:
            parts[-1].append(piece)
    sums = [_sum(part, rename) for part in parts]
    if commutes and set(marks) == {","}:
        sums = _sorted(sums, rename)
    return "".join(text + mark for text, mark in zip(sums, [*marks, ""], strict=True))


def _sum(pieces: list[str], rename: Rename) -> str:
    terms = _split(pieces, "+")
    if not all(_is_operand(factor) for term in terms for factor in _split(term, "*")):
        return "".join(pieces)
    products = ["*".join(_sorted(["".join(factor) for factor in _split(term, "*")], rename)) for term in terms]
    return "+".join(_sorted(products, rename))


def _split(pieces: list[str], mark: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for piece in pieces:
        if piece == mark:
            parts.append([])
        else:
            parts[-1].append(piece)
    return parts


def _is_operand(pieces: list[str]) -> bool:
    """Return whether this is a name, number, bracket or call, with no operator that sorting could tear from it."""
    solid = [piece for piece in pieces if not piece.isspace()]
    if not solid or " " in "".join(piece[0] for piece in pieces).strip():
        return False
    return all(piece[0].isalnum() or piece[0] in "_(" or piece in ("::", ".") for piece in solid)


def _sorted(items: list[str], rename: Rename) -> list[str]:
    places = [i for i, item in enumerate(items) if SYMBOL.search(item)]
    ordered = sorted((items[i].strip() for i in places), key=lambda item: SYMBOL.sub(rename, item))
    result = list(items)
    for place, item in zip(places, ordered, strict=True):
        result[place] = items[place].replace(items[place].strip(), item)
    return result
