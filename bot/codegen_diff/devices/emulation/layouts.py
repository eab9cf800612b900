"""Remember how the results of calls were laid out. torch's shape rules take a millisecond, and a loop repeats them."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import torch

from codegen_diff.devices import stream


class Layouts:
    def __init__(self) -> None:
        self._makers: dict[Hashable, Callable[[], torch.Tensor] | None] = {}
        """For each kind of call, what allocates its result. It is None if the result is the first operand."""

    def lay_out(self, call: stream.OperatorCall) -> Any:
        # A convolution's layout also depends on cuDNN's settings.
        if "conv" in call.operator.__name__ or call.operator._schema.overload_name.endswith("out"):
            return stream.lay_out(call)
        key = call.operator, torch.get_default_dtype(), _signature((call.args, list(call.kwargs.items())))
        if key in self._makers:
            return make() if (make := self._makers[key]) else call.args[0]
        operands = _signature(call.tensors)
        result = stream.lay_out(call)
        if isinstance(result, torch.Tensor) and operands == _signature(call.tensors):  # None was resized.
            if all(result is not tensor for tensor in call.tensors):
                like = {"dtype": result.dtype, "device": result.device}
                self._makers[key] = partial(torch.ops.aten.empty_strided.default, result.shape, result.stride(), **like)
            elif result is call.args[0]:
                self._makers[key] = None
        return result


def _signature(value: Any) -> tuple[Any, ...]:
    if isinstance(value, torch.Tensor):
        return (value.shape, value.stride(), value.dtype, value.is_cuda)
    if isinstance(value, (tuple, list)):
        return tuple(map(_signature, value))
    return type(value), value
