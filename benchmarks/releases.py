"""Compare two releases of `transformers`, as two commits of a scratch repository.

    python benchmarks/releases.py [--old VERSION] [--new VERSION] [--keep DIR] [FLAGS OF compare]

Each commit holds a release's sources, which pip fetches, and the list of its requirements, which `setup` installs. The
cases are a tiny Llama, BERT and GPT-2. The last line counts the report's changed lines against `git diff --no-index`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import Distribution
from pathlib import Path

from edits import changed_lines, raw_lines

SETTINGS = 'setup = "pip install --quiet --requirement requirements.txt"\n'
FIXTURES = """import torch
from transformers import AutoConfig, AutoModel
from codegen_diff import fixture

SIZES = dict(vocab_size=128, hidden_size=64, intermediate_size=128, num_hidden_layers=2, num_attention_heads=4)

@fixture(params={"kind": ["llama", "bert", "gpt2"]})
def model(kind):
    return AutoModel.from_config(AutoConfig.for_model(kind, **SIZES)).eval(), (torch.randint(128, (2, 16)),)
"""


def commit(repository: Path, releases: list[str]) -> None:
    def git(*words: str) -> None:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        subprocess.run(["git", *identity, "-c", "commit.gpgsign=false", *words], cwd=repository, check=True)

    (repository / "fixtures").mkdir(parents=True)
    (repository / "fixtures" / "models.py").write_text(FIXTURES)
    (repository / "codegen-diff.toml").write_text(SETTINGS)
    git("init", "-q", "-b", "main")
    for release in releases:
        with tempfile.TemporaryDirectory() as target:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", target]
            subprocess.run([*pip, f"transformers=={release}"], check=True)
            (distribution,) = Distribution.discover(path=[target])
            required = [line for line in distribution.requires if "extra ==" not in line]
            (repository / "requirements.txt").write_text("".join(f"{line}\n" for line in required))
            shutil.rmtree(repository / "src", ignore_errors=True)
            shutil.move(Path(target, "transformers"), repository / "src" / "transformers")
        git("add", "-A")
        git("commit", "-q", "-m", f"transformers {release}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--old", default="5.5.0")
    parser.add_argument("--new", default="5.27.1")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the repository, the cache and the report")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        commit(folder / "repository", [options.old, options.new])
        command = [sys.executable, "-m", "codegen_diff", "compare", "HEAD~", "HEAD", "--fail-on", "broken,incomplete"]
        command += ["--repo", folder / "repository", "--cache-dir", folder / "cache", "--out", folder / "out", *flags]
        if (status := subprocess.run(command).returncode) > 1:
            return status
        cases = json.loads((folder / "out" / "report.json").read_text())["cases"]
        shown = sum(changed_lines(case["diff"]) for case in cases)
        raw = sum(raw_lines(folder / "out", case) for case in cases)
    print(f"The report shows {shown} added and removed lines, and the raw diff {raw}.")
    return status


if __name__ == "__main__":
    sys.exit(main())
