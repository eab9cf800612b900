"""Lead an error of CuTe DSL's compiler with its file, its line and its cause."""

import re
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from codegen_diff.errors import UnavailableError, lead_with, led
from codegen_diff.probing import get

_PLACE = re.compile(r'"([^"\n]+\.py)":(\d+)')


def placing(original: Callable[..., Any], owner: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    """This is a hook for a method that compiles `function`. The innermost function that fails is the one named."""
    name, code = function.__qualname__.rpartition("<locals>.")[2], function.__code__
    try:
        return original(owner, function, *args, **kwargs)
    except (UnavailableError, get("cutlass.base_dsl.common:DSLCudaRuntimeError")):
        raise
    except Exception as error:
        if not is_library(code.co_filename) and not led(error, ""):
            file, line = _place(error) or (code.co_filename, code.co_firstlineno)
            lead_with(error, f"{file}:{line}: {name} does not compile: {_cause(error)}", whole=True)
        raise


def is_library(file: str) -> bool:
    return file.startswith(_libraries())


@cache
def _libraries() -> tuple[str, ...]:
    packages = (f"{Path(get(f'{name}:__file__')).parent}/" for name in ("cutlass", "codegen_diff"))
    return (*packages, f"{Path(traceback.__file__).parent}/contextlib.py", "<")


def _place(error: Exception) -> tuple[str, int] | None:
    """Take the project's line that the error names, or else its innermost frame. MLIR names a line in its text."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    places += [(file, int(line)) for file, line in _PLACE.findall(getattr(error, "raw_error", "") or str(error))[:1]]
    places.append((getattr(error, "filename", None) or "", getattr(error, "line", None) or 0))
    return next(((file, line) for file, line in reversed(places) if file and line and not is_library(file)), None)


def _cause(error: BaseException) -> str:
    """Return the message without the frame that the compiler draws around it."""
    if isinstance(error, get("cutlass.base_dsl.common:DSLRuntimeError")) and error.cause:
        return _cause(error.cause)
    fields = (getattr(error, name, None) for name in ("ptxas_error", "nvvm_error", "raw_error", "message"))
    text = str(next(filter(None, fields), f"{type(error).__name__}: {error}"))
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [type(error).__name__]
    diagnostics = (found[1] for line in lines if (found := re.search(r'\berror\s*: (?:".*?":\d+:\d+\)*: )?(.+)', line)))
    return next(diagnostics, lines[0])
