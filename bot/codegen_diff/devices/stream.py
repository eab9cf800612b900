"""Run eager operators on a virtual card.

Its memory is the host's, so an operator runs its CPU kernel on the same bytes. Like a real card it is asynchronous: a
large operator gets its result's layout from torch's shape rules, and waits in a queue until the host reads a value.
Most cases never do, so a model of any size costs neither time nor memory.

Some values are not those that the card would compute. They are tainted, as is all that is computed from them, and a
capture whose host code reads one is approximate. To check results, `emulation` takes over from the queue.
"""

import ctypes
import re
import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Protocol

import torch
from torch.utils import _pytree as pytree

from codegen_diff.devices import approximation, operand_types
from codegen_diff.probing import get

# These launch no kernel. The last is how torch chooses among its attention kernels.
_NATIVE = {"empty", "empty_strided", "resize_", "set_", "record_stream", "is_pinned", "is_set_to", "_fused_sdp_choice"}
# These are the same for every device in name, but call CUDA's libraries directly.
_DIRECT = {"copy_", "convolution", "_convolution", "convolution_backward"}
# The CPU gives these other strides or types than the card does.
_LAID_OUT_APART = ("conv", "_norm", "attention", "softmax", "dropout", "_scaled_mm", "embedding_bag", "log_sigmoid")
_WIDENING = ("mm.dtype", "mm.dtype_out")
_SUMS = re.compile(r"sum|mean|norm|var|std|prod|mm\b|mv\b|dot|conv|softmax|attention|loss|avg_pool")
EXTENSION = "a CUDA extension's kernel"
_RANDOMNESS = "the GPU's random numbers"
_ROUNDING = "the order in which the GPU adds"
_INEXACT = (_ROUNDING, _RANDOMNESS)
"""Under these causes a value is one that a card might compute, though not this card."""
_SMALL = 1 << 18
_QUICK = 1 << 30
"""The CPU takes a few seconds for operators whose tensors have this many elements in all."""
_CPU, _CARD = torch.device("cpu"), torch.device("cuda", 0)

_queue: list["OperatorCall"] = []
_busy: Counter[Any] = Counter()
"""The storages that the queue reads or writes, with the number of its tensors that refer to each."""
_taints: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_launches = ctypes.c_long()
_registered: list[Any] = []
supervisors: list["Supervisor"] = []
one_at_a_time = threading.RLock()
"""Threads take turns on the card, since they share its queue and the fake mode of its shape rules."""


@dataclass(frozen=True)
class OperatorCall:
    operator: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: Any = None

    @cached_property
    def tensors(self) -> list[torch.Tensor]:
        return tensors_in((self.args, self.kwargs))

    @cached_property
    def storages(self) -> list[Any]:
        return storages_in((self.tensors, self.results))

    @property
    def named(self) -> dict[str, Any]:
        """The arguments by their names, without those that are left at their defaults."""
        parameters = self.operator._schema.arguments
        return {**{parameter.name: arg for parameter, arg in zip(parameters, self.args, strict=False)}, **self.kwargs}

    @property
    def written(self) -> list[torch.Tensor]:
        parameters, given = self.operator._schema.arguments, self.named
        return tensors_in([given.get(p.name) for p in parameters if p.alias_info and p.alias_info.is_write])

    def on(
        self, convert: Callable[[Any], Any], instead: Callable[..., Any] | None = None
    ) -> tuple[Any, dict[int, tuple[torch.Tensor, torch.Tensor]]]:
        """Return the result for converted arguments, and each converted tensor with its original."""
        pairs = {id(tensor): (convert(tensor), tensor) for tensor in self.tensors}
        args, kwargs = pytree.tree_map(
            lambda value: pairs[id(value)][0] if id(value) in pairs else convert(value), (self.args, self.kwargs)
        )
        # The dispatcher has unwrapped scalar tensors into numbers, which only another overload accepts.
        parameters = zip(self.operator._schema.arguments, args, strict=False)
        unwrapped = any(isinstance(arg, (int, float, complex)) and str(p.type) == "Tensor" for p, arg in parameters)
        if not instead and self.operator.__name__.endswith(_WIDENING):
            instead = partial(_in_the_results_type, self.operator.overloadpacket)
        with torch._C._DisableAutocast(), torch._C.DisableTorchFunction(), torch.no_grad():
            result = (instead or (self.operator.overloadpacket if unwrapped else self.operator))(*args, **kwargs)
        return result, {id(pair[0]): pair for pair in pairs.values()}


def _in_the_results_type(matmul: Any, *args: Any, **kwargs: Any) -> Any:
    """Stand in for a matmul with `out_dtype`, which the CPU lacks and for which some shape rules are wrong."""
    *operands, dtype = args
    return matmul(*(operand.to(dtype) for operand in operands), **kwargs)


class Supervisor(Protocol):
    """While results are checked, one of these takes the operators in place of the queue."""

    def dispatch(self, call: OperatorCall) -> Any:
        """Return the call's result, or `NotImplemented` to leave the call to the queue."""

    def host_reads(self, cause: str) -> None:
        """Learn that host code has read a tainted value."""


def install(launches: ctypes.c_long) -> None:
    global _launches
    _launches = launches
    _registered.append(library := torch.library.Library("aten", "IMPL"))
    dispatch = torch._disable_dynamo(_dispatch)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns that a kernel is being replaced.
        for qualified in torch._C._dispatch_get_all_op_names():
            namespace, _, full = qualified.partition("::")
            name, _, overload = full.partition(".")
            if namespace != "aten" or name in _NATIVE:
                continue
            if full in _DIRECT or torch._C._dispatch_has_kernel_for_dispatch_key(qualified, "CUDA"):
                operator = getattr(getattr(torch.ops.aten, name), overload or "default")
                if not operator.is_view:
                    library.impl(operator, partial(dispatch, operator), "CUDA", allow_override=True)


def taint(values: Any, cause: str) -> None:
    """Taint the tensors in `values`. If host code later reads one, the capture is approximate."""
    for storage in storages_in(values):
        _taints[storage] = cause


def untaint(values: Any) -> None:
    for storage in storages_in(values):
        _taints.pop(storage, None)


def why_missing(tensor: torch.Tensor) -> str | None:
    """Name the cause, if a tensor's values were never computed."""
    cause = _taints.get(tensor.untyped_storage())
    return None if cause in _INEXACT else cause


def why_inexact(tensors: list[torch.Tensor]) -> str | None:
    """Name the gravest cause why the values of `tensors` are not the card's, if there is any."""
    causes = (cause for cause in map(_taints.get, storages_in(tensors)) if cause)
    return min(causes, key=lambda cause: cause == _ROUNDING, default=None)


def queued_references(storage: Any) -> int:
    return _busy.get(storage, 0)


def is_quick_to_read(tensors: list[torch.Tensor]) -> bool:
    """Say whether little work in the queue stands between now and the values of `tensors`."""
    calls = awaited(storages_in(tensors))
    return sum(tensor.numel() for call in calls for tensor in tensors_in((call.tensors, call.results))) <= _QUICK


def missing_values() -> str | None:
    """Name something whose results the card's memory lacks, such as a kernel that was launched and not run."""
    causes = (cause for cause in _taints.values() if cause not in _INEXACT)
    return EXTENSION if native_launches() else next(causes, None)


def native_launches() -> int:
    """Count the kernels that native code has launched on the virtual card, as a CUDA extension does."""
    return _launches.value


def count_native_launch() -> None:
    """Count a kernel that is launched by some other way than the stand-in, and that no backend captures."""
    _launches.value += 1


def _dispatch(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = OperatorCall(operator, args, kwargs)
    if operand_types.are_checked(operator):
        operand_types.require_accepted(operator, call.named)
    with one_at_a_time:
        result = supervisors[-1].dispatch(call) if supervisors else NotImplemented
        return _run_or_enqueue(call) if result is NotImplemented else result


def _run_or_enqueue(call: OperatorCall) -> Any:
    operator, args = call.operator, call.args
    storages = storages_in(call.tensors)
    to_host = any(not tensor.is_cuda for tensor in call.written)
    small = sum(tensor.numel() for tensor in call.tensors) <= _SMALL
    upload = operator is torch.ops.aten.copy_.default and not getattr(args[1], "is_cuda", False)
    apart = any(part in operator.__name__ for part in _LAID_OUT_APART)
    # The CPU would accept operands from two devices. The shape rules know where the card does not.
    mixed = any(tensor.dim() and not tensor.is_cuda for tensor in call.tensors)
    if ((small and not mixed) or upload) and not apart and _busy.keys().isdisjoint(storages):
        try:
            return run_now(call)
        except (RuntimeError, IndexError):  # The CPU lacks it, or a tainted value is out of range.
            pass
    if not to_host:
        try:
            return enqueue(call)
        except needs_values():
            pass
    _drain(storages)
    return run_on_the_cpu(call)


def run_on_the_cpu(call: OperatorCall) -> Any:
    """Run a call for which the card has no other way."""
    try:
        return run_now(call)
    except NotImplementedError as error:
        raise NotImplementedError(f"A virtual GPU has no way to run {call.operator.overloadpacket}") from error


def run_now(call: OperatorCall) -> Any:
    cause = cause_of(call)
    with own_randomness(call):
        result, originals = call.on(on_host)
    _follow_resizes(originals, copy=True)

    def to_card(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
            raise NotImplementedError("A virtual GPU holds only dense tensors.")
        return originals[id(tensor)][1] if id(tensor) in originals else store(_allocate(tensor), tensor)

    result = pytree.tree_map_only(torch.Tensor, to_card, result)
    if _is_read(call, result):
        read = EXTENSION if _launches.value else cause
        if supervisors and read and read not in _INEXACT:
            supervisors[-1].host_reads(read)
        if read and (read != _ROUNDING or any(map(_is_fraction, pytree.tree_leaves(result)))):
            approximation.note_read(read)
    if cause:
        taint((result, call.written), cause)
    return result


def _is_fraction(value: Any) -> bool:
    """Detect a fraction, which a kernel may hold to its last digit. Whole numbers and decisions survive rounding."""
    if isinstance(value, torch.Tensor):
        return not value.is_cuda and value.is_floating_point() and bool(value.double().frac().any())
    return isinstance(value, float) and not value.is_integer()


def _is_read(call: OperatorCall, result: Any) -> bool:
    """Return whether the host learns anything of the operands' values."""
    if torch.Tag.dynamic_output_shape in call.operator.tags:
        masks = (tensor.dtype in (torch.bool, torch.uint8) for tensor in call.tensors[1:])
        return call.operator.overloadpacket is not torch.ops.aten.index or any(masks)
    return any(leaf is not None and not getattr(leaf, "is_cuda", False) for leaf in pytree.tree_leaves(result))


def lay_out(call: OperatorCall) -> Any:
    """Allocate a call's results as the card would, by torch's shape rules."""
    # The card's kernels take indices from the CPU, and the shape rules of some do not.
    indices = set(map(id, tensors_in(call.named.get("indices")))) if "index" in call.operator.__name__ else set()
    with _shapes_only(indices) as fake:
        try:
            shapes, originals = call.on(fake)
        except get("torch._subclasses.fake_tensor:UnsupportedOperatorException"):
            # Generated code allocates the result of a library call itself, and such overloads may have no rule.
            if isinstance(out := call.kwargs.get("out"), torch.Tensor) and out.numel():
                return out
            raise
        layouts = {id(tensor): _meta(tensor) for tensor in tensors_in(shapes) if id(tensor) not in originals}
    _follow_resizes(originals, copy=False)
    return pytree.tree_map_only(
        torch.Tensor,
        lambda t: originals[id(t)][1] if id(t) in originals else _allocate(layouts[id(t)], t.device),
        shapes,
    )


def enqueue(call: OperatorCall) -> Any:
    result = lay_out(call)
    # Queue aliases, since the caller may reshape a tensor in place, and copies of what the host may overwrite.
    args, kwargs, results = pytree.tree_map_only(
        torch.Tensor, lambda t: _view(t, t.device) if t.is_cuda else t.clone(), (call.args, call.kwargs, result)
    )
    _queue.append(OperatorCall(call.operator, args, kwargs, results))
    _busy.update(storages_in((args, kwargs, results)))
    return result


def awaited(storages: list[Any]) -> list[OperatorCall]:
    """Return, last first, the calls that an operation on `storages` must wait for, and those that they wait for."""
    wanted, calls = set(storages), []
    for call in reversed(_queue):
        if not wanted.isdisjoint(call.storages):
            wanted.update(call.storages)
            calls.append(call)
    return calls


def dequeue(calls: list[OperatorCall]) -> None:
    taken = set(map(id, calls))
    _queue[:] = [call for call in _queue if id(call) not in taken]
    _busy.clear()
    _busy.update(storage for call in _queue for storage in call.storages)


def take_queue() -> list[OperatorCall]:
    dequeue(calls := list(_queue))
    return calls


def _drain(storages: list[Any]) -> None:
    dequeue(calls := awaited(storages))
    while calls:
        call = calls.pop()
        cause = cause_of(call)
        try:
            with own_randomness(call):
                values, _ = call.on(on_host)
            for result, value in zip(pytree.tree_leaves(call.results), pytree.tree_leaves(values), strict=True):
                if isinstance(result, torch.Tensor) and value is not None and result.numel() == value.numel():
                    store(result, value.reshape(result.shape))
        except (RuntimeError, IndexError):
            cause = str(call.operator.overloadpacket) if cause in (None, _ROUNDING) else cause
        if cause:
            taint((call.results, call.written), cause)


def cause_of(call: OperatorCall) -> str | None:
    """Return why the results of a call are not the card's, if they are not."""
    if torch.Tag.nondeterministic_seeded in call.operator.tags and "attention" not in call.operator.__name__:
        return _RANDOMNESS
    adds = _SUMS.search(call.operator.__name__) and any(tensor.is_floating_point() for tensor in call.tensors)
    return why_inexact(call.tensors) or (_ROUNDING if adds else None)


@contextmanager
def own_randomness(call: OperatorCall) -> Iterator[None]:
    """Draw random numbers from the card's seed. It has a generator of its own, so the host's must not advance."""
    if torch.Tag.nondeterministic_seeded not in call.operator.tags:
        yield
        return
    given, state = call.named.get("generator"), torch.get_rng_state()
    card = given if given is not None and given.device.type == "cuda" else torch.cuda.default_generators[0]
    torch.default_generator.manual_seed((card.initial_seed() + card.get_offset() + 1) % 2**63)
    card.set_offset(card.get_offset() + 4)
    try:
        yield
    finally:
        torch.set_rng_state(state)


@contextmanager
def _shapes_only(uploaded: set[int]) -> Iterator[Callable[[Any], Any]]:
    """Yield the function that turns an argument into a fake one. Those with an id in `uploaded` move to the card."""
    mode, fake_tensor = _fake_mode(), get("torch._subclasses.fake_tensor:FakeTensor")

    def fake(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        with get("torch.utils._mode_utils:no_dispatch")():
            return fake_tensor(mode, _meta(value), _CARD if id(value) in uploaded else value.device)

    # The compiler's own modes may be on, or Python's dispatch off, as when it folds constants.
    with get("torch.utils._python_dispatch:_disable_current_modes")(), torch._C._PreserveDispatchKeyGuard():
        for key in (torch._C.DispatchKey.Python, torch._C.DispatchKey.PythonTLSSnapshot):
            torch._C._dispatch_tls_set_dispatch_key_excluded(key, False)
        with mode:
            yield fake


@cache
def _fake_mode() -> Any:
    return get("torch._subclasses.fake_tensor:FakeTensorMode")(allow_fallback_kernels=False)


@cache
def needs_values() -> tuple[type[Exception], ...]:
    names = ("DataDependentOutputException", "DynamicOutputShapeException", "UnsupportedOperatorException")
    return (NotImplementedError, *(get(f"torch._subclasses.fake_tensor:{name}") for name in names))


def tensors_in(values: Any) -> list[torch.Tensor]:
    """Flatten by hand, which is several times faster than `pytree` on the lists and dicts of an operator's call."""
    if isinstance(values, torch.Tensor):
        return [values]
    items = values.values() if isinstance(values, dict) else values if isinstance(values, (tuple, list)) else ()
    return [tensor for item in items for tensor in tensors_in(item)]


def storages_in(values: Any) -> list[Any]:
    return [tensor.untyped_storage() for tensor in tensors_in(values) if tensor.is_cuda]


def _meta(tensor: torch.Tensor) -> torch.Tensor:
    with get("torch.utils._mode_utils:no_dispatch")():
        return _allocate(tensor, "meta")


def _allocate(like: torch.Tensor, device: Any = "cuda") -> torch.Tensor:
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=device)


def store(tensor: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    target = on_host(tensor)
    if target.data_ptr() != value.data_ptr():
        target.copy_(value)
    return tensor


def _follow_resizes(originals: dict[int, tuple[torch.Tensor, torch.Tensor]], copy: bool) -> None:
    """Resize each original whose converted tensor was resized, as an operator may do to its `out` arguments."""
    for converted, tensor in originals.values():
        if converted.shape != tensor.shape:
            tensor.resize_(converted.shape).as_strided_(converted.shape, converted.stride())
            if copy:
                store(tensor, converted)


def on_host(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _view(value, _CPU) if value.is_cuda else value
    if isinstance(value, torch.Generator):
        return None
    return _CPU if isinstance(value, torch.device) else value


def _view(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return the same bytes as a tensor on `device`."""
    storage = tensor.untyped_storage()
    if not storage.nbytes():
        return _allocate(tensor, device)
    if device == _CPU:
        storage = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), _CPU, storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device=device)
    view.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(view, tensor.is_conj())
    torch._C._set_neg(view, tensor.is_neg())
    return view
