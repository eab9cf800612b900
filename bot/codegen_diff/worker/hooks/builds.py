"""Record what a test compiles, while its code is really built and run."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch

from codegen_diff.protocol import Launch
from codegen_diff.records import Capture
from codegen_diff.worker.hooks import find, get, inductor, probe, wrapped
from codegen_diff.worker.hooks.recording import recording
from codegen_diff.worker.places import Places

_GRAPH_CACHES = (
    "torch._inductor.codecache:FxGraphCache._get_tmp_dir",
    "torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache._get_tmp_dir",
)
_attempts: list[None] = []


def share_between_tests(launch: Launch, warm: bool) -> None:
    """Let tests share built kernels, as they would in one process, but no graph: a cache hit generates nothing."""
    for cache in _GRAPH_CACHES:
        owner, name = find(cache)
        folder = getattr(owner, name)
        setattr(owner, name, staticmethod(lambda folder=folder: f"{folder()}-{os.getpid()}"))
    if warm:
        _use_shared_folder(launch)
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
        inductor.reset()


@contextmanager
def observing(places: Places, launch: Launch) -> Iterator[Callable[[], Capture]]:
    """Gives a function that returns all that was generated inside the block."""

    def count(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        _attempts.append(None)
        return original(*args, **kwargs)

    _use_shared_folder(launch)
    with ExitStack() as stack:
        stack.enter_context(wrapped(find("torch._inductor.compile_fx:compile_fx"), count))
        yield stack.enter_context(recording(places)).capture


def attempted() -> bool:
    """Whether the test set out to compile something, even if that failed."""
    return bool(_attempts or get("torch._dynamo.utils:counters")["frames"]["total"])


def _use_shared_folder(launch: Launch) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(launch.scratch, "tests"))
