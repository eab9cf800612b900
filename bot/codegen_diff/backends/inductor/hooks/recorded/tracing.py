"""Trace a recorded graph's code back into an FX graph, on fake tensors with the recorded layouts."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks.recorded.sizes import Symbols, value_of
from codegen_diff.probing import get, probe

# These register operators that a graph may hold, and that importing torch does not.
_LIBRARIES = (
    "torch._inductor.lowering",
    "torch.distributed._functional_collectives",
    "torch.ao.quantization.fx._decomposed",
)


@dataclass(eq=False)
class _Storage:
    nbytes: Any
    device: Any


@dataclass
class _Tensor:
    storage: _Storage
    shape: tuple[Any, ...]
    stride: tuple[Any, ...]
    offset: Any
    dtype: torch.dtype
    flags: dict[str, bool]

    def on(self, memory: torch.Tensor, size: Callable[[Any], Any]) -> torch.Tensor:
        """Return a tensor with this layout in `memory`, with `size` applied to each of its numbers."""
        tensor = torch.empty(0, dtype=self.dtype, device=memory.device)
        tensor.set_(memory.untyped_storage(), size(self.offset), [*map(size, self.shape)], [*map(size, self.stride)])
        get("torch._utils:set_tensor_metadata")(tensor, self.flags)
        return tensor


@dataclass
class _Integer:
    value: int | None
    expression: str | None


@dataclass
class _Reader:
    """This takes the calls of a recording's `load_args`."""

    inputs: list[Any] = field(default_factory=list)

    def storage(self, _: str | None, nbytes: Any, *, device: Any = "cpu", **__: Any) -> _Storage:
        return _Storage(nbytes, device)

    def tensor(self, storage: _Storage, shape: Any, stride: Any = None, **keywords: Any) -> None:
        stride = stride or get("torch._prims_common:make_contiguous_strides_for")(shape)
        offset, dtype = keywords.get("storage_offset", 0), keywords.get("dtype", torch.float32)
        flags = {name: True for name in ("conj", "neg") if keywords.get(name)}
        self.inputs.append(_Tensor(storage, shape, stride, offset, dtype, flags))

    def symint(self, value: int | None, *, expr: str | None = None) -> None:
        self.inputs.append(_Integer(value, expr))

    def const(self, _: str) -> None:
        self.inputs.append(None)

    def generator(self, kind: str, _: int | None) -> None:
        self.inputs.append(torch.Generator(kind))


@dataclass(frozen=True)
class TracedGraph:
    module: torch.fx.GraphModule
    fake_mode: Any
    fakes: list[Any]
    recorded: list[Any]

    def inputs(self, made_up: Callable[..., torch.Tensor]) -> list[Any]:
        """Return real inputs. `made_up` gives each storage its values, by the first tensor in it."""

        def allocate(first: _Tensor) -> torch.Tensor:
            count = -(-value_of(first.storage.nbytes) // first.dtype.itemsize)
            return made_up([*map(value_of, first.shape)], first.dtype, first.storage.device, count)

        return _built(self.recorded, allocate, value_of)


def load_operators() -> None:
    for name in _LIBRARIES:
        probe(f"{name}:__name__")  # This imports the module, if this torch has it.


def data_dependent_error() -> type[Exception]:
    error: type[Exception] = get("torch.fx.experimental.symbolic_shapes:GuardOnDataDependentSymNode")
    return error


def trace(module: torch.nn.Module, load_args: FunctionType, values: dict[str, int]) -> TracedGraph:
    names = load_args.__code__.co_names
    symbols, reader = Symbols(values, names), _Reader()
    FunctionType(load_args.__code__, load_args.__globals__ | symbols.scope(" ".join(names)))(reader)
    tensors = [each for each in reader.inputs if isinstance(each, _Tensor)]
    sizes = [size for each in tensors for size in (*each.shape, *each.stride, each.offset)]

    def integer(each: _Integer) -> Any:
        if each.expression is None:
            return symbols.with_value(each.value, sizes)
        return eval(each.expression, symbols.scope(each.expression))

    recorded = [integer(each) if isinstance(each, _Integer) else each for each in reader.inputs]
    mode = get("torch._subclasses.fake_tensor:FakeTensorMode")(allow_non_fake_inputs=True, shape_env=symbols.shape_env)
    with mode, symbols.shape_env.suppress_guards():
        fakes = _built(recorded, _empty, lambda size: size)
    make_fx = get("torch.fx.experimental.proxy_tensor:make_fx")
    # A backward graph's inputs may have symbolic sizes and constant strides. A guard on those would fix the sizes.
    with (
        torch.no_grad(),
        mode,
        symbols.shape_env.suppress_guards(),
        get("torch._dispatch.python:enable_python_dispatcher")(),
    ):
        traced = make_fx(lambda *inputs: module(*inputs), tracing_mode="real")(*fakes)
    _name_inputs(traced, list(inspect.signature(module.forward).parameters))
    _share_regions(traced)
    for part in traced.modules():
        _tidy(part)
    return TracedGraph(traced, mode, fakes, recorded)


def _empty(first: _Tensor) -> torch.Tensor:
    return torch.empty(first.storage.nbytes, dtype=torch.uint8, device=first.storage.device)


def _built(recorded: list[Any], allocate: Callable[[_Tensor], torch.Tensor], size: Callable[[Any], Any]) -> list[Any]:
    """Build the inputs, so that those which shared a storage share one again."""
    memory: dict[_Storage, torch.Tensor] = {}
    for each in recorded:
        if isinstance(each, _Tensor) and each.storage not in memory:
            memory[each.storage] = allocate(each)
    return [each.on(memory[each.storage], size) if isinstance(each, _Tensor) else size(each) for each in recorded]


def _name_inputs(module: torch.fx.GraphModule, names: list[str]) -> None:
    """Give the inputs their recorded names, by which Inductor tells a gradient from a saved tensor."""
    graph, copies = torch.fx.Graph(), {}
    for node, name in zip(module.graph.find_nodes(op="placeholder"), names, strict=True):
        copies[node] = graph.placeholder(name)
        copies[node].meta = node.meta
    graph.output(tuple(graph.graph_copy(module.graph, copies)))
    module.graph = graph


def _share_regions(module: torch.fx.GraphModule) -> None:
    """Keep one subgraph for all calls of a compiled region. Tracing has made one for each call."""
    first: dict[str, str] = {}
    for call in module.graph.find_nodes(op="call_function", target=torch.ops.higher_order.invoke_subgraph):
        if (name := call.args[1]) is not None:
            call.args[0].target = first.setdefault(name, call.args[0].target)
    used = {node.target for node in module.graph.nodes if node.op == "get_attr"}
    for name in dict(module.named_children()).keys() - used:
        delattr(module, name)


def _tidy(module: torch.fx.GraphModule) -> None:
    for node in list(module.graph.nodes):
        if node.target is operator.getitem and not node.users:  # Tracing unpacks results that a lowering may not give.
            module.graph.erase_node(node)
        elif hasattr(node.target, "overloadpacket"):  # Kernels are named after this.
            node.meta.setdefault("original_aten", node.target)
    module.recompile()
