"""One comparison for several virtual cards."""

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.long]

KERNELS = """
import torch, triton, triton.language as tl
from codegen_diff import fixture

@triton.jit
def product(x, out, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)[:, None] * 64 + tl.arange(0, 64)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for step in range(8):
        total = tl.dot(tl.load(x + step * 8192 + at), tl.trans(tl.load(x + 65536 + step * 8192 + at)), total)
    tl.store(out + tl.arange(0, SIDE), tl.sum(total, 0))

tuned = triton.autotune([triton.Config({}, num_stages=n) for n in (2, 6)], key=[])(product)

@triton.jit
def scale(x, out, factor):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(x + at) * factor)

def launch(kernel, *more, **settings):
    def run(x):
        kernel[(1,)](x, torch.empty_like(x), *more, **settings)
    return run, (torch.ones(2**17, device="cuda", dtype=torch.float16),)

@fixture(backends=["triton"], devices=["cuda"])
def staged():
    return launch(product, SIDE=<<64|128>>, num_stages=6)

@fixture(backends=["triton"], devices=["cuda"])
def tuned_tiles():
    return launch(tuned, SIDE=<<64|128>>)

@fixture(backends=["triton"], devices=["cuda"], limits={"occupancy": (100, None)})
def everywhere():
    return launch(scale, <<2.0|3.0>>)

@fixture(backends=["triton"], devices=["cuda"])
def by_capability():
    return launch(scale, 2.0 + <<0|torch.cuda.get_device_capability()[1]>>)

@fixture(backends=["custom"])
def without_a_card():
    return lambda: {"text": "same"}, ()
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"fixtures/k.py": KERNELS})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100,rtx4090", "--verify", "none")


def rows(run, words):
    return [line for line in (run.out / "comment.md").read_text().splitlines() if words in line]


def test_ids_end_in_the_card_only_where_one_is_needed(run):
    cards = {case["id"]: case["card"] for case in run.report["cases"] if case["fixture"] != "tuned_tiles"}
    assert cards == {
        **{
            f"k::{name}@triton:cuda/{card}": card
            for name in ("staged", "everywhere", "by_capability")
            for card in ("h100", "rtx4090")
        },
        "k::without_a_card@custom:cpu": None,
    }


def test_one_card_keeps_the_ids(module_project, run):
    alone = module_project.run("compare", "HEAD~", "HEAD", "--gpu", "rtx4090", "--verify", "none", "-k", "everywhere")
    assert [(case["id"], case["card"]) for case in alone.report["cases"]] == [("k::everywhere@triton:cuda", "rtx4090")]


def test_a_kernel_that_outgrows_the_smaller_card_breaks_only_there(run):
    assert run.case("staged@triton:cuda/h100")["status"] == "changed"
    broken = run.case("staged@triton:cuda/rtx4090")
    assert broken["status"] == "broken"
    assert "it needs 163,840 bytes of shared memory, and the card allows 101,376" in broken["head"]["error"]
    assert run.status == 1


def test_a_config_that_no_longer_fits_is_named_with_its_card(run):
    assert list(run.case("tuned_tiles@triton:cuda/rtx4090")["tunings"][0]["unfit"]) == ["num_stages=6 num_warps=4"]
    assert not run.case("tuned_tiles@triton:cuda/h100")["tunings"][0]["unfit"]
    (row,) = rows(run, "1 no longer fits")
    assert "`tuned_tiles` on `rtx4090`" in row


def test_what_all_cards_share_is_said_once_and_a_card_that_differs_is_named(run):
    assert [run.case(f"by_capability@triton:cuda/{card}")["status"] for card in ("h100", "rtx4090")] == [
        "unchanged",
        "changed",
    ]
    comment = (run.out / "comment.md").read_text()
    assert "`by_capability` on `rtx4090`" in comment
    assert len(rows(run, "`factor` from")) == 1
    assert "`everywhere`" in comment and "`everywhere` on" not in comment.partition("<details>")[0]
    assert "virtual H100, RTX4090" in comment


def test_occupancy_can_be_limited(run):
    case = run.case("everywhere@triton:cuda/rtx4090")
    assert case["head"]["metrics"]["occupancy"] == 100
    assert [check["head"] for check in case["checks"]] == ["pass"]


@pytest.mark.parametrize(("cards", "words"), [("h100,rtx409", "rtx4090"), ("auto,h100", "beside other cards")])
def test_a_wrong_list_of_cards_is_refused(module_project, run, cards, words):
    refused = module_project.run("compare", "HEAD~", "HEAD", "--gpu", cards)
    assert refused.status == 2 and words in refused.stderr
