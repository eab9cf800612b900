"""Let a fixture give torch's tensors to a `@cute.jit` function whose parameters are annotated as `cute.Tensor`."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from codegen_diff.probing import get


def taking_torch_tensors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Pass those tensors through `from_dlpack`. The compiler converts only those that have no annotation."""
    if not any(hasattr(inspect.unwrap(each), "_dsl_cls") for each in (function, type(function).__call__)):
        return function
    signature, tensor = inspect.signature(function, eval_str=True), get("cutlass.cute:Tensor")

    def call(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            annotation = signature.parameters[name].annotation
            if isinstance(value, torch.Tensor) and tensor in (annotation, *getattr(annotation, "__args__", ())):
                bound.arguments[name] = get("cutlass.cute.runtime:from_dlpack")(value.detach())
        return function(*bound.args, **bound.kwargs)

    return call
