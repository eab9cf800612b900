"""Findings on recorded compiler output that is altered in one way. tests/regressions holds whole edits."""

from dataclasses import replace
from pathlib import Path

import pytest

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.difference import between
from codegen_diff.records.captures import Capture, GraphBreak, PatternMatch, Recompile, Resources, Source
from codegen_diff.records.origins import Location
from codegen_diff.sides.changes import Changes
from recordings import cpp_kernel, graph
from regressions import pairs
from timelines import MB, kernel, matmul, timeline

TRITON = (Path(__file__).parents[1] / "recorded/torch-2.16/cuda-misc/graph0.py.txt").read_text()
KERNEL = "triton_per_fused_sort_0"
NO_CHANGES = Changes(Path("base"), Path("head"), [], {})


def triton(old="", new="", **used):
    assert old in TRITON
    figures = Resources(**{"config": "XBLOCK=1", "registers": 40, "spills": 0, "shared_memory": 0, **used})
    return Capture([Source("graph0.py", "inductor", TRITON.replace(old, new, 1), resources={KERNEL: [figures]})])


def difference(base, head):
    return between(parse(base), parse(head), NO_CHANGES)


def said(base, head):
    return [(finding.kind, finding.effect, finding.text) for finding in difference(base, head).findings]


@pytest.mark.parametrize(
    ("old", "new", "kind", "effect", "words"),
    [
        ("ReductionHint.INNER", "ReductionHint.OUTER", "launch-config", "neutral", "`ReductionHint.OUTER`"),
        ("tl.program_id(0) *", "tl.program_id(0).to(tl.int64) *", "index-width", "worse", "int32 to int64"),
        ("broadcast_to(tmp0,", "broadcast_to(tmp0.to(tl.float64),", "dtype", "worse", "float64 appears in 1 kernel"),
    ],
)
def test_a_triton_kernel(old, new, kind, effect, words):
    ((found, direction, text),) = said(triton(), triton(old, new))
    assert (found, direction) == (kind, effect)
    assert words in text


@pytest.mark.parametrize(
    ("used", "kind", "effect", "figures"),
    [
        ({"spills": 87, "registers": 255}, "spills", "worse", "0 became 87"),
        ({"registers": 128}, "registers", "neutral", "40 became 128"),
        ({"registers": 42}, "registers", "neutral", "40 became 42"),
        ({"shared_memory": 49152}, "shared-memory", "neutral", "0 B became 49.2 KB"),
    ],
)
def test_resources_are_compared_where_the_text_is_equal(used, kind, effect, figures):
    found = difference(triton(), triton(**used))
    assert [(finding.kind, finding.effect) for finding in found.findings] == [(kind, effect)]
    assert f"{figures} in `{KERNEL}`; its code is the same" in found.findings[0].text
    assert not any(map(str.isdigit, found.findings[0].topic))


def test_asking_whether_a_value_is_float64_computes_nothing_in_it():
    asked = "broadcast_to(tmp0 if (tmp0).dtype is tl.float64 else -tmp0,"
    assert said(triton(), triton("broadcast_to(tmp0,", asked)) == []


def test_an_edit_may_move_resources_a_little():
    edit = ("broadcast_to(tmp0,", "broadcast_to(tl_math.sin(tmp0),")
    assert said(triton(), triton(*edit, registers=44)) == []
    assert [finding[0] for finding in said(triton(), triton(*edit, registers=44, spills=7))] == ["spills"]


def test_fewer_spills_are_better():
    assert said(triton(spills=87), triton(spills=5))[0][:2] == ("spills", "better")


def test_moved_and_renamed_breaks_and_guards_change_nothing():
    def traced(name, line):
        stack = [Location(f"{name}.py", line)]
        return replace(
            triton(),
            graph_breaks=[GraphBreak(f"Cannot trace `{name}`", stack)],
            recompiles=[Recompile(name, f"{name}.index == 0", stack)],
        )

    assert not difference(traced("old", 3), traced("new", 9)).changed


def test_a_pattern_that_changes_no_code_is_no_finding():
    assert not difference(replace(triton(), patterns=[PatternMatch("mine", [])]), triton()).changed


def test_a_break_that_changes_no_code_is_a_finding_and_says_where():
    head = replace(triton(), graph_breaks=[GraphBreak("Data-dependent branching", [Location("m.py", 7)])])
    assert said(triton(), head) == [("graph-break", "worse", "New graph break: Data-dependent branching; at `m.py:7`")]


def test_the_first_recompile_for_a_new_shape_is_neutral():
    guard = "tensor 'x' size mismatch at index 0. expected 8, actual 16"
    head = replace(triton(), recompiles=[Recompile("f", guard, [Location("m.py", 1)])])
    assert said(triton(), head)[0][:2] == ("recompile", "neutral")


@pytest.mark.parametrize(
    ("products", "topic"),
    [([(4096, 4096, 4096), (4096, 16, 8)], "More is computed"), ([(4096, 4096, 2048)] * 2, "A fusion is lost")],
    ids=["a small new layer", "a split matmul"],
)
def test_kernels_around_a_new_matmul_are_no_lost_fusion(products, topic):
    kernels = [kernel(MB)] * 9
    base = replace(triton(), timeline=timeline(*kernels, matmul(4096, 4096, 4096)))
    edited = triton("broadcast_to(tmp0,", "broadcast_to(-tmp0,")
    head = replace(edited, timeline=timeline(*kernels, kernel(MB), *(matmul(*sizes) for sizes in products)))
    assert [finding.topic for finding in difference(base, head).findings if finding.kind == "fusion"] == [topic]


def test_more_loop_nests_for_more_operators_are_no_lost_fusion():
    base, head = pairs.captures("fusion_reshape_order")
    (source,) = head.sources
    origins = {name: replace(one, operators=[*one.operators, "aten.flip"]) for name, one in source.origins.items()}
    total, (kind, effect, text) = said(base, replace(head, sources=[replace(source, origins=origins)]))
    assert total[:2] == ("cost", "worse")
    assert (kind, effect, text) == ("fusion", "neutral", "More is computed (`flip`): 1 loop nest became 2")


def test_costs_are_not_compared_across_input_sizes():
    base, head = pairs.captures("copy_write_via_view")
    larger = replace(head, timeline=replace(head.timeline, workload=[[3 * size for size in head.timeline.workload[0]]]))
    assert {effect for _, effect, _ in said(base, head)} == {"worse"}
    ((kind, effect, text),) = said(base, larger)
    assert (kind, effect) == ("cost", "neutral")
    assert text.endswith("but it runs on other inputs")


def test_a_changed_kernel_has_its_source_lines(tmp_path):
    kernel = between(*pairs.recorded("float64_leak", tmp_path)).sections[0]
    assert [(line.line, line.changed) for line in kernel.lines] == [(7, True), (10, False)]


def test_a_side_may_be_absent():
    for sides in ((None, parse(triton(spills=9))), (parse(triton(spills=9)), None)):
        found = between(*sides, NO_CHANGES)
        assert found.changed and found.findings == []


def test_an_input_that_takes_another_of_the_cases_types():
    def scaled(dtype):
        inputs = {"arg0_1": ("(8, 64)", "(64, 1)", "bfloat16"), "arg1_1": ("(64, )", "(1, )", "float32")}
        inputs["arg2_1"] = ("(8, 1)", "(1, 1)", dtype)
        call = "".join(
            f"    assert_size_stride({name}, {size}, {stride})\n" for name, (size, stride, _) in inputs.items()
        )
        harness = "".join(
            f"    {name} = rand_strided({size}, {stride}, device='cpu', dtype=torch.{kind})\n"
            for name, (size, stride, kind) in inputs.items()
        )
        text = f"def call(args):\n    {', '.join(inputs)} = args\n{call}    return (arg0_1, )\n\n"
        text += f"def get_args():\n{harness}"
        return Capture([Source("graph0.py", "inductor", text)])

    assert said(scaled("bfloat16"), scaled("float32")) == [
        ("dtype", "neutral", "Inputs go from `bfloat16` to `float32` in 1 tensor")
    ]


def test_vector_work_that_moves_into_a_helper_is_not_lost():
    vector = "at::vec::Vectorized<float>(tmp0).exp()"
    inside, scalar = cpp_kernel("cpp_fused_0", f"tmp1 = {vector}"), cpp_kernel("cpp_fused_0", "tmp1 = helper(tmp0)")
    moved = scalar.replace('extern "C"', f'inline auto helper(float tmp0) {{ return {vector}; }}\nextern "C"')
    assert said(Capture([graph(inside)]), Capture([graph(moved)])) == []
    assert said(Capture([graph(inside)]), Capture([graph(scalar)]))[0][:2] == ("vectorization", "worse")


def test_long_launch_settings_are_shown_where_they_differ():
    hint = "ReductionHint." + "VERY_" * 20
    base, head = (triton("ReductionHint.INNER", hint + end) for end in ("INNER", "OUTER"))
    ((_, _, text),) = said(base, head)
    assert "VERY_INNER` to `…" in text
    assert "VERY_OUTER`" in text


@pytest.mark.parametrize(
    ("peak", "ending"), [(3_000_000, "less in all, but the peak rises by 2.0 MB"), (500_000, "KB less in all")]
)
def test_allocating_less_is_never_said_alone_of_a_peak_that_rises(peak, ending, tmp_path):
    base, head, changes = pairs.recorded("layout_contiguous", tmp_path, backwards=True)
    base.metrics["peak_bytes"], head.metrics["peak_bytes"] = 1_000_000, peak
    (text,) = [finding.text for finding in between(base, head, changes).findings if finding.kind == "memory"]
    assert text.partition(";")[0].endswith(ending)
