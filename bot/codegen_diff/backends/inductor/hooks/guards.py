"""Keep the timeline's dispatch mode from failing Dynamo's guards on tensors.

Such a guard compares dispatch keys, to which any mode adds Python's. Later releases of torch leave those keys out, and
2.9 would compile a function again at each call. So there each guard is built and checked with them switched off.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from codegen_diff.probing import find, get, probe, wrap_for_good

_GUARDS = "torch._C:_dynamo.guards"
_MARK = re.compile(r"<tensor guard (\d+)>")
_reasons: list[str] = []
"""For each guard, why it last failed. A guard in Python can give Dynamo only a fixed text, so that is a mark."""


def install() -> None:
    if not probe(f"{_GUARDS}.set_is_in_mode_without_ignore_compile_internals"):
        adding = find(f"{_GUARDS}.GuardManager.add_tensor_match_guard")
        wrap_for_good([(adding, _add), (find("torch._dynamo.guards:get_guard_fail_reason_helper"), _explain)])


def _add(original: Callable[..., Any], manager: Any, *args: Any) -> None:
    own = get(f"{_GUARDS}.RootGuardManager")()
    with _without_pythons_keys():
        original(own, *args)
    manager.add_lambda_guard(partial(_holds, own, len(_reasons)), [f"<tensor guard {len(_reasons)}>"])
    _reasons.append("")


def _holds(guard: Any, number: int, value: Any) -> bool:
    with _without_pythons_keys():
        answer = guard.check_verbose(value)
    _reasons[number] = "".join(answer.verbose_code_parts[:1])
    return bool(answer.result)


def _explain(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    reason = _MARK.sub(lambda mark: _reasons[int(mark[1])], original(*args, **kwargs))
    return get("torch._dynamo.guards:strip_local_scope")(reason)


def _without_pythons_keys() -> Any:
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.Python).add(torch._C.DispatchKey.PythonTLSSnapshot)
    return torch._C._ExcludeDispatchKeyGuard(keys)
