"""Run a graph eagerly, in place of the code that Inductor generated for it."""

from collections.abc import Callable
from typing import Any

import torch

_VIEWS = (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default)
_PUTS = (torch.ops.aten.index_put.default, torch.ops.aten.index_put_.default, torch.ops.aten._unsafe_index_put.default)


def stand_in(module: torch.fx.GraphModule) -> Callable[[list[Any]], Any]:
    """Return a function that runs the graph, since code after a graph break may branch on its values."""

    def call(arguments: list[Any]) -> Any:
        inputs = arguments.copy()
        arguments.clear()
        interpreter = LayoutInterpreter(module)
        interpreter.extra_traceback = False
        # Autocast is already explicit in the graph.
        with torch.no_grad(), torch._C._DisableAutocast():
            return interpreter.run(*inputs, enable_io_processing=False)

    return call


def batch_casts(module: torch.fx.GraphModule) -> None:
    """Give the subgraphs a cast that `vmap` can batch. FlexAttention would run the primitive once for each score."""
    for child in module.modules():
        if child is not module and isinstance(child, torch.fx.GraphModule):
            casts = [node for node in child.graph.nodes if node.target is torch.ops.prims.convert_element_type.default]
            for node in casts:
                node.target = torch.ops.aten.to.dtype
            if casts:
                child.recompile()


class LayoutInterpreter(torch.fx.Interpreter):  # type: ignore[misc]
    """Gives each result the layout that tracing assumed, which an eager operator may not choose.

    The graph's views rely on that layout, and the next graph is specialised on the strides of this one's outputs.
    """

    def run_node(self, node: torch.fx.Node) -> Any:
        result = super().run_node(node)
        schema = getattr(node.target, "_schema", None)
        if schema is None or any(returned.alias_info for returned in schema.returns):
            return result
        traced = node.meta.get("val")
        if isinstance(result, (tuple, list)) and isinstance(traced, (tuple, list)) and len(result) == len(traced):
            return type(result)([_laid_out(*pair) for pair in zip(result, traced, strict=True)])
        return _laid_out(result, traced)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if target in _PUTS:  # Inductor casts the values, and the eager operator would refuse them.
            args = (*args[:2], args[2].to(args[0].dtype), *args[3:])
        # Inductor does the same, since a pass may have changed a layout after tracing.
        return super().call_function(torch.ops.aten.reshape.default if target in _VIEWS else target, args, kwargs)


def _laid_out(value: Any, traced: Any) -> Any:
    """Return `value` with its dimensions in memory in the order of `traced`."""
    if not all(map(_is_dense_tensor, (value, traced))) or value.dim() != traced.dim() or not value.numel():
        return value
    strides: list[Any] = [stride if isinstance(stride, int) else stride.node.hint for stride in traced.stride()]
    if not all(strides) or tuple(strides) == value.stride():
        return value
    order = sorted(range(value.dim()), key=lambda dim: (-strides[dim], value.shape[dim] == 1))
    if value.permute(order).is_contiguous():
        return value
    return torch.empty_permuted(value.shape, order, dtype=value.dtype, device=value.device).copy_(value)


def _is_dense_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested
