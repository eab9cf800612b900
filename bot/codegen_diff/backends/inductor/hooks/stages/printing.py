"""Write FX graphs and the scheduler's IR as text.

torch's own printers build a module for each graph and generate each node's kernel, which is slow.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import torch

_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def graph(module: torch.fx.GraphModule) -> Iterator[str]:
    """Yield a line for each node, and then the subgraphs."""
    for node in module.graph.nodes:
        arguments = _arguments(node.args, node.kwargs, lambda value: f"%{value.name}")
        if node.op == "output":
            yield f"return {arguments}"
        else:
            made = {"placeholder": "input", "get_attr": "constant"}.get(node.op) or f"{_name(node.target)}({arguments})"
            value = node.meta.get("val", node.meta.get("example_value"))
            yield f"%{node.name}{'' if value is None else f': {_written(value, str)}'} = {made}"
    for child in module.children():
        if isinstance(child, torch.fx.GraphModule):
            yield "subgraph:"
            yield from graph(child)


def operation(node: Any) -> Iterator[str]:
    """Yield the lines of a scheduler node that holds no others. The first one names it."""
    read = [f"%{name}" for name in sorted({dependency.name for dependency in node.read_writes.reads})]
    body = getattr(node, "_body", None)
    kernel = getattr(node.node, "python_kernel_name", None) or getattr(node.node, "op_overload", None) or ""
    yield f"%{node.get_name()} = {type(node.node).__name__} {kernel}".rstrip()
    for output in node.get_outputs():
        yield f"  %{output.get_name()}: {_layout(output.node.layout)}"
    if body is None:  # It is a library call or a template.
        yield f"  reads {', '.join(read) or 'nothing'}"
        return
    yield f"  for {', '.join(f'{axis} < {size}' for axis, size in body.var_ranges.items()) or 'one element'}:"
    buffers = {dependency.name for dependency in node.read_writes.reads_and_writes()}
    for name, block in {"": body.root_block, **body.subblocks}.items():
        yield from [f"  {name}:"] * bool(name)
        yield from _loop(block.graph, body.indexing_exprs, buffers)


def _loop(block: torch.fx.Graph, indices: dict[str, Any], buffers: set[str]) -> Iterator[str]:
    """Yield a loop body's operations, with each index written where it is used."""
    names: dict[torch.fx.Node, str] = {}
    for node in block.nodes:
        if node.target == "get_index":
            names[node] = str(indices[node.args[0]])
        elif node.op in ("call_method", "call_module", "call_function"):
            given = node.args[1:] if node.op == "call_method" else node.args  # The first is the handler.
            args = [_Verbatim(f"%{each}") if isinstance(each, str) and each in buffers else each for each in given]
            names[node] = f"%tmp{len(names)}"
            call = f"{_name(node.target)}({_arguments(args, node.kwargs, names.__getitem__)})"
            yield f"    {call}" if str(node.target).startswith("store") else f"    {names[node]} = {call}"
        else:
            names[node] = node.name


class _Verbatim(str):
    __repr__ = str.__str__


def _layout(layout: Any) -> str:
    if not hasattr(layout, "dtype"):
        return type(layout).__name__
    offset = f" offset {layout.offset}" if layout.offset != 0 else ""
    return _tensor(layout.dtype, layout.size, layout.stride, layout.device) + offset


def _tensor(dtype: Any, sizes: Any, strides: Any, device: Any) -> str:
    shape, steps = (", ".join(map(str, each)) for each in (sizes, strides))
    return f"{str(dtype).removeprefix('torch.')}[{shape}]{{{steps}}} {device.type}"


def _arguments(args: Any, kwargs: Any, named: Callable[[torch.fx.Node], str]) -> str:
    keywords = (f"{name}={_written(value, named)}" for name, value in kwargs.items())
    return ", ".join([*(_written(value, named) for value in args), *keywords])


def _written(value: Any, named: Callable[[torch.fx.Node], str]) -> str:
    if isinstance(value, torch.fx.Node):
        return named(value)
    if isinstance(value, torch.Tensor):
        has_strides = value.layout == torch.strided and not value.is_nested
        return _tensor(value.dtype, value.shape, value.stride(), value.device) if has_strides else str(value.layout)
    if isinstance(value, (list, tuple)):
        return f"[{_arguments(value, {}, named)}]"
    if isinstance(value, dict):
        return f"{{{_arguments((), value, named)}}}"
    if isinstance(value, slice):
        return f"slice({_arguments((value.start, value.stop, value.step), {}, named)})"
    return _name(value) if callable(value) and hasattr(value, "__name__") else _one_line(repr(value))


def _name(target: Any) -> str:
    is_operator = isinstance(target, (str, torch._ops.OpOverload, torch._ops.OpOverloadPacket))
    return _one_line(str(target if is_operator else getattr(target, "__name__", type(target).__name__)))


def _one_line(text: str) -> str:
    return _ADDRESS.sub("", text).replace("\n", " ")
