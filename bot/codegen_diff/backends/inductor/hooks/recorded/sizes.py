"""Rebuild the symbolic sizes of a recorded graph. Each symbol keeps its name, by which SymPy orders a sum's terms."""

import math
import operator
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

import torch

from codegen_diff.errors import UnavailableError
from codegen_diff.probing import find, get, wrapped

_SYMBOL = re.compile(r"\b[su]\d+\b")
_DATA_DEPENDENT_SIZE = 16
"""A size that depended on data has no recorded value, and gets this one."""
# A recording spells its sizes as SymPy prints them.
_FUNCTIONS: dict[str, Any] = {
    "Max": lambda *values: reduce(torch.sym_max, values),
    "Min": lambda *values: reduce(torch.sym_min, values),
    "max": lambda *values: reduce(torch.sym_max, values),
    "min": lambda *values: reduce(torch.sym_min, values),
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "IntTrueDiv": operator.truediv,
    "FloatTrueDiv": operator.truediv,
    "PowByNatural": operator.pow,
    "CeilToInt": math.ceil,
    "FloorToInt": math.floor,
    "TruncToInt": math.trunc,
    "ToFloat": torch.sym_float,
    "Abs": abs,
}


class Symbols:
    def __init__(self, values: dict[str, int], in_layouts: Iterable[str]) -> None:
        self.shape_env = get("torch.fx.experimental.symbolic_shapes:ShapeEnv")(duck_shape=False)
        self._values, self._in_layouts = values, set(in_layouts)
        self._symbols: dict[str, Any] = {}
        self._unclaimed = [*values, *sorted(name for name in self._in_layouts if re.fullmatch(r"u\d+", name))]

    def scope(self, text: str) -> dict[str, Any]:
        """Return what the sizes in `text` need to be evaluated."""
        return _FUNCTIONS | {name: self._symbol(name) for name in _SYMBOL.findall(text)}

    def with_value(self, value: int | None, sizes: list[Any]) -> Any:
        """Find the symbol of an integer input, of which torch 2.11 records only the value.

        Each symbol is passed once, and in the order in which the tensors have them as `sizes`. An integer that is no
        symbol may be one of those sizes, or else is a constant. One that depended on data has no value.
        """
        symbolic = [size for size in sizes if isinstance(size, torch.SymInt) and size.node.hint == value]
        for name in [*map(str, symbolic), *self._unclaimed]:
            if name in self._unclaimed and self._values.get(name) == value:
                self._unclaimed.remove(name)
                return self._symbol(name)
        return symbolic[0] if symbolic else self._unbacked() if value is None else value

    def _symbol(self, name: str) -> Any:
        if name not in self._symbols:
            self._symbols[name] = self._unbacked() if name[0] == "u" else self._backed(name)
        return self._symbols[name]

    def _backed(self, name: str) -> Any:
        if name not in self._values:
            raise UnavailableError(f"torch did not record the value of its size {name}")
        value, source = self._values[name], get("torch._dynamo.source:LocalSource")(name)
        is_size = name in self._in_layouts and value > 1
        create = self.shape_env.create_symbol if is_size else self.shape_env.create_unspecified_symbol
        with wrapped(
            find("torch.fx.experimental.symbolic_shapes:ShapeEnv._generate_unique_id"), lambda *_: int(name[1:])
        ):
            symbol = create(value, source, get("torch.fx.experimental.symbolic_shapes:DimDynamic").DYNAMIC)
        return self.shape_env.create_symintnode(symbol, hint=value, source=source)

    def _unbacked(self) -> Any:
        with self.shape_env.ignore_fresh_unbacked_symbols():
            size = self.shape_env.create_unbacked_symint()
        get("torch.fx.experimental.symbolic_shapes:_constrain_range_for_size")(size)
        return size


def value_of(size: Any) -> Any:
    """Return the value that a size had when it was recorded. Asking adds no guard."""
    if not isinstance(size, torch.SymInt):
        return size
    if size.node.hint is not None:
        return size.node.hint
    symbols, expression = size.node.shape_env, size.node.expr
    known = symbols.backed_var_to_val if hasattr(symbols, "backed_var_to_val") else symbols.var_to_val
    return int(expression.subs({each: known.get(each, _DATA_DEPENDENT_SIZE) for each in expression.free_symbols}))
