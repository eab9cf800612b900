"""Tie each input of generated code to its source: an argument, a parameter, or an output of an earlier graph.

Generated code does not say this. Dynamo numbers inputs by first use, so `a - b` and `b - a` give one text. Tensors
are recognised by their memory when the code is called, and none is kept alive.
"""

import hashlib
import re
import weakref
from collections.abc import Iterable, Iterator
from ctypes import c_char
from itertools import count
from types import FrameType
from typing import Any

import torch

from codegen_diff.devices import approximation
from codegen_diff.harness import paths
from codegen_diff.harness.paths import Path
from codegen_diff.harness.subject import Program
from codegen_diff.records.captures import Binding, NamedTensor

UNKNOWN = Binding("other", "unknown")
# These are numbered by first use, as the inputs are.
_DYNAMO_TEMPORARY = re.compile(r"(?:tmp|graph_out)_\d+")


class TensorMap:
    """Holds bindings by a tensor's memory and layout, which stay when it is detached or saved for backward."""

    def __init__(self) -> None:
        self._storages: weakref.WeakKeyDictionary[Any, dict[Any, Binding]] = weakref.WeakKeyDictionary()
        self._arrays: dict[int, tuple[weakref.ref[Any], Binding]] = {}

    def get(self, value: Any) -> Binding | None:
        if not isinstance(value, torch.Tensor):
            return self._array(value.ctypes.data)
        if (place := _place(value)) is None:
            return None
        found = self._storages.get(place[0], {}).get(place[1])
        # Dynamo wraps a NumPy array in a new tensor for each call.
        return found or (self._array(value.data_ptr()) if self._arrays and type(value) is torch.Tensor else None)

    def set(self, value: Any, binding: Binding) -> None:
        if not isinstance(value, torch.Tensor):
            self._arrays[value.ctypes.data] = weakref.ref(value), binding
        elif place := _place(value):
            self._storages.setdefault(place[0], {})[place[1]] = binding

    def owner(self, value: torch.Tensor) -> Binding | None:
        """Find the tensor itself, or else the first with which it shares its memory."""
        place = _place(value)
        return self.get(value) or next(iter(self._storages.get(place[0], {}).values() if place else ()), None)

    def _array(self, address: int) -> Binding | None:
        array, binding = self._arrays.get(address, (lambda: None, None))
        return binding if array() is not None else None


class InputTracker:
    def __init__(self) -> None:
        self._tensors: dict[str, NamedTensor] = {}
        self._results: dict[tuple[NamedTensor, Binding], None] = {}
        self._named = TensorMap()
        self._outputs = TensorMap()
        self._temporaries = TensorMap()
        self._numbers = count()
        self._searched: set[Any] = set()

    @property
    def tensors(self) -> list[NamedTensor]:
        return list(self._tensors.values())

    @property
    def results(self) -> list[tuple[NamedTensor, Binding]]:
        return list(self._results)

    def name_program(self, program: Program) -> None:
        self._name(_held(program))

    def name_stored(self, program: Program) -> None:
        """Count as results the outputs that the program has stored in its objects, such as a cache's new entries."""
        for path, value in _held(program):
            if not self._named.get(value) and (binding := self._outputs.get(value)):
                self._results[_described(path, value), binding] = None

    def name_result(self, result: Any) -> None:
        for path, value in paths.tensors(result, Path("result", "result"), layers=False):
            if binding := self.find(value) or (isinstance(value, torch.Tensor) and self._temporaries.owner(value)):
                # Callers take results by position, whatever their types.
                self._results[_described(Path(path.text, path.text), value), binding] = None

    def name_outputs(self, graph: str, outputs: Iterable[Any]) -> None:
        for position, value in enumerate(outputs):
            if isinstance(value, torch.Tensor):
                self._outputs.set(value, Binding("output", graph, position))

    def find(self, value: Any) -> Binding | None:
        return self._named.get(value) or self._outputs.get(value)

    def find_saved(self, value: torch.Tensor) -> Binding | None:
        """Find an input of a backward graph. It is given what its forward graph returned, parameters included."""
        return self._outputs.get(value) or self._named.get(value)

    def find_memory(self, value: torch.Tensor) -> Binding:
        """Find a tensor by its memory, since a kernel gets only an address. Number unnamed memory as it appears."""
        if not (binding := self._named.owner(value) or self._outputs.owner(value) or self._temporaries.owner(value)):
            self._temporaries.set(value, binding := Binding("other", f"temporary {next(self._numbers)}"))
        return binding

    def search(self, frame: FrameType, scope: str, wanted: list[torch.Tensor]) -> None:
        """Name the variables of the frame that holds `wanted`: globals, and what eager code has made."""
        for found in self._searches(frame, scope):
            if all(map(self.find, wanted)):
                return
            self._name(found)

    def _searches(self, frame: FrameType, scope: str) -> Iterator[Iterable[tuple[Path, Any]]]:
        """Yield the tensors of each search in turn, the cheapest search first."""
        code = frame.f_code
        if code not in self._searched:
            self._searched.add(code)
            yield _globals(frame)
        for layers in (False, True):
            yield [
                (Path(f"{path.text} before {scope}", f"{path.pattern} before {scope}"), value)
                for name, local in frame.f_locals.items()
                if not _DYNAMO_TEMPORARY.fullmatch(name)
                for path, value in paths.tensors(local, Path(name, "*"), layers=layers)
            ]

    def _name(self, found: Iterable[tuple[Path, Any]]) -> None:
        for path, value in found:
            if not self.find(value):
                self._tensors.setdefault(path.text, _described(path, value))
                self._named.set(value, Binding("tensor", path.text))


def scalar(value: Any) -> Binding:
    """Bind a number that the code takes as an input by its value, as a static graph would show it."""
    return Binding("other", repr(value))


def digest(tensor: torch.Tensor) -> str:
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction(), approximation.unobserved():
        if tensor.is_meta:
            return "none"
        plain = tensor.detach()
        plain = plain.int_repr() if plain.is_quantized else plain.to_dense()
        plain = plain.cpu().resolve_conj().resolve_neg().contiguous()
        memory = (c_char * plain.nbytes).from_address(plain.data_ptr())
        return hashlib.sha256(memory).hexdigest()[:12]


def _held(program: Program) -> Iterator[tuple[Path, Any]]:
    for args in program.calls:
        yield from paths.tensors(args, Path("args", "args"))
    yield from paths.tensors(program.kwargs, Path("kwargs", "kwargs"))
    yield from paths.tensors(program.callable, Path("self", "self"))


def _globals(frame: FrameType) -> Iterator[tuple[Path, Any]]:
    """Yield the global tensors. Dynamo reaches an inlined function's through a name such as `__import_lib_dot_ops`."""
    used = frame.f_code.co_names
    for name, value in list(frame.f_globals.items()):
        shown = name.removeprefix("__import_").replace("_dot_", ".")
        if not shown.startswith("__") and shown.partition(".")[0] != "torch":
            entered = {*used, shown.rpartition(".")[2]} if name in used else ()
            yield from paths.tensors(value, Path(shown, shown), names=entered)


def _described(path: Path, value: Any) -> NamedTensor:
    with torch._C.DisableTorchFunction():
        unshaped = "lazy" if torch.nn.parameter.is_lazy(value) else "nested" * getattr(value, "is_nested", False)
        shape = unshaped or list(value.shape)
        return NamedTensor(path.text, path.pattern, f"{str(value.dtype).removeprefix('torch.')}{shape}")


def _place(tensor: torch.Tensor) -> tuple[Any, Any] | None:
    """Return a tensor's storage and layout, or None if it has no memory of its own, as when it is sparse."""
    try:
        with torch._C.DisableTorchFunction():
            layout = tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), tensor.dtype
            return tensor.untyped_storage(), layout
    except RuntimeError:
        return None
