"""Which of a project's kernels and configs are compiled, and how often."""

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.long]

KERNELS = """
import os, torch, triton, triton.language as tl
from codegen_diff import fixture
<<|

# Every line below has moved.
>>
def note(*, src, cache_hit, **_):
    with open(os.environ["COMPILED"], "a") as file:
        print(src.name, *src.constants.values(), file=file)

triton.knobs.compilation.listener = note

@triton.jit
def moved(x, out):
    <<value|renamed>> = tl.load(x + tl.arange(0, 128))
    tl.store(out + tl.arange(0, 128), <<value|renamed>>)

@triton.jit
def edited(x, out):
    tl.store(out + tl.arange(0, 128), tl.load(x + tl.arange(0, 128)) * <<2|3>>)

@triton.autotune([triton.Config({"SHIFT": n}) for n in <<range(6)|range(1, 40)>>], key=[])
@triton.jit
def tuned(x, out, SHIFT: tl.constexpr):
    tl.store(out + tl.arange(0, 128), tl.load(x + tl.arange(0, 128)) + SHIFT)

def launch(*kernels):
    def run(x):
        for kernel in kernels:
            kernel[(1,)](x, torch.empty_like(x))
    return run, (torch.ones(128, device="cuda"),)

@fixture(backends=["triton"], devices=["cuda"])
def both():
    return launch(moved, edited)

@fixture(backends=["triton"], devices=["cuda"])
def only_moved():
    return launch(moved)

@fixture(backends=["triton"], devices=["cuda"])
def many_configs():
    return launch(tuned)
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("compiled") / "log"


@pytest.fixture(scope="module")
def run(module_project, log, tmp_path_factory):
    module_project.cache = tmp_path_factory.mktemp("cold")
    module_project.commit_sides({"fixtures/k.py": KERNELS, "codegen-diff.toml": "max-configs = 2"})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", env={"COMPILED": str(log)})


def test_an_unchanged_kernel_is_compiled_once_for_all_sides_cases_and_verification(run, log):
    assert run.statuses == {"both": "changed", "only_moved": "unchanged", "many_configs": "changed"}
    compiled = log.read_text().splitlines()
    assert (compiled.count("moved"), compiled.count("edited")) == (1, 2)
    assert len(compiled) == len(set(compiled)) + 1


def test_the_machine_code_is_placed_at_heads_lines(module_project, run):
    (kernel,) = run.case("both")["machine_code"]
    head = (module_project.root / "fixtures/k.py").read_text().splitlines()
    assert [head[line["line"] - 1].endswith("* 3)") for line in kernel["lines"]] == [True]


def test_a_kernels_ir_and_assembly_count_as_one_kernel(run):
    assert "An edit in 1 kernel:" in (run.out / "comment.md").read_text()


def test_max_configs_takes_the_same_configs_on_both_sides(run):
    case = run.case("many_configs")
    assert not case["diff"]
    assert "`max-configs` left out 37 of the 39 configs of `tuned`." in case["notes"]


def test_configs_that_were_left_out_still_count_as_added_or_lost(run):
    (tuning,) = run.case("many_configs")["tunings"]
    assert tuning["removed"] == ["SHIFT=0 num_stages=3 num_warps=4"]
    assert (len(tuning["added"]), tuning["changed"]) == (34, [])
