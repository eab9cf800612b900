"""Whether a result may be reused. A wrong yes is a false pass, so the answer is no unless it is certain.

A result is kept if it is sound, if its traces are whole, and if each traced path was settled while it ran. It is reused
if its key (`keys`) is the same and each of those paths is as it was (`layers`).
"""

from codegen_diff.cache.states import SPECIAL
from codegen_diff.records.captures import is_a_failure
from codegen_diff.records.protocol import Opened, Trace
from codegen_diff.report.schema import CaseResult

_CLOCK_TICK_NS = 20_000_000


def is_sound(result: object) -> bool:
    """Tell whether `result` is free of failures. One may be the machine's, like a timeout, and must not be cached."""
    match result:
        case Opened():
            return not result.failed
        case CaseResult():
            return result.status == "unchanged" and not any("fail" in (c.base, c.head) for c in result.checks)
    return not is_a_failure(result)


def is_whole(trace: Trace) -> bool:
    return trace.complete and not trace.online


def is_settled(state: str, changed_ns: int, started_ns: int) -> bool:
    return changed_ns <= started_ns - _CLOCK_TICK_NS and not state.startswith(SPECIAL)
