"""Capture stops before the build and forks a warm process. Its text must still be what a real compile generates."""

import difflib
import json
import re
import subprocess
from pathlib import Path

import pytest

from codegen_diff.devices.cpu import host_runs
from codegen_diff.sides.environment import inherited
from projects import PYTHON

pytestmark = [
    pytest.mark.compiler,
    pytest.mark.skipif(not host_runs("avx2"), reason="the real compile must run AVX2 code"),
]

TESTS = Path(__file__).parent
# The C++ wrapper needs a precompiled header of its own, so it is left to the slow test.
HARD_CASES = ["programs::graph_break@", "training::mlp_backward@"]


def captured(project, keyword):
    """The verbatim sources of the built-in Inductor CPU cases that `keyword` picks, by case."""
    project.commit()
    selection = ["--builtin", "--backend", "inductor", "--device", "cpu", "-k", keyword]
    run = project.run("compare", "HEAD", "HEAD", "--verify", "none", *selection)
    assert {case["status"] for case in run.report["cases"]} == {"unchanged"}, run.stdout
    return {
        case["id"].removeprefix("builtin."): [(run.out / source).read_text() for source in case["head"]["sources"]]
        for case in run.report["cases"]
    }


def compiled(case_id, temporary):
    """The same from a fresh process. All share one TMPDIR, where Inductor keeps its precompiled header."""
    variables, _ = inherited(TESTS)
    variables |= {"TMPDIR": str(temporary), "PYTHONPATH": str(TESTS.parents[2] / "bot")}
    command = [PYTHON, TESTS / "real_compile.py", case_id]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def comparable(sources):
    """Without what differs between any two processes: the count of graphs so far, and objects' addresses."""
    text = "\n==== next graph ====\n".join(sources)
    text = re.sub(r"(?m)^(# AOT ID: \[')\d+", r"\1", text)
    text = re.sub(r" at 0x[0-9a-f]+>", ">", text)
    return re.sub(r"(?m)^(\w+ = None  # .*) [0-9a-f]+$", r"\1", text).splitlines()


def assert_faithful(cases, temporary):
    differences = []
    for case_id, sources in cases.items():
        real = compiled(case_id, temporary)
        assert real, f"{case_id} compiled nothing"
        diff = "\n".join(difflib.unified_diff(comparable(real), comparable(sources), "real", "captured", lineterm=""))
        print("differs" if diff else "equal  ", case_id, flush=True)
        differences += [f"{case_id}\n{diff}"] if diff else []
    print(f"{len(cases) - len(differences)} of {len(cases)} cases equal a real compile")
    assert not differences, "\n".join(differences)


@pytest.mark.slow
def test_hard_cases_equal_a_real_compile(project, tmp_path):
    cases = captured(project, " or ".join(HARD_CASES))
    assert len(cases) == len(HARD_CASES)
    assert_faithful(cases, tmp_path)


@pytest.mark.slow
def test_every_case_equals_a_real_compile(project, tmp_path):
    # A real compile settles an autotuned case by timing, so it does not even equal itself.
    cases = captured(project, "not autotune")
    assert len(cases) >= 60
    assert_faithful(cases, tmp_path)
