"""One comparison on a virtual card, and what it says of each case."""

import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.compiler

CASES = """
import unittest
import torch
from torch._inductor.choices import InductorChoices
from codegen_diff import fixture
import side

assert torch.cuda.get_device_capability() == (8, 0) and "A100" in torch.cuda.get_device_name()
CUDA = {"devices": ["cuda"]}

def ones(*shape):
    return torch.ones(shape, device="cuda")

class Wide(InductorChoices):
    @staticmethod
    def should_use_persistent_reduction(*_, **__):
        return True

@fixture(**CUDA)
def spills():
    with torch._inductor.virtualized.V.set_choices_handler(Wide()):
        yield (lambda x, y: (x - x.amax(-1, keepdim=True)) * (y - y.amax(-1, keepdim=True))), (
            ones(256, side.WIDTH), ones(256, side.WIDTH)
        )

@fixture(**CUDA, mode="max-autotune", options={"max_autotune_gemm_backends": side.BACKENDS})
def tuned():
    # CHECK: tl.dot(
    # CHECK: maximum(
    # CHECK-NEXT: tl.store(
    return (lambda x: (x @ x).relu()), (ones(16, 16).half(),)

@fixture(**CUDA)
def reads_values():
    # CHECK: ==== graph 1
    # CHECK: .sin(
    large, small = ones(1024, 1024), ones(4)
    before = (large @ large)[0, :4] + small
    small.zero_()  # It must wait for the operators that are queued.
    torch.nn.init.trunc_normal_(torch.empty(8, device="cuda"))
    huge = torch.randn(1 << 16, 1 << 16, device="cuda")
    assert before.tolist() == [1025] * 4 and (huge @ huge).shape == huge.shape
    assert before[torch.tensor([0])].item() == 1025
    with unittest.TestCase().assertRaisesRegex(RuntimeError, "device"):
        small + torch.ones(4)
    return (lambda x: x.sin() if x.sum() == 4100 else x.exp()), (before,)

@fixture(**CUDA, params={"read": {"random": lambda: torch.rand(4, device="cuda"), "sum": lambda: ones(4) / 3}})
def doubtful(read):
    scale = read().sum().item()
    return (lambda x: x * scale), (ones(4),)

@fixture(**CUDA)
def needs_cudnn():
    return torch.nn.LSTM(4, 4).cuda(), (ones(2, 1, 4),)
"""


@pytest.fixture(scope="module")
def run(module_project):
    # The cases that need no second side are only on head.
    paired = CASES[: CASES.index("@fixture(**CUDA)\ndef reads_values")]
    module_project.commit({"fixtures/cases.py": paired, "side.py": "WIDTH, BACKENDS = 256, 'ATEN,TRITON'"})
    module_project.write({"fixtures/cases.py": CASES, "side.py": "WIDTH, BACKENDS = 32768, 'TRITON'"})
    return module_project.run("compare", "HEAD", "--gpu", "a100", "--time")


def test_the_report_says_that_the_card_was_virtual(run):
    assert run.status == 0, run.stdout + run.stderr
    assert run.report["head"]["settings"]["gpu"] == "virtual A100"
    assert run.case("spills")["head"]["verified"] == "matched"


def test_a_spill_is_reported(run):
    case = run.case("spills")
    assert case["base"]["metrics"]["spills"] == 0 < case["head"]["metrics"]["spills"]
    assert ("spills", "worse") in [(finding["kind"], finding["effect"]) for finding in case["findings"]]


def test_other_candidates_are_a_change_that_is_not_timed(run):
    case = run.case("tuned")
    assert (case["status"], case["diff"]) == ("changed", "")
    assert [(each["operator"], each["removed"], each["ratio"]) for each in case["tunings"]] == [
        ("mm", ["extern mm"], None)
    ]
    assert "Nothing was timed: the GPU is virtual." in case["notes"]
    assert {check["head"] for check in case["checks"]} == {"pass"}


def test_host_code_sees_real_values(run):
    case = run.case("reads_values")
    assert [check["head"] for check in case["checks"]] == ["pass", "pass"]
    assert case["head"]["approximate"] is None
    assert case["head"]["metrics"]["spills"] == 0, "a sine's local array is no spill"


def test_what_cannot_be_reproduced_is_flagged(run):
    assert "`doubtful` reads a value that depends on the GPU's random" in run.case("read=random")["head"]["approximate"]
    assert "order in which the GPU adds" in run.case("read=sum")["head"]["approximate"]
    assert "needs a real GPU" in run.case("needs_cudnn")["head"]["skipped"]


def test_without_a_c_compiler_cuda_cases_are_skipped(project, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    source = "import torch\nfrom codegen_diff import fixture\n@fixture(devices=['cuda'])\ndef case(): ..."
    project.commit({"fixtures/cases.py": source})
    done = project.run("check", "--gpu", "b200", env={"PATH": str(tools)})
    assert done.status == 2
    assert "a virtual GPU needs a C compiler" in done.stderr


def test_a_cpu_only_torch_has_no_card(tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text("cuda: Optional[str] = None\nhip: Optional[str] = '7.1'\n")
    script = "from codegen_diff.devices.nvidia import CARDS, library; library.load(CARDS['h100'], None)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "UnavailableError: a virtual GPU needs a CUDA build of torch" in done.stderr
