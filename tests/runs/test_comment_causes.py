"""What the comment says of real errors and of real machine code."""

import sys

import pytest

pytestmark = pytest.mark.compiler

LIBRARY = """
import ctypes, torch, triton, triton.language as tl

def project(x):
    return x.sin() @ <<x|x[1:]>>

def release(depth):
    if depth:
        return release(depth - 1)
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.malloc(5000))
    libc.malloc(5000)
    libc.free(block); <<pass|libc.free(block)>>

@triton.jit
def respelt(x):
    i = tl.arange(0, 128)
    tl.store(x + i, tl.load(x + <<i|i * 1>>) * 3.0)

@triton.jit
def rescaled(x):
    i = tl.arange(0, 128)
    tl.store(x + i, tl.load(x + i) * <<3.0|5.0>>)

def launch(x):
    respelt[(1,)](x)
    rescaled[(1,)](x)
    return x

def validate():
    try:
        return {"width": 1}[<<"width"|"depth">>]
    except KeyError as error:
        errors = [error]
    raise ExceptionGroup("several", errors)

@triton.jit
def product(x, out):
    at = tl.program_id(0) * 2**18 + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(32):
        total = tl.dot(tl.load(x + step * 8192 + at), tl.load(x + step * 8192 + 4096 + at), total)
    tl.store(out + at, total)

def staged(x):
    product[(x.numel() // 2**18,)](x, x, num_stages=<<3|6>>)
"""
FIXTURES = """
import torch, lib
from codegen_diff import fixture

@fixture(devices=["cuda"])
def mismatched(device):
    return lib.project, (torch.ones(8, 8, device=device),)

@fixture(devices=["cuda"])
def crashes(device):
    lib.release(150)
    return torch.sin, (torch.ones(8, device=device),)

@fixture(devices=["cuda"])
def grouped(device):
    lib.validate()
    return torch.sin, (torch.ones(8, device=device),)

@fixture(backends=["triton"], devices=["cuda"], params={"blocks": [132, 4000]})
def staged(device, blocks):
    return lib.staged, (torch.empty(blocks * 2**18, device=device, dtype=torch.float16),)

@fixture(devices=["cuda"])
def launched(device):
    return lib.launch, (torch.ones(128, device=device),)
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"lib.py": LIBRARY, "fixtures/cases.py": FIXTURES})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--verify", "none")


def row(run, name):
    return next(line for line in (run.out / "comment.md").read_text().splitlines() if f"| `{name}` |" in line)


def test_an_error_that_dynamo_wraps_is_given_as_itself_at_the_projects_line(run):
    assert "Broken: RuntimeError: a and b must have same reduction dim" in row(run, "mismatched")
    assert row(run, "mismatched").endswith("| `lib.py:4` |")
    assert "<site>/codegen_diff" not in run.case("mismatched")["head"]["error"]


def test_a_native_crash_keeps_its_message_above_a_deep_stack(run):
    assert "SIGABRT (Aborted): double free or corruption" in row(run, "crashes")
    assert row(run, "crashes").endswith("| `lib.py:13` |")


@pytest.mark.skipif(sys.version_info < (3, 11), reason="it has no exception groups")
def test_a_group_of_errors_is_given_as_its_first(run):
    assert "Broken: KeyError: 'depth'" in row(run, "grouped")
    assert row(run, "grouped").endswith("| `lib.py:32` |")


def test_only_an_edit_that_compiles_to_the_same_instructions_has_the_same_machine_code(run):
    edited = [each for each in run.case("launched")["sections"] if each["edit"] and each["kind"] == "kernel"]
    assert {"respelt" in each["head"]: each["same_machine_code"] for each in edited} == {True: True, False: False}


@pytest.mark.parametrize(("blocks", "fits"), [(132, True), (4000, False)])
def test_lower_occupancy_changes_nothing_for_a_grid_that_still_fits(run, blocks, fits):
    (text,) = [each["text"] for each in run.case(f"blocks={blocks}")["findings"] if each["kind"] == "occupancy"]
    assert (f"the card holds all {blocks:,} blocks at once" in text) == fits, text
