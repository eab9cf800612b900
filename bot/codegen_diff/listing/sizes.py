"""Parse element types and sizes, and work out how many bytes a buffer takes."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from codegen_diff.listing.model import Buffer, Size

_DTYPES = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bf16": "bfloat16",
    "i1": "bool",
    "u1": "bool",
    "int": "int32",
    "long": "int64",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    **{f"{short}{bits}": f"float{bits}" for short in ("f", "fp") for bits in (16, 32, 64)},
    **{f"{short}{bits}": f"{full}{bits}" for short, full in (("i", "int"), ("u", "uint")) for bits in (8, 16, 32, 64)},
}
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "max": max,
    "min": min,
    "div_floor_integer": operator.floordiv,
    "align": lambda size: -(-size // 64) * 64,
}
_CPP_NOISE = re.compile(r"static_cast<\w+>|(?<=\d)LL?\b|\w+::")
_NUMBER = re.compile(r"\(*(-?\d{1,30})\)*")


def dtype_named(written: str) -> str:
    """Return torch's name for a type of C++ or Triton."""
    name = written.rpartition("::")[2].lower().removesuffix("_t")
    return _DTYPES.get(name, name)


@lru_cache(maxsize=1 << 12)
def size_of(written: str) -> Size:
    text = _CPP_NOISE.sub("", written).strip()
    if number := _NUMBER.fullmatch(text):
        return int(number[1])
    return text[1:-1] if text[:1] == "(" and text[-1] == ")" and ")" not in text[:-1] else text


def evaluate(size: Size, symbols: Mapping[str, int]) -> int | None:
    if isinstance(size, int):
        return size
    try:
        return _value(ast.parse(size, mode="eval").body, symbols)
    except (SyntaxError, ValueError, KeyError, TypeError, ZeroDivisionError):
        return None


def _value(node: ast.expr, symbols: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            return symbols[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand, symbols)
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int(power))) if 0 <= power < 9:
            return int(_value(left, symbols) ** power)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_value(left, symbols), _value(right, symbols))
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return _FUNCTIONS[name.lower()](*(_value(argument, symbols) for argument in arguments))
    raise ValueError


def buffer(
    name: str, dtype: str, device: str, shape: Sequence[str], strides: Sequence[str], symbols: Mapping[str, int]
) -> Buffer:
    sizes, steps = tuple(map(size_of, shape)), tuple(map(size_of, strides))
    return Buffer(name, dtype, device, sizes, steps, _bytes(dtype, sizes, steps, symbols))


def _bytes(dtype: str, shape: Sequence[Size], strides: Sequence[Size], symbols: Mapping[str, int]) -> int | None:
    bits = re.search(r"\d+", dtype)
    if len(shape) != len(strides) or not (bits or dtype == "bool"):
        return None
    if 0 in shape:
        return 0
    elements = 1
    for written_size, written_stride in zip(shape, strides, strict=True):
        size, stride = evaluate(written_size, symbols), evaluate(written_stride, symbols)
        if size is None or stride is None:
            return None
        if not size:
            return 0
        elements += (size - 1) * stride
    return elements * (max(1, int(bits[0]) // 8) if bits else 1)
