"""Keep Inductor from compiling for a card that this build of torch has no code generator for."""

from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.errors import SkipCase
from codegen_diff.probing import find


def refuse_the_card(reason: str) -> None:
    """From now on, skip any case that gives Inductor a graph with a tensor on the card."""
    target = find("torch._inductor.compile_fx:compile_fx")
    original = getattr(*target)

    def compile_fx(module: torch.fx.GraphModule, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        values = [node.meta.get(key) for node in module.graph.nodes for key in ("example_value", "val")]
        if any(isinstance(value, torch.Tensor) and value.is_cuda for value in pytree.tree_leaves((inputs, values))):
            raise SkipCase(f"it calls `torch.compile`, and {reason}")
        return original(module, inputs, *args, **kwargs)

    setattr(*target, compile_fx)
