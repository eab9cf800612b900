"""Offer a kernel's launch configs for timing, with the arguments of its first launch."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from codegen_diff.backends.inductor.hooks import kernels
from codegen_diff.harness import calls
from codegen_diff.harness.runnable import Offer
from codegen_diff.probing import find, wrapped
from codegen_diff.records.captures import Candidate, Decision


def offering(listen: Callable[[Offer], None]) -> AbstractContextManager[None]:
    seen: set[Any] = set()

    def run(original: Callable[..., Any], autotuner: Any, *args: Any, **kwargs: Any) -> Any:
        if autotuner not in seen:
            seen.add(autotuner)
            if not autotuner.launchers:
                autotuner.precompile()
            launchers = {kernels.config_name(launcher.config): launcher for launcher in autotuner.launchers}
            kept = calls.copies(args)
            named = {name: value for name, value in kwargs.items() if name not in ("stream", "benchmark_run")}
            decision = Decision("launch-config", *kernels.subject(autotuner), list(map(Candidate, launchers)), "")
            listen(Offer(decision, lambda name: float(autotuner.bench(launchers[name], *kept, **named))))
        return original(autotuner, *args, **kwargs)

    return wrapped(find("torch._inductor.runtime.triton_heuristics:CachingAutotuner.run"), run)
