"""Stop Inductor once it has generated code, and run the graph eagerly in place of the build."""

import copy
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks.interpreter import batch_casts, stand_in
from codegen_diff.devices.emulation import emulator
from codegen_diff.errors import FixtureError, suggest
from codegen_diff.probing import find, get, wrapped


def before_the_build() -> AbstractContextManager[None]:
    def generate(original: Callable[..., Any], lowering: Any) -> None:
        wrapper, _ = lowering.codegen_with_cpp_wrapper() if lowering.cpp_wrapper else lowering.codegen()
        if type(lowering).save_output_code is not None:  # `run_and_get_code` sets it.
            type(lowering).save_output_code(wrapper.value)

    return _standing_in(generate)


@contextmanager
def on_an_emulated_card() -> Iterator[list[str]]:
    """Build and run the wrapper as it is. A C++ wrapper would link against CUDA's driver, so its graph runs eagerly."""

    def build(original: Callable[..., Any], lowering: Any) -> Any:
        with emulator.not_launching(), _blaming(lambda error: True):
            if lowering.cpp_wrapper and "cuda" in lowering.device_types:
                emulator.current().give_up("it has a C++ wrapper, which needs CUDA's driver")
                lowering.codegen_with_cpp_wrapper()  # This builds its kernels.
                return None
            module = original(lowering)
        module.call = _blaming(partial(_is_the_wrappers, module.__file__))(module.call)
        return module

    def allocate(original: Callable[..., Any], *args: Any) -> Any:
        return emulator.current().fresh(original(*args))

    with (
        _standing_in(build),
        wrapped(find("torch._C:_dynamo.guards._empty_strided_cuda"), allocate),
        # A CUDA graph would copy the inputs that are not aligned, and none is recorded here.
        wrapped(find("torch._inductor.output_code:maybe_realign_inputs"), lambda call, _, *rest: call(False, *rest)),
    ):
        yield []


@contextmanager
def _blaming(is_the_codes: Callable[[Exception], bool]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_the_codes(error):
            emulator.current().error = error
        raise


def _is_the_wrappers(file: str, error: Exception) -> bool:
    """Return whether a wrapper is wrong as Python. Any other error may come from what a virtual card lacks."""
    innermost = traceback.extract_tb(error.__traceback__)[-1].filename
    launcher = find("torch._inductor.runtime.triton_heuristics:CachingAutotuner")[0].__file__
    return innermost in (file, launcher) and isinstance(error, (NameError, TypeError, ValueError, ArithmeticError))


@contextmanager
def _standing_in(make: Callable[[Callable[..., Any], Any], Any]) -> Iterator[None]:
    """Run each graph eagerly, unless `make` returns a module for it."""
    graphs: list[torch.fx.GraphModule] = []

    def keep_graph(original: Callable[..., Any], module: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        # Keep a copy, since Inductor's passes leave nodes in the graph that only Inductor can run.
        graphs.append(_runnable_copy(module))
        try:
            return original(module, *args, **kwargs)
        finally:
            graphs.pop()

    def to_module(original: Callable[..., Any], lowering: Any) -> Any:
        if not graphs:  # Something drives GraphLowering by itself, and expects a real module.
            return original(lowering)
        if module := make(original, lowering):
            return module
        runner = SimpleNamespace(partitions=[], recursively_apply_fns=lambda _: None)
        return SimpleNamespace(call=stand_in(graphs[-1]), runner=runner, key="", __file__="")

    with (
        wrapped(find("torch._inductor.compile_fx:fx_codegen_and_compile"), keep_graph),
        wrapped(find("torch._inductor.graph:GraphLowering.compile_to_module"), to_module),
        # CUDA graphs shape the generated code, but there is nothing to record in one.
        wrapped(find("torch._inductor.compile_fx:cudagraphify"), lambda _, model, *args, **kwargs: model),
        wrapped(find("torch._inductor.output_code:maybe_handle_backward_generation"), lambda *_, **__: None),
    ):
        yield


def configured(options: dict[str, Any]) -> AbstractContextManager[Any]:
    config = torch._inductor.config
    known = config.get_config_copy()
    for name in options:
        if name not in known:
            raise FixtureError(f"Inductor has no option {name!r}. {suggest(name, known)[:200]}")
    patch: AbstractContextManager[Any] = config.patch(options)
    return patch


def reset() -> None:
    """Forget the graphs that were compiled so far."""
    torch._dynamo.reset()
    get("torch._dynamo.utils:counters").clear()
    get("torch._inductor.metrics:reset")()


def eagerly(module: torch.fx.GraphModule) -> Callable[[list[Any]], Any]:
    """Return what runs in place of the code of a graph that Inductor has not been given."""
    return stand_in(_runnable_copy(module))


def _runnable_copy(module: torch.fx.GraphModule) -> torch.fx.GraphModule:
    batch_casts(duplicate := _copy(module))
    return duplicate


def _copy(module: torch.fx.GraphModule) -> torch.fx.GraphModule:
    """Copy a module and its graphs, but share its constants."""
    with get("torch.fx._lazy_graph_module:_use_lazy_graph_module")(True):
        duplicate = get("torch.fx._lazy_graph_module:_make_graph_module")(module, copy.deepcopy(module.graph))
    for name, child in list(duplicate.named_children()):
        if isinstance(child, torch.fx.GraphModule):
            setattr(duplicate, name, _copy(child))
    return duplicate
