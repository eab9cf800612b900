"""Refuse operands of types that a real card refuses. torch's shape rules let these through.

tests/devices/operand_types.json holds what a real card accepts.
"""

from functools import cache
from typing import Any

import torch

_PRODUCT, _BATCHES, _LAYER = ("self", "mat1", "mat2"), ("self", "batch1", "batch2"), ("input", "weight", "bias")
# For each operator, the parameters that must have one type.
_OF_FLOATS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("mm", "bmm", "addmm", "_addmm_activation"), _PRODUCT),
    **dict.fromkeys(("baddbmm", "addbmm"), _BATCHES),
    **dict.fromkeys(("convolution", "_convolution", "native_layer_norm", "native_group_norm"), _LAYER),
    **dict.fromkeys(("native_batch_norm", "cudnn_batch_norm"), ("input", "weight")),
    **dict.fromkeys(("nll_loss_forward", "nll_loss2d_forward"), ("self", "weight")),
    **dict.fromkeys(("_softmax", "_log_softmax", "gelu", "lerp", "dot", "vdot"), ("self",)),
    "addmv": ("mat", "vec"),
    "binary_cross_entropy": ("self", "target"),
    "grid_sampler_2d": ("input", "grid"),
}
_OF_ANY_TYPE = {"_index_put_impl": ("self", "values"), **dict.fromkeys(("index_add", "index_copy"), ("self", "source"))}
_CHECKED = {*_OF_FLOATS, *_OF_ANY_TYPE, "index_select"}
_NARROW = (torch.float16, torch.bfloat16)


@cache
def are_checked(operator: Any) -> bool:
    """An overload that takes `out_dtype` mixes types on purpose."""
    return _name(operator) in _CHECKED and "dtype" not in operator._schema.overload_name


def require_accepted(operator: Any, named: dict[str, Any]) -> None:
    name = _name(operator)
    types = {key: each.dtype for key, each in named.items() if isinstance(each, torch.Tensor) and each.is_cuda}
    if not all(named[key].numel() for key in types):  # A kernel may return before it looks at the types.
        return
    alike = {key: types[key] for key in _OF_FLOATS.get(name, _OF_ANY_TYPE.get(name, ())) if key in types}
    if "batch_norm" in name and alike.get("input") in _NARROW and alike.get("weight") == torch.float32:
        del alike["weight"]
    wrong = ""
    if len(set(alike.values())) > 1:
        wrong = "operands of one dtype"
    elif name in _OF_FLOATS and not all(dtype.is_floating_point or dtype.is_complex for dtype in alike.values()):
        wrong = "floating-point operands"
    elif "index" in types and types["index"].is_floating_point:
        wrong, alike = "integer indices", {"index": types["index"]}
    if wrong:
        given = ", ".join(f"`{key}` is {dtype}" for key, dtype in alike.items())
        raise RuntimeError(f"On a GPU, {operator.overloadpacket} needs {wrong}, but {given}")


def _name(operator: Any) -> str:
    return str(operator.overloadpacket.__name__).rstrip("_")
