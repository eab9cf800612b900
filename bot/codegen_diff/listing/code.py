"""Put code into the form in which sides are compared: lines whose variables are numbered by first appearance."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

from codegen_diff.listing.bindings import BIND, CLOSE, MEMBER, OPEN, PARAMETER, USE, lex
from codegen_diff.records.captures import Syntax

SEPARATOR = "\x1f"
SLOT = "\n"
"""This stands for a name. It is a newline because no line holds one of its own."""


class Line(NamedTuple):
    shape: str
    """Its tokens between `SEPARATOR`s, with a `SLOT` for each variable or kernel."""
    names: tuple[int | str, ...]
    """Each slot holds a variable's number or a kernel's name."""
    template: str
    """Its text, with the same slots."""
    minor: bool = False
    """The line is bookkeeping. It is compared like any other, but says little about what the code computes."""

    def text(self, variables: Sequence[str], kernels: Mapping[str, str] | None = None) -> str:
        """Write the line with these names for its variables, and perhaps others for its kernels."""
        if not self.names:
            return self.template
        names = [variables[n] if isinstance(n, int) else kernels[n] if kernels else n for n in self.names]
        return "".join(piece + name for piece, name in zip(self.template.split(SLOT), [*names, ""], strict=True))


@dataclass(frozen=True)
class Code:
    lines: tuple[Line, ...]
    variables: tuple[str, ...] = ()
    """The compiler's name for each number. Variables of different scopes may share a name."""

    @cached_property
    def digest(self) -> str:
        """Digest the code, ignoring what its variables and kernels are called."""
        numbers = [name for line in self.lines for name in line.names if isinstance(name, int)]
        return digest("\n\n\x1e".join([line.shape for line in self.lines]), str(numbers))

    @cached_property
    def kernels(self) -> tuple[str, ...]:
        """Return each mention of a kernel, in order."""
        return tuple(name for line in self.lines for name in line.names if isinstance(name, str))


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=12).hexdigest()


def verbatim(lines: Iterable[str]) -> Code:
    """Make code in which every character counts."""
    return Code(tuple(Line(line, (), line) for line in lines))


def resolve(
    lines: Sequence[str],
    syntax: Syntax,
    *,
    kernels: Container[str] = (),
    declared: Collection[str] = (),
    fixed: Collection[str] = (),
    minor: Container[str] = (),
) -> Code:
    """Find the variables of Python or C++ that has no comments, scope by scope.

    `declared` names are variables from the first line on. `fixed` names mean something outside this code, so they
    are compared as they stand, as is any name that the code does not declare.
    """
    lines = [line.replace(SLOT, " ") for line in lines]
    code, escaped, members = _resolve(lines, syntax, kernels, declared, fixed, minor)
    if syntax == "python" and escaped:
        # Python's blocks are not scopes. They are taken for scopes, so that the branches of one kernel can be
        # numbered apart, except for names that turn out to be used outside their block.
        return _resolve(lines, syntax, kernels, {*declared, *escaped}, fixed, minor)[0]
    if syntax == "cpp" and members:
        return _resolve(lines, syntax, kernels, declared, {*fixed, *members}, minor)[0]
    return code


def _resolve(  # noqa: C901 (one pass, on a hot path)
    lines: Sequence[str],
    syntax: Syntax,
    kernels: Container[str],
    declared: Collection[str],
    fixed: Collection[str],
    minor: Container[str],
) -> tuple[Code, set[str], set[str]]:
    """Return the code, the declared names that are used out of scope, and those that are used as members."""
    python = syntax == "python"
    variables: list[str] = []
    visible = {name: -1 for name in declared if name not in fixed}  # -1 means not numbered yet.
    scopes: list[tuple[int, list[tuple[str, int | None]]]] = [(-1, [])]  # Each has an indent and hidden names.
    free: set[str] = set()
    members: set[str] = set()
    result = []

    def close() -> None:
        for name, hidden in reversed(scopes.pop()[1]):
            if hidden is None:
                del visible[name]
            else:
                visible[name] = hidden

    for text in lines:
        tokens, events, indent = lex(text, syntax)
        if python:
            while indent <= scopes[-1][0]:
                close()
        block: list[tuple[str, int | None]] = []
        slots = []
        names: list[int | str] = []
        for index, token, role in events:
            if role == OPEN:
                scopes.append((0, []))
                continue
            if role == CLOSE:
                if len(scopes) > 1:
                    close()
                continue
            if token in kernels:
                slots.append(index)
                names.append(token)
                continue
            if role == MEMBER:
                members.add(token)
                continue
            number = visible.get(token)
            if role == USE or token in fixed:
                if number is None:
                    free.add(token)
                    continue
            elif number is None or (number >= 0 and token not in declared and (role == PARAMETER or not python)):
                (scopes[-1][1] if role == BIND else block).append((token, number))
                number = -1
            if number < 0:
                number = visible[token] = len(variables)
                variables.append(token)
            slots.append(index)
            names.append(number)
        if python and (block or tokens[-1:] == (":",)):
            scopes.append((indent, block))
        result.append(_line(text, syntax, tuple(slots), tuple(names), text in minor))
    return Code(tuple(result), tuple(variables)), free.intersection(variables), members.intersection(variables)


@lru_cache(maxsize=1 << 16)
def _line(text: str, syntax: Syntax, slots: tuple[int, ...], names: tuple[int | str, ...], minor: bool) -> Line:
    """Build a line. Kernels have most lines in common, so caching them saves most of the time and memory."""
    tokens, _, indent = lex(text, syntax)
    shape = list(tokens)
    pieces = []
    position = copied = done = 0
    for slot in slots:
        for token in tokens[done : slot + 1]:
            position = text.index(token, position) + len(token)
        pieces.append(text[copied : position - len(tokens[slot])])
        shape[slot] = SLOT
        copied, done = position, slot + 1
    pieces.append(text[copied:])
    if syntax == "python":
        shape.insert(0, " " * indent)
    return Line(SEPARATOR.join(shape), names, SLOT.join(pieces), minor)
