import threading
from types import SimpleNamespace

import pytest

from codegen_diff.cache.session import Session
from codegen_diff.errors import UsageError
from codegen_diff.pool.process import CancelledError


def test_the_error_that_ended_the_session_is_raised_and_not_its_echo():
    ended, echoed = threading.Event(), threading.Event()
    session = SimpleNamespace(_jobs=2, _pool=SimpleNamespace(close=ended.set))

    def refuse(_):
        raise UsageError("torch does not load.", "Mend it.")

    def head():
        try:
            Session.in_parallel(session, refuse, [1])
        finally:
            echoed.wait(30)

    def base():
        ended.wait(30)
        threading.Timer(0.05, echoed.set).start()
        raise CancelledError

    with pytest.raises(UsageError):
        Session.in_parallel(session, lambda side: side(), [head, base])
