"""What capture adds to a project's own tests, and whether they pass and fail as they do without it.

    python benchmarks/existing_tests.py REPOSITORY PYTHON "PYTEST ARGUMENTS"

Both run on one core, generate code for the same CPU, and start with no kernel built. Plain pytest is spared the test
builds that find the host's instruction sets, as the worker is.

Plain pytest runs twice: as it is, and with Dynamo reset before each test. Tests that share one process also share
Dynamo's limit on recompiles, past which they compile nothing, so only the second does the work that is captured.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from codegen_diff import working_tree
from codegen_diff.pool.pool import pinned
from codegen_diff.records.protocol import Target
from codegen_diff.settings.options import Options, Progress

OUTCOMES = """
import torch._inductor.cpu_vec_isa as isa
import torch

def pytest_sessionstart():
    torch._inductor.config.cpp.vec_isa_ok = True
    isa.valid_vec_isa_list = lambda: [isa.VecAVX2()]
    torch.set_num_threads(8)

def pytest_runtest_setup():
    if RESET:
        torch._dynamo.reset()

def pytest_sessionfinish():
    print("Graphs:", torch._dynamo.utils.counters["stats"]["unique_graphs"])

def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        with open(LOG, "a") as log:
            print("passed" if hasattr(report, "wasxfail") else report.outcome, report.nodeid, file=log)
"""


def plain(repository, python, arguments, scratch, reset=False):
    log = scratch / "outcomes"
    (scratch / "outcomes_plugin.py").write_text(OUTCOMES.replace("LOG", repr(str(log))).replace("RESET", str(reset)))
    env = {**os.environ, **pinned(Target("avx2", 8, "none")), "TMPDIR": str(scratch)}
    env["PYTHONPATH"] = os.pathsep.join([str(scratch), str(repository), str(repository / "src")])
    command = [python, "-m", "pytest", "-q", "-p", "outcomes_plugin", "-p", "no:cacheprovider", "--rootdir", "."]
    done = subprocess.run([*command, *shlex.split(arguments)], cwd=repository, env=env, capture_output=True, text=True)
    print(*re.findall(r"Graphs: \d+", done.stdout), end="; ")
    return {test: outcome for outcome, _, test in (line.partition(" ") for line in log.read_text().splitlines())}


def reset(*arguments):
    return plain(*arguments, reset=True)


def captured(repository, python, arguments, scratch):
    options = Options(
        repo=repository,
        cache_dir=scratch / "cache",
        overrides={"pytest": arguments, "gpu": "none"},
        head_python=python,
        jobs=1,
    )
    return {
        seen.assertions.case.id: "failed" if seen.error else "skipped" if seen.skipped else "passed"
        for seen in working_tree.observations(options, Progress(), strict=False)
    }


def main(repository, python, arguments):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    seconds, outcomes = {}, {}
    for run in (plain, reset, captured):
        with tempfile.TemporaryDirectory() as scratch:
            start = time.perf_counter()
            outcomes[run] = run(Path(repository).resolve(), python, arguments, Path(scratch))
            seconds[run] = time.perf_counter() - start
        counts = {kind: list(outcomes[run].values()).count(kind) for kind in ("passed", "failed", "skipped")}
        print(f"{run.__name__}: {seconds[run]:.1f} s, {counts}")
    differing = sorted(outcomes[plain].items() ^ outcomes[captured].items())
    added = [f"{seconds[captured] / seconds[run] - 1:.1%} to {run.__name__}" for run in (plain, reset)]
    print(f"Capture adds {' and '.join(added)}. Outcomes that differ: {differing or 'none'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
