"""A hosted runner's empty machine, and what a job costs on it. With `-s`, pytest shows the figures."""

import shutil
import subprocess
import threading
import time
from contextlib import contextmanager

from action import engine

HOSTED = {"RUNNER_ENVIRONMENT": "github-hosted"}


@contextmanager
def new_machine(runner, name):
    """A hosted runner starts with nothing. The job must fit into 10 GB, which include every image."""
    shutil.rmtree(runner.kept, ignore_errors=True)
    engine.empty()
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(3):
            command = ["du", "--total", "-sxB1", runner.root / ".cache", engine.HOME / "storage"]
            sizes.append(int(subprocess.run(command, capture_output=True, text=True).stdout.split()[-2]))

    watcher, start = threading.Thread(target=watch), time.monotonic()
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    print(f"FIGURE {name}: {time.monotonic() - start:.0f} s, {max(sizes) / 1e9:.1f} GB at the peak")
    assert 0 < max(sizes) < 10e9
