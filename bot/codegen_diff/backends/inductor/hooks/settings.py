"""Read the settings that torch keeps for a whole process, and that may shape generated code."""

import re
from typing import Any

import torch

from codegen_diff.probing import get

_FLAG = re.compile(
    r"_get_(cudnn|cublas|mkldnn|onednn|nnpack|float32|deterministic|\w*sdp_enabled|\w*math_sdp|\w+_preferred_backend)\w*"
)
_FLAGS = [name for name in dir(torch._C) if _FLAG.fullmatch(name)]
_OTHER_CONFIGS = (
    "torch._dynamo.config",
    "torch._functorch.config",
    "torch.fx.experimental._config",
    "torch.compiler.config",
)


def of_inductor() -> dict[str, Any]:
    return _values("torch._inductor.config")


def of_torch() -> list[Any]:
    """Return the flags of torch's libraries, and the settings of the compiler's other parts."""
    configs = [{name: _plain(each) for name, each in _values(config).items()} for config in _OTHER_CONFIGS]
    defaults = [torch.get_default_dtype(), torch.get_default_device(), torch.get_num_threads()]
    defaults += [torch.backends.mha.get_fastpath_enabled(), repr(get("torch._dynamo.eval_frame:_stance"))]
    return [*configs, *defaults, *map(_flag, _FLAGS)]


def _values(config: str) -> dict[str, Any]:
    module = get(f"{config}:patch").__self__
    return {name: getattr(module, name) for name in module._config}


def _plain(value: Any) -> Any:
    """Return a plain value as it is, and the size of a collection, which may hold functions or classes."""
    if isinstance(value, (set, list, dict)):
        return len(value)
    return value if isinstance(value, (int, float, str)) else None


def _flag(name: str) -> str:
    try:
        return repr(getattr(torch._C, name)())
    except (TypeError, RuntimeError) as error:  # It takes arguments, or the old and the new way to set it were mixed.
        return type(error).__name__
