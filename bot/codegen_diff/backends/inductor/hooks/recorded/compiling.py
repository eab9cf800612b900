"""Hand a recorded graph to Inductor at the point where it was recorded: after AOTAutograd and the joint passes."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.backends.inductor.hooks.interpreter import LayoutInterpreter
from codegen_diff.backends.inductor.hooks.recorded.sizes import value_of
from codegen_diff.backends.inductor.hooks.recorded.tracing import TracedGraph
from codegen_diff.devices import machine
from codegen_diff.probing import Hook, all_wrapped, find, get, probe, wrapped

_COMPILERS = {"forward": "fw_compiler", "backward": "bw_compiler", "inference": "inference_compiler"}


def compiled(traced: TracedGraph, kind: str, donated: list[int], results: int | None) -> Callable[[list[Any]], Any]:
    """Compile through `compile_fx`, which sets Inductor up as it did for the recording.

    `donated` has the inputs that the code may overwrite. With `results`, only so many outputs keep their strides.
    """

    def without_autograd(_: Any, **compilers: Any) -> Callable[..., Any]:
        def compile_graph(module: torch.fx.GraphModule, inputs: list[Any]) -> Any:
            with torch.set_grad_enabled(kind == "forward"):
                return compilers[_COMPILERS[kind]](module, inputs)

        return compile_graph

    def inner(module: torch.fx.GraphModule, inputs: list[Any], **keywords: Any) -> Any:
        if results is not None:
            meta = module.graph.find_nodes(op="output")[0].meta
            meta["user_visible_output_idxs"] = [at for at in meta["user_visible_output_idxs"] if at < results]
        return get("torch._inductor.compile_fx:compile_fx_inner")(module, inputs, **keywords)

    hooks: list[Hook] = [
        (find("torch._dynamo.backends.common:aot_autograd"), without_autograd),
        (find("torch._inductor.compile_fx:_recursive_pre_grad_passes"), _unchanged),
        (find("torch._inductor.compile_fx:_recursive_joint_graph_passes"), _unchanged),
        (find("torch._inductor.graph:get_donated_idxs"), lambda _: donated),
    ]
    if imported := probe("torch._inductor.compile_fx:aot_autograd"):
        hooks.append((imported, without_autograd))
    context = get("torch._guards:TracingContext")(traced.fake_mode)
    # With gradients off, `compile_fx` would freeze a graph that was recorded after it had been frozen.
    with all_wrapped(hooks), get("torch._guards:tracing")(context), torch.enable_grad():
        code = get("torch._inductor.compile_fx:compile_fx")(traced.module, traced.fakes, inner_compile=inner)

    def call(inputs: list[Any]) -> Any:
        with wrapped((torch.fx.Interpreter, "run_node"), _despite_made_up_inputs):
            return code(inputs)

    return call


def _unchanged(_: Any, module: torch.fx.GraphModule, *__: Any, **___: Any) -> torch.fx.GraphModule:
    return module


def _despite_made_up_inputs(original: Callable[..., Any], runner: Any, node: torch.fx.Node) -> Any:
    """Let the eager run that stands in for a capture's code go on where an operator refuses a made-up value.

    Nothing reads its results. So FlexAttention, which takes minutes in eager mode, is not run at all.
    """
    name = getattr(node.target, "__name__", "")
    if not isinstance(runner, LayoutInterpreter) or node.op != "call_function" or name.startswith("triton_kernel"):
        return original(runner, node)
    if not name.startswith("flex_attention"):
        try:
            return original(runner, node)
        except (RuntimeError, IndexError, AssertionError) as error:
            machine.abort_if_at_fault(error)
    return pytree.tree_map(_zeros, node.meta.get("val"))


def _zeros(traced: Any) -> Any:
    if not isinstance(traced, torch.Tensor):
        return value_of(traced)
    shape, stride = ([*map(value_of, sizes)] for sizes in (traced.shape, traced.stride()))
    tensor = torch.empty_strided(shape, stride, dtype=traced.dtype, device=traced.device)
    return tensor if 0 in stride else tensor.zero_()


def is_forced_eager() -> bool:
    """Say whether the caller wants eager's results, as verification does of its reference."""
    return bool(get("torch._dynamo.eval_frame:_stance").stance == "force_eager")


def name_process_groups(sizes: dict[str, int]) -> None:
    """Make a group of each size, under the name by which the graph's collectives know it."""
    if sizes:
        groups = {name: torch.distributed.new_group(list(range(size))) for name, size in sizes.items()}
        get("torch._C._distributed_c10d:_unregister_all_process_groups")()
        for name, group in groups.items():
            get("torch._C._distributed_c10d:_register_process_group")(name, group)
