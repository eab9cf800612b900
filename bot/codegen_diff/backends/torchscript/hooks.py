"""Choose one of TorchScript's two fusers, and read the code that it generates."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from codegen_diff.harness.reach import lines
from codegen_diff.probing import get, probe, wrap_for_good

LEGACY_GROUP, NNC_GROUP = "prim::FusionGroup", "prim::TensorExprGroup"
PROFILING_RUNS = 2
_PRINTED = re.compile(r"fusion code:(.*?^(?:extern \"C\").*?^\}$)", re.DOTALL | re.MULTILINE)


def _call(name: str, *args: Any) -> Any:
    return get(f"torch._C:{name}")(*args)


def use_legacy_fuser() -> None:
    os.environ["PYTORCH_FUSION_DEBUG"] = "1"  # It is read once, when the first kernel is generated.
    _call("_jit_set_profiling_executor", False)
    _call("_jit_set_profiling_mode", False)
    _call("_jit_set_texpr_fuser_enabled", False)
    _call("_jit_override_can_fuse_on_cpu_legacy", True)
    _call("_jit_override_can_fuse_on_cpu", True)
    _call("_jit_override_can_fuse_on_gpu", True)


def use_nnc() -> None:
    _call("_jit_set_texpr_fuser_enabled", True)
    _call("_jit_override_can_fuse_on_cpu", True)
    _call("_jit_override_can_fuse_on_gpu", True)
    _call("_jit_set_te_must_use_llvm_cpu", False)  # The wheels have no LLVM, so NNC interprets its loops.
    _call("_debug_set_fusion_group_inlining", False)  # A group of one operation gets a kernel too.
    _call("_jit_set_fusion_strategy", [("STATIC", 20)])  # Each call's shapes get a kernel.


def script(function: Any) -> Any:
    """Script a function. Newer releases keep TorchScript, but not its public name."""
    return get("torch.jit:script", "torch.jit._script:script")(function)


def note_scripted_lines() -> None:
    """Count each function that TorchScript's front end reads as reached. It compiles every branch."""

    def parse(original: Callable[..., Any], function: Any) -> Any:
        parsed = original(function)
        for line, _ in enumerate(parsed.source.splitlines(), parsed.file_lineno):
            lines.note(parsed.filename, line)
        return parsed

    if target := probe("torch.jit.frontend:parse_def"):
        wrap_for_good([(target, parse)])


def from_ir(text: str) -> Any:
    return _call("_create_function_from_graph", "graph", _call("parse_ir", text))


def forget(function: Any) -> None:
    """Drop what a scripted function or module was profiled for. The legacy executor keeps a plan for each shape."""
    profiling = _call("_jit_set_profiling_executor", True)
    _call("_jit_set_profiling_executor", profiling)
    if profiling:
        getattr(function, "forward", function)._debug_flush_compilation_cache()


def last_graph() -> Any:
    return _call("_last_executed_optimized_graph")


@contextmanager
def legacy_kernels() -> Iterator[Callable[[], list[str]]]:
    """Yield a function that returns the kernels generated so far. The fuser prints them to standard error."""
    with tempfile.TemporaryFile() as file:

        def printed() -> bytes:
            return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)

        log = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield lambda: [code.strip("\n") + "\n" for code in _PRINTED.findall(printed().decode(errors="replace"))]
        finally:
            os.dup2(log, 2)
            os.close(log)
            os.write(2, printed())


def fuse_whole(graph: Any, inputs: list[Any]) -> None:
    _call("_jit_fuser_get_fused_kernel_code", graph, inputs)


def nnc_kernel(subgraph: Any) -> Any:
    return get("torch._C:_te.TensorExprKernel")(subgraph)
