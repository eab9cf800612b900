import random
import re
from itertools import pairwise, product

import pytest

from codegen_diff.compare.align import align
from codegen_diff.compare.hunks import hunks
from codegen_diff.compare.sequence import common
from codegen_diff.listing.code import resolve
from codegen_diff.records.captures import Capture, Source
from recordings import changed_lines, cpp_kernel, diff, edited, graph, recording, rewritten

MLP = recording("torch-2.14/cpu-mlp")
TRITON = recording("torch-2.14/cuda-dynamic")
USER = recording("torch-2.14/cuda-user")


def one(*statements):
    return Capture([graph(cpp_kernel("cpp_fused_0", *statements))])


def test_an_inserted_operation_is_one_line_and_its_user():
    def squares(numbers):
        return [f"tmp{n} = tmp{n - 1} * tmp{n - 1}" for n in numbers]

    base = one(*squares(range(1, 4)), "tmp4 = tmp3 + tmp0", *squares(range(5, 30)))
    head = one(*squares(range(1, 4)), "tmp4 = -tmp3", "tmp5 = tmp4 + tmp0", *squares(range(6, 31)))
    assert diff(base, head).text.split("\n") == [
        "@@ -11,3 +11,4 @@ graph 0 kernel cpp_fused_0",
        "         auto tmp3 = tmp2 * tmp2;",
        "-        auto tmp5 = tmp3 + tmp0;",
        "+        auto tmp4 = -tmp3;",
        "+        auto tmp5 = tmp4 + tmp0;",
        "         auto tmp6 = tmp5 * tmp5;",
    ]


def test_a_removed_variable_is_not_mistaken_for_its_successor():
    base = one("tmp1 = sin(tmp0)", "tmp2 = cos(tmp1)")
    assert changed_lines(diff(base, one("tmp1 = cos(tmp0)"))) == [
        "-auto tmp2 = sin(tmp0);",
        "-auto tmp1 = cos(tmp2);",
        "+auto tmp1 = cos(tmp0);",
    ]


def test_a_line_that_reads_the_same_and_takes_another_value_is_a_change():
    base = one("tmp1 = sin(tmp0)", "tmp2 = cos(tmp0)", "tmp3 = tmp2 * tmp2", "tmp4 = exp(tmp1)")
    head = one("tmp1 = cos(tmp0)", "tmp3 = tmp1 * tmp1", "tmp4 = exp(tmp1)")
    assert changed_lines(diff(base, head)) == [
        "-auto tmp2 = sin(tmp0);",
        "-auto tmp4 = exp(tmp2);",
        "+auto tmp4 = exp(tmp1);",
    ]


def shown(base, head):
    """The changed lines between two pieces of Python."""
    alignment = align(*(resolve(lines, "python") for lines in (base, head)), {}, {})
    return [line[0] + line[1:].strip() for line in hunks(alignment, "", {}, {}) if line[0] in "+-"]


@pytest.mark.parametrize("functions", [2, 3])
@pytest.mark.parametrize("settings", list(product([True, False], repeat=4)), ids=str)
def test_settings_that_each_function_repeats_show_only_where_they_differ(settings, functions):
    def template(count, values):
        names = "SAFE", "OUTPUT_LOGSUMEXP", "OUTPUT_MAX", "DIVISIBLE"
        body = [f"    {name} = {value}" for name, value in zip(names, values, strict=True)]
        return [line for n in range(count) for line in (f"def step{n}(x):", *body, f"    return x + {n}")]

    base, head = template(2, [False, True, False, True]), template(functions, settings)
    removed = [line for line in shown(base, head) if line[0] == "-"]
    assert removed == [f"-{old.strip()}" for old, new in zip(base, head, strict=False) if old != new]


def test_a_line_is_the_same_where_only_one_side_declares_its_name():
    base, head = ["def f(x):", "    BLOCK = 8", "    g(x, BLOCK)"], ["def f(x):", "    g(x, BLOCK)"]
    assert shown(base, head) == ["-BLOCK = 8"]


def test_a_variable_that_comes_to_hide_a_global_is_a_change():
    base = ["def f(x):", "    s = g(x)", "    h(s)", "    k(SCALE)", "    m(1)"]
    head = ["def f(x):", "    SCALE = g(x)", "    h(SCALE)", "    k(SCALE)", "    m(2)"]
    assert "+k(SCALE)" in shown(base, head)


def test_the_first_of_a_series_may_be_renumbered_though_it_has_no_counter():
    base, head = ["blocked = f(8)", "g(blocked)"], ["blocked = h(4)", "blocked1 = f(8)", "g(blocked1)"]
    assert shown(base, head) == ["+blocked = h(4)"]


def test_the_launch_of_a_removed_kernel_whose_name_is_reused_says_so():
    sine, long = ["tmp1 = sin(tmp0)"], [f"tmp{n + 1} = tmp{n} * tmp{n}" for n in range(9)]
    base = Capture([graph(cpp_kernel("cpp_fused_0", *sine), cpp_kernel("cpp_fused_1", *long))])
    lines = changed_lines(diff(base, Capture([graph(cpp_kernel("cpp_fused_0", *long))])))
    launches = [line for line in lines if line.startswith("-cpp_fused_0(")]
    assert launches[0].endswith(")  # head gives this name to another kernel")


@pytest.mark.parametrize("name", ["cpu-mlp", "cuda-dynamic"])
def test_a_diff_holds_only_names_that_a_side_has(name):
    other = {"cpu-mlp": "cpu-misc", "cuda-dynamic": "cuda-partition"}[name]
    sides = recording(f"torch-2.14/{name}"), recording(f"torch-2.14/{other}")
    known = set(re.findall(r"\w+", "".join(source.text for side in sides for source in side.sources)))
    code = [line.partition("  #")[0] for line in changed_lines(diff(*sides)) if not line[1:].startswith(("#", "=="))]
    assert set(re.findall(r"\w+", "\n".join(code))) <= known


@pytest.mark.parametrize(
    ("base", "old", "new"),
    [
        (MLP, "tmp3 = tmp0 / tmp2;", "tmp3 = tmp2 / tmp0;"),
        (MLP, "_0(buf1, arg2_1, arg0_1, arg1_1, buf2, buf3)", "_0(buf2, arg2_1, arg0_1, arg1_1, buf1, buf3)"),
        (MLP, "_0(buf1, arg2_1, arg0_1, arg1_1, buf2, buf3)", "_0(buf1, arg0_1, arg2_1, arg1_1, buf2, buf3)"),
        (MLP, "float* out_ptr0,\n                       float* out_ptr1,", "float* out_ptr1,\n float* out_ptr0,"),
        (TRITON, "return (buf3, buf4, )", "return (buf4, buf3, )"),
        (TRITON, "buf4, s27, s27, s77,", "buf4, s77, s27, s27,"),
        (TRITON, "(1,): [['tt.divisibility', 16]]}]", "}]"),
        (TRITON, "reduction_hint=ReductionHint.OUTER", "tile_hint=ReductionHint.OUTER"),
        (TRITON, "dtype=torch.float32)\n    return", "dtype=torch.float64)\n    return"),
        (USER, "def add_kernel(a,b,o", "def add_kernel(b,a,o"),
        (USER, "v*2", "v*3"),
        (
            recording("torch-2.14/cpu-cond"),
            "true_graph_0_args = [arg0_1, arg1_1]",
            "true_graph_0_args = [arg1_1, arg0_1]",
        ),
        (recording("torch-2.14/cpu-frozen"), "torch.float32 (60,) (1,)", "torch.float16 (60,) (1,)"),
        (recording("torch-2.14/cpu-aoti-debug"), "stride = {16, 1}", "stride = {1, 6}"),
        (recording("torch-2.14/cuda-aoti"), "grid_2, 4, 0,", "grid_2, 8, 0,"),
        (recording("torch-2.14/cuda-multi-kernel"), "_0(in_ptr0, out_ptr2,", "_0(out_ptr2, in_ptr0,"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_real_changes(base, old, new):
    result = diff(base, edited(base, old, new))
    assert result.changed
    assert 0 < len(changed_lines(result)) <= 16


def test_a_split_loop_shows_only_the_split():
    def loops(*bodies):
        text = "".join(f"for(int tmp0=0; tmp0<8; tmp0++) {{\n{body}\n}}\n" for body in bodies)
        return Capture([Source("a.cpp", "text", text)])

    result = diff(loops("f(tmp0);\ng(tmp0);"), loops("f(tmp0);", "g(tmp0);"))
    assert changed_lines(result) == ["+}", "+for(int tmp0=0; tmp0<8; tmp0++) {"]


def test_a_change_of_scope_alone_is_shown():
    base = Capture([Source("a.cpp", "text", "int tmp0 = 1; { int tmp1 = 2;\nf(tmp0); }")])
    assert changed_lines(diff(base, edited(base, "tmp1", "tmp0")))


def test_parameters_may_be_permuted_with_their_call():
    swap = {"in_ptr0": "in_ptr2", "in_ptr2": "in_ptr0"}

    def in_first_body(text):
        start, end = text.index("    auto out_ptr0 ="), text.index("cpp_fused_gelu_1 =")
        return text[:start] + re.sub(r"in_ptr[02]", lambda match: swap[match[0]], text[start:end]) + text[end:]

    permuted = rewritten(MLP, in_first_body)
    assert diff(MLP, permuted).changed
    assert not diff(MLP, edited(permuted, "(buf1, arg2_1, arg0_1, arg1_1,", "(buf1, arg1_1, arg0_1, arg2_1,")).changed


@pytest.mark.parametrize("name", ["kwarg-order", "symbols-cpu", "symbols-cuda-cpp-wrapper", "training"])
def test_recorded_refactors(name):
    base, head = recording(f"harmless/{name}-base"), recording(f"harmless/{name}-head")
    result = diff(base, head)
    assert (result.text, result.changed) == ("", False)
    assert [pair.base.lines for pair in result.pairs] != [pair.head.lines for pair in result.pairs]


def test_swapped_gradients_are_a_change():
    base = recording("harmless/training-base")
    results = re.findall(r"return \((.*), \)", base.sources[1].text)[-1]
    assert diff(base, edited(base, results, results.removeprefix("None, ") + ", None")).changed


@pytest.mark.parametrize(
    ("base", "replacements"),
    [
        (MLP, ("0_inference", "7_inference", "input_1", "hidden")),
        (TRITON, ("/cache/", "/elsewhere/", "'6391665", "'0000000", "cache': True", "cache': False")),
        (recording("torch-2.14/cpu-frozen"), (") 7f", ") 55")),
        (recording("torch-2.14/cuda-aoti"), ("/cache/", "/other/place/")),
        (USER, ('"""Adds."""', "# Sums.", "i=tl.program_id(0)*", "i = tl.program_id(\n        0\n    ) * ")),
        (USER, ("twice", "doubled", "(a,b,", "(left,b,", "load(a+i", "load(left+i", "{'a':", "{'left':")),
    ],
)
def test_noise(base, replacements):
    assert diff(base, edited(base, *replacements)).text == ""


def test_long_sequences_are_matched_almost_exactly():
    rng = random.Random(0)
    base = [rng.randrange(20) for _ in range(30_000)]
    head = [item for item in base if rng.random() > 0.01]
    head[9_000:9_000] = [99] * 500
    matches = common(base, head)
    assert all(base[i] == head[j] for i, j in matches)
    assert all(i < k and j < m for (i, j), (k, m) in pairwise(matches))
    assert len(matches) > 0.99 * (len(head) - 500)
