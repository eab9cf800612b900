"""What ends a run with exit status 2: each gives its cause and its fix, and no traceback."""

import shutil
import subprocess
import sys
from importlib import metadata

import pytest

FIXTURE = """
import torch, unittest
from codegen_diff import fixture

@fixture
def wave():
    return torch.sin, (torch.randn(8),)
"""


def refusal(run):
    assert run.status == 2, run.stdout + run.stderr
    assert "Traceback" not in run.stderr
    assert not (run.out / "report.json").exists()
    assert len(run.stderr.strip().splitlines()) >= 2
    return run.stderr


def test_no_repository(project):
    shutil.rmtree(project.root / ".git")
    assert "not in a git repository" in refusal(project.run("compare"))


def test_no_commit(project):
    assert "no commit yet" in refusal(project.run("compare"))


def test_no_fixtures(project):
    project.commit({"fixtures/helper.py": "VALUE = 1"})
    run = project.run("compare")
    assert "no fixtures under fixtures/" in refusal(run)
    assert "codegen-diff init" in (run.out / "error.txt").read_text()


@pytest.mark.parametrize("name", ["codegen-diff.toml", "pyproject.toml"])
def test_settings_in_a_subfolder(project, name):
    files = {f"model/{name}": "[tool.codegen-diff]\nfail-on = 'worse'", "model/src/pyproject.toml": "[project]"}
    project.commit({"fixtures/f.py": FIXTURE, **files})
    assert f"model/{name} would not be read" in refusal(project.run("compare", "--repo", "model/src"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["nope"], "no commit named 'nope'"),
        (["main..main"], "as two arguments"),
        (["--", "--output=file"], "no commit named '--output=file'"),
        (["--backend", "indcutor"], "Did you mean 'inductor'?"),
        (["--fail-on", "brokn"], "Did you mean 'broken'?"),
        (["--fail-on", ""], "Choose from"),
        (["--gpu", "h10"], "Did you mean 'h100'?"),
        (["--shard", "0/4"], "I from 1 to N"),
        (["--python", "/no/python"], "no Python interpreter at /no/python"),
        (["--pytest", "'unclosed"], "cannot be split"),
    ],
)
def test_wrong_arguments(project, arguments, expected):
    project.commit({"fixtures/f.py": FIXTURE})
    assert expected in refusal(project.run("compare", *arguments))


def test_a_real_gpu_that_is_not_there(project):
    project.commit({"fixtures/f.py": FIXTURE})
    assert "--gpu real needs" in refusal(project.run("compare", "--gpu", "real", env={"CUDA_VISIBLE_DEVICES": ""}))


def test_no_torch(project, tmp_path):
    project.commit({"fixtures/f.py": FIXTURE})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    assert "torch is not installed" in refusal(project.run("compare", "--python", tmp_path / "bare/bin/python"))


def test_a_torch_that_is_too_old(project, tmp_path):
    project.commit({"fixtures/f.py": FIXTURE})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "old"], check=True)
    (packages,) = tmp_path.glob("old/lib/python*/site-packages")
    (packages / "torch-2.8.0+cu128.dist-info").mkdir()
    (packages / "torch.py").touch()
    said = refusal(project.run("compare", "--python", tmp_path / "old/bin/python"))
    assert "has torch 2.8.0+cu128, and codegen-diff needs 2.9 or newer" in said


def test_no_requirement_can_make_pip_replace_a_projects_compiler():
    compilers = [each for each in metadata.requires("codegen-diff") if each.startswith(("torch", "triton"))]
    assert compilers == ["torch"]


@pytest.mark.compiler
def test_a_cxx_compiler_is_needed_only_to_verify(project):
    project.commit({"fixtures/f.py": FIXTURE})
    project.write({"fixtures/f.py": FIXTURE.replace("sin", "cos")})
    env = {"CXX": "no-such-compiler"}
    assert "no working C++ compiler" in refusal(project.run("compare", env=env))
    assert project.run("compare", "--verify", "none", env=env).statuses == {"wave": "changed"}


@pytest.mark.compiler
def test_nothing_to_compare(project):
    project.commit({"fixtures/f.py": FIXTURE.replace("return", "raise unittest.SkipTest('no card') #")})
    assert "Every case was skipped, so nothing was compared: no card" in refusal(project.run("compare"))
    assert "Did you mean 'wave'?" in refusal(project.run("compare", "-k", "waev"))


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("    return", "    # CHECK-NXT: sin\n    return", "fixtures/f.py:6:"),
        ("@fixture", "# CHECK: sin\n@fixture", "outside every fixture"),
        ("@fixture", "# CPU: prose\n\n# CPU: sin\n# and more\n@fixture", "f.py:6: this assertion is outside"),
    ],
)
def test_an_assertion_that_would_never_run(project, before, after, expected):
    project.write({"fixtures/f.py": FIXTURE.replace(before, after)})
    assert expected in refusal(project.run("list"))


@pytest.mark.compiler
def test_wrong_settings_refuse_the_commit_that_brings_them_and_not_the_one_that_mends_them(project):
    project.commit({"fixtures/f.py": FIXTURE, "codegen-diff.toml": "fail_on = 'worse'"})
    assert "on head has an unknown setting" in refusal(project.run("compare", "HEAD"))

    project.write({"codegen-diff.toml": "fail-on = 'worse'"})
    report = project.run("compare", "HEAD").report
    assert (report["verdict"], report["fail_on"]) == ("unchanged", ["broken", "checks", "worse"])
    assert "on base has an unknown setting, 'fail_on'" in report["warnings"][0]
