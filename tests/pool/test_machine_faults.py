"""A fault of the machine is never a case's result: the job is run once more, and then the run ends with the cause."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest

from codegen_diff.errors import MachineError, UsageError
from codegen_diff.pool import process
from codegen_diff.pool.side import FixtureFile
from codegen_diff.settings.options import Options, Progress, Selection
from codegen_diff.sides import prepare
from codegen_diff.suite import cases
from codegen_diff.suite.files import fixture_files
from codegen_diff.suite.plan import plan
from projects import PYTHON

pytestmark = pytest.mark.compiler

FIXTURES = """
import ctypes, os, signal, subprocess
from pathlib import Path
from codegen_diff import fixture, worker

def ancestor(generations):
    pid = os.getpid()
    for _ in range(generations):
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid

def kill(*generations, how=signal.SIGKILL):
    for pid in [ancestor(count) for count in generations]:
        os.kill(pid, how)

def fill_the_disk():
    try:
        Path("/dev/full").write_text("text")
    except OSError as error:
        raise RuntimeError("lowering failed") from error

def compile_with(cxx):
    from torch._inductor.exc import CppCompileError
    if cxx != "g++":  # A job that sets it is run again, in a worker that was started with it.
        os.environ["CXX"] = cxx
    raise CppCompileError([cxx], "kernel.cpp:1:1: error: expected a declaration")

def full_under_a_compiler():
    raise RuntimeError(subprocess.run("echo text | cat > /dev/full", shell=True, capture_output=True, text=True).stderr)

def hoard():
    held = bytearray(b"x") * (1 << 30)
    signal.pause()

def flood():
    print("noise" * 100_000, "the end", flush=True)
    os._exit(3)

def sprawl():
    worker.jobs.MAX_SOURCE_BYTES = 2

FAULTS = {
    "case": lambda: kill(0),
    "terminated": lambda: kill(0, how=signal.SIGTERM),
    "interrupted": lambda: kill(0, how=signal.SIGINT),
    "file": lambda: kill(1),
    "server": lambda: kill(2, 1),
    "supervisor": lambda: kill(3),
    "disk": fill_the_disk,
    "disk-in-text": full_under_a_compiler,
    "child": lambda: subprocess.run("kill -9 $$", shell=True, check=True),
    "toolchain": lambda: compile_with("false"),
    "bad-code": lambda: compile_with("g++"),
    "segfault": lambda: ctypes.string_at(0),
    "abort": os.abort,
    "missing-file": lambda: open("no-such-file"),
    "memory": hoard,
    "flood": flood,
    "sprawl": sprawl,
}

@fixture(backends=["custom"], params={"name": list(FAULTS), "times": [1, 2]})
def faulty(name, times):
    tries = Path(os.environ["TRIES"], f"{name}{times}")
    with tries.open("a") as file:
        file.write("x")
    if tries.stat().st_size <= times:
        FAULTS[name]()
    return (lambda: {"a.txt": "text"}), ()
"""
TOO_MANY = """
from codegen_diff import fixture

@fixture(backends=["custom"], params={"i": range(300), "j": range(300)})
def first(i, j): ...
@fixture(backends=["custom"], params={"i": range(300), "j": range(300)})
def second(i, j): ...
"""
TESTS = """
import pathlib

def test_writes():
    pathlib.Path("/dev/full").write_text("text")
"""


class Bench:
    """One side and one session, so that the tests share a worker."""

    def __init__(self, side, session):
        self.side, self.session = side, session
        self.files = {file.name: file for file in fixture_files(side.root, ["fixtures"], builtin=False)}

    def capture(self, name, times):
        cases = self.session.open(self.side, self.files["faults"]).cases
        (case,) = [case for case in cases if case.labels == [name, str(times)]]
        return self.session.capture(self.side, self.files["faults"], case)

    def suite(self, *arguments):
        files = [self.files["faults"], FixtureFile(self.side.root, "", cases.TESTS, tests=arguments)]
        return cases.read_suite(self.session, self.side, files, strict=True)


@pytest.fixture(scope="module")
def bench(module_project, tmp_path_factory):
    module_project.write({"fixtures/endless.py": TOO_MANY.replace("300", "10**12")})
    module_project.commit({"fixtures/faults.py": FIXTURES, "fixtures/many.py": TOO_MANY, "test_disk.py": TESTS})
    options = Options(
        repo=module_project.root, cache_dir=module_project.cache, head_python=PYTHON, overrides={"gpu": "none"}
    )
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("TRIES", str(tmp_path_factory.mktemp("tries")))
        side = stack.enter_context(prepare.one_side(options, Progress()))
        yield Bench(side, stack.enter_context(prepare.open_session(side, options, warm=False)))


@pytest.mark.parametrize("name", ["case", "file", "disk", "server", pytest.param("supervisor", marks=pytest.mark.slow)])
def test_a_fault_that_passes_leaves_no_mark(bench, name):
    assert bench.capture(name, times=1).sources[0].text == "text"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("case", "killed by SIGKILL"),
        ("terminated", "killed by SIGTERM"),
        ("interrupted", "killed by SIGINT"),
        ("file", "process of the worker was killed"),
        ("disk", "No space left on device"),
        ("disk-in-text", "No space left on device"),
        ("child", "program that the case started was killed"),
        ("toolchain", r"no working C\+\+ compiler \(false\)"),
    ],
)
def test_a_fault_that_stays_ends_the_run_and_is_not_remembered(bench, name, cause):
    with pytest.raises(MachineError, match=f"failed twice to run faults::faulty.*{cause}"):
        bench.capture(name, times=2)
    assert bench.capture(name, times=2).sources[0].text == "text"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("segfault", "killed by SIGSEGV"),
        ("abort", "killed by SIGABRT"),
        ("missing-file", "FileNotFoundError"),
        ("bad-code", "expected a declaration"),
        ("sprawl", "Split the fixture"),
    ],
)
def test_a_cases_own_failure_is_its_result_at_once(bench, name, cause):
    assert cause in bench.capture(name, times=1).error.splitlines()[0]


def test_a_case_past_the_memory_limit_is_broken(bench, monkeypatch):
    bench.capture("flood", times=2)  # The worker must start under the real limit.
    monkeypatch.setattr(process, "memory_limit", lambda: 1 << 30)
    assert bench.capture("memory", times=1).error.startswith("It used over 1.0 GiB of memory")


def test_only_the_end_of_a_cases_output_is_kept(bench):
    cause, log = bench.capture("flood", times=1).error.split("\n")
    assert ("status 3" in cause, len(log), log[-7:]) == (True, 6000, "the end")


@pytest.mark.parametrize("name", ["many", "endless"])
def test_too_many_cases_end_the_run(bench, name):
    with pytest.raises(UsageError, match=rf"{name}\.py is too large.*limit .. 100,000"):
        bench.session.open(bench.side, bench.files[name])


def test_a_full_disk_is_not_a_tests_failure(bench):
    entry = bench.suite("test_disk.py").entries["test_disk.py::test_writes"]
    with pytest.raises(MachineError, match="No space left on device"):
        bench.session.capture(entry.side, entry.file, entry.case)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--no-such-flag"], "unrecognized arguments"), (["-p", "no_such_plugin"], "no_such_plugin")],
)
def test_pytest_that_cannot_start_ends_the_run_unless_the_change_explains_it(bench, arguments, cause):
    stuck, working = bench.suite("test_disk.py", *arguments), bench.suite("test_disk.py")
    elsewhere = replace(bench.side, interpreter=replace(bench.side.interpreter, executable="/another/python"))
    for base, head in [(stuck, stuck), (None, stuck), (stuck, replace(working, side=elsewhere))]:
        with pytest.raises(UsageError, match=f"No test can run .* pytest could not start: .*{cause}"):
            plan(base, head, Selection())
    (test,) = [pair for pair in plan(working, stuck, Selection()).whole if pair.head.is_test]
    assert cause in test.head.error


@pytest.mark.slow
def test_a_gpu_whose_driver_does_not_start_ends_the_run(project):
    if subprocess.check_output([PYTHON, "-c", "import torch; print(torch.version.cuda)"], text=True) == "None\n":
        pytest.skip("this torch has no CUDA")
    project.write({"fixtures/f.py": TOO_MANY.replace("300", "1").replace("params", "devices=['cuda'], params")})
    claim = "from codegen_diff.capture import environment as e; e.has_gpu = lambda: True; import codegen_diff.__main__"
    words, _ = project.command("check", "--gpu", "real")
    done = subprocess.run(
        [sys.executable, "-c", claim, *words[4:]],
        cwd=project.root,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "The GPU cannot be used" in done.stderr) == (2, True), done.stderr
