"""Pin Inductor and warm it up once, so that every case starts alike and pays for no lazy import."""

import pkgutil
import traceback
from importlib import import_module

import torch

from codegen_diff.backends.inductor.hooks import choices, guards, pins, reach, refusing, renewal, side_options, stopping
from codegen_diff.backends.inductor.hooks.reuse import key, patches
from codegen_diff.devices import gpu
from codegen_diff.probing import get
from codegen_diff.records.protocol import Job, WorkerConfig

# A first compile imports these. On a real GPU that is all the warm-up there can be, since any compile starts CUDA.
_LAZY_MODULES = ("compile_fx", "graph", "scheduler", "select_algorithm", "codegen.cuda_combined_scheduling")


def load(config: WorkerConfig) -> None:
    pins.pin(config)
    guards.install()
    reach.install()
    if reason := gpu.why_only_hand_written():
        refusing.refuse_the_card(reason)
    elif config.warm:
        import_module(f"{__package__}.capture")
        try:
            if config.target.gpu == "real":
                _import_ahead()
            else:
                _warm_up()
        except Exception:  # The compiler may be what is under test. Its cases will say what is wrong with it.
            traceback.print_exc()
        stopping.reset()
    key.identify_the_compiler(config)
    patches.watch()


def check(job: Job) -> None:
    side_options.read(job.options)


def begin_case(job: Job) -> None:
    pins.start_threads()
    side_options.apply(job.options)


def process_state() -> renewal.CompilerState:
    return renewal.CompilerState()


def _import_ahead() -> None:
    for name in _LAZY_MODULES:
        import_module(f"torch._inductor.{name}")
    get("triton.runtime.cache:triton_key")()  # It hashes all of Triton.
    torch.compiler.list_backends()  # It reads the entry points of all that is installed.
    patterns = import_module("torch._inductor.fx_passes.serialized_patterns")
    for found in pkgutil.iter_modules(patterns.__path__):
        import_module(f"{patterns.__name__}.{found.name}")


def _warm_up() -> None:
    """Compile a small graph, so that the lazy imports and tables of a first compile are paid for once."""

    def sample(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.softmax(torch.nn.functional.linear(x, weight).relu() * 2 + 1, dim=-1)

    device = "cuda" if gpu.is_virtual() else "cpu"
    with stopping.before_the_build(), choices.fixed(), torch.no_grad():
        torch.compile(sample)(torch.ones(4, 32, device=device), torch.ones(24, 32, device=device))
    if device == "cpu":  # The C++ compiler's flags need it. It takes 0.2 s, and searches the installed distributions.
        import_module("torch.utils.cpp_extension")
