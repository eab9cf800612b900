"""Make up the values of a recorded graph's inputs, of which a recording has only the layouts."""

from typing import Any

import torch

_BLOCK_MASK = {"flex_attention": 4, "flex_attention_backward": 9}
"""The position of the block mask among the arguments."""
_WRITES_BY_INDEX = ("index_put", "_unsafe_index_put", "index_copy", "scatter", "put")


def made_up(shape: list[int], dtype: torch.dtype, device: Any = "cpu", count: int | None = None) -> torch.Tensor:
    """Return values for a tensor of `shape`, or with `count` for the memory that such a tensor is a view of.

    Wide integers are zero, a valid index. A vector or a column may be a variance or a divisor, and so is near 1.
    A matrix is scaled as a layer's weights are, so that values stay finite through a deep graph.
    """
    size = shape if count is None else [count]
    if dtype == torch.bool:
        return torch.rand(size, device=device) > 0.5
    if dtype in (torch.int8, torch.uint8):  # These are quantised values.
        return torch.randint(128, size, dtype=dtype, device=device)
    if not (dtype.is_floating_point or dtype.is_complex) or "float4" in str(dtype):
        return torch.zeros([*size, dtype.itemsize], dtype=torch.uint8, device=device).view(dtype).squeeze(-1)
    values = torch.empty(size, dtype=dtype if dtype.itemsize > 1 else torch.float32, device=device)
    if len(shape) < 2 or shape[-1] == 1 or not dtype.is_signed:
        return values.uniform_(0.5, 1.5).to(dtype)
    return values.normal_(std=max(*shape[1:], 1) ** -0.5 if dtype.itemsize > 1 else 1).to(dtype)


def make_valid(graph: torch.fx.Graph, inputs: list[Any]) -> None:
    """Give other values to the integer inputs for which zeros would not do."""
    given = dict(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
    for node in graph.nodes:
        name = getattr(node.target, "__name__", "")
        if name in _BLOCK_MASK:
            _keep_every_block(node.args[_BLOCK_MASK[name]], given)
        elif name.startswith("_low_memory_max_pool_offsets_to_indices") and node.args[0] in given:
            _point_past_the_padding(given[node.args[0]], *node.args[1:])


def _keep_every_block(mask: tuple[Any, ...], given: dict[torch.fx.Node, Any]) -> None:
    """Open a block mask of FlexAttention. With zeros, the attention would cost nothing."""
    for counts, indices in (mask[2:4], mask[6:8]):
        if counts in given and indices in given:
            blocks = given[indices].shape[-1]
            _fill(given[counts], torch.tensor(blocks))
            _fill(given[indices], torch.arange(blocks))


def _point_past_the_padding(offsets: torch.Tensor, window: list[int], *geometry: list[int]) -> None:
    """Put each maximum of a pooling at the first place of its window that is never padding."""
    offset = 0
    for size, padding, dilation in zip(window, *geometry[-2:], strict=True):
        offset = offset * size - (-padding // dilation)
    _fill(offsets, torch.tensor(offset))


def _fill(tensor: torch.Tensor, values: torch.Tensor) -> None:
    distinct = tensor[tuple(slice(None if stride else 1) for stride in tensor.stride())]
    distinct.copy_(values.expand(distinct.shape))


def integer_inputs(graph: torch.fx.Graph) -> list[torch.fx.Node]:
    values = {node: node.meta.get("val") for node in graph.find_nodes(op="placeholder")}
    tensors = {node: value for node, value in values.items() if isinstance(value, torch.Tensor)}
    return [node for node, value in tensors.items() if _is_integer(value)]


def racing_write(graph: torch.fx.Graph) -> str | None:
    """Name an operator that overwrites elements by made-up indices. Those repeat, so any of its writes may win."""
    derived = set(integer_inputs(graph))
    for node in graph.nodes:
        if derived.isdisjoint(node.all_input_nodes):
            continue
        name = getattr(getattr(node.target, "overloadpacket", None), "__name__", "").rstrip("_")
        accumulates = "put" in name and node.args[3:4] == (True,)
        if name in _WRITES_BY_INDEX and not accumulates:
            return f"aten.{name}"
        if isinstance(value := node.meta.get("val"), torch.Tensor) and _is_integer(value):
            derived.add(node)
    return None


def _is_integer(tensor: torch.Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)
