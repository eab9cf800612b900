"""Is autotuning free of noise, and is a real slowdown reported?

    python benchmarks/gpu_autotune.py identical cpu|cuda    ten uncached comparisons of one commit with itself
    python benchmarks/gpu_autotune.py matmul                a commit to Inductor removes its large matmul tiles
    python benchmarks/gpu_autotune.py kernels               a commit changes launch configs and speeds, and adds a fault

All but `identical cpu` need a real GPU.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from projects import Project

RUNS = 10
IDENTICAL = """
import torch
from torch import nn
from codegen_diff import fixture

TUNED = {"devices": ["cpu", "cuda"], "mode": "max-autotune"}

def rand(device, *shape):
    return torch.randn(shape, device=device, dtype=torch.bfloat16 if device == "cuda" else torch.float32)

@fixture(**TUNED, options={"freezing": True})
def three_matmuls(device):
    x = rand(device, 1024, 1024)
    return nn.Sequential(*(layer for _ in range(3) for layer in (nn.Linear(1024, 1024), nn.ReLU()))).to(x).eval(), (x,)

@fixture(**TUNED)
def unaligned_batch(device):
    return (lambda x, y: (x @ y).softmax(-1)), (rand(device, 4, 1023, 1021), rand(device, 4, 1021, 1024))

@fixture(**TUNED, train=True)
def training(device):
    x = rand(device, 512, 256)
    return nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512)).to(x), (x,)
"""
MATMUL = """
import torch
from codegen_diff import fixture

def product():
    return torch.mm, tuple(torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(2))

@fixture(devices=["cuda"], mode="max-autotune", options={"max_autotune_gemm_backends": "TRITON"})
def triton_only():
    return product()

@fixture(devices=["cuda"], mode="max-autotune")
def with_cublas():
    return product()
"""
KERNELS = """
import torch, triton, triton.language as tl
from codegen_diff import fixture

HEAD = False

@triton.autotune([triton.Config({"BLOCK": block}) for block in ((32, 64) if HEAD else (32, 64, 2048))], key=[])
@triton.jit
def double(source, target, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, tl.load(source + index) * 2)

def large(columns=8192):
    return torch.randn(8192, columns, device="cuda")

@fixture(devices=["cuda"], backends=["inductor", "triton"])
def loses_its_best_config():
    def launch(x):
        y = torch.empty_like(x)
        double[lambda meta: (x.numel() // meta["BLOCK"],)](x, y)
        return y
    return launch, (large(),)

@fixture(devices=["cuda"])
def slower():
    return (lambda x: x.double().exp().erf().float() if HEAD else x.exp().erf()), (large(),)

@fixture(devices=["cuda"])
def same_speed():
    return (lambda x: x + (2 if HEAD else 1)), (large(),)

@fixture(devices=["cuda"], options={"shape_padding": not HEAD})
def loses_padding():
    return torch.mm, (large(4093).half(), large(4093).half().T)

@fixture(devices=["cuda"])
def faults():
    return (lambda x, index: x[index + (1 << 20 if HEAD else 1)]), (large(8), torch.tensor([0], device="cuda"))
"""


def compare(project: Project, name: str, *flags: str) -> dict[str, Any]:
    """With a cache folder of its own, so that it shares nothing with another comparison."""
    folder = project.root.with_name(name)
    command = [sys.executable, "-m", "codegen_diff", "compare", "--repo", str(project.root), "--no-cache", *flags]
    done = subprocess.run(
        [*command, "--cache-dir", folder / "cache", "--out", folder / "out"],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode > 1:
        sys.exit(done.stderr)
    report: dict[str, Any] = json.loads((folder / "out/report.json").read_text())
    return report


def identical(project: Project, device: str) -> None:
    project.commit({"fixtures/tuned.py": IDENTICAL})
    flags = ["HEAD", "HEAD", "--device", device, "--gpu", "real" if device == "cuda" else "none"]
    # Side by side: a busy machine is the harder test.
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 3)) as pool:
        reports = list(pool.map(lambda run: compare(project, f"run{run}", *flags), range(RUNS)))
    quiet = [report for report in reports if all(case["status"] == "unchanged" for case in report["cases"])]
    print(f"{device}: {len(quiet)} of {RUNS} comparisons of {len(reports[0]['cases'])} cases report nothing")
    for report in reports:
        if report not in quiet:
            show(report)


def matmul(project: Project) -> None:
    torch = find_spec("torch")
    assert torch and torch.origin
    inductor = project.root / "torch/_inductor"
    shutil.copytree(Path(torch.origin).with_name("_inductor"), inductor, ignore=shutil.ignore_patterns("__pycache__"))
    project.commit({"fixtures/matmul.py": MATMUL, "codegen-diff.toml": 'overlay = ["torch._inductor"]\n'})
    for file in inductor.rglob("*heuristics/**/triton.py"):
        file.write_text(re.sub(r"(?m)^ +GemmConfig\((\d+, )?(128|256), .*\),\n", "", file.read_text()))
    project.commit()
    show(compare(project, "run", "HEAD~", "HEAD", "--gpu", "real"))


def kernels(project: Project) -> None:
    project.commit({"fixtures/kernels.py": KERNELS})
    project.commit({"fixtures/kernels.py": KERNELS.replace("HEAD = False", "HEAD = True")})
    show(compare(project, "run", "HEAD~", "HEAD", "--gpu", "real", "--time"))


def show(report: dict[str, Any]) -> None:
    for case in report["cases"]:
        print(case["id"], case["status"], (case["head"]["error"] or "")[:300])
        for finding in case["findings"]:
            print(f"    {finding['kind']}, {finding['effect']}: {finding['text']}")
        for tuning in case["tunings"]:
            print(f"    {tuning['base_winner']} → {tuning['head_winner']}: {tuning['ratio']} {tuning['interval']}")
        for note in case["notes"]:
            print(f"    {note}")


if __name__ == "__main__":
    scenarios = {"identical": identical, "matmul": matmul, "kernels": kernels}
    if sys.argv[1:2] not in ([name] for name in scenarios):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        scenarios[sys.argv[1]](Project(Path(scratch, "project"), None), *sys.argv[2:])
