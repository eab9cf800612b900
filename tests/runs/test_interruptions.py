"""However a run ends, it leaves no process, no report and no scratch files."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.compiler

FIXTURES = """
import os, subprocess, time
from codegen_diff import fixture

@fixture(backends=["custom"])
def hangs():
    daemon = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    with open(os.environ["PIDS"] + ".new", "w") as file:
        file.write(f"{os.getpid()} {os.getppid()} {daemon.pid}")
    os.rename(file.name, os.environ["PIDS"])
    time.sleep(1000)
"""


def eventually(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_run_leaves_nothing_behind(project, tmp_path, stop):
    project.commit({"fixtures/f.py": FIXTURES})
    words, out = project.command("compare")
    pids = tmp_path / "pids"
    with tempfile.TemporaryDirectory() as scratch:
        controller = subprocess.Popen(
            words,
            cwd=project.root,
            env={**os.environ, "PIDS": str(pids), "TMPDIR": scratch},
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        eventually(pids.exists)
        controller.send_signal(stop)
        _, errors = controller.communicate(timeout=120)

        assert controller.returncode in (128 + stop, -stop)
        assert b"Traceback" not in errors
        eventually(lambda: not any(Path("/proc", pid).exists() for pid in pids.read_text().split()))
        eventually(lambda: not any(Path(scratch).iterdir()))
    assert not (out / "report.json").exists()
