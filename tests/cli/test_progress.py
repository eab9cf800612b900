import queue
from types import SimpleNamespace

from codegen_diff.cli import progress


def test_a_log_shows_the_stage_even_while_no_case_ends(monkeypatch):
    written = queue.Queue()
    monkeypatch.setattr(progress, "_LOG_EVERY", 0.01)
    monkeypatch.setattr("sys.stderr", SimpleNamespace(isatty=lambda: False, write=written.put, flush=lambda: None))
    with progress.progress() as shown:
        shown.stage("Comparing", 2)
        shown.advance()
        assert "Comparing: 1 of 2 done" in (written.get(timeout=30) for _ in range(1000))
