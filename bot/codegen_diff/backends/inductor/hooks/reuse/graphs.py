"""Store what Inductor made of a graph, and give it back with the source lines of the graph that now asks for it."""

import copy
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import stopping
from codegen_diff.backends.inductor.hooks.reuse import key
from codegen_diff.devices import approximation
from codegen_diff.harness.inputs import InputTracker
from codegen_diff.harness.places import Places
from codegen_diff.records.captures import PatternMatch
from codegen_diff.records.origins import Location, Origin
from codegen_diff.store import Store, digest

_Stack = tuple[Location, ...]


class StoredGraphs:
    def __init__(self, places: Places, inputs: InputTracker, stack_of: Callable[[Any], _Stack]) -> None:
        assert places.job.graphs
        folder, self._context = places.job.graphs
        self._store, self._places, self._inputs, self._stack_of = Store(Path(folder)), places, inputs, stack_of

    def entry(self, module: torch.fx.GraphModule, args: Any, kwargs: Any, number: int) -> "StoredGraph | None":
        """Return the place in the store of the case's graph of that number, unless it has to be generated afresh."""
        try:
            own = key.of(module, args, kwargs, self._inputs, self._places.scrub)
        except Exception:  # Whatever the cause, generating the code is right.
            return None
        # Where the nodes were written does not count, but which of them were written in one place does.
        stacks: dict[_Stack, int] = {(): 0}
        shared = [stacks.setdefault(self._stack_of(node), len(stacks)) for node in module.graph.nodes]
        name = digest(repr([self._context, own, number, shared]).encode())
        return StoredGraph(self._store, name, module, stacks, approximation.reasons())


@dataclass(frozen=True)
class StoredGraph:
    store: Store
    name: str
    module: torch.fx.GraphModule
    stacks: dict[_Stack, int]
    approximate: str | None

    def load(self) -> tuple[Any, Any] | None:
        """Return the `CompiledFxGraph`, which runs eagerly, and what was saved with it."""
        if (data := self.store.recall(self.name)) is None:
            return None
        compiled, recorded = _Unpickler(data, list(self.stacks)).load()
        compiled.current_callable = stopping.eagerly(self.module)
        compiled.recursively_apply_fns = lambda _: None
        return compiled, recorded

    def save(self, compiled: Any, recorded: Any, code: str) -> None:
        files = {Path(place.file).name for stack in self.stacks for place in stack if not place.file.startswith("<")}
        if approximation.reasons() != self.approximate or any(file in code for file in files):
            return
        stored = copy.copy(compiled)
        stored.prepare_for_serialization()
        stored.constants = {}
        data = io.BytesIO()
        try:
            _Pickler(data, self.stacks).dump((stored, recorded))
        except (pickle.PicklingError, TypeError, AttributeError):
            return
        self.store.remember(self.name, data.getvalue())


class _Pickler(pickle.Pickler):
    """This writes each stack as its position among those of the graph."""

    def __init__(self, file: io.BytesIO, stacks: dict[_Stack, int]) -> None:
        super().__init__(file)
        self._stacks = stacks

    def persistent_id(self, value: Any) -> Any:
        if type(value) is Origin or type(value) is PatternMatch:
            label, stacks = vars(value).values()
            return type(value), label, [self._stacks.get(tuple(stack), stack) for stack in stacks]
        if isinstance(value, torch.Tensor) or (type(value) is Location and not value.file.startswith("<site>")):
            raise pickle.PicklingError
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, stacks: list[_Stack]) -> None:
        super().__init__(io.BytesIO(data))
        self._stacks = stacks

    def persistent_load(self, stored: Any) -> Any:
        kind, label, stacks = stored
        found = (self._stacks[stack] if isinstance(stack, int) else tuple(stack) for stack in stacks)
        return kind(label, [list(stack) for stack in dict.fromkeys(found)])
