"""Record what a test compiles, while its code is really built and run."""

import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from codegen_diff.backends.cute.hooks import runtime
from codegen_diff.backends.cute.launches import CuteRecorder
from codegen_diff.backends.inductor.hooks import settings, stopping
from codegen_diff.backends.inductor.hooks.recording import recording
from codegen_diff.devices import gpu
from codegen_diff.errors import SkipCase
from codegen_diff.harness.places import Places
from codegen_diff.probing import all_wrapped, find, get, probe, wrapped
from codegen_diff.records.captures import ATTEMPTED, STOPPED, Capture
from codegen_diff.records.protocol import WorkerConfig

_COMPILERS = ("torch._inductor.compile_fx:compile_fx", "triton.runtime.jit:JITFunction.run")
_GRAPH_CACHES = (
    "torch._inductor.codecache:FxGraphCache._get_tmp_dir",
    "torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache._get_tmp_dir",
)


def prepare(config: WorkerConfig, warm: bool) -> None:
    """Let tests share built kernels, as they would in one process, but no graph: a cache hit generates nothing."""
    for cache in _GRAPH_CACHES:  # Each job has a temporary folder of its own.
        owner, name = find(cache)
        folder = getattr(owner, name)
        setattr(owner, name, staticmethod(lambda folder=folder: f"{folder()}-{Path(tempfile.gettempdir()).name}"))
    if warm:
        _use_shared_folder(config)
        try:
            if "torch.testing._internal.common_utils" in sys.modules:  # Its `TestCase.setUp` imports this.
                probe("torch.testing._internal.common_device_type:get_device_type_test_bases")
            # A test that turns a graph cache on would hash all of torch.
            get("torch._inductor.codecache:torch_key")()
            # The first build in a process also examines the compiler and hashes its headers.
            with torch.no_grad():  # Autograd would start threads, and this process could not fork.
                torch.compile(lambda x: x.cos() + 1)(torch.ones(4, device="cpu"))
        except Exception:  # The tests will say what is wrong.
            traceback.print_exc()
        stopping.reset()


@contextmanager
def observing(places: Places, config: WorkerConfig) -> Iterator[Callable[[], Capture]]:
    """Yield a function that returns all that was generated inside the block."""
    counters: dict[str, int] = {}

    def count(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        counters[ATTEMPTED] = 1
        return original(*args, **kwargs)

    def stop(*_: Any, **__: Any) -> None:
        counters[STOPPED] = 1
        raise SkipCase

    def captured() -> Capture:
        capture = cute.added_to(recorder.capture())
        if get("torch._dynamo.utils:counters")["frames"]["total"]:
            counters[ATTEMPTED] = 1
        return replace(capture, counters=capture.counters | counters)

    stops = filter(None, map(probe, _COMPILERS)) if places.job.test_run == "until it compiles" else ()

    _use_shared_folder(config)
    with (
        wrapped(find(_COMPILERS[0]), count),
        stopping.on_an_emulated_card() if gpu.is_virtual() else nullcontext(),
        recording(places, whole=False) as recorder,
        runtime.listening((cute := CuteRecorder(places, recorder.inputs, recorder.timeline, on_card=True)).launched),
        recorder.timeline.calling(),
        all_wrapped((target, stop) for target in stops),
    ):
        yield captured


@contextmanager
def refusing_to_compile() -> Iterator[list[object]]:
    """Yield a list that is empty for as long as no compiler is given anything within the block."""
    attempts: list[object] = []

    def refuse(*given: Any, **_: Any) -> None:
        attempts.append(given)
        raise SkipCase

    targets = filter(None, map(probe, (*_COMPILERS, "torch._dynamo.convert_frame:_compile")))
    with all_wrapped((target, refuse) for target in targets), runtime.listening(refuse):
        yield attempts


def torchs_settings() -> list[Any]:
    return settings.of_torch()


def _use_shared_folder(config: WorkerConfig) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(config.scratch, "tests"))
