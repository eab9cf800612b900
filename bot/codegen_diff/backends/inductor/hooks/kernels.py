"""Compile Inductor's Triton kernels for the card's architecture, to learn their launch configs and what they need."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import dependencies
from codegen_diff.backends.triton.hooks import building
from codegen_diff.backends.triton.hooks.watching import why_unfit
from codegen_diff.devices import gpu
from codegen_diff.errors import lead_with
from codegen_diff.probing import get
from codegen_diff.records.captures import Candidate, Decision, Resources
from codegen_diff.records.machine_code import MachineCode

# Inductor's own default: it will not time a config that spills more.
_SPILL_THRESHOLD = 16
_binaries: list[str] = []


@dataclass(frozen=True)
class Measured:
    resources: list[Resources]
    decision: Decision | None
    dependencies: list[dependencies.Named]
    code: MachineCode
    specialisation: building.Specialisation = ()
    """For a user's own kernel, what Inductor compiles it for."""


def keep_binaries(folder: Path) -> None:
    _binaries[:] = [str(folder)]


def compile_once(original: Callable[..., Any], autotuner: Any, config: Any) -> Any:
    """Cache the binary across sides and runs. Triton's key covers the kernel and Triton itself; no text is kept."""
    if torch._inductor.config.aot_inductor.emit_multi_arch_kernel:  # It needs the PTX.
        return original(autotuner, config)
    knobs = get("triton:knobs")
    with knobs.cache.scope(), knobs.compilation.scope(), gpu.toolchain().keeping_figures():
        knobs.cache.dir = _binaries[0]
        knobs.compilation.store_binary_only = True
        knobs.compilation.disable_line_info = True  # It would hold the path of the job that came first.
        return original(autotuner, config)


def measure(definition: str) -> Measured | None:
    """Build configs in Inductor's order, up to the first that it would accept. Return None if it is not Triton."""
    autotuner = _load(definition)
    if autotuner is None:
        return None
    configs = autotuner.configs or [result.config for result in autotuner.compile_results]
    room = get("triton.runtime:driver").active.utils.get_device_properties(0)["max_shared_mem"]
    refusals = (get("triton.runtime.errors:OutOfResources"), get("triton.runtime.errors:PTXASError"))
    threshold = autotuner.inductor_meta.get("spill_threshold", _SPILL_THRESHOLD)
    built: list[Resources] = []
    codes: list[MachineCode] = []
    needs: list[dependencies.Named] = []
    refusal = None
    for config in configs:
        try:
            compiled = autotuner._precompile_config(config).kernel
            used = gpu.toolchain().resources(compiled, config_name(config))
            if used.shared_memory > room:
                raise refusals[0](used.shared_memory, room, "shared memory")
        except refusals as error:
            refusal = error
            continue
        built.append(used)
        others = (other for other in configs if other is not config)
        codes.append(gpu.toolchain().machine_code(compiled, used, list(map(_blocks, (config, *others)))))
        needs += dependencies.of_triton_kernel(autotuner, config, compiled)
        if autotuner.custom_kernel or used.spills <= threshold:
            listed, code = used, codes[-1]
            break
    else:
        if not built:
            raise _refused(autotuner.fn.__name__, refusal)
        listed, code = built[0], codes[0]
    if autotuner.heuristic_type.name == "TEMPLATE":  # Its config was chosen with the template.
        return Measured(built, None, needs, code)
    candidates = [Candidate(name) for name in dict.fromkeys(map(config_name, configs))]
    decision = Decision("launch-config", *subject(autotuner), candidates, listed.config)
    return Measured(built, decision, needs, code, building.specialisation(compiled) if autotuner.custom_kernel else ())


def _refused(name: str, refusal: Any) -> Exception:
    """Lead the error with the kernel's line, if the kernel is the project's own."""
    error = RuntimeError(f"No launch config of {name} builds: {refusal}")
    for kernel in get("torch._higher_order_ops.triton_kernel_wrap:kernel_side_table").id_to_kernel.values():
        if (code := getattr(kernel, "base_fn", kernel.fn).__code__).co_name == name:
            place = f"{code.co_filename}:{code.co_firstlineno}"
            lead_with(error, f"{place}: the card would refuse to launch {name}: {why_unfit(refusal)}", whole=True)
    return error


def subject(autotuner: Any) -> tuple[str, str]:
    """Return a decision's operator and shapes. A user's own kernel has no shapes."""
    name = autotuner.inductor_meta.get("kernel_name") or autotuner.fn.__name__
    hints = ", ".join(f"{axis.rstrip('_')} ≤ {size}" for axis, size in (autotuner.size_hints or {}).items())
    return re.sub(r"_\d+$", "", name), hints


def config_name(config: Any) -> str:
    settings = {**dict(sorted(config.kwargs.items())), "num_stages": config.num_stages, "num_warps": config.num_warps}
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _blocks(config: Any) -> dict[str, int]:
    sizes = {name: value for name, value in sorted(config.kwargs.items()) if isinstance(value, int)}
    return {**sizes, "num_warps": config.num_warps}


def _load(definition: str) -> Any:
    """Load a kernel's autotuner from a call that holds its source as a string or, in newer releases, the source."""
    if "@triton.jit" not in definition:
        return None
    if definition.lstrip().startswith("async_compile.triton("):
        call: Any = ast.parse(definition.strip(), mode="eval").body
        definition = ast.literal_eval(call.args[1])
    module = get("torch._inductor.codecache:PyCodeCache").load(definition)
    kind = get("torch._inductor.runtime.triton_heuristics:CachingAutotuner")
    found = [value for value in vars(module).values() if isinstance(value, kind)]
    return found[-1] if found and found[-1].device_props.type == "cuda" else None
