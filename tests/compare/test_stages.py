from dataclasses import replace

import pytest

from codegen_diff.backends.parsing import parse
from codegen_diff.compare import stages
from codegen_diff.records.captures import Capture, Dependency
from codegen_diff.records.stages import AOT, BEFORE_FUSION, DYNAMO, POST_GRAD, Refusal, Stages
from recordings import cpp_kernel, graph

GRAPH = "%x: float32[s77] = input\n%y: float32[s77] = input\n%sub: float32[s77] = sub(%x, %y)\nreturn [%sub]"
RENAMED = GRAPH.replace("%x", "%left").replace("s77", "s31")
SWAPPED = GRAPH.replace("sub(%x, %y)", "sub(%y, %x)")


def listing(forms=None, statement="tmp1 = tmp0 + 1", flags="-O3", **fields):
    sources = [graph(cpp_kernel("cpp_fused_0", statement))]
    recorded = Stages({DYNAMO: GRAPH, AOT: GRAPH, POST_GRAD: GRAPH} | (forms or {}), **fields)
    return parse(Capture(sources, stages=recorded, dependencies={"flags": Dependency(None, flags)}))


@pytest.mark.parametrize(
    ("head", "is_edited", "stage"),
    [
        (listing({DYNAMO: SWAPPED, AOT: SWAPPED}), True, "dynamo"),
        (listing({DYNAMO: RENAMED, AOT: SWAPPED, POST_GRAD: SWAPPED}), True, "aot"),
        (listing({DYNAMO: RENAMED}, "tmp1 = tmp0 + 2"), True, "codegen"),
        (listing({BEFORE_FUSION: "only head's compiler shows this"}, flags="-O0"), False, "build"),
        (listing(), True, "dynamo"),
        (listing(), False, None),
        (parse(Capture(uncompiled="It compiled no graph.")), True, "dynamo"),
    ],
)
def test_the_first_stage_that_differs_ignores_names(head, is_edited, stage):
    assert stages.first_difference(listing(), head, is_edited)[0] == stage


def test_a_stages_diff_is_in_heads_names_and_is_cut_short():
    _, diff = stages.first_difference(
        listing({DYNAMO: RENAMED}), listing({DYNAMO: GRAPH.replace("sub(", "add(")}), True
    )
    assert [line for line in diff.splitlines() if line[0] in "+-"] == [
        "-%sub: float32[s77] = sub(%x, %y)",
        "+%sub: float32[s77] = add(%x, %y)",
    ]
    long = "\n".join(f"%v{number} = sin(%x)" for number in range(1000))
    lines = stages.first_difference(listing(), listing({DYNAMO: long}), True)[1].splitlines()
    assert len(lines) == 301
    assert "more lines" in lines[-1]


def test_the_reason_is_that_of_operations_which_base_fused():
    base = listing({BEFORE_FUSION: "%op0 = sin\n%op1 = sum\n%op2 = exp\n%op3 = sort"}, groups=[[0, 1, 2], [3]])
    apart = Refusal(0, 4, "base kept these apart too", True)
    beside = [Refusal(1, 3, "no shared data", False), Refusal(1, 2, "no shared data", False)]
    forms = {BEFORE_FUSION: "%op0 = new\n%op1 = sin\n%op2 = sum\n%op3 = exp\n%op4 = sort"}

    def why(*refusals):
        head = listing(forms, groups=[[0], [1], [2], [3], [4]], refusals=list(refusals))
        return stages.why_not_fused(base, head)

    assert (
        why(apart, replace(apart, first=3), *beside, Refusal(2, 3, "exceeds max fusion", True)) == "exceeds max fusion"
    )
    assert why(apart, *beside) == "no shared data"
    assert why(apart, replace(apart, first=3)) is None
