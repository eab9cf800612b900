"""The package as users install it, run outside this checkout."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.compiler]
ROOT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+file://{ROOT}"], ids=["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_the_builtin_suite(source, tmp_path):
    env = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    # It borrows the dependencies, but not the editable install, whose .pth file is not read from there.
    next(env.glob("lib/*/site-packages")).joinpath("below.pth").write_text(sysconfig.get_path("purelib"))
    install = [env / "bin/python", "-m", "pip", "install", "--no-deps", "--ignore-installed", source(tmp_path)]
    subprocess.run(install, check=True)

    def run(*arguments):
        command = [env / "bin/codegen-diff", *arguments, "--cache-dir", tmp_path / "cache"]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("demo")
    report = json.loads((tmp_path / "codegen-diff-out/report.json").read_text())
    assert [case["status"] for case in report["cases"]] == ["changed", "changed", "unchanged", "unchanged"]
    assert {case["head"]["verified"] for case in report["cases"][:2]} == {"matched"}
    assert "builtin.norms::residual_layer_norm@inductor:cpu" in run("list", "--builtin", "--device", "cpu")
