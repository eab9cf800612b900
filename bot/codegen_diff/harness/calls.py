"""Call a program, forward and backward. Every backend's calls go through here."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from types import ModuleType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.harness.subject import Program
from codegen_diff.probing import get

_MAX_DEPTH = 3
_LONGEST_RAMP = 1_048_573
"""It is a prime, so that no two rows of a gradient are alike."""
Watch = Callable[[], AbstractContextManager[Any]]


def run(function: Callable[..., Any], program: Program, train: bool, watch: Watch = nullcontext) -> Iterator[Any]:
    """Make each call, and with `train` its backward pass, within `watch`. Yield each call's result."""
    # The gradients stay to the end. They are ours, and their release must not show in the case's memory.
    gradients: list[list[torch.Tensor]] = [[] for _ in program.calls]
    for args, kept in zip(program.calls, gradients, strict=True):
        yield _call(function, args, program.kwargs, train, kept, watch)


def repeatable(function: Callable[..., Any], program: Program, train: bool) -> Callable[[], None]:
    """Return a function that makes the calls for timing: it does no other work, and leaves no gradients."""
    leaves = [tensor for tensor in reachable_from(program).values() if tensor.is_leaf] if train else []
    gradients: list[list[torch.Tensor]] = [[] for _ in program.calls]

    def once() -> None:
        for args, kept in zip(program.calls, gradients, strict=True):
            _call(function, args, program.kwargs, train, kept, nullcontext)
            for leaf in leaves:
                leaf.grad = None

    return once


def _call(
    function: Callable[..., Any], args: Any, kwargs: Any, train: bool, gradients: list[torch.Tensor], watch: Watch
) -> Any:
    """Make one call. If `gradients` is empty, fill it with those that the backward pass starts from."""
    with torch.set_grad_enabled(train):
        with watch():
            result = function(*args, **kwargs)
        if train and (outputs := [x for x in outputs_of(result) if isinstance(x, torch.Tensor) and x.requires_grad]):
            gradients[:] = gradients or map(_gradient, outputs)
            with watch():
                torch.autograd.backward(outputs, gradients)
    return result


def _leaves(value: Any) -> Iterator[Any]:
    for leaf in pytree.tree_leaves(value):
        if hasattr(leaf, "__dataclass_fields__") and not isinstance(leaf, type):
            yield from _leaves([getattr(leaf, name, None) for name in leaf.__dataclass_fields__])
        else:
            yield leaf


def outputs_of(result: Any, depth: int = _MAX_DEPTH) -> Iterator[Any]:
    """Yield a result's leaves, looking also into the containers and objects that pytree does not know."""
    for leaf in _leaves(result):
        if not depth or isinstance(leaf, (torch.Tensor, torch.nn.Module, int, float, ModuleType, type)):
            yield leaf
        elif isinstance(leaf, (Mapping, list, tuple)):
            yield from outputs_of([*(leaf.values() if isinstance(leaf, Mapping) else leaf)], depth - 1)
        elif fields := getattr(leaf, "__dict__", None):
            # Take only tensors: a number here may be a time or a serial number.
            held = outputs_of([fields[name] for name in sorted(fields)], depth - 1)
            yield from (item for item in held if isinstance(item, torch.Tensor))
        else:
            yield leaf


def _gradient(output: torch.Tensor) -> torch.Tensor:
    """Return an uneven gradient, since equal ones cancel in a softmax or a norm. Draw no random number."""
    ramp = torch.arange(min(count := output.numel(), _LONGEST_RAMP), dtype=torch.float32).add_(1).cos_()
    if count > _LONGEST_RAMP:  # A virtual card repeats it only if anything reads the values.
        ramp = ramp.to(output.device).repeat(-(-count // _LONGEST_RAMP))[:count]
    return torch.empty_like(output).copy_(ramp.reshape(output.shape))


def state_of(program: Program) -> dict[str, torch.Tensor]:
    """Return the tensors that a program is given, and may change."""
    inputs = {f"input {index}": leaf for index, leaf in enumerate(_leaves((program.calls, program.kwargs)))}
    return _named({**inputs, "": getattr(program.callable, "__self__", program.callable)})


def reachable_from(program: Program) -> dict[str, torch.Tensor]:
    """Return a program's state, and the tensors that its function refers to, as in `lambda x: model(x).sum()`."""
    with suppress(TypeError, ValueError):  # It is no function, or one of its variables is unset.
        variables = inspect.getclosurevars(inspect.unwrap(program.callable))
        return _named({**variables.globals, **variables.nonlocals}) | state_of(program)
    return state_of(program)


def _named(values: dict[str, Any]) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            tensors[name or "self"] = value
        elif isinstance(value, torch.nn.Module):
            tensors |= dict([*value.named_parameters(name), *value.named_buffers(name)])
    return {name: tensor for name, tensor in tensors.items() if not torch.nn.parameter.is_lazy(tensor)}


def copies(args: tuple[Any, ...]) -> list[Any]:
    """Copy a launch's arguments. The program goes on to reuse its buffers, and an overwritten index faults."""
    clone = get("torch._prims_common:clone_preserve_strides")
    return [clone(value.detach()) if isinstance(value, torch.Tensor) else value for value in args]
