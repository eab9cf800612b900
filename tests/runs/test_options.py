"""`--base-option` and `--head-option`, and the stage at which each option takes effect."""

import pytest

pytestmark = pytest.mark.compiler

FIXTURES = """
import torch
import torch.nn.functional as F
from codegen_diff import fixture

def ones(*shape): return torch.ones(*shape, device="cuda")

@fixture(devices=["cuda"], options={"max_fusion_size": 32})
def norm(): return (lambda x: F.layer_norm(x, (512,))), (ones(4096, 512),)

@fixture(devices=["cuda"], compile=False)
def compiles_itself(): return torch.compile(lambda x: x.softmax(-1)), (ones(4096, 512),)

@fixture(devices=["cuda"])
def scale(): return (lambda x: x * 3), (ones(4096),)

@fixture(devices=["cuda"])
def affine(): return (lambda x, w, b: x @ w + b), (ones(64, 64), ones(64, 64), ones(64))
"""


@pytest.fixture(scope="module")
def compare(module_project):
    module_project.commit({"fixtures/ops.py": FIXTURES})
    return lambda *flags: module_project.run("compare", "HEAD", "--gpu", "h100", "--verify", "none", *flags)


def test_an_option_applies_to_every_case_of_its_side_and_the_scheduler_says_why(compare):
    run = compare(
        "--head-option", "max_fusion_size=1", "--head-option", "torch._inductor.config.triton.unique-kernel-names=true"
    )

    assert run.statuses == {
        "norm": "changed",
        "compiles_itself": "changed",
        "scale": "unchanged",
        "affine": "unchanged",
    }
    assert {case["fixture"]: case["stage"] for case in run.report["cases"] if case["stage"]} == {
        "norm": "scheduler",
        "compiles_itself": "scheduler",
    }
    norm = run.case("norm")
    assert "@@ IR after fusion" in norm["stage_diff"]
    assert "-FusedSchedulerNode:" in norm["stage_diff"].splitlines()
    (fusion,) = [finding for finding in norm["findings"] if finding["kind"] == "fusion"]
    assert fusion["text"].endswith("the scheduler says `exceeds max fusion`")
    kernels = [[case[side]["metrics"]["kernels"] for case in run.report["cases"]] for side in ("base", "head")]
    assert run.report["totals"]["kernels"] == {"base": 3, "head": sum(kernels[1])}
    assert run.report["head"]["settings"]["options"] == "max_fusion_size=1, triton.unique_kernel_names=true"
    assert "options" not in run.report["base"]["settings"]
    assert "--head-option max_fusion_size=1" in " ".join(run.report["reproduce"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("fixture", "option", "stage", "shown"),
    [
        ("affine", "pattern_matcher=False", "post-grad", "aten.addmm.default("),
        ("scale", "triton.divisible_by_16=0", "codegen", ""),
    ],
)
def test_the_first_stage_that_differs_is_named(compare, fixture, option, stage, shown):
    case = compare("-k", fixture, "--base-option", option).case(fixture)
    assert (case["status"], case["stage"]) == ("changed", stage)
    assert shown in case["stage_diff"] if shown else not case["stage_diff"]


@pytest.mark.parametrize(
    ("option", "said"),
    [
        (
            "max_fusion_sise=1",
            "--head-option is wrong. Inductor has no option 'max_fusion_sise'.\nDid you mean 'max_fusion_size'?",
        ),
        ("cudagraphs=True", "Did you mean 'triton.cudagraphs'?"),
        ("max_fusion_size=many", "cannot be 'many'.\nGive it a value of type int."),
        ("max_fusion_size", "Write KEY=VALUE"),
    ],
)
def test_a_wrong_option_is_refused(compare, option, said):
    run = compare("--head-option", option)
    assert run.status == 2
    assert said in run.stderr


def test_show_prints_a_stage(compare, module_project):
    run = module_project.run("show", "norm", "--gpu", "h100", "--stage", "scheduler")
    before, after = run.stdout.split("#### IR after fusion")
    assert "#### IR before fusion" in before
    assert "for p0 < 4096, p1 < 512:" in before
    assert after.count("SchedulerNode:") == 1
    assert "Did you mean 'post-grad'?" in module_project.run("show", "norm", "--stage", "postgrad").stderr


@pytest.mark.long
def test_the_ir_goes_on_past_a_template_that_mutates_its_inputs(project):
    project.write({"codegen-diff.toml": "builtin = true"})
    run = project.run("show", "sliding_window_attention", "--gpu", "h100", "--stage", "scheduler")
    assert run.stdout.count("= TritonTemplateBuffer\n") == 4
    assert "could not be read" not in run.stdout
