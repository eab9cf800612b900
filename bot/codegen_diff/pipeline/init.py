"""`init`: a first fixture and a workflow. Nothing that exists is overwritten."""

import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from codegen_diff import settings
from codegen_diff.checkout.git import Repository
from codegen_diff.resources import shipped

_STARTER = '''\
import torch

from codegen_diff import fixture


def rms_norm(x, weight):
    """Stands in for your own code: import that here instead."""
    return x * torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + 1e-6) * weight


@fixture(devices=["cpu", "cuda"], limits={"graphs": 1, "kernels": 1})
def starter(device):
    # NOTE: these run on the text that `codegen-diff show starter` prints.
    # CPU-NOT: double
    # CUDA-NOT: tl.float64
    # CHECK: {{(std::sqrt|rsqrt)\\(}}
    return rms_norm, (torch.randn(64, 1024, device=device), torch.ones(1024, device=device))
'''
_COMPILES = r"torch\.compile\b|run_and_get_\w*code|aoti_compile|compile_fx|triton\.jit"
_SHOWN = 8


def init(repository: Repository) -> Iterator[str]:
    """Yields what it did, and what to do next."""
    folders = settings.load(repository.root, "the working tree").fixtures
    folder = next((folder for folder in folders if not folder.endswith(".py")), "fixtures")
    workflow = (shipped("workflows") / "pull-request.yml").read_text()
    for path, text in ((f"{folder}/starter.py", _STARTER), (".github/workflows/codegen-diff.yml", workflow)):
        yield f"{'Wrote' if _create(repository.root / path, text) else 'Kept the existing'} {path}"
    yield "\nNext:\n  codegen-diff check      runs the fixture's assertions"
    yield "  codegen-diff compare    compares your working tree with the default branch"
    yield "  In the workflow, point `uses:` at the copy of codegen-diff that you install from."

    if tests := _tests_that_compile(repository):
        yield f"\n{len(tests)} of your test files compile something, and can be cases as they are:"
        yield from (f"  {test}" for test in tests[:_SHOWN])
        if len(tests) > _SHOWN:
            yield f"  and {len(tests) - _SHOWN} more"
        yield f"Try: codegen-diff compare --pytest {shlex.quote(shlex.quote(tests[0]))}"


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _tests_that_compile(repository: Repository) -> list[str]:
    found = repository.git("grep", "-lzE", "--untracked", _COMPILES, "--", "*.py", allowed=(0, 1)).split("\0")
    return [path for path in found if PurePosixPath(path).match("test_*.py") or path.endswith("_test.py")]
