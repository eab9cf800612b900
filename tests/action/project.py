"""A project of a few cases for the Action to compare."""

FIXTURES = """
import torch
from codegen_diff import fixture
import lib

@fixture
def scale(device):
    # CHECK-NOT: double
    return lib.scale, (torch.ones(64, device=device),)

@fixture(backends=["custom"], params={"n": [1, 2, 3, 4, 5, 6]})
def text(n):
    return (lambda: {"out.txt": f"{n} times {lib.FACTOR}"}), ()
"""


def library(factor, dtype="float32"):
    body = f"return (x.to(torch.{dtype}).sin() * FACTOR).float()"
    return {"lib.py": f"import torch\n\nFACTOR = {factor}\n\n\ndef scale(x):\n    {body}\n"}


def start(origin, files=None):
    # Building and running cases has its own tests, and is slow.
    settings = {"codegen-diff.toml": 'verify = "none"\n'}
    return origin.commit("main", {"fixtures/ops.py": FIXTURES, **settings, **library(2), **(files or {})})
