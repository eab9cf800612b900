import threading
from types import SimpleNamespace

import pytest

from codegen_diff.cache.threads import in_parallel
from codegen_diff.errors import UsageError
from codegen_diff.pool.process import CancelledError


def test_the_error_that_ended_the_session_is_raised_and_not_its_echo():
    ended, echoed = threading.Event(), threading.Event()
    session = SimpleNamespace(jobs=2, cancel=ended.set)

    def refuse(_):
        raise UsageError("torch does not load.", "Mend it.")

    def head():
        try:
            in_parallel(refuse, [1], session)
        finally:
            echoed.wait(30)

    def base():
        ended.wait(30)
        threading.Timer(0.05, echoed.set).start()
        raise CancelledError

    with pytest.raises(UsageError):
        in_parallel(lambda side: side(), [head, base], session)
