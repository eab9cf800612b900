"""Verification on a virtual H100 with default flags: wrong code is broken, and right code never is."""

from pathlib import Path

import pytest

from projects import Project

pytestmark = pytest.mark.compiler
SEEDED = {f"fixtures/{file.name}": file.read_text() for file in Path(__file__).parents[1].glob("devices/seeded/_*.py")}

PRELUDE = """
import torch, triton, triton.language as tl
from codegen_diff import fixture
from _bugs import BUGS
from _programs import PROGRAMS, randint, randn
from _seeding import Bug, seed

CUDA = {"devices": ["cuda"]}
HAND_WRITTEN = {"devices": ["cuda"], "backends": ["triton"]}

@triton.jit
def scale_kernel(x, out, size, FACTOR: tl.constexpr, SLACK: tl.constexpr):
    lanes = tl.program_id(0) * 128 + tl.arange(0, 128)
    value = tl.load(x + lanes, lanes < size + SLACK)
    tl.store(out + lanes, value * FACTOR, lanes < size)

def scale(x, factor=2, slack=0):
    out = torch.empty_like(x)
    scale_kernel[(triton.cdiv(len(x), 128),)](x, out, len(x), factor, slack)
    return out
"""
PAIRED = """
@torch.library.custom_op("undeclared::mix", mutates_args=<<["result"]|[]>>)
def mix(x: torch.Tensor, result: torch.Tensor) -> None:
    result.copy_(x.cumsum(-1))

mix.register_fake(lambda x, result: None)

@fixture(**CUDA)
def mutation_undeclared():
    def layer(x):
        result = torch.zeros_like(x)
        mix(x, result)
        return x + result
    return layer, (randn(16, 16),)

@fixture(**HAND_WRITTEN)
def other_results():
    return (lambda x: scale(x, <<2|3>>)), (torch.arange(100.0).cuda(),)
"""
ADDED = """
@fixture(**CUDA, params={"bug": ["reduction_mask_dropped", "welford_combine_term_lost", "grid_rounds_down"]})
def seeded(bug):
    seed(BUGS[bug])
    return PROGRAMS[BUGS[bug].program]()

@fixture(**HAND_WRITTEN, params={"size": [100, 2**30 + 100]})
def reads_too_far(size):
    return (lambda x: scale(x, slack=1)), (torch.randn(size, device="cuda"),)
"""


def compared(project, paired, added, *flags):
    project.commit_sides({**SEEDED, "fixtures/cases.py": f"{PRELUDE}{paired}<<|{added}>>"})
    return project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", *flags)


def verdict(case):
    return case["status"], case["head"]["verified"], case["head"]["verified_on"]


@pytest.fixture(scope="module")
def run(module_project):
    return compared(module_project, PAIRED, ADDED)


def test_a_dropped_operator_is_broken_and_no_gain(run):
    case = run.case("mutation_undeclared")
    assert (run.status, *verdict(case)) == (1, "broken", "mismatch", "interpreter")
    assert (case["base"]["verified"], case["base"]["verified_on"]) == ("matched", "interpreter")
    assert "better" not in [finding["effect"] for finding in case["findings"]]


@pytest.mark.parametrize("bug", ["reduction_mask_dropped", "welford_combine_term_lost", "grid_rounds_down"])
def test_a_bug_in_inductor_is_broken_with_its_output_and_kernel(run, bug):
    case = run.case(bug)
    assert verdict(case) == ("broken", "mismatch", "interpreter")
    assert "disagree on output 0" in case["head"]["error"]
    assert "last written by the kernel triton_" in case["head"]["error"]


@pytest.mark.parametrize("size", [100, 2**30 + 100])
def test_a_read_out_of_bounds_is_broken_at_any_size_though_the_result_is_right(run, size):
    case = run.case(f"[size={size}]")
    assert verdict(case) == ("broken", "mismatch", "interpreter")
    assert case["head"]["error"] == (
        f"The kernel scale_kernel reads out of bounds, at element {size:,} of `x`, which has {size:,}, in "
        "`value = tl.load(x + lanes, lanes < size + SLACK)` at ./fixtures/cases.py:13."
    )


def test_hand_written_kernels_are_compared_between_the_sides(run):
    case = run.case("other_results")
    assert verdict(case) == ("changed", "ran", "interpreter")
    assert [(each["effect"], each["text"]) for each in case["findings"] if each["kind"] == "results"] == [
        ("neutral", "Its results differ from base's: output 0 is off by up to 99, where base's largest value is 198.")
    ]
    assert "1 with results compared with base's" in (run.out / "comment.md").read_text()


MORE_PAIRED = """
@fixture(**HAND_WRITTEN)
def same_results():
    return (lambda x: scale(<<x|scale(x, 0.5)>>, <<2|4>>)), (randn(10_000),)

@fixture(**HAND_WRITTEN)
def other_inputs():
    return (lambda x: scale(x, <<2|3>>)), (randn(100) + <<0|1>>,)

@fixture(**CUDA)
def compiled_hand_written():
    return (lambda x: scale(x.sin(), <<2|3>>)), (randn(10_000),)

@fixture(**HAND_WRITTEN)
def shared_fault():
    return (lambda x: scale(x, <<2|3>>, slack=1)), (randn(100),)
"""
MORE_ADDED = """
@fixture(**CUDA)
def too_large():
    return (lambda x, w: (x @ w).softmax(-1)), tuple(torch.randn(1 << 15, 1 << 15, device="cuda") for _ in "xw")

@fixture(**CUDA)
def too_much_arithmetic():
    return (lambda x: (x[:, None] - x).abs().sum(1)), (randn(100_000),)

@fixture(**CUDA)
def branches_on_what_is_too_large():
    def loop(x):
        while not (x := x.abs().clamp(max=1) + 1).max() <= 2:
            pass
        return x
    return loop, (torch.ones(1 << 27, device="cuda", dtype=torch.int32),)

@fixture(**CUDA)
def random():
    return (lambda x: torch.nn.functional.dropout(x)), (randn(100),)

@fixture(**CUDA)
def resets_its_generator():
    def noisy(x):
        torch.manual_seed(0)
        return x + torch.rand_like(x)
    return noisy, (torch.randn(100, device="cuda"),)

@fixture(**CUDA)
def near_ties():
    return (lambda x, y: (x * y + 1).argmax(-1)), tuple(randn(500, 64, dtype=torch.bfloat16) / 8 for _ in "xy")

@fixture(**CUDA)
def cancelling():
    return (lambda x: (x + 300) - 300), (randn(100, dtype=torch.bfloat16),)

@fixture(**CUDA)
def unstable_sort():
    return (lambda x: x.argsort(-1)), (randint(0, 3, 4, 16),)

@triton.jit
def assembly_kernel(x):
    tl.store(x, tl.inline_asm_elementwise("ex2.approx.f32 $0, $1;", "=r,r", [tl.load(x)], tl.float32, True, 1))

@fixture(**HAND_WRITTEN)
def assembly():
    return (lambda x: assembly_kernel[(1,)](x)), (randn(1),)

@fixture(**HAND_WRITTEN)
def packed_result():
    return (lambda x: scale(x).view(torch.float4_e2m1fn_x2)), (randint(0, 9, 100).byte(),)

@fixture(**CUDA, world_size=2)
def fake_group():
    return (lambda x: x + 1), (randn(100),)

@fixture(**CUDA)
def returns_unwritten_memory():
    def fill(x):
        out = torch.empty(200, device="cuda")
        out[:100] = x
        return out
    return fill, (randn(100),)

@fixture(**CUDA)
def reads_unwritten_memory():
    seed(BUGS["grid_rounds_down"])
    return (lambda x: x.t().contiguous().view(-1).sin().view(37, -1).cumsum(1).sum(0)), (randn(37, 101),)

@fixture(**CUDA)
def wrapper_lacks_a_name():
    seed(BUGS["live_buffer_reused"])
    return PROGRAMS["unfused"]()

@fixture(**CUDA, train=True)
def convolves():
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.SiLU()
    return torch.nn.Sequential(*layers).to("cuda", torch.bfloat16), (randn(2, 3, 9, 9, dtype=torch.bfloat16),)

@fixture(**CUDA, mode="reduce-overhead")
def misaligned_later():
    return torch.sin, [(randn(64),), (randn(65)[1:],)]

@fixture(params={"overshoot": [0, 1]}, options={"cpp.simdlen": 1})
def on_the_cpu(overshoot):
    seed(Bug("", "codegen.cpp:LoopLevel.lines", "{self.var}<{size_expr}", f"{{self.var}}<{{size_expr}} + {overshoot}"))
    return (lambda x: x + 1), (torch.randn(128)[:101],)
"""


@pytest.fixture(scope="module")
def more(tmp_path_factory, cache_dir):
    return compared(Project(tmp_path_factory.mktemp("more") / "project", cache_dir), MORE_PAIRED, MORE_ADDED)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("too_large", "it is too large to run without a GPU"),
        ("too_much_arithmetic", "it is too large to run without a GPU"),
        ("branches_on_what_is_too_large", "it is too large to run without a GPU"),
        ("random", "it draws random numbers"),
        ("resets_its_generator", "it draws random numbers"),
        ("near_ties", "as rounding or unwritten memory may cause"),
        ("cancelling", "as rounding or unwritten memory may cause"),
        ("unstable_sort", "it sorts equal keys"),
        ("assembly", "it has inline assembly"),
        ("packed_result", "its results cannot be compared on the CPU"),
        ("fake_group", "its process group communicates nothing"),
    ],
)
def test_what_cannot_be_checked_stays_built_with_the_reason(more, name, reason):
    case = more.case(name)
    assert verdict(case) == ("added", "built", None)
    assert [note for note in case["notes"] if note.startswith("Its results were not checked: ") and reason in note]


@pytest.mark.slow
def test_right_code_is_not_broken(more):
    assert verdict(more.case("convolves")) == ("added", "matched", "interpreter")
    assert verdict(more.case("misaligned_later")) == ("added", "matched", "interpreter")
    assert more.case("returns_unwritten_memory")["status"] == "added"
    assert " with results not checked" in (more.out / "comment.md").read_text()


@pytest.mark.slow
def test_a_read_of_unwritten_memory_and_a_wrong_wrapper_are_named(more):
    assert "reads memory that nothing has written" in more.case("reads_unwritten_memory")["head"]["error"]
    assert verdict(more.case("wrapper_lacks_a_name"))[:2] == ("broken", "failed")


@pytest.mark.slow
def test_results_are_a_finding_only_where_the_same_inputs_give_others(more):
    names = ("same_results", "other_inputs", "compiled_hand_written")
    kinds = [[finding["kind"] for finding in more.case(name)["findings"]] for name in names]
    assert ["results" in each for each in kinds] == [False, False, True]
    assert [more.case(name)["head"]["verified_on"] for name in names] == ["interpreter", None, "interpreter"]


@pytest.mark.slow
def test_a_fault_that_base_shares_is_only_noted(more):
    case = more.case("shared_fault")
    assert case["status"] == "changed"
    assert "reads out of bounds" in case["notes"][0]


@pytest.mark.slow
def test_on_the_cpu_a_store_past_the_end_is_broken(more):
    assert verdict(more.case("overshoot=0")) == ("added", "matched", "device")
    case = more.case("overshoot=1")
    assert verdict(case) == ("broken", "mismatch", "device")
    assert "writes out of bounds, past the end of `out_ptr0`, which has 404 bytes" in case["head"]["error"]
