"""Watch what a case runs outside its graphs: operators, waits and resized storages."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, Protocol
from unittest import mock

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from codegen_diff.probing import find, get, probe


class Listener(Protocol):
    def operator(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Run an operator, and return its result."""

    def waited(self) -> None: ...

    def resize(self, storage: Any, resize: Callable[[], Any]) -> Any: ...


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, listener: Listener) -> None:
        super().__init__()
        self._listener = listener
        self._fake = get("torch._subclasses.fake_tensor:FakeTensor")

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Have torch compile as it does with no mode. Otherwise it would run everything eagerly."""
        return True

    @torch._disable_dynamo  # type: ignore[untyped-decorator]
    def __torch_dispatch__(self, operator: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        # For `.data`, torch also lists the subclasses that do not dispatch, such as a lazy module's parameters.
        types = [kind for kind in types if kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__]
        # ATen's operator has passed `__torch_function__` already. Another may run Python, which needs it again.
        with torch._C.DisableTorchFunctionSubclass() if getattr(operator, "namespace", "") == "aten" else nullcontext():
            return self._run(operator, types, args, kwargs or {})

    def _run(self, operator: Any, types: list[type], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._fake in types or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):
            return operator(*args, **kwargs)
        # Under `inference_mode`, autograd has not taken it apart. Nested and sparse tensors may have their own kernel.
        if _is_composite(operator) and not types and all(map(_is_ordinary, pytree.tree_leaves((args, kwargs)))):
            with self:
                return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if isinstance(operator, torch._ops.OpOverload) and types:
            return NotImplemented  # A subclass such as DTensor goes first. What it runs on plain tensors comes here.
        return self._listener.operator(operator, args, kwargs)


def _is_ordinary(value: Any) -> bool:
    return not isinstance(value, torch.Tensor) or (
        value.layout == torch.strided and not value.is_nested and not value.is_quantized
    )


@cache
def _is_composite(operator: Any) -> bool:
    if not isinstance(operator, torch._ops.OpOverload) or operator.namespace != "aten" or operator.is_view:
        return False
    keys = ("CompositeImplicitAutograd", "CPU", "CUDA", "CompositeExplicitAutograd")
    if not torch._C._dispatch_has_kernel(operator.name()):
        return False
    first, *others = (torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key) for key in keys)
    return first and not any(others)


@contextmanager
def watching(listener: Listener) -> Iterator[None]:
    def resize(original: Callable[..., Any], storage: Any, size: int) -> Any:
        return listener.resize(storage, lambda: original(storage, size))

    def synchronize(original: Callable[[], None]) -> None:
        listener.waited()
        original()

    with ExitStack() as stack:
        stack.enter_context(unseen_method("torch:UntypedStorage.resize_", resize))
        if target := probe("torch._C:_cuda_synchronize"):
            wait = getattr(*target)
            stack.enter_context(mock.patch.object(*target, torch._disable_dynamo(lambda: synchronize(wait))))
        stack.enter_context(_Mode(listener))
        yield


@contextmanager
def unobserved() -> Iterator[None]:
    """Take our mode away within the block, and leave any others."""
    modes = [torch._C._pop_torch_dispatch_stack(None) for _ in range(torch._C._len_torch_dispatch_stack())][::-1]
    others = [mode for mode in modes if not isinstance(mode, _Mode)]
    for mode in others:
        torch._C._push_on_torch_dispatch_stack(mode)
    try:
        yield
    finally:
        for _ in others:
            torch._C._pop_torch_dispatch_stack(None)
        for mode in modes:
            torch._C._push_on_torch_dispatch_stack(mode)


def unseen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep a function's operators out of the timeline, and its frames from Dynamo, which may be watching its caller."""

    def call(*args: Any, **kwargs: Any) -> Any:
        with unobserved():
            return function(*args, **kwargs)

    hidden: Callable[..., Any] = torch._disable_dynamo(call)
    return hidden


def unseen_method(name: str, hook: Callable[..., Any]) -> AbstractContextManager[Any]:
    """Turn calls of a method into `hook(original, …)`, which runs `unseen`."""
    owner, attribute = find(name)
    return mock.patch.object(owner, attribute, unseen(partial(hook, getattr(owner, attribute))))
