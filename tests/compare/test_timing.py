"""Timing through real workers, on the CPU. The slowdowns are so large that no machine's noise can hide them."""

import pytest

from codegen_diff.devices.cpu import host_runs

pytestmark = [
    pytest.mark.compiler,
    pytest.mark.slow,
    pytest.mark.skipif(not host_runs("avx2"), reason="the kernels must run"),
]

CASES = """
import torch
from codegen_diff import fixture

HEAD = False

@fixture(options={"max_autotune": True, "max_autotune_gemm_backends": "CPP" if HEAD else "ATEN,CPP"})
def tuned():
    return torch.bmm, (torch.randn(2, 64, 64), torch.randn(2, 64, 64))

@fixture
def slower():
    return (lambda x: torch.linalg.matrix_power(x, 255) if HEAD else x + 1), (torch.eye(512),)
"""


def test_candidates_and_whole_cases_are_timed(project):
    project.commit({"fixtures/cases.py": CASES, "codegen-diff.toml": "threads = 1"})
    project.write({"fixtures/cases.py": CASES.replace("HEAD = False", "HEAD = True")})
    run = project.run("compare", "HEAD", "--time")
    (tuning,) = run.case("tuned")["tunings"]
    assert len(tuning["base_timings"]) == 2, run.case("tuned")["notes"]
    assert tuning["head_winner"].startswith("cpp_")
    assert tuning["interval"][0] <= tuning["ratio"] <= tuning["interval"][1]
    assert ("time", "worse") in [(finding["kind"], finding["effect"]) for finding in run.case("slower")["findings"]]
