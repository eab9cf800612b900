"""Run a case on a virtual card with real values, for as long as its budget lasts.

Once an emulator has to give up, the card goes back to queueing its operators, and the run goes on without values. Each
launch then still has the bounds of its first and last block checked.
"""

import ctypes
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch

from codegen_diff.devices import stream
from codegen_diff.devices.budget import TOO_LARGE, CannotEmulateError, WorkBudget
from codegen_diff.devices.emulation import operators
from codegen_diff.devices.emulation.rounding import Perturbation
from codegen_diff.devices.interpreter.launch import InterpretedKernel
from codegen_diff.devices.interpreter.memory import POISON, KernelFaultError
from codegen_diff.probing import get

_WORK = 4_000_000_000
_ALLOCATED_BYTES = 512 << 20
_LARGEST_TENSOR = _ALLOCATED_BYTES // 4
"""A run copies an input twice and makes something of it, so one of this size would only waste the budget."""
_WORK_ON_BOUNDS = 1_000_000_000
_WORK_ON_THE_BOUNDS_OF_A_LAUNCH = 50_000_000
_INTEGER_POISON = 0x55
_COPIES = ("aten.clone", "aten.copy_")


class ValuesMissing(BaseException):
    """Ends a run whose host code reads a value that was not computed. No `except Exception` of the case catches it."""


class Emulator:
    def __init__(self, poisoning: bool) -> None:
        self.unchecked: str | None = None
        """The reason why the values are not the card's, from some point on."""
        self.fault: str | None = None
        self.poisoned_load: str | None = None
        self.error: Exception | None = None
        """An exception that the generated code would raise on any card."""
        self.launches = 0
        self.draws = 0
        """It counts the operators that drew random numbers, which the generator's state hides if it is reset."""
        self.dtypes: set[torch.dtype] = set()
        """The types of the operators' results."""
        self.perturbation: Perturbation | None = None
        self.writers: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        """The kernel or operator that last wrote to each storage."""
        self.launching = True
        self._poisoning = poisoning
        self._work, self._bytes, self._bounds = (
            WorkBudget(_WORK),
            WorkBudget(_ALLOCATED_BYTES),
            WorkBudget(_WORK_ON_BOUNDS),
        )
        self._undefined: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        self._checked: set[Any] = set()

    def give_up(self, reason: str) -> None:
        self.unchecked = self.unchecked or reason

    def has_values(self) -> bool:
        if stream.native_launches():
            self.give_up("it launches a CUDA extension's kernel")
        return not self.unchecked

    def host_reads(self, cause: str) -> None:
        self.give_up(f"it needs the results of {cause}")
        raise ValuesMissing

    def fresh(self, tensor: torch.Tensor) -> torch.Tensor:
        """Poison a new tensor, so that a read of what nothing has written shows in the results."""
        with torch._C.DisableTorchFunction():
            storage, dtype = tensor.untyped_storage(), tensor.dtype
        if storage.nbytes() and not self.unchecked:
            with self._giving_up():
                self._bytes.spend(storage.nbytes())
                if storage.nbytes() >= _LARGEST_TENSOR:
                    raise CannotEmulateError(TOO_LARGE)
                inexact = dtype.is_floating_point or dtype.is_complex
                poison = POISON if inexact else 1 if dtype == torch.bool else _INTEGER_POISON
                ctypes.memset(storage.data_ptr(), poison if self._poisoning else 0, storage.nbytes())
        return tensor

    def dispatch(self, call: stream.OperatorCall) -> Any:
        if not self.has_values():
            return NotImplemented
        if not (direct := operators.is_direct(call)):
            with suppress(*stream.needs_values()):
                return self._through_the_queue(call)
        self._settle(call.tensors)
        with self._giving_up():
            self._work.spend(operators.work(call))
        if self.unchecked:
            return NotImplemented
        try:
            result = stream.run_now(call)
        except RuntimeError:
            if not direct:
                raise
            return self._through_the_queue(call)  # The CPU may lack the operator for these types.
        self._computed(call, result)
        return result

    def launch(self, kernel: InterpretedKernel, grid: tuple[int, ...], given: Sequence[Any]) -> bool:
        """Run a kernel, or else check its bounds. Return whether its results are in memory."""
        self.launches += 1
        try:
            arguments = kernel.arguments(given)
            self._settle(list(arguments.values()))
            with self._giving_up():
                if self.has_values():
                    self._interpret(kernel, grid, arguments)
                    return True
            self._check_bounds(kernel, grid, arguments)
        except KernelFaultError as fault:
            self.faulted(kernel.describe(str(fault), fault.instruction))
        return False

    def faulted(self, description: str) -> None:
        self.fault = self.fault or description
        self.give_up("it launches a kernel that has a fault")

    def _interpret(self, kernel: InterpretedKernel, grid: tuple[int, ...], arguments: dict[str, Any]) -> None:
        memory = kernel.run(grid, arguments, _bytes_of, self._work)
        for name in memory.written:
            self.writers[arguments[name].untyped_storage()] = f"the kernel {kernel.name}"
        if memory.poisoned_load and not self.poisoned_load:
            self.poisoned_load = kernel.describe("reads memory that nothing has written", memory.poisoned_load)

    def _check_bounds(self, kernel: InterpretedKernel, grid: tuple[int, ...], arguments: dict[str, Any]) -> None:
        extents = tuple(_extent(value) if isinstance(value, torch.Tensor) else value for value in arguments.values())
        if self.fault or not self._bounds.left or (kernel, grid, extents) in self._checked:
            return
        self._checked.add((kernel, grid, extents))
        share = WorkBudget(granted := min(self._bounds.left, _WORK_ON_THE_BOUNDS_OF_A_LAUNCH))
        with suppress(CannotEmulateError):
            kernel.check_bounds(grid, arguments, share)
        # Making the kernel's IR is work too.
        self._bounds.left = max(0, self._bounds.left - (granted - share.left) - _WORK_ON_THE_BOUNDS_OF_A_LAUNCH // 5)

    def _through_the_queue(self, call: stream.OperatorCall) -> Any:
        """Compute a call whose results are laid out as the card would lay them out."""
        result = stream.enqueue(call)
        self._settle((call.tensors, result))
        return result

    def _settle(self, values: Any) -> None:
        """Compute the queued operators that these tensors wait for, if the budget covers all of them."""
        if self.unchecked:
            return
        storages = stream.storages_in(values)
        calls = stream.awaited(storages)
        with self._giving_up():
            if cause := next(filter(None, map(self._undefined.get, storages)), None):
                raise CannotEmulateError(f"it uses a result that `{cause}` gives only on a GPU")
            self._work.spend(sum(map(operators.work, calls)))
            # What was queued before the emulator began has taken no memory yet.
            self._bytes.require(sum(each.nbytes() for each in {each for call in calls[1:] for each in call.storages}))
            for call in reversed(calls):
                undefined = operators.compute(call, self.perturbation)
                stream.dequeue([call])
                self._undefined.update(dict.fromkeys(stream.storages_in(undefined), operators.name_of(call)))
                self._computed(call, call.results)

    def _computed(self, call: stream.OperatorCall, results: Any) -> None:
        written = [tensor for tensor in stream.tensors_in((results, call.written)) if tensor.is_cuda]
        self.dtypes.update(tensor.dtype for tensor in written)
        name = operators.name_of(call)
        self.draws += torch.Tag.nondeterministic_seeded in call.operator.tags and "attention" not in name
        if writer := self.writers.get(call.tensors[-1].untyped_storage()) if name in _COPIES else f"`{name}`":
            self.writers.update(dict.fromkeys(stream.storages_in(written), writer))
        if self.perturbation:
            with _plainly():
                self.perturbation.of_results(call, [*{each.data_ptr(): each for each in written}.values()])

    @contextmanager
    def _giving_up(self) -> Iterator[None]:
        try:
            yield
        except CannotEmulateError as error:
            self.give_up(str(error))


_emulators: list[Emulator] = []


@contextmanager
def emulating(poisoning: bool = True) -> Iterator[Emulator]:
    """Yield an emulator. The block ends early if the case reads a value that the emulator has not computed."""
    emulator = Emulator(poisoning)
    if missing := stream.missing_values():
        emulator.give_up(f"it needs the results of {missing}, which ran as its file was imported")
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns that a kernel is being replaced.
        for operator in (torch.ops.aten.empty.memory_format, torch.ops.aten.empty_strided.default):
            allocate = torch._disable_dynamo(partial(_allocate, torch.library.get_kernel(operator, "CUDA")))
            library.impl(operator, allocate, "CUDA", with_keyset=True, allow_override=True)
    try:
        with supervising(emulator), suppress(ValuesMissing):
            yield emulator
        emulator.has_values()
    finally:
        library._destroy()


@contextmanager
def supervising(emulator: Emulator) -> Iterator[None]:
    """Give the card's operators and launches to `emulator` within the block."""
    _emulators.append(emulator)
    stream.supervisors.append(emulator)
    try:
        yield
    finally:
        stream.supervisors.pop()
        _emulators.pop()


def current() -> Emulator:
    return _emulators[-1]


@contextmanager
def not_launching() -> Iterator[None]:
    """Drop the launches within the block. An autotuner makes them for their time, and a compiler on random data."""
    before = [emulator.launching for emulator in _emulators]
    for emulator in _emulators:
        emulator.launching = False
    try:
        yield
    finally:
        for emulator, launching in zip(_emulators, before, strict=True):
            emulator.launching = launching


def launch(kernel: InterpretedKernel, grid: tuple[int, ...], given: Sequence[Any], largest: tuple[int, ...]) -> bool:
    """Give a launch to the emulator. Return False if the kernel's results are missing from memory."""
    emulator, grid = current(), tuple(map(int, grid))
    if not emulator.launching or min(grid) <= 0:
        return True
    if any(size > most for size, most in zip(grid, largest, strict=True)):
        emulator.faulted(f"The kernel {kernel.name} is launched with the grid {grid}, and the card allows {largest}.")
        return False
    with stream.one_at_a_time, _plainly():
        return emulator.launch(kernel, grid, given)


def _allocate(original: Any, keys: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
    return current().fresh(original.call_boxed(keys, *args, **kwargs))


@contextmanager
def _plainly() -> Iterator[None]:
    """Hide the operators within the block from the case's modes, its autocast and its autograd."""
    modes = get("torch.utils._python_dispatch:_disable_current_modes")
    with modes(), torch._C.DisableTorchFunction(), torch._C._DisableAutocast(), torch.no_grad():
        yield


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    storage = tensor.untyped_storage()
    host = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), torch.device("cpu"), storage.nbytes())
    return torch.empty(0, dtype=torch.uint8).set_(host)


def _extent(tensor: torch.Tensor) -> tuple[int, int]:
    return tensor.storage_offset(), tensor.untyped_storage().nbytes()
