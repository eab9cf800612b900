"""Offer a kernel's launch configs for timing, with the arguments of its first launch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from codegen_diff.records import Candidate, Decision
from codegen_diff.worker import eager
from codegen_diff.worker.hooks import find, get, kernels, triton_launches, wrapped
from codegen_diff.worker.hooks.templates import Offer
from codegen_diff.worker.subject import Subject


def offering(listen: Callable[[Offer], None]) -> AbstractContextManager[None]:
    """Of Inductor's kernels."""
    seen: set[Any] = set()

    def run(original: Callable[..., Any], autotuner: Any, *args: Any, **kwargs: Any) -> Any:
        if autotuner not in seen:
            seen.add(autotuner)
            if not autotuner.launchers:
                autotuner.precompile()
            launchers = {kernels.config_name(launcher.config): launcher for launcher in autotuner.launchers}
            kept = _copies(args)
            named = {name: value for name, value in kwargs.items() if name not in ("stream", "benchmark_run")}
            decision = Decision("launch-config", *kernels.subject(autotuner), list(map(Candidate, launchers)), "")
            listen(Offer(decision, lambda name: float(autotuner.bench(launchers[name], *kept, **named))))
        return original(autotuner, *args, **kwargs)

    return wrapped(find("torch._inductor.runtime.triton_heuristics:CachingAutotuner.run"), run)


def tuned_launches(subject: Subject) -> list[tuple[triton_launches.Launch, Callable[[str], float]]]:
    """Each launch under `@triton.autotune` in a case of the `triton` backend, and how to time its configs."""
    tuned = []

    def run(original: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
        kept = _copies(args)
        result = original(tuner, *args, **kwargs)
        tuned.append((launched[-1], _bench(tuner, kept, kwargs)))
        return result

    with (
        triton_launches.watching(launching=True) as launched,
        wrapped(find("triton.runtime.autotuner:Autotuner.run"), run),
        subject.program() as program,
    ):
        for _ in eager.run(program.callable, program, subject.fixture.train):
            pass
    return tuned


def _bench(tuner: Any, args: list[Any], kwargs: dict[str, Any]) -> Callable[[str], float]:
    def milliseconds(name: str) -> float:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        config = next(config for config in tuner.prune_configs(kwargs) if triton_launches.config_name(config) == name)
        return float(tuner._bench(*args, config=config, **kwargs)[0])

    return milliseconds


def _copies(args: tuple[Any, ...]) -> list[Any]:
    """The program goes on to reuse its buffers, and an index that has been overwritten would fault."""
    clone = get("torch._prims_common:clone_preserve_strides")
    return [clone(value.detach()) if isinstance(value, torch.Tensor) else value for value in args]
