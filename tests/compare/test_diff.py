from dataclasses import replace

import pytest
from unidiff import PatchSet

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.diff import diff_listings
from codegen_diff.records.captures import Capture, Resources, Source
from recordings import changed_lines, cpp_kernel, diff, edited, graph, recording

MLP = recording("torch-2.14/cpu-mlp")
TRITON = recording("torch-2.14/cuda-dynamic")


def test_a_new_preamble_changes_no_case():
    result = diff(MLP, recording("torch-2.16/cpu-mlp"))
    assert (result.changed, result.text) == (False, "")
    assert "-import math" in result.preamble
    assert all(pair.base and pair.head and not pair.changed for pair in result.pairs)


def test_both_forms_of_a_triton_kernel_differ_only_in_settings():
    result = diff(TRITON, recording("torch-2.16/cuda-dynamic"))
    assert "+'rank': 1," in changed_lines(result)
    assert all(line[1] == "'" for line in changed_lines(result))


@pytest.mark.parametrize("sign", "+-")
def test_an_added_or_removed_case(sign):
    sides = [None, parse(TRITON)]
    result = diff_listings(*(sides if sign == "+" else sides[::-1]))
    assert result.changed
    assert {line[0] for line in result.text.split("\n")} == {"@", sign}
    assert "tl.sum(" in result.text
    assert "spill_threshold" not in result.text
    assert result.preamble == []


@pytest.mark.parametrize("head", ["torch-2.10/cpu-dynamic", "torch-2.14/cpu-cond", "torch-2.14/cuda-foreach"])
def test_hunks_are_well_formed_and_belong_to_their_sections(head):
    result = diff(recording("torch-2.14/cpu-dynamic"), recording(head))
    lines = result.text.split("\n")
    assert sum(pair.diff_end - pair.diff_start for pair in result.sections) == len(lines)
    for pair in result.sections:
        if own := lines[pair.diff_start : pair.diff_end]:
            (patch,) = PatchSet("\n".join(["--- a", "+++ b", *own, ""]))
            assert {hunk.section_header for hunk in patch} == {pair.head or pair.base}
            assert sum(len(hunk) + 1 for hunk in patch) == len(own)


def test_resources_can_change_while_the_text_does_not():
    def spilling(spills):
        resources = {"triton_red_fused_sum_1": [Resources("XBLOCK=8", 255, spills, 0)]}
        return Capture([replace(TRITON.sources[0], resources=resources)])

    assert changed_lines(diff(spilling(5), spilling(87))) == [
        "-resources('XBLOCK=8', registers=255, spills=5, shared_memory=0)",
        "+resources('XBLOCK=8', registers=255, spills=87, shared_memory=0)",
    ]


def edits(base, head):
    return [pair.edit for pair in diff(Capture([graph(*base)]), Capture([graph(*head)])).sections if pair.edit]


def test_one_operators_new_code_is_one_edit_in_300_kernels():
    def kernel(number, relu):
        """Of its own name, size and length, with one to three ReLUs."""
        statements = []
        for step in ["{} + {}", *["relu"] * (1 + number % 3), *[f"{{}} * {number}.5"] * (number % 5)]:
            for text in relu if step == "relu" else [step]:
                statements.append(f"tmp{len(statements) + 1} = " + text.replace("{}", f"tmp{len(statements)}"))
        return cpp_kernel(f"cpp_fused_op{number}_{number}", *statements, size=number + 8)

    found = edits(*([kernel(n, relu) for n in range(300)] for relu in (["max({}, 0)"], ["abs({})", "half({})"])))
    assert (len(found), len(set(found))) == (300, 1)


def test_different_edits_have_different_signatures():
    base = [cpp_kernel("k0", "tmp1 = sin(tmp0)", "tmp2 = tmp1 - tmp0", "tmp3 = tmp2 * 0.5")]
    changes = [
        ("sin", "cos"),
        ("sin", "tan"),
        ("0.5", "0.25"),
        ("64L", "32L"),
        ("tmp1 - tmp0", "tmp0 - tmp1"),
        (" - ", " + "),
    ]
    heads = [base[0].replace(*change) for change in changes] + [base[0].replace("sin", "cos").replace("64L", "32L")]
    assert len({edit for head in heads for edit in edits(base, [head])}) == len(heads)


def test_one_new_setting_is_one_edit():
    result = diff(TRITON, edited(TRITON, "'spill_threshold': 16", "'spill_threshold': 32"))
    first, second, wrapper = (pair.edit for pair in result.sections)
    assert first == second != wrapper


def text(code):
    return Capture([Source("a.cpp", "text", code)])


@pytest.mark.parametrize(
    ("head", "changed"),
    [
        ("int f(int a) { int tmp4 = g(a, buf0); return tmp4; } // one", False),
        ("int f(int a) { int tmp0 = g(a, buf1); return tmp0; } // one", True),
        ("int h(int a) { int tmp0 = g(a, buf0); return tmp0; } // one", True),
        ("int f(int a) { int tmp0 = g(a, buf0); return tmp0; } // two", True),
        ("int f(int a) { int tmp0 = g(a,buf0); return tmp0; } // one", True),
    ],
)
def test_in_plain_text_all_but_declared_temporaries_counts(head, changed):
    assert diff(text("int f(int a) { int tmp0 = g(a, buf0); return tmp0; } // one"), text(head)).changed == changed


def test_unparseable_code_is_diffed_without_its_paths():
    base = edited(TRITON, "def call(", "def renamed_entry(")
    assert not diff(base, edited(base, "/cache/", "/other/", "_inference", "_other", "[sum_1]", "[total]")).changed
    assert len(changed_lines(diff(base, edited(base, "tmp8 - tmp4", "tmp8 + tmp4")))) == 2


def test_a_wrapper_that_launches_its_first_kernel_keeps_its_other_lines():
    result = diff(Capture([graph()]), Capture([graph(cpp_kernel("cpp_fused_0"))]))
    assert not any("def call" in line for line in changed_lines(result))
    assert len(result.sections) == 2


def test_an_added_kernel_spends_no_line_on_an_opening_brace():
    result = diff(Capture([graph()]), Capture([graph(cpp_kernel("cpp_fused_0"))]))
    (kernel,) = [pair for pair in result.sections if pair.kind == "kernel"]
    lines = result.text.split("\n")[kernel.diff_start + 1 : kernel.diff_end]
    assert "".join(lines).count("{") == "".join(lines).count("}") == 2
    assert [line for line in lines if not line.strip("+{} ")] == ["+} }"]
