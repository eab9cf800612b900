"""Eight models of `timm` and `transformers`, in training on a virtual H100, with those libraries as the repository.

    python benchmarks/real_models PYTHON [--keep FOLDER]

PYTHON has timm 1.0.32, transformers 5.17.0 and what they need. Their sources are copied into a scratch repository.
Each warm run starts from the cache that the cold run left, and compares another commit with the same base.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))
import speed  # noqa: E402

LIBRARIES = ("timm", "transformers")
# Every model of a library imports these two files.
HELPERS, ACTIVATIONS = "timm/layers/helpers.py", "transformers/activations.py"
BUILDER, MODELING = "timm/models/_builder.py", "transformers/modeling_utils.py"


def unused(comment):
    """Edit a function that no model runs. The comment moves the lines below it."""
    return [
        (HELPERS, "    parameter = next(module.parameters(), None)\n", f"    # {comment}\n    parameter = None\n"),
        (ACTIVATIONS, "        input = (input - mu).div(", f"        # {comment}\n        input = (input + mu).div("),
    ]


def refactor(name):
    """Edit a function that every model runs, and leave what it does."""
    return [
        (BUILDER, "    features = False\n", f"    {name} = False\n    features = {name}\n"),
        (
            MODELING,
            "        # Attach the different parallel plans",
            f"        {name} = None\n        # Attach the plans",
        ),
    ]


HALF = [
    ("timm/models/resnet.py", "x += shortcut", "x += 0.5 * shortcut"),
    (
        "timm/models/mlp_mixer.py",
        "x = x + self.drop_path(self.mlp_channels(",
        "x = x - self.drop_path(self.mlp_channels(",
    ),
    ("transformers/models/bert/modeling_bert.py", "(hidden_states + input_tensor)", "(hidden_states - input_tensor)"),
    ("transformers/models/llama/modeling_llama.py", "(x)) * self.up_proj(x)", "(x)) + self.up_proj(x)"),
]


def repository(folder, python):
    race = speed.Race(folder, "cuda", copies=0)
    script = "import importlib.util, sys; print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])"
    for name in LIBRARIES:
        source = subprocess.check_output([python, "-c", script, name], text=True).strip()
        shutil.copytree(source, race.project.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(HERE / "fixtures", race.project.root / "fixtures")
    race.base = race.project.commit()
    return race


def main(folder, python):
    race = repository(folder, python)

    def run(scenario, edits, expected, cold=None):
        seconds, cases, peak = race.ours(race.commit(*edits), "--python", python, "--gpu", "h100")
        changed = sum(case["status"] == "changed" for case in cases)
        assert changed == expected, changed
        share = f", {seconds / cold:.2f} of the cold run" if cold else ""
        print(
            f"{scenario}: {changed} of {len(cases)} changed; {seconds:.1f} s{share}; controller {peak} MB", flush=True
        )
        return seconds

    cold = run("Cold, an edit to functions that no model runs", unused("First"), 0)
    run("Warm, another such edit", unused("Second"), 0, cold)
    run("Warm, a refactor of functions that every model runs", refactor("renamed"), 0, cold)
    run("Warm, half of the models change", HALF, 4, cold)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("--keep", type=Path, help="Work in this folder, and leave it.")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(flags.keep or Path(scratch), flags.python)
