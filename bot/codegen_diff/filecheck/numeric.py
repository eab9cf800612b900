"""Parse and evaluate numeric blocks, `[[#%x,NAME:expression]]`, each part of which may be left out."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from codegen_diff.errors import UsageError, suggest

NAME = r"\$?[A-Za-z_][A-Za-z0-9_]*"

_BLOCK = re.compile(
    rf" ?(?:%(?P<prefixed>#)?(?:\.(?P<digits>[0-9]{{1,3}}))?(?P<style>[udxX])? ?,)?"
    rf" ?(?:(?P<name>{NAME}) ?:)? ?(?P<equals>==)?(?P<expression>[^%:]*)"
)
_TOKEN = re.compile(rf"{NAME}|[0-9][0-9A-Za-z]*|[^ ]")
_FIX = "Write it like `[[#N:]]`, `[[#N+1]]`, `[[#mul(N,2)]]` or `[[#%x,ADDRESS:]]`."


class Undecided(Exception):
    """A pattern could not be searched for. Its directive fails, even a -NOT."""


class Undefined(Undecided):
    def __init__(self, name: str) -> None:
        super().__init__(f"The variable {name} is not defined")
        self.name = name


@dataclass(frozen=True)
class NumberFormat:
    style: str = "u"
    digits: int = 0
    prefix: str = ""

    def wildcard(self) -> str:
        top = {"x": "9a-f", "X": "9A-F"}.get(self.style, "9")
        body = f"(?:[1-{top}][0-{top}]*)?[0-{top}]{{{self.digits}}}" if self.digits else f"[0-{top}]+"
        return ("-?" if self.style == "d" else self.prefix) + body

    def write(self, value: int) -> str:
        if value < 0 and self.style != "d":
            raise Undecided(f"The value {value} is negative, which needs the format %d")
        body = format(abs(value), "d" if self.style == "u" else self.style)
        return ("-" if value < 0 else self.prefix) + body.zfill(self.digits)

    def read(self, text: str) -> int:
        return int(text, 16 if self.style in "xX" else 10)


@dataclass(frozen=True)
class Number:
    value: int
    format: NumberFormat


VariableValues = Mapping[str, str | Number]


def _divide(left: int, right: int) -> int:
    if not right:
        raise Undecided("The expression divides by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)  # C rounds towards zero.


_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
    "max": max,
    "min": min,
}


@dataclass(frozen=True)
class Operation:
    function: str
    left: "Expression"
    right: "Expression"


Expression = int | str | Operation


@dataclass(frozen=True)
class Numeric:
    name: str | None
    expression: Expression | None
    format: NumberFormat | None
    """If this is None, the format is that of the expression's variables, or unsigned with at least `digits` digits."""
    digits: int

    @property
    def uses(self) -> list[str]:
        return _names(self.expression)

    def format_among(self, used: Iterable[NumberFormat]) -> NumberFormat:
        """Return the block's format, given those of the variables that it uses."""
        inherited = set(used)
        if self.format is None and len(inherited) > 1:
            raise Undecided("The expression mixes formats, so it needs one of its own, such as [[#%u,...]]")
        return self.format or next(iter(inherited), NumberFormat(digits=self.digits))

    def resolve(self, variables: VariableValues) -> tuple[NumberFormat, int | None]:
        """Return the format to match and, if the block asks for one, the value."""
        numbers = {name: _number(name, variables) for name in self.uses}
        value = None if self.expression is None else _evaluate(self.expression, numbers)
        return self.format_among(number.format for number in numbers.values()), value


def _names(expression: Expression | None) -> list[str]:
    if isinstance(expression, Operation):
        return _names(expression.left) + _names(expression.right)
    return [expression] if isinstance(expression, str) else []


def _number(name: str, variables: VariableValues) -> Number:
    if name not in variables:
        raise Undefined(name)
    held = variables[name]
    if not isinstance(held, Number):
        raise Undecided(f"The variable {name} holds text: use it as [[{name}]]")
    return held


def _evaluate(expression: Expression, numbers: Mapping[str, Number]) -> int:
    if isinstance(expression, Operation):
        left, right = _evaluate(expression.left, numbers), _evaluate(expression.right, numbers)
        return _FUNCTIONS[expression.function](left, right)
    return numbers[expression].value if isinstance(expression, str) else expression


def parse_numeric(source: str, just_defined: set[str]) -> Numeric:
    """Parse what stands between `[[#` and `]]`. `just_defined` holds the names that its directive defined so far."""
    block = _BLOCK.fullmatch(source)
    if not block or (block["prefixed"] and block["style"] not in ("x", "X")):
        raise UsageError(f"`[[#{source}]]` has a bad format or variable name.", _FIX)
    tokens = _TOKEN.findall(block["expression"])
    if reused := sorted(just_defined.intersection(tokens)):
        raise UsageError(
            f"The numeric variable {reused[0]} is used in the directive that defines it.",
            f"Move the use to a -SAME directive, or define it as text: `[[{reused[0]}:[0-9]+]]`.",
        )
    reader = _Reader(source, tokens[::-1])
    expression = reader.sum() if tokens or block["equals"] else None
    reader.expect("")
    digits = int(block["digits"] or 0)
    explicit = NumberFormat(block["style"], digits, "0x" if block["prefixed"] else "") if block["style"] else None
    return Numeric(block["name"], expression, explicit, digits)


@dataclass(frozen=True)
class _Reader:
    source: str
    stack: list[str]
    """The tokens still to read, the next one last."""

    def sum(self) -> Expression:
        left = self.operand()
        while self.peek() in ("+", "-"):
            left = Operation("add" if self.take() == "+" else "sub", left, self.operand())
        return left

    def operand(self) -> Expression:
        token = self.take()
        if token == "(":
            inner = self.sum()
            self.expect(")")
            return inner
        if not re.fullmatch(NAME, token):
            return -self.integer(self.take()) if token == "-" else self.integer(token)
        if self.peek() != "(":
            return token
        if token not in _FUNCTIONS:
            raise UsageError(f"`[[#{self.source}]]` calls an unknown function, {token}.", suggest(token, _FUNCTIONS))
        self.expect("(")
        left = self.sum()
        self.expect(",")
        right = self.sum()
        self.expect(")")
        return Operation(token, left, right)

    def integer(self, token: str) -> int:
        try:
            return int(token, 8 if re.fullmatch("0[0-9]+", token) else 0)
        except ValueError:
            raise self.unexpected(token) from None

    def peek(self) -> str:
        return self.stack[-1] if self.stack else ""

    def take(self) -> str:
        return self.stack.pop() if self.stack else ""

    def expect(self, wanted: str) -> None:
        if (token := self.take()) != wanted:
            raise self.unexpected(token)

    def unexpected(self, token: str) -> UsageError:
        problem = f"has an unexpected `{token}`" if token else "ends too soon"
        return UsageError(f"`[[#{self.source}]]` {problem}.", _FIX)
