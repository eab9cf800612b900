"""Turn a graph that torch recorded into a fixture, which hands the graph to Inductor with made-up inputs."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch

from codegen_diff import backends
from codegen_diff.backends.inductor.hooks import interpreter
from codegen_diff.backends.inductor.hooks.recorded import compiling, tracing
from codegen_diff.backends.inductor.hooks.recorded.tracing import TracedGraph
from codegen_diff.backends.inductor.recorded import inputs, roles, settings
from codegen_diff.backends.inductor.recorded.script import GraphKind, Script
from codegen_diff.devices import gpu, machine
from codegen_diff.devices.budget import TOO_LARGE
from codegen_diff.devices.emulation.emulator import emulating
from codegen_diff.errors import FixtureError, UnavailableError
from codegen_diff.records.cases import DEVICES, Fixture, Recorded


def fixture(path: Path) -> Fixture:
    script = Script.read(path)
    if script.device not in DEVICES:
        raise UnavailableError(f"it was recorded on the device {script.device}")
    settings.set_variables(script)
    options, notes = settings.options(script)
    function = partial(_program, script)
    function.__name__ = script.kind  # type: ignore[attr-defined]
    narrow = [dtype for dtype in (torch.float16, torch.bfloat16, torch.float32) if str(dtype) in script.text]
    return Fixture(
        function=function,
        module=__name__,
        backends=(backends.DEFAULT,),
        devices=(script.device,),
        params={},
        options=options,
        mode=None,
        dynamic=None,
        compile=False,
        train=False,
        limits={},
        verify=True,
        world_size=max(script.groups.values(), default=None),
        recorded=Recorded(script.line, notes, frozenset(narrow), partial(_why_unverifiable, script)),
    )


class _Graph:
    """This is the fixture's callable. It holds the inputs that Inductor may overwrite, so they are not compared."""

    def __init__(self, traced: TracedGraph, kind: GraphKind, saved: dict[int, Any]) -> None:
        _traced[self] = traced
        self.constants = dict(traced.module.named_buffers())
        self.saved = saved
        self._kind = kind
        self._compiled: Callable[[list[Any]], Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if compiling.is_forced_eager():
            return self.eagerly(*arguments)
        if not self._compiled:
            traced = _traced[self]
            results = roles.results(traced.module.graph) if self._kind == "forward" else None
            self._compiled = compiling.compiled(traced, self._kind, list(self.saved), results)
        return self._compiled(self._all(arguments))

    def eagerly(self, *arguments: Any) -> Any:
        return interpreter.stand_in(_traced[self].module)(self._all(arguments))

    def _all(self, arguments: tuple[Any, ...]) -> list[Any]:
        rest = iter(arguments)
        return [self.saved[at] if at in self.saved else next(rest) for at in range(len(arguments) + len(self.saved))]


_traced: WeakKeyDictionary[_Graph, TracedGraph] = WeakKeyDictionary()
"""These are kept apart, since the harness takes each tensor in a callable for the case's, and theirs are fake."""


def _program(script: Script) -> tuple[_Graph, tuple[Any, ...]]:
    names = script.run(inputs.made_up)
    _require_operators(script)
    compiling.name_process_groups(script.groups)
    try:
        traced = tracing.trace(names["mod"], names["load_args"], script.symbols)
    except tracing.data_dependent_error():
        if not script.has_unknown_sizes:
            raise
        raise UnavailableError("torch did not record what it knew of a size that depends on data") from None
    values = traced.inputs(inputs.made_up)
    inputs.make_valid(traced.module.graph, values)
    saved = {at: values[at] for at in roles.donated(traced.module.graph)} if script.kind == "backward" else {}
    return _Graph(traced, script.kind, saved), tuple(value for at, value in enumerate(values) if at not in saved)


def _require_operators(script: Script) -> None:
    tracing.load_operators()
    for name in script.operators:
        try:
            reduce(getattr, name.split("."), torch.ops)
        except AttributeError:
            if name.startswith(("aten.", "prims.", "higher_order.")):
                raise FixtureError(f"This torch has no operator {name}. Record the graph again with it.") from None
            raise FixtureError(
                f"The operator {name} is not registered. "
                "Import the module that defines it in an `__init__.py`, in the recording's folder or one above it."
            ) from None


def _why_unverifiable(script: Script) -> str | None:
    """Say why made-up inputs would make right code seem wrong, if they would."""
    if script.groups:
        return "its process group communicates nothing"
    if script.has_unknown_sizes:
        return "a size that depended on data is made up"
    if any(name.startswith(("mkl.", "mkldnn.", "onednn.")) for name in script.operators):
        return "its packed weights cannot be made up"
    if "higher_order.flex_attention_backward" in script.operators:
        return "its made-up inputs are not those of any forward pass of FlexAttention"
    with emulating() if gpu.is_virtual() and script.device == "cuda" else nullcontext() as emulator:
        function, arguments = _program(script)
        graph = _traced[function].module.graph
        if operator := inputs.racing_write(graph):
            return f"its made-up indices repeat, so the result of {operator} is not defined"
        if not inputs.integer_inputs(graph):
            return None
        try:
            function.eagerly(*arguments)
        except Exception as error:
            machine.abort_if_at_fault(error)
            return f"eager refuses its made-up inputs: {error}".splitlines()[0][:200]
    # An emulated card does not raise eager's error, but gives up with it.
    return emulator.unchecked if emulator and emulator.unchecked != TOO_LARGE else None
