"""Canonicalise the order of a generated kernel's parameters, so that their numbering does not count as a change."""

import re
from collections.abc import Sequence
from itertools import groupby

from codegen_diff.backends.inductor.parse.symbols import order_expressions, rank_symbols

_ROLES = ("in_out_ptr", "in_ptr", "out_ptr", "ks")
_POINTER = re.compile(r"(?:in_out|in|out)_ptr\d+")


def order_parameters(names: Sequence[str], body: list[str]) -> tuple[tuple[tuple[int, ...], ...], list[str]]:
    """Return `Kernel.order`, by role and then by first use, and `body` with its size expressions in that order."""
    roles = [name.rstrip("0123456789") for name in names]
    symbols = rank_symbols(body) if roles.count("ks") > 1 else {}
    if symbols:
        body = [order_expressions(line, symbols) for line in body]
    rank = {name: i for i, name in enumerate(dict.fromkeys(_POINTER.findall("\n".join(body))))} | symbols
    places = [i for i, role in enumerate(roles) if role in _ROLES]
    keys = {i: (_ROLES.index(roles[i]), rank.get(names[i], len(rank))) for i in places}
    order = list(range(len(names)))
    for place, position in zip(places, sorted(places, key=keys.__getitem__), strict=True):
        order[place] = position
    groups = groupby(order, key=lambda i: keys[i] if roles[i] == "ks" and i in keys else i)
    return tuple(tuple(group) for _, group in groups), body
