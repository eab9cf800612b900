"""Infer what AOTAutograd told Inductor about a graph's inputs and outputs. A recording does not hold that."""

import re
from collections import Counter

import torch

_NOT_AN_ACTIVATION = re.compile(r"(?:primals|tangents|permute|t|bwd_\w+)(?:_\d+)?")


def results(graph: torch.fx.Graph) -> int:
    """Count the outputs of a forward graph that its caller sees.

    The rest are saved for backward, in the order of the graph: so its inputs come first, and sizes last.

        return (loss, primals_2, relu, amax, sym_size)  ->  1
        return (logits, hidden, relu, amax)             ->  2, if relu is computed before hidden
    """
    order = {node: position for position, node in enumerate(graph.nodes)}
    outputs = list(graph.find_nodes(op="output")[0].args[0])
    tensors = {at: node for at, node in enumerate(outputs) if _is_tensor(node)}
    inputs = (at for at, node in tensors.items() if at and node.op == "placeholder")
    descents = [at for at, node in tensors.items() if at - 1 in tensors and order[node] <= order[tensors[at - 1]]]
    return next(inputs, descents[-1] if descents else len(outputs))


def donated(graph: torch.fx.Graph) -> list[int]:
    """Return the positions of a backward graph's inputs that it may overwrite: the activations that were saved for it.

    A transposed input is a view of a weight.
    """
    inputs = {at: node for at, node in enumerate(graph.find_nodes(op="placeholder")) if _is_tensor(node)}
    returned = filter(_is_tensor, graph.find_nodes(op="output")[0].args[0])
    holders = Counter(node.meta["val"].untyped_storage() for node in (*inputs.values(), *returned))
    return [
        at
        for at, node in inputs.items()
        if not _NOT_AN_ACTIVATION.fullmatch(node.name) and holders[node.meta["val"].untyped_storage()] == 1
    ]


def _is_tensor(node: object) -> bool:
    return isinstance(node, torch.fx.Node) and isinstance(node.meta.get("val"), torch.Tensor)
