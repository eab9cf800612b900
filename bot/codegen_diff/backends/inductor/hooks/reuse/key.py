"""Digest all that Inductor's code for a graph depends on, or give up where that is not certain."""

import enum
import hashlib
import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import settings
from codegen_diff.backends.inductor.hooks.reuse import patches
from codegen_diff.harness.inputs import InputTracker, digest
from codegen_diff.harness.places import is_installed
from codegen_diff.probing import find, get, wrapped
from codegen_diff.records.protocol import WorkerConfig

# Generating a smaller graph takes no longer than making sure that its code may be reused.
FEWEST_NODES = 40
_LARGEST_CONSTANT = 1 << 16
_NAMESPACES = ("aten", "prims", "inductor")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), slice, enum.Enum)
_OF_TORCH = (torch.dtype, torch.device, torch.layout, torch.memory_format)
# These say where a node came from, or repeat its `val`. Inductor only passes them on.
_PASSED_ON = {"stack_trace", "output_stack_traces", "seq_nr", "tensor_meta", "nn_module_stack", "fwd_nn_module_stack"}
_OF_ONE_RUN = re.compile("PYTHONPATH|PWD")
_compiler: list[str] = []


class NotReusableError(Exception):
    pass


def identify_the_compiler(config: WorkerConfig) -> None:
    """Digest torch's source. A compiler that a side builds or overlays is under test, and always generates its code."""
    sources = (str(spec.origin) for spec in map(find_spec, ("torch", "triton")) if spec)
    if config.warm and not config.overlay and all(map(is_installed, sources)):
        libraries = sorted(
            (file.name, file.stat().st_size) for file in Path(torch.__file__).with_name("lib").glob("*.so")
        )
        _compiler.append(repr([get("torch._inductor.codecache:torch_key")(), libraries]))


def of(module: torch.fx.GraphModule, args: Any, kwargs: Any, inputs: InputTracker, scrub: Callable[[str], str]) -> str:
    """Raise `NotReusableError` if in doubt. `args` and `kwargs` are what else `fx_codegen_and_compile` is given."""
    config = torch._inductor.config
    if not _compiler or len(module.graph.nodes) < FEWEST_NODES:
        raise NotReusableError
    # Under these, the names in a graph's code count on from those of the graph before.
    if (
        config.max_autotune
        or config.max_autotune_gemm
        or config.trace.enabled
        or config.trace.provenance_tracking_level
    ):
        raise NotReusableError
    describe = _Describer()
    parts = [*_nodes(module, describe, inputs), describe([args, kwargs]), describe(_context(module))]
    for patch in patches.found():
        raise NotReusableError(patch)
    variables = sorted(f"{name}={value}" for name, value in os.environ.items() if not _OF_ONE_RUN.fullmatch(name))
    return hashlib.sha256(scrub("\n".join([*_compiler, *variables, *parts])).encode(errors="replace")).hexdigest()


def _nodes(module: torch.fx.GraphModule, describe: "_Describer", inputs: InputTracker) -> Iterator[str]:
    for node in module.graph.nodes:
        if node.op == "get_attr":
            constant = operator.attrgetter(node.target)(module)
            if type(constant) is not torch.Tensor or constant.numel() > _LARGEST_CONSTANT:
                raise NotReusableError
            yield describe([constant, digest(constant), inputs.find(constant)])
        # A custom operator's fake kernel and a user's Triton kernel are the project's code.
        is_torchs = node.target is operator.getitem or getattr(node.target, "namespace", None) in _NAMESPACES
        if node.op.startswith("call_") and not is_torchs:
            raise NotReusableError
        meta = {name: value for name, value in node.meta.items() if name not in _PASSED_ON}
        yield describe([node.op, node.name, node.target, node.args, node.kwargs, meta])


def _context(module: torch.fx.GraphModule) -> list[Any]:
    """Return what torch's own key holds beside the graph, and what Inductor reads that this key leaves out."""
    with wrapped(find("torch._inductor.codecache:CacheBase.get_system"), lambda _: None):
        details = vars(get("torch._inductor.codecache:FxGraphHashDetails")(module, [], {}, []))
    tracing = get("torch._guards:TracingContext").try_get()
    traced = [
        getattr(getattr(tracing, "fw_metadata", None), name, None)
        for name in ("bw_donated_idxs", "static_input_indices")
    ]
    modes = [torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch._C._is_any_autocast_enabled()]
    own = [getattr(tracing, "aot_graph_name", None), traced, modes, settings.of_inductor(), settings.of_torch()]
    return [{**details, "gm": None}, *own]


class _Describer:
    """This writes a value in a way that is the same in every process."""

    def __init__(self) -> None:
        self._storages: dict[int, int] = {}

    def __call__(self, value: Any) -> str:
        if isinstance(value, (*_PLAIN, *_OF_TORCH, torch._ops.OperatorBase, torch._ops.OpOverloadPacket)):
            return repr(value) if not callable(value) else str(value)
        if isinstance(value, torch.fx.Node):
            return f"%{value.name}"
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, Mapping):
            return f"{{{', '.join(f'{self(key)}: {self(each)}' for key, each in value.items())}}}"
        if isinstance(value, (set, frozenset)):
            return f"{{{', '.join(sorted(map(self, value)))}}}"
        if isinstance(value, (list, tuple, range, get("torch.utils._ordered_set:OrderedSet"))):
            return f"{type(value).__name__}[{', '.join(map(self, value))}]"
        if isinstance(value, torch.fx.traceback.NodeSource):
            return str(value.name)
        if is_dataclass(value) and not isinstance(value, type):
            return type(value).__name__ + self([getattr(value, field.name, None) for field in fields(value)])
        owner = getattr(value, "__module__", None) or getattr(getattr(value, "__objclass__", None), "__module__", "")
        if callable(value) and hasattr(value, "__name__") and owner.partition(".")[0] in ("torch", "_operator", "math"):
            return f"{owner}.{value.__name__}"
        raise NotReusableError(type(value))

    def _tensor(self, tensor: torch.Tensor) -> str:
        # Inductor adds guards on symbolic sizes, which the graph's code alone would not bring back.
        if tensor.layout != torch.strided or tensor.is_nested or tensor._has_symbolic_sizes_strides:
            raise NotReusableError
        storage = tensor.untyped_storage()
        alias = self._storages.setdefault(storage._cdata, len(self._storages))
        layout = [tuple(tensor.shape), tensor.stride(), tensor.storage_offset(), alias, storage.nbytes()]
        flags = [tensor.requires_grad, tensor.is_conj(), tensor.is_neg(), getattr(tensor, "_is_inductor_static", False)]
        known = getattr(tensor, "constant", None)  # A fake tensor may know its values.
        return self([tensor.dtype, tensor.device, layout, flags, known is not None and digest(known)])
