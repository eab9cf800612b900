"""Note the lines and functions that Dynamo traces, and the lines that autograd runs on a device's thread."""

from collections.abc import Callable
from typing import Any

from codegen_diff.backends.inductor.hooks.reuse import patches
from codegen_diff.harness.reach import lines
from codegen_diff.harness.usage import functions, source_text
from codegen_diff.probing import find, get, probe, wrap_for_good
from codegen_diff.records.modules import UNTRACED


def install() -> None:
    # Dynamo must not compile the callbacks, which are given the project's tensors.
    skip = get("torch._dynamo.types:FrameAction").SKIP
    with_all_that_it_calls = get("torch._dynamo.types:FrameExecStrategy")(skip, skip)
    for callback in (
        *lines.callbacks(),
        *functions.callbacks(),
        *source_text.callbacks(),
        *patches.callbacks(),
        _WatchingItsThread.__get__,
    ):
        get("torch._C._dynamo.eval_frame:set_code_exec_strategy")(callback.__code__, with_all_that_it_calls)
    wrap_for_good([(find("torch._dynamo.symbolic_convert:InstructionTranslatorBase.starts_line"), _starts_line)])
    if hashing := probe("torch._dynamo.pgo:_hash_containing_file"):
        wrap_for_good([(hashing, _hash_untraced)])
    for name in ("apply", "apply_boxed"):
        if target := probe(f"torch.autograd.function:BackwardCFunction.{name}"):
            setattr(*target, _WatchingItsThread(getattr(*target)))


class _WatchingItsThread:
    """Autograd looks a backward method up on the thread that calls it. A wrapper would show Dynamo another frame."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        lines.watch_this_thread()
        return self._method.__get__(instance, owner)


def _hash_untraced(original: Callable[..., Any], path: str) -> Any:
    """Dynamo hashes a function's file only to tell that function from others."""
    return original(UNTRACED + path if functions.is_loaded(path) else path)


def _starts_line(original: Callable[..., Any], translator: Any, line: int) -> Any:
    lines.note(translator.f_code.co_filename, line)
    functions.note(translator.f_code)  # Dynamo may have read the bytecode of an equal function in its place.
    return original(translator, line)
