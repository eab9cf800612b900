"""Put the compiler back as it was before a case, so that the next case in the process generates what it would alone."""

import itertools
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from types import FrameType
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import settings, stopping
from codegen_diff.backends.inductor.hooks.reuse import patches
from codegen_diff.probing import find, get, wrap_for_good

# Dynamo's counters name things that outlive a case, and never reach generated code.
_NUMBERING = ("torch._inductor", "torch._functorch")
_REGISTERING = (
    "torch.utils._pytree:_private_register_pytree_node",
    "torch._dynamo.trace_rules:FunctionIdSet.add",
    "torch._dynamo.trace_rules:FunctionIdSet.remove",
    "torch.library:Library.define",
    "torch.library:Library.impl",
    "torch.library:Library._register_fake",
)
"""Every operator, kernel, container type and rule of Dynamo's that is registered passes through one of these."""
_PASSING_ON = {"torch", "contextlib", "functools"}
_AT_WORK = (*_NUMBERING, "torch._dynamo.convert_frame", "torch.cuda")
_HOOKS = ("torch.nn.modules.module", "torch.optim.optimizer")


class CompilerState:
    def __init__(self) -> None:
        self._counters = [(owner, name, id(each), _value(each)) for owner, name, each in _counters()]
        self._state = _state()
        self._registered: list[object] = []
        wrap_for_good((find(name), self._register) for name in _REGISTERING)

    def _register(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._registered += [] if _is_torchs_own(sys._getframe(2)) else [args]
        return original(*args, **kwargs)

    def restore(self) -> Iterator[object]:
        """Put back what can be, and yield what is left behind."""
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        stopping.reset()
        get("torch._inductor.utils:clear_caches")()
        get("torch._higher_order_ops.triton_kernel_wrap:kernel_side_table").reset_table()
        renewed = {key: itertools.count(value) for _, _, key, value in self._counters}
        for owner, name, key, _ in self._counters:
            setattr(owner, name, renewed[key])
        torch.cuda.empty_cache()
        yield from self._registered
        yield from patches.found()
        yield from (now for now, before in zip(_state(), self._state, strict=True) if now != before)


def _state() -> list[Any]:
    modes = [torch._C._len_torch_dispatch_stack(), torch._C._len_torch_function_stack(), torch.is_grad_enabled()]
    modes += [torch.is_inference_mode_enabled(), torch._C._is_any_autocast_enabled(), torch.is_anomaly_enabled()]
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    hooks = [len(each) for name in _HOOKS for key, each in vars(import_module(name)).items() if key.endswith("_hooks")]
    return [repr(settings.of_inductor()), *settings.of_torch(), modes, is_distributed, hooks]


def _is_torchs_own(frame: FrameType | None) -> bool:
    """Tell whether torch makes a call as it loads, starts a card or compiles, and not because a project asks."""
    while frame and str(name := frame.f_globals.get("__name__")).partition(".")[0] in _PASSING_ON:
        if frame.f_code.co_name == "<module>" or str(name).startswith(_AT_WORK):
            return True
        frame = frame.f_back
    return bool(frame and str(frame.f_globals.get("__name__")).startswith("codegen_diff."))


def _counters() -> Iterator[tuple[Any, str, Any]]:
    for name, module in list(sys.modules.items()):
        if str(name).startswith(_NUMBERING):
            classes = [
                each for each in vars(module).values() if issubclass(type(each), type) and each.__module__ == name
            ]
            for owner in (module, *classes):
                yield from ((owner, key, each) for key, each in vars(owner).items() if type(each) is itertools.count)


def _value(counter: Any) -> int:
    return int(repr(counter).removeprefix("count(").removesuffix(")"))
