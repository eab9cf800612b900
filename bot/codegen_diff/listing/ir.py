"""Read languages whose variables have a syntax of their own: `%12` in MLIR, `%rd3` in PTX, `T4` in nvFuser."""

import re
from collections.abc import Callable, Container, Iterable

from codegen_diff.listing.code import SEPARATOR, SLOT, Code, Line
from codegen_diff.listing.tokens import tokenize


def numbered(
    lines: Iterable[str],
    variable: re.Pattern[str],
    *,
    defines: Callable[[str, re.Match[str]], bool] = lambda line, found: False,
    minor: Callable[[str], object] = lambda line: False,
    kernels: Container[str] = (),
) -> Code:
    """Number each match of `variable`.

    Its group `name` is the part that is renumbered; what stands before it, such as a register's class, is compared.
    A name is one variable throughout, except that a match for which `defines` holds starts a new one.
    A match that is in `kernels` names a kernel.
    """
    variables: list[str] = []
    known: dict[str, int] = {}
    result = []
    for line in lines:
        pieces = []
        names: list[int | str] = []
        position = 0
        for found in variable.finditer(line):
            if found[0] not in kernels and (found[0] not in known or defines(line, found)):
                known[found[0]] = len(variables)
                variables.append(found["name"])
            pieces.append(line[position : found.start("name")])
            names.append(known.get(found[0], found["name"]))
            position = found.end("name")
        pieces.append(line[position:])
        shape = [token for piece in pieces for token in (*tokenize(piece), SLOT)][:-1]
        result.append(Line(SEPARATOR.join(shape), tuple(names), SLOT.join(pieces), bool(minor(line))))
    return Code(tuple(result), tuple(variables))
