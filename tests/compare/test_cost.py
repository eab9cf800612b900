"""Effects follow cost, and what no estimate covers has rules of its own."""

from dataclasses import replace

import pytest

from codegen_diff.compare import case
from codegen_diff.records.captures import Verification
from codegen_diff.records.cases import Case
from codegen_diff.records.timeline import Allocation, GraphCall, Step
from codegen_diff.settings.registry import Tolerance
from codegen_diff.suite.assertions import Assertions
from timelines import MB, attention, collective, difference, eager, kernel, listing, matmul, said, timeline

LARGE = kernel(1000 * MB, "large")
MYSTERY = eager("acme.mystery")
WAIT = Step("wait", "aten._local_scalar_dense", "cuda")


def holding(megabytes, *steps):
    return timeline(*steps, allocations=[Allocation(int(megabytes * MB), "cuda", 0, None)])


@pytest.mark.parametrize(("moved", "effects"), [(1200, ["worse"]), (1050, []), (950, []), (800, ["better"])])
@pytest.mark.parametrize("card", ["h100", None])
def test_cost_must_move_beyond_the_tolerance(moved, effects, card):
    base, head = (timeline(kernel(size * MB, device="cuda" if card else "cpu"), card=card) for size in (1000, moved))
    assert said(base, head) == [("cost", effect) for effect in effects]


def test_the_tolerance_can_be_set():
    base, head = holding(100, LARGE), holding(120, kernel(1050 * MB))
    assert said(base, head, Tolerance(time=0.01, memory=0.5)) == [("cost", "worse")]
    assert said(base, head, Tolerance(time=0.5)) == [("peak-memory", "worse")]


def test_a_step_that_is_gone_is_named_with_the_call_that_took_over():
    product = matmul(512, 512, 512)
    fused = replace(product, name="aten.addmm")
    (found,) = difference(timeline(product, LARGE), timeline(fused)).findings[:1]
    assert "`large` is gone" in found.text
    assert found.text.endswith(", and `aten.mm` became `aten.addmm`")


def test_a_trade_says_both():
    assert said(holding(100, LARGE), holding(50, LARGE, LARGE)) == [("cost", "worse"), ("peak-memory", "better")]


def test_the_step_that_moves_most_is_the_reason_and_ranks_first():
    found = difference(timeline(LARGE, matmul(64, 64, 64)), timeline(LARGE, matmul(8192, 8192, 8192)))
    assert ", because `aten.mm(bfloat16[8192, 8192], bfloat16[8192, 8192])` takes" in found.findings[0].text
    first, second = found.cost.steps
    assert (first.base.name, second.head.name) == ("aten.mm(bfloat16[64, 64], bfloat16[64, 64])", "large")


@pytest.mark.parametrize(("before", "after", "found"), [(0.01, 0.1, False), (4, 8, False), (400, 800, True)])
def test_with_the_same_steps_only_much_memory_is_a_change(before, after, found):
    assert said(holding(before, LARGE), holding(after, LARGE)) == [("peak-memory", "worse")] * found


@pytest.mark.parametrize(
    ("given", "effect"), [([8, 100], "worse"), ([8, 200], "worse"), ([100, 8], "worse"), ([16, 100], "neutral")]
)
def test_other_weights_are_judged_and_other_data_is_not(given, effect):
    assert said(timeline(LARGE, workload=[[8, 100]]), timeline(LARGE, LARGE, workload=[given])) == [("cost", effect)]


def test_a_step_that_is_not_priced_hides_no_loss_and_earns_no_gain():
    assert said(timeline(LARGE), timeline(LARGE, LARGE, MYSTERY)) == [("cost", "worse")]
    assert said(timeline(LARGE, MYSTERY), timeline(LARGE, LARGE, MYSTERY)) == [("cost", "worse")]
    found = difference(timeline(LARGE, LARGE), timeline(LARGE, MYSTERY))
    assert [(finding.kind, finding.effect) for finding in found.findings] == [("cost", "neutral")]
    assert found.cost.head.unpriced == ["acme.mystery(bfloat16[1048576])"]


def test_a_wait_is_worse_whatever_the_estimate_and_no_gain_stands_beside_it():
    assert said(timeline(LARGE), timeline(LARGE, WAIT)) == [("sync", "worse")]
    assert said(timeline(LARGE, LARGE), timeline(LARGE, WAIT)) == [("cost", "neutral"), ("sync", "worse")]


def test_a_broken_case_has_no_better():
    base, head = timeline(LARGE, LARGE), timeline(LARGE)
    assertions = Assertions(Case("a::b@inductor:cuda", "a.py", 1, "b", "inductor", "cuda"))
    sides = [case.Observed(assertions, listing(side)) for side in (base, head)]
    assert [finding.effect for finding in case.result(*sides, difference(base, head)).findings] == ["better"]
    wrong = replace(sides[1], verification=Verification("mismatch", "wrong"))
    result = case.result(sides[0], wrong, difference(base, head))
    assert (result.status, result.findings) == ("broken", [])


@pytest.mark.parametrize(
    ("base", "head", "kind", "words"),
    [
        (attention(is_causal=True), attention(), "attention", "lost `is_causal`"),
        (attention(), attention("efficient"), "attention", "left the flash kernel for the memory-efficient"),
        (matmul(4096, 4096, 4096), matmul(4096, 4096, 4096, "float32"), "tensor-cores", "for float32"),
        (matmul(4096, 4096, 4096, "float32", tf32=True), matmul(4096, 4096, 4096, "float32"), "tensor-cores", "TF32"),
        (matmul(4096, 512, 32000), matmul(4096, 512, 32001), "tensor-cores", "misaligned"),
    ],
)
def test_a_slower_library_kernel_explains_the_cost_where_it_matters(base, head, kind, words):
    total, *rest = difference(timeline(base), timeline(head)).findings
    assert (total.kind, total.effect) == ("cost", "worse")
    assert words in total.text.partition(", because ")[2]
    assert (kind, "worse") in [(finding.kind, finding.effect) for finding in rest]
    assert (kind, "better") in said(timeline(head), timeline(base))
    assert (kind, "neutral") in said(*(timeline(step, *[LARGE] * 1000) for step in (base, head)))


@pytest.mark.parametrize(
    ("base", "head", "kind"),
    [
        (matmul(64, 64, 64), matmul(64, 64, 63), "tensor-cores"),
        (attention(is_causal=True), attention(), "attention"),
    ],
)
def test_a_small_step_is_not_the_reason_for_a_large_cost(base, head, kind):
    total, *rest = difference(timeline(base, LARGE), timeline(head, *[LARGE] * 100)).findings
    assert "because `large` runs 100 times" in total.text
    assert (kind, "neutral") in [(finding.kind, finding.effect) for finding in rest]


def test_more_layers_of_the_same_attention_or_matmul_are_only_more_cost():
    layer = [attention(is_causal=True), matmul(512, 512, 512, "float32")]
    assert said(timeline(*layer), timeline(*layer, *layer)) == [("cost", "worse")]


@pytest.mark.parametrize(
    ("head", "effect"),
    [
        ([collective("all_reduce", 2 * MB)], "worse"),
        ([collective("all_reduce", MB), collective("broadcast", 4)], "worse"),
        ([collective("reduce_scatter", MB // 2)], "better"),
        ([collective("all_reduce", MB // 4)] * 3, "better"),
        ([collective("all_gather", MB)], "neutral"),
    ],
)
def test_communication(head, effect):
    assert said(timeline(LARGE, collective("all_reduce", MB)), timeline(LARGE, *head)) == [("collective", effect)]


@pytest.mark.parametrize(
    ("graphs", "reason", "words"),
    [
        (0, "mutated inputs", "A CUDA graph is lost: torch's reason is “mutated inputs”"),
        (None, "", "A CUDA graph is lost: CUDA graphs are not asked for"),
        (2, "cpu ops", "A CUDA graph is partitioned: torch's reason is “cpu ops”"),
    ],
)
def test_cuda_graphs(graphs, reason, words):
    base = timeline(LARGE, calls=[GraphCall("graph 0", 0, 1, cuda_graphs=1)])
    head = timeline(LARGE, calls=[GraphCall("graph 0", 0, 1, cuda_graphs=graphs, reason=reason)])
    assert [(finding.effect, finding.text) for finding in difference(base, head).findings] == [("worse", words)]
    assert said(head, base) == [("cuda-graph", "better")]


@pytest.mark.parametrize(("before", "after", "found"), [(4, 200, True), (100, 200, False), (2, 12, False)])
def test_a_graph_must_grow_severalfold(before, after, found):
    base, head = (timeline(LARGE, calls=[GraphCall("graph 0", 0, 1, operators)]) for operators in (before, after))
    assert said(base, head) == [("graph-size", "worse")] * found
