"""Price the eager operators and library calls of an emulated card, and compute them on the CPU."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.devices import stream
from codegen_diff.devices.budget import CannotEmulateError
from codegen_diff.devices.emulation.equivalents import EQUIVALENTS
from codegen_diff.devices.emulation.rounding import Perturbation
from codegen_diff.probing import get

_WORK_OF_A_CALL = 300_000
_PRODUCTS_IN_A_UNIT = 10
_FEW_ELEMENTS = 1 << 16
_NARROW = (torch.float16, torch.bfloat16)
# The card accumulates these in float32. In a narrow type the CPU may not, and is a hundred times slower.
_ACCUMULATING = re.compile(r"mm$|mv$|dot$|conv|_norm|attention|softmax|index_add|index_put|scatter_add|_backward$")
_SLOW = re.compile(r"sort|topk|normal|uniform|rand|bernoulli|pool|upsample|unique|fft|index|scatter|embedding")
_CUBIC = re.compile(r"linalg_(?!vector_norm|cross)|cholesky|triangular_solve|dist")


def name_of(call: stream.OperatorCall) -> str:
    return str(call.operator.overloadpacket)


def is_direct(call: stream.OperatorCall) -> bool:
    """Return whether the CPU's own kernel can take the call at once, with no need to ask for the card's layout."""
    if call.operator is torch.ops.aten.copy_.default or any(not tensor.is_cuda for tensor in call.written):
        return True
    tensors = call.tensors
    small = all(tensor.is_cuda and tensor.numel() <= _FEW_ELEMENTS for tensor in tensors)
    return small and torch.Tag.pointwise in call.operator.tags and len({each.shape for each in tensors} - {()}) < 2


def work(call: stream.OperatorCall) -> int:
    name, named, results = name_of(call), call.named, stream.tensors_in(call.results)
    elements = sum(tensor.numel() for tensor in (*call.tensors, *results))
    products = 0
    if (right := named.get("mat2", named.get("batch2"))) is not None and results:
        products = results[0].numel() * right.shape[-2] * (10 if right.dtype == torch.int8 else 1)
    elif "conv" in name and "weight" in named:
        weight = named["weight"]
        maps = [each for each in (*call.tensors, *results) if each.dim() == weight.dim() and each.shape != weight.shape]
        positions = max((each.numel() // max(1, each.shape[1]) for each in maps), default=1)
        products = positions * weight.numel() * (2 if "backward" in name else 1)
    elif "attention" in name and "key" in named:
        scores = math.prod(named["query"].shape[:-1]) * named["key"].shape[-2]
        products = scores * (named["key"].shape[-1] + 300) * 5  # Each score is also held in memory several times.
    elif _CUBIC.search(name):
        products = 100 * elements * max((min(each.shape[-2:], default=1) for each in call.tensors), default=1)
    return _WORK_OF_A_CALL + elements * (10 if _SLOW.search(name) else 2) + products // _PRODUCTS_IN_A_UNIT


def compute(call: stream.OperatorCall, perturbation: Perturbation | None) -> list[torch.Tensor]:
    """Fill in a queued call's results. Return those that the CPU's operator does not give."""
    name = name_of(call)
    if perturbation:
        perturbation.require_one_answer(call)
    widening = bool(_ACCUMULATING.search(name))
    # Batch normalisation updates its statistics, though its schema does not say so.
    updated = {*map(id, call.written), *(id(value) for key, value in call.named.items() if key.startswith("running_"))}

    def convert(value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return torch.float32 if widening and value in _NARROW else value
        if not isinstance(value, torch.Tensor):
            return stream.on_host(value)
        host = stream.on_host(value).float() if widening and value.dtype in _NARROW else stream.on_host(value)
        return perturbation.of_operand(call, host) if perturbation and id(value) not in updated else host

    equivalent = EQUIVALENTS.get(name.removeprefix("aten."))
    values, originals = _on_the_cpu(call, equivalent, convert)
    for converted, tensor in originals.values():
        if converted.dtype != tensor.dtype and id(tensor) in updated:
            stream.store(tensor, converted)
    undefined = []
    for result, value in zip(pytree.tree_leaves(call.results), pytree.tree_leaves(values), strict=not equivalent):
        if not (isinstance(result, torch.Tensor) and result.numel()):
            continue
        if value is not None and result.numel() == value.numel():
            stream.store(result, value.reshape(result.shape))
        elif "batch_norm" not in name:  # Out of training, nothing reads the batch's statistics.
            undefined.append(result)
    return undefined


def _on_the_cpu(call: stream.OperatorCall, equivalent: Callable[..., Any] | None, convert: Callable[[Any], Any]) -> Any:
    """Run our equivalent of the operator if there is one, else its CPU kernel, else torch's decomposition of it."""
    try:
        if equivalent:
            return replace(call, args=(), kwargs=call.named).on(convert, equivalent)
        try:
            with stream.own_randomness(call):
                return call.on(convert)
        except RuntimeError:
            if decomposition := get("torch._decomp:decomposition_table").get(call.operator):
                return call.on(convert, decomposition)
            raise
    except (RuntimeError, IndexError, TypeError, ValueError, AssertionError) as error:
        said = str(error).strip().partition("\n")[0][:200]
        said = "" if isinstance(error, NotImplementedError) else f": {said}"
        raise CannotEmulateError(f"it calls `{name_of(call)}`, which does not run on the CPU{said}") from error
