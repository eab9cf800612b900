"""`check --update`, and the setting `expectations`."""

import re

import pytest

pytestmark = pytest.mark.compiler

FIXTURES = """\ufeffimport torch
from codegen_diff import fixture

SHARED = {"kernels": 0}

@fixture(params={"größe": [8, 16]}, limits={"kernels": <<0|1>>, "graphs": <<(2, 3)|(1, 3)>>, "allocated_bytes": <<(4,
    4)|(64, 128)>>, "extern_calls": 5})
def pair(größe):
    # CHECK-LABEL: def call(
    # CHECK-COUNT-EXACTLY-<<5|1>>: empty_strided_cpu(
    # CHECK: cpp_fused_
    return (lambda x: torch.stack([x.sin(), x.cos()])), (torch.ones(größe),)

@fixture(limits=SHARED)
def stubborn():
    # CHECK-COUNT-<<9|1>>: .tan()
    # CHECK-COUNT-2: never generated
    # CHECK: nor this
    return (lambda x: x.tan()), (torch.ones(16),)

@fixture(params={"runs": [True, False]})
def partly_skipped(runs):
    # CHECK-COUNT-7: .tan()
    if not runs: raise __import__("unittest").SkipTest
    return (lambda x: x.tan()), (torch.ones(16),)
""".replace("\n", "\r\n")
CASE = "builtin.norms::residual_layer_norm@inductor:cuda"
BUILT_IN = ["-k", "builtin.norms::residual_layer_norm", "--device", "cuda", "--gpu", "h100"]


def test_it_rewrites_the_numbers_that_fail_and_nothing_else(project):
    before, after = (re.sub(r"(?s)<<(.*?)\|(.*?)>>", side, FIXTURES).encode() for side in (r"\1", r"\2"))
    project.write({"fixtures/ops.py": before})

    run = project.run("check", "--update")

    assert (project.root / "fixtures/ops.py").read_bytes() == after
    assert "fixtures/ops.py:6: `kernels <= 0` became `kernels <= 1`" in run.stdout
    assert "`kernels <= 0` is set outside its decorator. Make it `kernels <= 1` by hand." in run.stdout
    assert "Updated 5 assertions." in run.stdout
    assert "`CHECK-COUNT-7: .tan()` also applies to `ops::partly_skipped[runs=False]@inductor:cpu`" in run.stdout
    assert "4 of 19 assertions failed" in run.stdout
    assert "What still fails was left alone." in run.stdout
    assert run.status == 1


def test_expectations_replace_and_drop_built_in_assertions(project):
    settings = f"""
    [tool.codegen-diff]
    builtin = true  # Kept.

    [tool.codegen-diff.expectations."builtin.norms::residual_layer_norm"]
    "kernels <= 1" = "kernels == 7"
    "CUDA: libdevice.rsqrt(" = ""
    "CUDA: long gone" = ""

    [tool.codegen-diff.expectations."{CASE}"]
    "CHECK-COUNT-EXACTLY-1: empty_strided_{{{{cpu|cuda}}}}((32, 256)" = "CHECK-COUNT-EXACTLY-4: tl.store("

    [tool.other]
    kept = true
    """
    project.commit({"pyproject.toml": "[tool.codegen-diff]\nbuiltin = true\n"})
    project.write({"pyproject.toml": settings})

    def checks():
        run = project.run("compare", "HEAD", "--verify", "none", *BUILT_IN)
        found = run.case(CASE)["checks"]
        return run, {check["text"]: (check["head"], check["file"]) for check in found if check["declared"] == "head"}

    run, added = checks()
    assert run.report["failed_on"] == ["checks"]
    assert added == dict.fromkeys(["kernels == 7", "CHECK-COUNT-EXACTLY-4: tl.store("], ("fail", "pyproject.toml"))
    assert "`codegen-diff check --builtin --update`" in run.stdout
    assert "The expectation for `CUDA: long gone` is unused" in run.stdout

    assert project.run("check", "--update", *BUILT_IN).status == 0
    run, added = checks()
    assert (run.status, run.report["verdict"]) == (0, "changed")
    assert added == dict.fromkeys(["kernels == 1", "CHECK-COUNT-EXACTLY-1: tl.store("], ("pass", "pyproject.toml"))
    dropped = [check["text"] for check in run.case(CASE)["checks"] if check["declared"] == "base"]
    assert "CUDA: libdevice.rsqrt(" in dropped
    text = (project.root / "pyproject.toml").read_text()
    assert "builtin = true  # Kept." in text
    assert text.rstrip().endswith("[tool.other]\nkept = true")


@pytest.mark.parametrize(
    ("name", "replacement", "said"),
    [
        ("ops::mine", "", "which is not of the built-in suite"),
        ("builtin.norms::residual_layernorm", "", "Did you mean 'builtin.norms::residual_layer_norm'?"),
        (CASE.replace("cuda", "cdua"), "", f"Did you mean '{CASE}'?"),
        (f"{CASE}/h100", "kernels < 2", "'kernels < 2' is no limit."),
        (CASE, "kernel <= 2", "Did you mean 'kernels'?"),
    ],
)
def test_a_wrong_expectation_is_refused(project, name, replacement, said):
    project.write({"codegen-diff.toml": f'builtin = true\n[expectations."{name}"]\n"kernels <= 1" = "{replacement}"\n'})
    run = project.run("list", "--gpu", "h100")
    assert run.status == 2
    assert said in run.stderr
