"""Record what each of Inductor's graphs is called with, and the constants that it keeps."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from codegen_diff.harness.inputs import UNKNOWN, InputTracker, digest, scalar
from codegen_diff.probing import Hook, find, get
from codegen_diff.records.captures import Binding

# A virtual card would have to compute a model's weights only to have them read.
_LARGEST_DIGESTED_WEIGHT = 1 << 20


@dataclass(frozen=True)
class _Graph:
    name: str
    backward: bool
    inputs: dict[int, str]
    """The names of its inputs by their positions, without the sizes of tensors."""
    constants: dict[str, Binding]
    calls: list[dict[str, Binding]]


class CallRecorder:
    def __init__(self, tracker: InputTracker) -> None:
        self._tracker = tracker
        self.latest: _Graph | None = None
        self._graphs = get("torch.utils.weak:WeakIdKeyDictionary")()

    def hooks(self) -> Iterator[Hook]:
        yield find("torch._inductor.compile_fx:fx_codegen_and_compile"), self._compile
        yield find("torch._inductor.output_code:CompiledFxGraph.__call__"), self._call

    def watch(self, lowering: Any, name: str) -> tuple[list[dict[str, Binding]], dict[str, str]]:
        """Return a list that grows with the graph's calls, and the digests of its constants."""
        constants = {name: found for name, value in lowering.constants.items() if (found := self._tracker.find(value))}
        digests = {
            name: digest(value)
            for name, value in lowering.constants.items()
            if name not in constants or value.numel() <= _LARGEST_DIGESTED_WEIGHT
        }
        # An exported model is never called here, and its code says which argument each input is.
        calls = [constants] if lowering.aot_mode else []
        self.latest = _Graph(name, lowering.is_backward, _inputs(lowering), constants, calls)
        return calls, digests

    def _compile(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self.latest = None
        compiled = original(*args, **kwargs)
        if self.latest:
            self._graphs[compiled] = self.latest
        return compiled

    def _call(self, original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
        graph = self._graphs.get(compiled)
        if graph is None:
            return original(compiled, inputs)
        call = graph.constants | self._bind(graph, {name: inputs[at] for at, name in graph.inputs.items()})
        if call not in graph.calls:
            graph.calls.append(call)
        outputs = original(compiled, inputs)
        if not graph.backward and isinstance(outputs, (list, tuple)):
            self._tracker.name_outputs(graph.name, outputs)
        return outputs

    def _bind(self, graph: _Graph, values: dict[str, Any]) -> dict[str, Binding]:
        tensors = {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}
        if graph.backward:
            return {
                name: Binding("other", f"gradient {name.removeprefix('tangents_')}")
                if name.startswith("tangents_")
                else self._tracker.find_saved(value) or UNKNOWN
                for name, value in tensors.items()
            }
        numbers = {name: value for name, value in values.items() if isinstance(value, (int, float))}
        unknown = {name: value for name, value in tensors.items() if not self._tracker.find(value)}
        numbers |= {name: value.item() for name, value in unknown.items() if _is_wrapped_number(value)}
        if (wanted := [value for name, value in unknown.items() if name not in numbers]) and (frame := _caller()):
            self._tracker.search(frame, graph.name, wanted)
        found = {name: self._tracker.find(value) or UNKNOWN for name, value in tensors.items()}
        return found | {name: scalar(value) for name, value in numbers.items()}


def _inputs(lowering: Any) -> dict[int, str]:
    """Name the graph's inputs by position. Leave out sizes, which the wrapper's assertions tie to their tensors."""
    free_symbols = get("torch.fx.experimental.symbolic_shapes:free_symbols")
    nodes = lowering.module.graph.find_nodes(op="placeholder")
    values = [node.meta.get("val") for node in nodes]
    sizes = {symbol for value in values if isinstance(value, torch.Tensor) for symbol in free_symbols(value)}
    return {
        position: str(node.target)
        for position, (node, value) in enumerate(zip(nodes, values, strict=True))
        if not (isinstance(value, torch.SymInt) and set(free_symbols(value)) <= sizes)
    }


def _is_wrapped_number(tensor: torch.Tensor) -> bool:
    """Return whether this may be a Python float, which Dynamo passes as a tensor unless it has made it a constant."""
    return type(tensor) is torch.Tensor and tensor.dim() == 0 and tensor.is_cpu and tensor.dtype == torch.float64


def _caller() -> Any:
    """Return the frame of the user's function, as Dynamo has rewritten it to call a graph."""
    frame = inspect.currentframe()
    while frame and not any(name.startswith("__compiled_fn") for name in frame.f_code.co_names):
        frame = frame.f_back
    return frame
