"""Pin what would make generated code depend on the host, or on an earlier run."""

import shutil
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import kernels
from codegen_diff.devices import cpu, gpu, machine
from codegen_diff.probing import find, get, override
from codegen_diff.records.protocol import WorkerConfig

_ISA_CLASSES = {"avx2": "VecAVX2", "avx512": "VecAVX512", "neon": "VecNEON"}
# GEMM templates choose their blocking by these.
_CACHE_SIZES = {"l1d_cache_size": 32 << 10, "l2_cache_size": 1 << 20}
_libraries: list[Any] = []
"""A library's kernels last only as long as it does."""


class _Threads:
    """Holds the number of threads that code is generated for: the target's, until the project sets its own.

    torch learns of it only when a case begins, since a process that has started OpenMP's threads cannot fork.
    """

    count = 0
    started = False
    set_in_torch = staticmethod(torch.set_num_threads)
    get_from_torch = staticmethod(torch.get_num_threads)

    def pin(self, count: int, config: Any) -> None:
        self.count = config.cpp.threads = count

        def set_num_threads(count: int, /) -> None:
            if self.started or count < 1:
                self.set_in_torch(count)
            if config.cpp.threads == self.count:  # Otherwise the project has told Inductor itself.
                config.cpp.threads = count
            self.count = count

        torch.set_num_threads = torch._disable_dynamo(set_num_threads)
        torch.get_num_threads = lambda: self.count

    def start(self) -> None:
        self.started = True
        torch.get_num_threads = self.get_from_torch
        self.set_in_torch(self.count)


_threads = _Threads()
start_threads = _threads.start


def pin(worker: WorkerConfig) -> None:
    _skip_overhead(gpu=worker.target.gpu != "none")
    config = get("torch._inductor.config:patch").__self__
    # A cache hit generates nothing.
    config.fx_graph_cache = config.fx_graph_remote_cache = False
    get("torch._functorch.config:patch").__self__.enable_autograd_cache = False
    config.compile_threads = 1
    _threads.pin(worker.target.threads, config)
    _pin_cpu(worker.target.cpu_isa, config)
    if cpu.variables(worker.target.cpu_isa):
        _keep_int8_products_exact()
    _pin_native_compiler(worker)
    kernels.keep_binaries(Path(worker.keep, "triton"))
    if worker.target.gpu == "real":
        gpu.toolchain().keep_host_modules(str(Path(worker.keep, "triton")))


def _skip_overhead(gpu: bool) -> None:
    """Spare each case the work that torch does for a long-lived process, and that no generated code shows."""
    # It hashes all of Triton for the name of a cache, and uses that hash only where there is a GPU.
    if not gpu:
        override("torch._inductor.codecache:triton_key", lambda: "")
    # It flushes the processor's caches, only to log how long the guards take.
    override("torch._dynamo.guards:profile_guard_manager", lambda *_: 0.0)
    # It tokenizes each traced file, to name a function in a line of the log.
    override("torch._dynamo.symbolic_convert:get_funcname", lambda *_: None)
    # In a forked process a collection copies every page that it walks.
    override("torch._dynamo.config:run_gc_after_compile", False)


def _pin_cpu(isa: str, config: Any) -> None:
    # This also spares ten seconds of test builds, with which Inductor finds what the host supports.
    config.cpp.vec_isa_ok = True
    chosen = [get(f"torch._inductor.cpu_vec_isa:{_ISA_CLASSES[isa]}")()] if isa in _ISA_CLASSES else []
    for vector_isa in chosen:
        type(vector_isa).__bool__ = lambda _: True
    setattr(*find("torch._inductor.cpu_vec_isa:valid_vec_isa_list"), lambda: chosen)

    features = {"avx2": isa in ("avx2", "avx512"), "avx512": isa == "avx512"}
    for feature in ("avx2", "avx512", "avx512_bf16", "vnni", "amx_tile", "amx_fp16"):
        _answer(f"torch.cpu:_is_{feature}_supported", features.get(feature, False))
    _answer("torch._C:_cpu._L1d_cache_size", _CACHE_SIZES["l1d_cache_size"])
    _answer("torch._C:_cpu._L2_cache_size", _CACHE_SIZES["l2_cache_size"])
    if hasattr(torch.cpu, "get_capabilities"):
        _answer("torch.cpu:get_capabilities", {**torch.cpu.get_capabilities(), **_CACHE_SIZES})


def _keep_int8_products_exact() -> None:
    """On a host with VNNI, torch gives `_int_mm` to oneDNN. Held to an older instruction set, that saturates."""

    def without_onednn(original: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = torch._C._get_mkldnn_enabled()
        torch._C._set_mkldnn_enabled(False)
        try:
            return original.call_boxed(keys, *args, **kwargs)
        finally:
            torch._C._set_mkldnn_enabled(enabled)

    _libraries.append(library := torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns that a kernel is being replaced.
        for operator in (torch.ops.aten._int_mm.default, torch.ops.aten._int_mm.out):
            kernel = torch._disable_dynamo(partial(without_onednn, torch.library.get_kernel(operator, "CPU")))
            library.impl(operator, kernel, "CPU", with_keyset=True, allow_override=True)


def _pin_native_compiler(worker: WorkerConfig) -> None:
    if not shutil.which(machine.cxx()):
        # Code generation asks only which dialect of pragmas to write.
        _answer("torch._inductor.cpp_builder:is_gcc", True)
        for question in ("is_clang", "is_msvc_cl", "is_intel_compiler", "is_apple_clang"):
            _answer(f"torch._inductor.cpp_builder:{question}", False)
    headers = Path(worker.keep, "headers")
    override("torch._inductor.codecache:_HEADER_DIR", str(headers))
    override("torch._inductor.codecache:_HEADER_LOCK_DIR", str(headers / "locks"))


def _answer(question: str, answer: object) -> None:
    """Fix the answer of a function that only some versions of torch have."""
    override(question, lambda: answer)
