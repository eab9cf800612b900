"""Run a program, and check what its compiled form computes against eager."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.records import Verification
from codegen_diff.worker import machine
from codegen_diff.worker.hooks import choices
from codegen_diff.worker.subject import Program, Subject

Values = dict[str, Any]
# Relative to the largest expected value. Compiled code keeps intermediates in float32 and sums in another order.
_TOLERANCE = {
    "float64": 1e-7,
    "float32": 2e-4,
    "complex128": 1e-7,
    "complex64": 2e-4,
    "float16": 1e-2,
    "bfloat16": 5e-2,
}
_EIGHT_BIT_TOLERANCE = 0.25
_MAX_DEPTH = 3


def run(function: Callable[..., Any], program: Program, train: bool) -> Iterator[Any]:
    """Make each call, and with `train` its backward pass. Yields each call's result."""
    for args in program.calls:
        with torch.set_grad_enabled(train):
            result = function(*args, **program.kwargs)
            if train and (outputs := [tensor for tensor in _tensors(result) if tensor.requires_grad]):
                torch.autograd.backward(outputs, [_gradient(output) for output in outputs])
        yield result


def repeatable(function: Callable[..., Any], program: Program, train: bool) -> Callable[[], None]:
    """As `run`, for timing: it does no work of its own, and each pass starts with no gradients."""
    leaves = [tensor for tensor in _reachable(program).values() if tensor.is_leaf] if train else []
    gradients: dict[int, list[torch.Tensor]] = {}

    def once() -> None:
        for index, args in enumerate(program.calls):
            for leaf in leaves:
                leaf.grad = None
            with torch.set_grad_enabled(train):
                result = function(*args, **program.kwargs)
                if train and (outputs := [tensor for tensor in _tensors(result) if tensor.requires_grad]):
                    if index not in gradients:
                        gradients[index] = [_gradient(output) for output in outputs]
                    torch.autograd.backward(outputs, gradients[index])

    return once


def verify(
    subject: Subject,
    build: Callable[[Program], Callable[..., Any]],
    accepts: Callable[[Any], bool] = callable,
    reference: Callable[[Program], Callable[..., Any]] = lambda program: program.callable,
) -> Verification:
    """Run `build(program)` and `reference(program)`, and compare results, changed inputs and gradients.

    The fixture is called once for each, so that they share no state: not even an optimizer's or a closure's.
    """
    train, wanted = subject.fixture.train, subject.fixture.verify
    # Under the rule that capture follows, so that the code which runs is the code in the listing.
    with choices.fixed(), subject.program(accepts) as program:
        inputs = {name: tensor.detach().clone() for name, tensor in _reachable(program).items()}
        gradients = {name: gradient.detach().clone() for name, gradient in _gradients(program).items()}
        actual = _observe(build(program), program, train)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()  # A kernel's fault shows only now, and must not be taken for eager's.
    if wanted is False:
        return Verification("ran", "the fixture sets verify=False")

    with subject.program(accepts) as program, torch.compiler.set_stance("force_eager"):
        _restore(program, inputs, gradients)
        chance = _random_state()
        try:
            expected = _observe(reference(program), program, train)
        except Exception as error:
            machine.abort_if_at_fault(error)
            return Verification("ran", f"eager cannot run it: {subject.places.describe(error).splitlines()[0]}")
        if not all(map(torch.equal, chance, _random_state())):
            return Verification("ran", "it draws random numbers")
        floor = _loosest(expected, subject.case.device)
    difference = _difference(actual, expected, floor, wanted if isinstance(wanted, dict) else {})
    return Verification("mismatch", difference) if difference else Verification("matched")


def _tensors(result: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _outputs(result) if isinstance(leaf, torch.Tensor)]


def _leaves(value: Any) -> Iterator[Any]:
    for leaf in pytree.tree_leaves(value):
        if hasattr(leaf, "__dataclass_fields__") and not isinstance(leaf, type):
            yield from _leaves([getattr(leaf, name, None) for name in leaf.__dataclass_fields__])
        else:
            yield leaf


def _outputs(result: Any, depth: int = _MAX_DEPTH) -> Iterator[Any]:
    """Its leaves, looking also into the containers and objects that pytree does not know."""
    for leaf in _leaves(result):
        if not depth or isinstance(leaf, (torch.Tensor, torch.nn.Module, int, float, ModuleType, type)):
            yield leaf
        elif isinstance(leaf, (Mapping, list, tuple)):
            yield from _outputs([*(leaf.values() if isinstance(leaf, Mapping) else leaf)], depth - 1)
        elif fields := getattr(leaf, "__dict__", None):
            # Only tensors: a number here may be a time or a serial number.
            held = _outputs([fields[name] for name in sorted(fields)], depth - 1)
            yield from (item for item in held if isinstance(item, torch.Tensor))
        else:
            yield leaf


def _gradient(output: torch.Tensor) -> torch.Tensor:
    """Uneven, since equal gradients cancel in a softmax or a norm and would prove nothing. Draws no random number."""
    ramp = torch.arange(output.numel(), dtype=torch.float32).add_(1).cos_().reshape(output.shape)
    return torch.empty_like(output).copy_(ramp)


def _state(program: Program) -> dict[str, torch.Tensor]:
    """The tensors that a program is given, and may change."""
    inputs = {f"input {index}": leaf for index, leaf in enumerate(_leaves((program.calls, program.kwargs)))}
    return _named({**inputs, "": getattr(program.callable, "__self__", program.callable)})


def _reachable(program: Program) -> dict[str, torch.Tensor]:
    """Its state, and the tensors and modules that its function refers to, as in `lambda x: model(x).sum()`."""
    with suppress(TypeError, ValueError):  # It is no function, or one of its variables is unset.
        variables = inspect.getclosurevars(inspect.unwrap(program.callable))
        return _named({**variables.globals, **variables.nonlocals}) | _state(program)
    return _state(program)


def _named(values: Values) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, value in values.items():
        if isinstance(value, torch.Tensor):
            tensors[name or "self"] = value
        elif isinstance(value, torch.nn.Module):
            tensors |= dict([*value.named_parameters(name), *value.named_buffers(name)])
    return {name: tensor for name, tensor in tensors.items() if not torch.nn.parameter.is_lazy(tensor)}


def _gradients(program: Program) -> dict[str, torch.Tensor]:
    leaves = {name: tensor for name, tensor in _reachable(program).items() if tensor.is_leaf}
    return {name: leaf.grad for name, leaf in leaves.items() if leaf.grad is not None}


def _restore(program: Program, inputs: dict[str, torch.Tensor], gradients: dict[str, torch.Tensor]) -> None:
    """Undo what the first run did to tensors that both share, and any difference that the seed does not cover."""
    for name, tensor in _reachable(program).items():
        if tensor.is_leaf:
            tensor.grad = gradients.get(name)  # An optimizer's step starts with some.
        saved = inputs.get(name)
        plain = type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
        if saved is not None and plain and saved.shape == tensor.shape and 0 not in tensor.stride():
            tensor.data.copy_(saved)


def _observe(function: Callable[..., Any], program: Program, train: bool) -> Values:
    values: Values = {}
    for call, result in enumerate(run(function, program, train), 1):
        of_call = f" of call {call}" if len(program.calls) > 1 else ""
        values |= {f"output {index}{of_call}": _copy(leaf) for index, leaf in enumerate(_outputs(result))}
    values |= {f"{name} after the call": _copy(tensor) for name, tensor in _state(program).items()}
    values |= {f"the gradient of {name}": _copy(gradient) for name, gradient in _gradients(program).items()}
    return {name: value for name, value in values.items() if isinstance(value, (torch.Tensor, int, float, complex))}


def _copy(value: Any) -> Any:
    """In a form that can be compared, or None if it holds no values."""
    if type(value).__module__ == "numpy" and getattr(getattr(value, "dtype", None), "kind", "?") in "biufc":
        return torch.as_tensor(value.copy())
    if isinstance(value, torch.Tensor):
        return None if value.is_meta else value.dequantize() if value.is_quantized else value.detach().clone()
    return float(value) if isinstance(value, int) and value.bit_length() > 63 else value


def _random_state() -> list[torch.Tensor]:
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]


def _tolerance(dtype: torch.dtype) -> float:
    if not (dtype.is_floating_point or dtype.is_complex):
        return 0.0
    return _TOLERANCE.get(str(dtype).removeprefix("torch."), _EIGHT_BIT_TOLERANCE)


def _loosest(values: Values, device: str) -> float:
    """A result is only as exact as the least exact type that it was computed in."""
    dtypes = {value.dtype for value in values.values() if isinstance(value, torch.Tensor) and value.itemsize > 1}
    if torch.is_autocast_enabled(device):
        dtypes.add(torch.get_autocast_dtype(device))
    if device == "cuda" and torch.float32 in dtypes:
        dtypes.add(torch.float16)  # TensorFloat-32, which convolutions use by default, has float16's mantissa.
    return max(map(_tolerance, dtypes), default=0.0)


def _magnitude(value: Any) -> float:
    tensor = torch.as_tensor(value)
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or tensor.is_nested or not tensor.numel():
        return 1.0
    wide = tensor.abs() if tensor.is_complex() else tensor.double().abs()
    return float(wide.nan_to_num(0.0, 0.0, 0.0).max())


def _difference(actual: Values, expected: Values, floor: float, given: dict[str, float]) -> str | None:
    if actual.keys() != expected.keys():
        return f"Only one of the compiled code and eager gives {min(actual.keys() ^ expected.keys())}."
    # A gradient that should be zero is all rounding error, on the scale of the other gradients.
    gradients = max((_magnitude(value) for name, value in expected.items() if "gradient" in name), default=0.0)
    for name, wanted in expected.items():
        wanted, got = torch.as_tensor(wanted), torch.as_tensor(actual[name])
        tolerance = _tolerance(wanted.dtype) and max(_tolerance(wanted.dtype), floor)
        scale = gradients if "gradient" in name else _magnitude(wanted)
        rtol, atol = given.get("rtol", tolerance), given.get("atol", tolerance * max(scale, 1e-2))
        if wanted.dtype == got.dtype and wanted.is_floating_point() and wanted.itemsize == 1:
            wanted, got = wanted.float(), got.float()
        try:
            torch.testing.assert_close(got, wanted, rtol=rtol, atol=atol, equal_nan=True)
        except AssertionError as error:
            lines = [line for line in str(error).splitlines() if line]
            gist = next((line for line in lines if line.startswith("Mismatched")), lines[0])
            return "\n".join([f"The compiled code and eager disagree on {name}. {gist}", *lines[1:]])
    return None
