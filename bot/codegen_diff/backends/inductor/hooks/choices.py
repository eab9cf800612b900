"""Keep timing out of everything that Inductor generates: wherever it would benchmark, a fixed rule decides."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from codegen_diff.backends.inductor.hooks import kernels
from codegen_diff.backends.inductor.hooks.templates import Templates, describe
from codegen_diff.harness.runnable import Offer
from codegen_diff.probing import Hook, all_wrapped, find, get, probe
from codegen_diff.records.captures import Candidate, Decision

_HEURISTICS = "torch._inductor.runtime.triton_heuristics"
_AUTOTUNER = f"{_HEURISTICS}:CachingAutotuner"
_PADDING = "torch._inductor.fx_passes.pad_mm"
UNPADDED = "unpadded"

_listeners: list[Callable[[Offer], None]] = []
_timing: list[None] = []


@contextmanager
def fixed(listen: Callable[[Offer], None] = lambda _: None) -> Iterator[None]:
    """Decide by rule within the block, and tell `listen` of each choice of template or padding. Blocks may nest."""
    with all_wrapped(() if _listeners else _hooks()), ExitStack() as stack:
        _listeners.append(listen)
        stack.callback(_listeners.pop)
        yield


@contextmanager
def really_timing() -> Iterator[None]:
    _timing.append(None)
    try:
        yield
    finally:
        _timing.pop()


def _hooks() -> Iterator[Hook]:
    yield find("torch._inductor.select_algorithm:AlgorithmSelectorCache.__call__"), Templates(_announce).select
    yield find(f"{_PADDING}:should_pad_bench_key"), _note_padding
    yield find(f"{_PADDING}:get_cached_should_pad"), lambda *_: False
    # Any other benchmark is a tie, which the first candidate wins, or the fusion.
    for method in ("benchmark", "benchmark_cpu", "benchmark_gpu"):
        yield find(f"torch._inductor.runtime.benchmarking:benchmarker.{method}"), _tie
    yield find("torch._inductor.codegen.triton:TritonScheduling.benchmark_codegened_module"), lambda *_, **__: (1.0, "")
    yield find("torch._inductor.scheduler:Scheduler.speedup_by_combo_kernel"), lambda *_: True
    # These would only build neighbouring configs in vain.
    for search in ("coordinate_descent_tuning", "_combo_sequential_autotune"):
        if target := probe(f"{_AUTOTUNER}.{search}"):
            yield target, lambda _, __, launcher, *args, **kwargs: launcher
    yield find(f"{_HEURISTICS}:check_autotune_cache"), _no_earlier_winner
    yield find(f"{_AUTOTUNER}.copy_args_to_cpu_if_needed"), lambda *_, **__: {}  # It saves a benchmark's memory.
    yield find(f"{_AUTOTUNER}._precompile_config"), kernels.compile_once
    # The static launcher keeps no binary to read resources from, and loads kernels through the real driver.
    yield find(f"{_HEURISTICS}:StaticTritonCompileResult.can_statically_launch"), lambda *_, **__: None


def _announce(offer: Offer) -> None:
    for listen in _listeners:
        listen(offer)


def _tie(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return original(*args, **kwargs) if _timing else 1.0


def _no_earlier_winner(original: Callable[..., Any], configs: list[Any], *_: Any, **__: Any) -> Any:
    return configs, None, {}


def _note_padding(
    original: Callable[..., Any], match: Any, left: Any, right: Any, operator: Any, *args: Any, **kwargs: Any
) -> Any:
    """Offer the choice of padding. Inductor asks for this key once it has found that only timing can decide."""
    length, alignment = get(f"{_PADDING}:get_padded_length"), get(f"{_PADDING}:get_alignment_size")
    operands = (left, right)
    plain = [[size if isinstance(size, int) else size.node.hint for size in tensor.shape] for tensor in operands]
    extra = [[length(size, alignment(tensor)) for size in tensor.shape[-2:]] for tensor in operands]
    padded = [[*sizes[:-2], sizes[-2] + more[0], sizes[-1] + more[1]] for sizes, more in zip(plain, extra, strict=True)]
    shapes, target = (", ".join(describe(left.dtype, sizes) for sizes in pair) for pair in (plain, padded))

    def milliseconds(candidate: str) -> float:
        with get("torch._subclasses.fake_tensor:unset_fake_temporarily")():
            tensors = [torch.randn(sizes, dtype=left.dtype, device=left.device) for sizes in plain]

            def multiply() -> Any:
                if candidate == UNPADDED:
                    return tensors[0] @ tensors[1]
                return torch.matmul(*map(_pad, tensors, extra))

            return float(get("torch._inductor.runtime.benchmarking:benchmarker").benchmark_gpu(multiply))

    candidates = [Candidate(UNPADDED), Candidate(f"padded to {target}")]
    _announce(Offer(Decision("padding", operator.__name__, shapes, candidates, UNPADDED), milliseconds))
    return original(match, left, right, operator, *args, **kwargs)


def _pad(tensor: torch.Tensor, extra: list[int]) -> torch.Tensor:
    return torch.nn.functional.pad(tensor, (0, extra[1], 0, extra[0])) if any(extra) else tensor
