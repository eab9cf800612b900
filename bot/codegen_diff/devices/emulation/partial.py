"""Compute those values of a virtual card that are cheap, and keep track of which others are unknown.

An existing test may be of any size, and must still run to its end. So nothing waits in the card's queue: an operator or
a kernel either runs at once, or only has its results laid out and tainted.
"""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any, Protocol

import torch
from torch.utils import _pytree as pytree

from codegen_diff.devices import approximation, stream
from codegen_diff.devices.budget import TOO_LARGE, CannotEmulateError
from codegen_diff.devices.emulation import operators
from codegen_diff.devices.emulation.emulator import Emulator
from codegen_diff.devices.emulation.layouts import Layouts
from codegen_diff.devices.interpreter.launch import InterpretedKernel
from codegen_diff.devices.interpreter.memory import KernelFaultError

_TOO_LARGE = "work that is too large to run without a GPU"
_FEW_ELEMENTS = 1 << 16
_MOST_ELEMENTS = 1 << 24
_MOST_WORK_OF_A_CALL = 500_000_000
_SMALL_CALLS = 5000
"""After this many small operators, only those on integers are still computed. They decide sizes and offsets."""
_OUT_OF_RANGE = re.compile(r"out of (range|bounds)")
_aten = torch.ops.aten
_PLACEHOLDERS = {_aten._local_scalar_dense.default: 0, _aten.equal.default: True}
_SELECTING = (_aten.index, _aten.masked_select)
_OVERWRITING = (_aten.copy_.default, _aten.fill_.Scalar, _aten.zero_.default)


class HostCode(Protocol):
    """This stands for the code that reads the card's values."""

    def why_unknown(self, value: object) -> str | None:
        """Return the reason, if a number or a tensor on the CPU is unknown."""

    def copied(self, tensor: torch.Tensor, reason: str) -> None:
        """Learn that a tensor on the CPU was given unknown values."""

    def read(self, reason: str) -> None:
        """Learn that a number, or the size of a result, is a placeholder for an unknown one."""

    def reading(self, tensors: list[torch.Tensor]) -> AbstractContextManager[None]:
        """Surround a read of values that were computed."""


class PartialEmulator(Emulator):
    """The reason why a value is unknown names what it depends on, such as `the Triton kernel add`."""

    def __init__(self, host: HostCode) -> None:
        super().__init__(poisoning=False)
        self.floats_unknown: str | None = None
        """The reason why no tensor of several floats is computed any longer. A single one may be a constant."""
        self._host = host
        self._small_calls = 0
        self._layouts = Layouts()

    def take_over_the_queue(self) -> None:
        for call in stream.take_queue():
            self._compute(call, self.why_unknown(call.tensors))

    def why_unknown(self, tensors: list[torch.Tensor]) -> str | None:
        if stream.native_launches():
            self.forget_floats(stream.EXTENSION)
        for tensor in tensors:
            if not tensor.is_cuda:
                reason = self._host.why_unknown(tensor)
            else:
                reason = stream.why_missing(tensor) or (self.floats_unknown if _holds_floats(tensor) else None)
            if reason:
                return reason
        return None

    def forget_floats(self, reason: str) -> None:
        self.floats_unknown = self.floats_unknown or reason

    def give_up(self, reason: str) -> None:
        self.forget_floats(f"code that was not interpreted, since {reason}")

    def faulted(self, description: str) -> None:
        self.fault = self.fault or description

    def host_reads(self, cause: str) -> None:
        """`dispatch` sees every read itself."""

    def fresh(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor

    def dispatch(self, call: stream.OperatorCall) -> Any:
        overwritten = _overwritten(call)
        reason = self.why_unknown(call.tensors[len(overwritten) :])
        if call.operator in _PLACEHOLDERS or any(not tensor.is_cuda for tensor in call.written):
            return self._read(call, reason)
        if not reason:
            stream.untaint(overwritten)
        if not reason and operators.is_direct(call) and self._is_cheap(call):
            with suppress(RuntimeError):  # The CPU may lack the operator for these types.
                return stream.run_now(call)
        try:
            results = self._layouts.lay_out(call)
        except stream.needs_values():
            return self._read(call, reason)
        self._compute(replace(call, results=results), reason)
        return results

    def launch(self, kernel: InterpretedKernel, grid: tuple[int, ...], given: Sequence[Any]) -> bool:
        self.launches += 1
        arguments = kernel.arguments(given)
        tensors = stream.tensors_in(list(arguments.values()))
        reason = self.why_unknown(tensors) or next(filter(None, map(self._host.why_unknown, given)), None)
        reason = reason or (_TOO_LARGE if _elements(tensors) > _MOST_ELEMENTS else None)
        try:
            if not reason:
                reason = self._interpreted(kernel, grid, arguments)
            if reason:
                self._check_bounds(kernel, grid, arguments)
        except KernelFaultError as fault:
            self.faulted(kernel.describe(str(fault), fault.instruction))
            reason = "a kernel that has a fault"
        if cause := reason or stream.why_inexact(tensors):
            stream.taint(kernel.may_write(arguments), cause)
        return True

    def _interpreted(self, kernel: InterpretedKernel, grid: tuple[int, ...], arguments: dict[str, Any]) -> str | None:
        try:
            self._interpret(kernel, grid, arguments)
        except CannotEmulateError as error:
            return _TOO_LARGE if str(error) == TOO_LARGE else "a kernel that cannot be interpreted"
        return None

    def _compute(self, call: stream.OperatorCall, reason: str | None) -> None:
        """Fill in the results of a call, or else taint them."""
        reason = reason or self.why_unknown(stream.tensors_in(call.results))
        if not reason and not self._is_cheap(call):
            reason = _TOO_LARGE
        undefined = []
        if not reason:
            try:
                undefined = operators.compute(call, None)
            except CannotEmulateError as error:
                reason = f"`{operators.name_of(call)}`, which does not run on the CPU"
                said = str(error.__cause__).strip().partition("\n")[0]
                if "assert" in call.operator.__name__ or _OUT_OF_RANGE.search(said):
                    self.faulted(f"`{operators.name_of(call)}` would fail an assertion on the card: {said[:200]}")
        if cause := reason or stream.cause_of(call):
            stream.taint((call.results, call.written), cause)
        if undefined:
            stream.taint(undefined, f"a result that `{operators.name_of(call)}` gives only on a GPU")

    def _is_cheap(self, call: stream.OperatorCall) -> bool:
        """Decide whether to compute a call, and if so count its work."""
        tensors = [*call.tensors, *stream.tensors_in(call.results)]
        if _elements(tensors) <= _FEW_ELEMENTS:
            self._small_calls += 1
            return self._small_calls <= _SMALL_CALLS or not any(map(_holds_floats, tensors))
        work = operators.work(call)
        if _elements(tensors) > _MOST_ELEMENTS or work > min(_MOST_WORK_OF_A_CALL, self._work.left):
            return False
        self._work.spend(work)
        return True

    def _read(self, call: stream.OperatorCall, reason: str | None) -> Any:
        """Run a call that tells the host something of its operands' values: a copy, a number or a size."""
        if call.operator is _aten.equal.default and call.args[0].shape != call.args[1].shape:
            return False
        if not reason:
            with self._host.reading(call.tensors):
                return stream.run_on_the_cpu(call)
        if call.operator in _PLACEHOLDERS:
            self._host.read(reason)
            return _PLACEHOLDERS[call.operator]
        if call.operator is _aten.copy_.default:
            self._host.copied(call.args[0].zero_(), reason)
            return call.args[0]
        selectors = call.tensors[1:] if call.operator.overloadpacket in _SELECTING else call.tensors
        if torch.Tag.dynamic_output_shape in call.operator.tags and self.why_unknown(selectors):
            self._host.read(reason)
        written = set(map(id, call.written))

        def tamed(tensor: torch.Tensor) -> torch.Tensor:
            """Zeros are valid as indices and as counts, which whatever an unknown tensor holds may not be."""
            is_kept = id(tensor) in written or not self.why_unknown([tensor])
            return tensor if is_kept else _zeros(tensor)

        args, kwargs = pytree.tree_map_only(torch.Tensor, tamed, (call.args, call.kwargs))
        with approximation.unobserved():
            result = stream.run_on_the_cpu(stream.OperatorCall(call.operator, args, kwargs))
        stream.taint((result, call.written), reason)
        return result


def _holds_floats(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.numel() > 1)


def _elements(tensors: list[torch.Tensor]) -> int:
    return max((tensor.numel() for tensor in tensors), default=0)


def _zeros(like: torch.Tensor) -> torch.Tensor:
    return torch.zeros((), dtype=like.dtype, device="cpu").expand(like.shape)


def _overwritten(call: stream.OperatorCall) -> list[torch.Tensor]:
    """Return the first operand, if the call fills all of its storage without reading it."""
    first = call.args[0] if call.operator in _OVERWRITING else None
    if first is None or not (first.is_cuda and first.is_contiguous()):
        return []
    return [first] if first.nbytes == first.untyped_storage().nbytes() else []
