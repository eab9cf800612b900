"""How the supervisor wakes a process that it has paused. tests/cache covers what it records."""

from codegen_diff.records.protocol import Trace
from codegen_diff.worker import tracer


def test_only_a_lone_caller_shares_the_supervisors_core(monkeypatch):
    flags = []
    monkeypatch.setattr(tracer.fcntl, "ioctl", lambda _fd, _request, value: flags.append(value))
    traces = tracer.Tracer(-1, 1, Trace())

    def calls(threads):
        flags.clear()
        for thread in threads:
            traces._choose_how_to_wake(thread)
        return flags

    assert calls([7, 8] * 1000) == []
    assert calls([7] * 1000) == [tracer._SYNC_WAKE_UP]
    assert calls([8, 7] * 1000) == [0]
