"""Look for false alarms on other people's code: popular packages, and real architectures.

    python benchmarks/survey.py requirements > survey.txt     # install them beside torch, in a separate environment
    python benchmarks/survey.py packages --python PATH [-k EXPR] [--keep DIR]
    python benchmarks/survey.py models --python PATH [-k EXPR] [--keep DIR] [--every-mode]

Each case is compared across a refactor that renames an attribute, wraps it in another module and reorders definitions.
It must read `unchanged`. A package is only imported, at the top of a fixture file. An architecture is built from a
small config, in one of four modes in turn: inference or training, on the CPU or a virtual H100.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from survey_subjects import MODELS, PACKAGES, PRELUDE

BASE = """from torch import nn

def floats(result):
    values = result.values() if hasattr(result, "values") and hasattr(result, "keys") else [result]
    return [value for value in values if hasattr(value, "is_floating_point") and value.is_floating_point()]

class Task(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *args, **kwargs):
        return floats(self.model(*args, **kwargs))
"""
HEAD = """from torch import nn

class Task(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.body = Body(network)

    def forward(self, *inputs, **named):
        outputs = self.body(*inputs, **named)
        return floating(outputs)

class Body(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, *inputs, **named):
        return self.network(*inputs, **named)

def floating(outputs):
    found = outputs.values() if hasattr(outputs, "values") and hasattr(outputs, "keys") else [outputs]
    return [each for each in found if hasattr(each, "is_floating_point") and each.is_floating_point()]
"""
PACKAGE = """import {module}
import torch
from codegen_diff import fixture
from task import Task

@fixture
def imported():
    return Task(torch.nn.Linear(8, 8)), (torch.randn(4, 8),)
"""
MODEL = """
@fixture(devices=["{device}"], train={train})
def {name}_{mode}(device):
    model, inputs = {build}
    args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), inputs)
    return Task(model.train({train})).to(device), args, kwargs
"""
MODES = list(itertools.product(["cpu", "cuda"], [False, True]))


def package_fixtures() -> dict[str, str]:
    return {f"with_{module.replace('.', '_')}": PACKAGE.format(module=module) for module in PACKAGES.values()}


def model_fixtures(every_mode: bool) -> dict[str, str]:
    files = {}
    for library, models in MODELS.items():
        text = f"import {library}\nfrom codegen_diff import fixture\nfrom task import Task\n{PRELUDE}"
        for (name, build), turn in zip(models.items(), itertools.cycle(MODES)):
            for device, train in MODES if every_mode else [turn]:
                mode = "training" if train else "inference"
                text += MODEL.format(name=f"{name}_{device}", mode=mode, device=device, train=train, build=build)
        files[f"of_{library}"] = text
    return files


def commit(repository: Path, fixtures: dict[str, str]) -> None:
    def git(*words: str) -> None:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        subprocess.run(["git", *identity, "-c", "commit.gpgsign=false", *words], cwd=repository, check=True)

    (repository / "fixtures").mkdir(parents=True, exist_ok=True)
    git("init", "-q", "-b", "main")
    for name, text in fixtures.items():
        (repository / "fixtures" / f"{name}.py").write_text(text)
    for side, text in {"base": BASE, "head": HEAD}.items():
        (repository / "task.py").write_text(text)
        git("add", "-A")
        git("commit", "-q", "-m", side)


def fault(case: dict) -> str | None:
    """Say how the report of a case falls short, if it does."""
    for side in filter(None, (case["base"], case["head"])):
        if why := side["error"] or side["skipped"]:
            return f"{case['status']}: {why.splitlines()[0]}"
    return None if case["status"] == "unchanged" else case["status"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["requirements", "packages", "models"])
    parser.add_argument("--every-mode", action="store_true", help="capture each architecture in all four modes")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the repository, the cache and the report")
    options, flags = parser.parse_known_args()
    if options.what == "requirements":
        print(*PACKAGES, sep="\n")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        fixtures = package_fixtures() if options.what == "packages" else model_fixtures(options.every_mode)
        commit(folder / "repository", fixtures)
        command = [sys.executable, "-m", "codegen_diff", "compare", "HEAD~", "HEAD", "--verify", "none"]
        command += ["--gpu", "h100", "--fail-on", "broken,changed,incomplete", *flags]
        command += ["--repo", folder / "repository", "--cache-dir", folder / "cache", "--out", folder / "out"]
        if (status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode) > 1:
            return status
        cases = json.loads((folder / "out" / "report.json").read_text())["cases"]
    faults = [f"{case['id']}: {why}" for case in cases if (why := fault(case))]
    print(f"{len(cases) - len(faults)} of {len(cases)} cases read unchanged.", *faults, sep="\n")
    print("The gate fails." if status else "The gate passes.")
    return status or bool(faults)


if __name__ == "__main__":
    sys.exit(main())
