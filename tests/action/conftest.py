import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import fake_github
from action import engine
from action import gitea as forge

sys.path.append(str(Path(__file__).parents[2] / "action"))


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)} on PATH")


@pytest.fixture
def github():
    with fake_github.serve() as fake:
        yield fake


@pytest.fixture
def gitea():
    need("act", "gitea")
    with forge.serve() as server:
        yield server


@pytest.fixture(scope="session")
def programs():
    """A folder for PATH, with the clients of a private container engine."""
    need("act", "podman", "runc", "debootstrap", "jq")
    if os.geteuid():
        pytest.skip("needs root")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with engine.serve(Path(folder), engine.USER) as programs:
            yield programs
