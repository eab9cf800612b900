"""Compute the functions of libdevice, the card's mathematical library, with torch's operators."""

import re
from collections.abc import Callable
from typing import Any

import torch

from codegen_diff.devices.budget import CannotEmulateError

_AFFIXES = re.compile(r"^__(nv|ocml|triton_hip)_(fast_)?|_(rn|f32|f64)$")
_SAME_NAME = (
    "abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh div erf erfc erfinv exp exp2 expm1 floor "
    "fmax fmin fmod hypot isfinite isinf isnan lgamma log log10 log1p log2 mul nextafter pow rsqrt signbit sin sinh "
    "sqrt sub tan tanh trunc"
)


def fma(x: torch.Tensor, y: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
    return x.double() * y.double() + z.double()


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in _SAME_NAME.split()},
    **{name: getattr(torch.special, f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
    **dict.fromkeys(("nearbyint", "rint", "llrint"), torch.round),
    **dict.fromkeys(("round", "llround"), lambda x: (x.double().abs() + 0.5).floor().copysign(x)),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, exponent: x.double() * exponent.double().exp2()),
    "cbrt": lambda x: x.abs().pow(1 / 3).copysign(x),
    "cyl_bessel_i0": torch.special.i0,
    "cyl_bessel_i1": torch.special.i1,
    "divide": torch.div,
    "erfcx": torch.special.erfcx,
    "exp10": lambda x: torch.pow(10.0, x),
    "finite": torch.isfinite,
    "fma": fma,
    "i0": torch.special.i0,
    "i1": torch.special.i1,
    "iabs": torch.abs,
    "ilogb": lambda x: torch.frexp(x).exponent - 1,
    "normcdf": torch.special.ndtr,
    "normcdfinv": torch.special.ndtri,
    **dict.fromkeys(("powi", "pown"), torch.pow),
    "rcp": torch.reciprocal,
    "saturate": lambda x: x.nan_to_num(0.0).clamp(0, 1),
}


def function(symbol: str) -> Callable[..., Any]:
    """Find a function by its symbol, which may also name the type: `__nv_expf`, `__nv_dmul_rn`, `__ocml_exp_f32`."""
    name = _AFFIXES.sub("", symbol)
    untyped = [name, name.removesuffix("f"), name.removesuffix("d")]
    for candidate in (*untyped, *(each[1:] for each in untyped if each[0] in "fd")):
        if candidate in _FUNCTIONS:
            return _FUNCTIONS[candidate]
    raise CannotEmulateError(f"it calls `{symbol}`, which the interpreter lacks")
