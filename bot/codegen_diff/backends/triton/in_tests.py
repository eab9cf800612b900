from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from codegen_diff.backends.triton import capture, hooks
from codegen_diff.harness.places import Places
from codegen_diff.records.captures import Capture
from codegen_diff.records.protocol import WorkerConfig


@contextmanager
def observing(places: Places, config: WorkerConfig) -> Iterator[Callable[[], Capture]]:
    with ExitStack() as stack:
        can_launch = config.target.gpu != "none" and find_spec("triton")
        launches = stack.enter_context(hooks.watching(launching=True)) if can_launch else []
        yield lambda: capture.describe(launches, places)
