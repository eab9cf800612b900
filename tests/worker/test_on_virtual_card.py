"""`--pytest` with no GPU: the tests get a virtual card."""

import re

import pytest

pytestmark = pytest.mark.compiler

LIBRARY = """
import torch, triton
import triton.language as tl

@triton.jit
def scale_kernel(x, out, n, FACTOR: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at, mask=at < n) * FACTOR, mask=at < n)

def scale(x, factor):
    out = torch.empty_like(x)
    scale_kernel[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), factor)
    return out

def double(x): return scale(x, 2)
def wrong_kernel(x): return scale(x, <<2|3>>)
def wrong_beside_its_kernel(x): return double(x) + <<0|1>>
def wrong_shape(x): return double(x)[<<0|1>>:]
def wrong_type(x): return double(x).to(<<torch.float32|torch.float64>>)
def softly(x): return torch.softmax(x * <<1|2>>, -1)
def refusing(x):
    <<pass|raise ValueError("no longer taken")>>
    return double(x)
def validated(x):
    if (x < 0).any():
        raise ValueError("negative")
    return double(x)
def looked_up(ids): return torch.nn.functional.embedding(ids + <<0|1>>, double(torch.ones(8, 4, device="cuda")))
def overrunning(x):
    scale_kernel[(2,)](x, out := torch.empty_like(x), x.numel() + <<0|40>>, 2)
    return out
def sized(x):
    <<if x.dim() != 1: raise ValueError("one dimension")|pass>>
def graphed(x):
    out = double(x)
    if <<False|True>>:
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            double(x)
    return out
"""
TESTS = """
import math, multiprocessing, sys, unittest
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import pytest, torch
from torch._inductor.utils import run_and_get_code
from torch.testing._internal import common_utils
import lib

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CASE = unittest.TestCase()
AT_IMPORT = lib.double(torch.ones(2000, device="cuda"))

def small(): return torch.randn(2000, device="cuda")
def large(): return torch.randn(1 << 28, device="cuda")

def assert_ratio(expected, got):
    error = (expected - got).abs().max().item()
    message = f"{error:.3f} of {got}"
    if error <= 1e-6:
        return
    assert not got.isnan().any()
    assert error / (expected.std().item() + 1e-8) < 0.01, message

def assert_few_wrong(expected, got):
    wrong = (expected - got).abs() > 1e-3
    places, count = wrong.nonzero(), wrong.sum().item()
    if count >= 1:
        raise AssertionError(places[:5])

@pytest.mark.parametrize("name", ["double", "wrong_kernel", "wrong_beside_its_kernel"])
def test_small(name):
    x = small()
    torch.testing.assert_close(getattr(lib, name)(x), x * 2)

@pytest.mark.parametrize("name", ["wrong_kernel", "wrong_shape", "wrong_type", "refusing"])
def test_large(name):
    x = large()
    torch.testing.assert_close(lib.double(x), x * 2)
    torch.testing.assert_close(getattr(lib, name)(x), x * 2)

def test_every_kind_of_check():
    x = large()
    got, expected, known = lib.double(x)[:8], (x * 2)[:8], torch.arange(1.0, 9.0)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(got.cpu(), known)
    assert torch.allclose(got, expected) and not torch.equal(got, x[:8])
    assert torch.allclose(got, expected) is True and torch.equal(got, x[:8]) is False
    is_close = got.allclose(expected)
    assert is_close is not False
    assert got is not None and not got.isnan().any()
    assert_ratio(expected, got)
    assert_few_wrong(expected, got)
    noise = 20 * torch.log10(expected.norm() / (expected - got).norm())
    assert noise > 40
    assert 40 < noise.item() < 1000
    assert got.sum().item() == pytest.approx(3.5)
    assert math.isclose(got.sum().item(), 3.5)
    assert got.argmax().item() == 5
    assert got.tolist() == known.tolist()
    assert (got.cpu() - known).abs().max() < 1e-3
    common_utils.TestCase().assertEqual(got, known)
    common_utils.TestCase().assertNotEqual(got.count_nonzero(), 0)
    CASE.assertGreater(noise, 40)
    CASE.assertAlmostEqual(noise.item(), 50.0)
    CASE.assertFalse(torch.allclose(got, x[:8]))
    np.testing.assert_allclose(got.cpu().numpy(), known.numpy())
    assert np.allclose(got.cpu().numpy(), known.numpy())
    torch.testing.assert_close(noise.item(), 2.0)
    torch.testing.assert_close(got.cpu().data, known)
    assert float(noise) > 40 and float(noise.item()) < 1000
    assert int(got.isnan().sum()) == 0
    assert -10 * math.log10(got.std().item()) > 30
    (rows := torch.zeros(2, 8))[0] = got
    assert rows.sum() > 1
    torch.testing.assert_close(small()[:8] / noise.item(), known.cuda())
    print(got, noise.item())
    lib.scale(x, 77)

def test_exact_values_beside_unknown_ones():
    lengths = torch.tensor([3, 4], device="cuda")
    lib.double(large())
    assert lengths.cumsum(0).tolist() == [3, 7]

def test_small_after_large():
    assert lib.double(large()).max().item() > 1
    x = small()
    torch.testing.assert_close(lib.wrong_beside_its_kernel(x), x * 2)

def test_index(): lib.looked_up(torch.arange(8, device="cuda"))

def test_fault(): assert math.sqrt(lib.overrunning(small()).max().item()) > 1

def test_new_exception_after_a_branch():
    if lib.double(large()).max() > 5: ...
    lib.refusing(small())

def test_lost_exception():
    assert lib.double(large()).max() > 5
    with pytest.raises(ValueError):
        lib.sized(torch.ones(2, 2))

@pytest.mark.xfail(strict=True)
def test_expected_to_fail(): assert lib.double(large()).max() > 5

def test_earlier_check():
    x = small()
    torch.testing.assert_close(lib.wrong_beside_its_kernel(x), x * 2)
    assert x.sum().item() == 12.25

def test_generator_and_pinned_memory():
    draws = [torch.rand(4, device="cuda", generator=torch.Generator("cuda").manual_seed(n)) for n in (1, 1, 2)]
    assert draws[0].equal(draws[1]) and not draws[0].equal(draws[2])
    assert torch.ones(4).pin_memory().is_pinned() and not torch.ones(4).is_pinned()
    lib.double(small())

def test_operators_that_only_the_card_takes():
    x = lib.double(torch.ones(8, 8, device="cuda")).half()
    total = torch.addmm(torch.ones(8, 8, device="cuda"), x, x, out_dtype=torch.float32)
    total[torch.tensor([1, 2])] = 0
    narrow, scales = torch.ones(16, 16, device="cuda").to(torch.float8_e4m3fn), torch.ones(16, 1, device="cuda")
    out = torch.empty(16, 16, device="cuda", dtype=torch.bfloat16)
    torch._scaled_mm(narrow, narrow.t(), 2 * scales, scales.t(), out_dtype=out.dtype, out=out)
    assert out.float().mean().item() == 32
    assert total.dtype == torch.float32 and total[:, 0].tolist() == [33, 0, 0, 33, 33, 33, 33, 33]

@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_int8_products(device):
    left, right = (torch.randint(-128, 128, size, dtype=torch.int8) for size in [(32, 256), (256, 64)])
    assert torch._int_mm(left.to(device), right.to(device)).cpu().equal(left.int() @ right.int())
    lib.double(small())

def test_another_process():
    lib.double(small())
    (process := multiprocessing.get_context("spawn").Process(target=sys.exit, args=(1,))).start()
    process.join()
    assert process.exitcode == 0

def test_new_exception_after_an_old_fault():
    lib.scale_kernel[(2,)](x := small(), torch.empty_like(x), 2040, 2)
    lib.refusing(x)

def test_profiler():
    with torch.profiler.profile() as profile:
        lib.double(small())
    assert any("scale_kernel" in event.name and "CUDA" in str(event.device_type) for event in profile.events())

def test_branch():
    if lib.double(large()).max() > 5:
        lib.scale(small(), 5)

def test_size():
    lib.double(torch.ones(1 + (lib.double(large()) > 0).sum().item(), device="cuda"))

def test_failure_after_a_branch():
    sizes = [1] if lib.double(large()).max() > 1 else []
    assert len(sizes) == 1

def test_exception():
    with pytest.raises(ValueError, match="negative"):
        lib.validated(-small().abs())
    lib.validated(large().abs())

def test_exception_from_unknown_values():
    with pytest.raises(ValueError, match="negative"):
        lib.validated(lib.double(-large().abs()))

def test_rounding():
    x = small()
    assert lib.double(x).sum().item() == 12.25
    lib.scale(x, 77)

def test_hardware():
    lib.graphed(small())

def test_compiled():
    x = torch.randn(8, 100, device="cuda", requires_grad=True)
    got, (code,) = run_and_get_code(torch.compile(lib.softly), x)
    assert "triton" in code
    torch.testing.assert_close(got, lib.softly(x))
    got.square().sum().backward()
    assert math.isfinite(x.grad.sum().item())

@pytest.mark.parametrize("seed", [1, 2, 3])
def test_alike(seed):
    torch.manual_seed(seed)
    lib.wrong_kernel(torch.randn(77, device="cuda"))

def test_threads():
    def work(size):
        return [torch.softmax(torch.rand(size + step, 8, device="cuda"), 1).shape[0] - step for step in range(40)]
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, [100, 200, 300, 400])) == [[size] * 40 for size in (100, 200, 300, 400)]
    lib.scale(small(), 5)

def test_eager():
    assert small().numel() == 2000
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"lib.py": LIBRARY, "tests/test_lib.py": TESTS})
    return module_project.run("compare", "HEAD~", "HEAD", "--pytest", "tests", "--gpu", "h100")


def listed(run, case):
    return "".join((run.out / source).read_text() for source in case["head"]["sources"])


def test_statuses(run):
    assert {case["id"].partition("::test_")[2]: case["status"] for case in run.report["cases"]} == {
        "small[double]": "unchanged",
        "small[wrong_kernel]": "broken",
        "small[wrong_beside_its_kernel]": "broken",
        "large[wrong_kernel]": "changed",
        "large[wrong_shape]": "broken",
        "large[wrong_type]": "broken",
        "large[refusing]": "broken",
        "every_kind_of_check": "unchanged",
        "exact_values_beside_unknown_ones": "unchanged",
        "small_after_large": "broken",
        "index": "broken",
        "fault": "broken",
        "new_exception_after_a_branch": "broken",
        "lost_exception": "broken",
        "expected_to_fail": "skipped",
        "earlier_check": "broken",
        "generator_and_pinned_memory": "unchanged",
        "operators_that_only_the_card_takes": "unchanged",
        **{f"int8_products[{device}]": "unchanged" for device in ("cpu", "cuda")},
        "another_process": "skipped",
        "new_exception_after_an_old_fault": "broken",
        "profiler": "skipped",
        "branch": "unchanged",
        "size": "unchanged",
        "failure_after_a_branch": "skipped",
        "exception": "unchanged",
        "exception_from_unknown_values": "skipped",
        "rounding": "unchanged",
        "hardware": "skipped",
        "threads": "unchanged",
        "compiled": "changed",
        **{f"alike[{seed}]": "changed" for seed in (1, 2, 3)},
    }
    assert run.report["uncompiled_tests"] == 1


@pytest.mark.parametrize(
    "name", ["test_small[double]", "test_compiled", "test_operators_that_only_the_card_takes", "products[cuda]"]
)
def test_cheap_values_are_checked(run, name):
    case = run.case(name)
    assert (case["device"], case["card"], case["notes"]) == ("cuda", "h100", [])
    assert (case["head"]["verified"], case["head"]["verified_on"]) == ("ran", "interpreter")


def test_a_wrong_value_is_reported_with_the_tests_own_words(run):
    head = run.case("test_small[wrong_kernel]")["head"]
    assert (head["verified"], head["verified_on"]) == ("mismatch", "interpreter")
    assert head["error"].startswith("AssertionError: Tensor-likes are not close!")


def test_a_check_of_unknown_values_neither_fails_a_test_nor_ends_it(run):
    case = run.case("test_every_kind_of_check")
    assert "7.700000e+01" in listed(run, case)
    assert (case["head"]["verified"], case["head"]["verified_on"]) == ("built", None)
    assert case["notes"] == [
        "Its results were not checked: its checks need the values of work that is too large to run without a GPU."
    ]


@pytest.mark.parametrize(
    ("name", "cause"), [("wrong_shape", "'shape'"), ("wrong_type", "'dtype'"), ("refusing", "no longer taken")]
)
def test_shapes_types_and_exceptions_still_count(run, name, cause):
    assert cause in run.case(f"test_large[{name}]")["head"]["error"].splitlines()[0]


def test_only_a_guess_is_approximate(run):
    reasons = {case["fixture"]: case["head"]["approximate"] for case in run.report["cases"]}
    assert {name: re.sub(r":\d+| a value.*", "", reason) for name, reason in reasons.items() if reason} == {
        "test_branch": "`tests/test_lib.py` branches on",
        "test_size": "`tests/test_lib.py` reads",
    }


def test_a_check_that_fails_on_both_sides_hides_no_code(run):
    case = run.case("test_rounding")
    assert "7.700000e+01" in listed(run, case)
    assert "as on base, so its results were not checked" in case["notes"][0]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("test_hardware", "on a virtual one it ends with"),
        (
            "test_failure_after_a_branch",
            "on a virtual one `test_failure_after_a_branch` branches on an unknown value, and then it fails with",
        ),
        ("test_exception_from_unknown_values", "on a virtual one `validated` checks an unknown value"),
        ("test_profiler", "on a virtual one it uses the profiler"),
    ],
)
def test_what_cannot_run_is_skipped_with_the_reason(run, name, reason):
    assert run.case(name)["head"]["skipped"].startswith(f"it needs a real GPU: {reason}")


def test_tests_with_the_same_code_are_shown_once(run):
    assert len({run.case(f"test_alike[{seed}]")["test_code"] for seed in (1, 2, 3)}) == 1
    page = (run.out / "report.html").read_text()
    assert ["test_alike[1]" in page, "test_alike[2]" in page] == [True, False]


def test_each_card_gets_the_tests(run, module_project):
    cards = module_project.run(
        "compare", "HEAD~", "HEAD", "--pytest", "tests/test_lib.py::test_alike[1]", "--gpu", "h100,rtx4090"
    )
    assert {case["id"]: (case["card"], case["status"]) for case in cards.report["cases"]} == {
        f"tests/test_lib.py::test_alike[1]/{card}": (card, "changed") for card in ("h100", "rtx4090")
    }
    assert "sm_89" in listed(cards, cards.case("/rtx4090"))
