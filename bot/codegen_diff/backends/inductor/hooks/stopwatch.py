"""Time Dynamo, AOTAutograd and Inductor, without the code that they compile."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from codegen_diff.probing import all_wrapped, find

# Backward is compiled when it first runs, outside Dynamo. An exported program starts at Inductor.
_ENTRIES = (
    "torch._dynamo.convert_frame:_compile",
    "torch._inductor.compile_fx:compile_fx",
    "torch._inductor.compile_fx:fx_codegen_and_compile",
)


@contextmanager
def compiling() -> Iterator[list[float]]:
    """Yield a list that grows by the seconds of each compilation."""
    spans: list[float] = []
    depth = 0

    def timed(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        depth, start = depth + 1, time.perf_counter()
        try:
            return original(*args, **kwargs)
        finally:
            depth -= 1
            if not depth:
                spans.append(time.perf_counter() - start)

    with all_wrapped((find(entry), timed) for entry in _ENTRIES):
        yield spans
