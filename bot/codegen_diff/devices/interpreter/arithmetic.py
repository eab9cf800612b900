"""Compute the elementwise operations of Triton's IR.

As in the IR, an integer has no sign: it is held as a signed one, and the operation says how to read it. An 8-bit float
is held as its bits, since torch has few operators for those.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from codegen_diff.devices.budget import CannotEmulateError
from codegen_diff.devices.interpreter import libdevice
from codegen_diff.devices.interpreter.ir import POINTER, Instruction, ValueType

_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_FLOAT8 = {
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f8E4M3FNUZ": torch.float8_e4m3fnuz,
    "f8E5M2FNUZ": torch.float8_e5m2fnuz,
}
_DTYPES = {
    **{f"i{8 * size}": dtype for size, dtype in _INTEGERS.items()},
    **dict.fromkeys(_FLOAT8, torch.int8),
    "i1": torch.bool,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    POINTER: torch.int64,
}


def dtype_of(kind: ValueType) -> torch.dtype:
    if kind.element not in _DTYPES:
        raise CannotEmulateError(f"it uses the type `{kind.element}`, which the interpreter lacks")
    return _DTYPES[kind.element]


def element_size(pointer: ValueType) -> int:
    return int(dtype_of(ValueType(pointer.pointee, ())).itemsize)


def scalar(value: Any, kind: ValueType) -> Tensor:
    """Return a launch's argument as the IR takes it."""
    dtype = dtype_of(kind)
    if dtype.is_floating_point:
        return torch.tensor([float(value)], dtype=torch.float64).to(dtype)
    return torch.tensor([(int(value) + 2**63) % 2**64 - 2**63]).to(dtype)


def bits(value: Tensor) -> Tensor:
    return value.view(_INTEGERS[value.itemsize])


def as_number(value: Tensor, kind: ValueType) -> Tensor:
    return value.view(_FLOAT8[kind.element]).float() if kind.element in _FLOAT8 else value


def _from_number(value: Tensor, kind: ValueType) -> Tensor:
    if float8 := _FLOAT8.get(kind.element):
        largest = torch.finfo(float8).max  # The card's conversion saturates.
        return bits(value.float().clamp(-largest, largest).to(float8))
    return value.to(dtype_of(kind))


@cache
def _constant(text: str, kind: ValueType) -> Tensor:
    text = text.removeprefix("dense<").removesuffix(">")
    dtype = dtype_of(kind)
    if text.startswith("0x"):
        value = torch.tensor(list(int(text, 16).to_bytes(dtype.itemsize, "little")), dtype=torch.uint8).view(dtype)
    elif kind.element.startswith("i"):
        value = torch.tensor(int({"true": "1", "false": "0"}.get(text, text))).to(dtype)
    else:
        value = _from_number(torch.tensor(float(text), dtype=torch.float64), kind)
    return value.reshape(1, *(1 for _ in kind.shape))


def _signed(value: Tensor) -> Tensor:
    return -value.to(torch.int8) if value.dtype == torch.bool else value


def _unsigned(value: Tensor) -> Tensor:
    """Widen an integer to 64 bits with zeros."""
    return value.long() & ((1 << 8 * value.itemsize) - 1) if value.itemsize < 8 else value


def unsigned_order(value: Tensor) -> Tensor:
    """Flip the top bit, so that a signed comparison orders the values as unsigned."""
    return value if value.dtype == torch.bool else value ^ torch.iinfo(value.dtype).min


def _quotient(a: Tensor, b: Tensor) -> Tensor:
    """Divide as C does. The card does not trap on a zero in a masked lane or on an overflow, and the CPU would."""
    trapping = (b == 0) | (b == -1)
    if not trapping.any():
        return torch.div(a, b, rounding_mode="trunc")
    return torch.where(trapping, a * b, torch.div(a, b.masked_fill(trapping, 1), rounding_mode="trunc"))


def _unsigned_quotient(a: Tensor, b: Tensor) -> Tensor:
    if a.itemsize < 8:
        return _quotient(_unsigned(a), _unsigned(b)).to(a.dtype)
    estimate = torch.where(b < 0, 0, _quotient(_shifted_right(a, torch.ones_like(a)), b) << 1)
    return estimate + (unsigned_order(a - estimate * b) >= unsigned_order(b))


def _shifted_right(a: Tensor, by: Tensor) -> Tensor:
    return (a >> by) & ~((torch.full_like(by, torch.iinfo(a.dtype).min) >> by) << 1)


def _high_product(a: Tensor, b: Tensor) -> Tensor:
    if a.itemsize == 8:
        raise CannotEmulateError("it multiplies into 128 bits, which the interpreter lacks")
    return (_unsigned(a) * _unsigned(b)) >> 8 * a.itemsize


def _select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return torch.where(condition.reshape(*condition.shape, *[1] * (a.dim() - condition.dim())), a, b)


def _truncated(instruction: Instruction, value: Tensor) -> Tensor:
    return value & 1 if instruction.types[0].element == "i1" else value


def _converted(instruction: Instruction, value: Tensor) -> Tensor:
    wide, kind = as_number(value, instruction.operand_types[0]), instruction.types[0]
    narrow = _from_number(wide, kind)
    if instruction.attributes.get("rounding") == "0":  # It rounds toward zero.
        return (bits(narrow) - bits(as_number(narrow, kind).abs() > wide.abs())).view(narrow.dtype)
    return narrow


def _clamped(instruction: Instruction, value: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if instruction.integer("propagateNan"):
        return torch.minimum(torch.maximum(value, low), high)
    return torch.fmin(torch.fmax(value, low), high)


def _integers_compared(instruction: Instruction, a: Tensor, b: Tensor) -> Tensor:
    predicate = instruction.integer("predicate")
    read = unsigned_order if predicate >= 6 else _signed
    return (torch.eq, torch.ne, *(torch.lt, torch.le, torch.gt, torch.ge) * 2)[predicate](read(a), read(b))


def _floats_compared(instruction: Instruction, a: Tensor, b: Tensor) -> Tensor:
    """Compare by an ordered predicate, from 1 to 7, or by its unordered twin, which a NaN satisfies."""
    predicate = instruction.integer("predicate")
    tests = (torch.eq, torch.gt, torch.ge, torch.lt, torch.le, lambda a, b: (a < b) | (a > b))
    a, b = (as_number(value, instruction.operand_types[0]) for value in (a, b))
    if predicate in (7, 14):
        return (a.isnan() | b.isnan()) == (predicate == 14)
    if predicate == 13:
        return a != b
    return tests[predicate - 1](a, b) if predicate < 7 else tests[predicate - 8](a, b) | a.isnan() | b.isnan()


def _assembly(instruction: Instruction, *_: Tensor) -> Tensor:
    code = instruction.attributes["asm_string"]
    if not code.startswith("griddepcontrol."):  # That only lets one kernel start before another ends.
        raise CannotEmulateError(f"it has inline assembly, which the interpreter cannot run: `{code[:40]}`")
    return _constant("0", instruction.types[0])


_UNARY = ("ceil", "cos", "erf", "exp", "exp2", "floor", "log", "log2", "rsqrt", "sin", "sqrt")
_OF_OPERANDS: dict[str, Callable[..., Any]] = {
    **{f"math.{name}": getattr(torch, name) for name in _UNARY},
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.fptosi"), lambda a: a),
    **dict.fromkeys(("arith.extsi", "arith.sitofp"), _signed),
    **dict.fromkeys(("arith.divf", "tt.precise_divf"), torch.div),
    **dict.fromkeys(("arith.mulf", "arith.muli"), torch.mul),
    "arith.addf": torch.add,
    "arith.addi": lambda a, b: a ^ b if a.dtype == torch.bool else a + b,
    "arith.andi": torch.bitwise_and,
    "arith.divsi": _quotient,
    "arith.divui": _unsigned_quotient,
    "arith.extui": _unsigned,
    "arith.fptoui": torch.Tensor.long,
    "arith.maximumf": torch.maximum,
    "arith.maxnumf": torch.fmax,
    "arith.maxsi": lambda a, b: torch.maximum(_signed(a), _signed(b)),
    "arith.maxui": lambda a, b: torch.where(unsigned_order(a) > unsigned_order(b), a, b),
    "arith.minimumf": torch.minimum,
    "arith.minnumf": torch.fmin,
    "arith.minsi": lambda a, b: torch.minimum(_signed(a), _signed(b)),
    "arith.minui": lambda a, b: torch.where(unsigned_order(a) < unsigned_order(b), a, b),
    "arith.negf": torch.neg,
    "arith.ori": torch.bitwise_or,
    "arith.remf": torch.fmod,
    "arith.remsi": lambda a, b: a - _quotient(a, b) * b,
    "arith.remui": lambda a, b: a - _unsigned_quotient(a, b) * b,
    "arith.select": _select,
    "arith.shli": torch.bitwise_left_shift,
    "arith.shrsi": torch.bitwise_right_shift,
    "arith.shrui": _shifted_right,
    "arith.subf": torch.sub,
    "arith.subi": lambda a, b: a ^ b if a.dtype == torch.bool else a - b,
    "arith.uitofp": lambda a: a.view(torch.uint64) if a.itemsize == 8 else _unsigned(a),
    "arith.xori": torch.bitwise_xor,
    "math.absf": lambda a: a.abs() if a.is_floating_point() else a & 0x7F,
    "math.absi": torch.abs,
    "math.fma": libdevice.fma,
    "tt.mulhiui": _high_product,
    "tt.precise_sqrt": torch.sqrt,
}
_OF_INSTRUCTION: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("arith.bitcast", "tt.bitcast"), lambda op, a: a.view(dtype_of(op.types[0]))),
    "arith.cmpf": _floats_compared,
    "arith.cmpi": _integers_compared,
    "arith.constant": lambda op: _constant(op.attributes["value"], op.types[0]),
    "arith.trunci": _truncated,
    "tt.clampf": _clamped,
    "tt.elementwise_inline_asm": _assembly,
    "tt.extern_elementwise": lambda op, *operands: libdevice.function(op.attributes["symbol"])(*operands),
    "tt.fp_to_fp": _converted,
    "ub.poison": lambda op: _constant("0", op.types[0]),
}


def compute(instruction: Instruction, operands: list[Tensor]) -> Tensor:
    if function := _OF_OPERANDS.get(instruction.name):
        result = function(*operands)
    elif function := _OF_INSTRUCTION.get(instruction.name):
        result = function(instruction, *operands)
    else:
        raise CannotEmulateError(f"it uses `{instruction.name}`, which the interpreter lacks")
    dtype = dtype_of(instruction.types[0])
    return result if result.dtype == dtype else result.to(dtype)
