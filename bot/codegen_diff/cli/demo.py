"""`demo`: a small repository with a pull request that makes things worse in one place and better in another."""

import tempfile
from pathlib import Path

from codegen_diff.cli import flags
from codegen_diff.cli.output import deliver, output
from codegen_diff.cli.progress import progress
from codegen_diff.run import compare, revisions
from codegen_diff.sides.git import Repository, git

_LAYERS = """\
import logging

import torch

log = logging.getLogger(__name__)


def rms_norm(x, weight):
    scale = torch.rsqrt(x.square().mean(dim=-1, keepdim=True) + 1e-6)
    return x * scale * weight


def attention(q, k, v):
    scores = (q / 8.0) @ k.transpose(-2, -1)
    return scores.softmax(dim=-1) @ v


def swiglu(gate, up):
    return torch.nn.functional.silu(gate) * up
"""
_EDITS = {
    "    return x * scale * weight\n": '    log.debug("normalised")\n    return x * scale * weight\n',
    "(q / 8.0) @ k.transpose(-2, -1)": "(q @ k.transpose(-2, -1)) / 8.0",
    "    return torch.nn.functional.silu(gate) * up\n": (
        "    activated = torch.nn.functional.silu(gate)\n    return activated * up\n"
    ),
}
_FIXTURES = """\
import torch

from codegen_diff import fixture
from tinylm import layers


@fixture(limits={"graphs": 1})
def rms_norm():
    # CHECK: at::vec::Vectorized
    return layers.rms_norm, (torch.randn(256, 1024), torch.ones(1024))


@fixture
def attention():
    return layers.attention, tuple(torch.randn(2, 8, 128, 64) for _ in range(3))


@fixture(params={"dtype": [torch.float32, torch.bfloat16]}, limits={"kernels": 1})
def swiglu(dtype):
    # CHECK-NOT: double
    return layers.swiglu, (torch.randn(256, 1024, dtype=dtype), torch.randn(256, 1024, dtype=dtype))
"""
_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "codegen-diff demo"), ("EMAIL", "demo@example.invalid"))
}
EXAMPLES = ("demo",)


def command(options: flags.ReadOptions, out: flags.Out = flags.OUT) -> int:
    """Run a real comparison in a scratch repository. Its gate fails on purpose, and the exit status is still 0."""
    with output(out) as folder, tempfile.TemporaryDirectory(prefix="codegen-diff-demo-") as scratch:
        _create(Path(scratch))
        repository = Repository.find(Path(scratch))
        with progress() as bar:
            report = compare(repository, *revisions(repository, "main", "pull-request"), options(), folder, bar)
        deliver(report, folder)
    return int(any(case.status in ("broken", "still-broken") for case in report.cases))


def _create(root: Path) -> None:
    """Write a repository whose branches `main` and `pull-request` are the two sides."""

    def run(*arguments: str) -> None:
        git(*arguments, cwd=root, env={**_AUTHOR, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"})

    layers = _LAYERS
    for path, text in (("tinylm/__init__.py", ""), ("tinylm/layers.py", layers), ("fixtures/layers.py", _FIXTURES)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    run("init", "-q", "-b", "main")
    run("add", ".")
    run("commit", "-qm", "Add the layers")
    for before, after in _EDITS.items():
        layers = layers.replace(before, after)
    (root / "tinylm/layers.py").write_text(layers)
    run("checkout", "-qb", "pull-request")
    run("commit", "-qam", "Log the norm, scale the scores, and tidy up")
