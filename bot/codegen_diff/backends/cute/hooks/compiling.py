"""Keep the PTX and the machine code of all that CuTe DSL compiles, with the lines that they come from."""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.cute.hooks import driver, errors, host
from codegen_diff.backends.cute.hooks.runtime import CompiledEntry, KernelSource, Runtime
from codegen_diff.devices import gpu, stream
from codegen_diff.errors import UnavailableError
from codegen_diff.probing import Hook, MissingHookError, find, get, probe, wrap_for_good

_COMPILER = "cutlass.base_dsl.compiler"
_DSL = "cutlass.base_dsl.dsl:BaseDSL"
_KEPT = ("KeepPTX", "KeepCUBIN", "GenerateLineInfo")
_sources: dict[str, KernelSource] = {}
"""The kernels of the function that is being compiled, by their symbols."""
_missing: list[MissingHookError] = []


def require() -> None:
    """Skip the case unless CuTe DSL is installed and can compile for the card."""
    if not (find_spec("cutlass") and find_spec("cutlass.cute")):
        raise UnavailableError("CuTe DSL is not installed: its package is nvidia-cutlass-dsl")
    if not find_spec("triton"):
        raise UnavailableError("triton is not installed, whose tools read a kernel's resources")
    if not torch.version.cuda:
        raise UnavailableError("CuTe DSL generates PTX, which this card does not run")
    import_module("cutlass")
    if _missing:
        raise MissingHookError(str(_missing[0]).replace("torch", "CuTe DSL"))


def install() -> None:
    """Hook the compiler for good, since a project keeps what it compiles, and may compile as it is imported."""
    if not (gpu.is_present() and torch.version.cuda):
        return
    try:
        hooks: list[Hook] = [
            (find(f"{_COMPILER}:CompileOptions.apply_envar_settings"), _keep_code),
            (find(f"{_COMPILER}:Compiler.jit"), _link),
            (find("cutlass.cutlass_dsl.cutlass:KernelLauncher.launch"), _trace_kernel),
            (find(f"{_DSL}._func"), errors.placing),
            (find(f"{_DSL}.run_preprocessor"), errors.placing),
        ]
    except MissingHookError as error:  # The import must succeed: a case of another backend may launch nothing of it.
        _missing.append(error)
        return
    loaders = map(probe, ("cutlass.runtime:load_module", "cutlass.cute.runtime:load_module"))
    wrap_for_good([*hooks, *((target, _load) for target in loaders if target)])
    if gpu.is_virtual():
        driver.install()


def _keep_code(original: Callable[..., Any], options: Any, settings: Any, *args: Any) -> Any:
    settings.disable_file_caching = True  # Its cache on disk holds no PTX.
    for name in _KEPT:
        options.options[get(f"{_COMPILER}:{name}")].value = True
    options.options[get(f"{_COMPILER}:DumpDir")].value = _folder(os.getpid())
    _sources.clear()
    return original(options, settings, *args)


@cache
def _folder(process: int) -> str:
    """Return one folder for each process. Its name is part of the key under which the compiler keeps a function."""
    return tempfile.mkdtemp()


def _trace_kernel(original: Callable[..., Any], launcher: Any, *args: Any, **kwargs: Any) -> Any:
    function, frame = launcher.funcBody, sys._getframe()
    result = errors.placing(lambda *_: original(launcher, *args, **kwargs), launcher, function)
    while frame.f_back and errors.is_library(frame.f_code.co_filename):
        frame = frame.f_back
    code = getattr(function, "_original_code", function.__code__)
    _sources[launcher._launch_name] = KernelSource(
        function.__qualname__.rpartition("<locals>.")[2],
        (code.co_filename, code.co_firstlineno),
        (frame.f_code.co_filename, frame.f_lineno),
    )
    return result


def _link(original: Callable[..., Any], compiler: Any, module: Any, opt_level: int = 2, shared_libs: Any = ()) -> Any:
    """Build the host's code so that its calls to CUDA come to us."""
    kernels = host.parameter_types(module)
    ptx, cubin = _dumped("ptx").decode(), _dumped("cubin")
    entries = {name: CompiledEntry(name, at, ptx, cubin, kernels.get(name, ())) for name, at in _sources.items()}
    runtime = Runtime(entries, shared_libs)
    return original(compiler, host.redirected(module, runtime.callback), opt_level, shared_libs)


def _dumped(suffix: str) -> bytes:
    """Take the file that the compiler has just written. A function with no kernel has none."""
    files = sorted(Path(_folder(os.getpid())).glob(f"*.{suffix}"), key=lambda file: file.stat().st_mtime_ns)
    return files[-1].read_bytes().rstrip(b"\0" * (suffix == "ptx")) if files and _sources else b""


def _load(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if gpu.is_virtual():
        raise UnavailableError("it loads CuTe DSL kernels that were compiled ahead of time, which need a real GPU")
    stream.count_native_launch()
    return original(*args, **kwargs)
