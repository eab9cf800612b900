"""nvFuser's parser, on the output of nvFuser 0.2.36 for an H100. docs/backends.md says how it was recorded."""

import re
from pathlib import Path

import pytest

from codegen_diff.backends.parsing import parse
from codegen_diff.compare.diff import diff_listings
from codegen_diff.records.captures import Capture, Source

RECORDED = Path(__file__).with_name("recorded")
TITLES = {"fusion.ir": "fusion IR", "scheduled.ir": "scheduled IR", "kernels.cu": "CUDA"}


def listing(name, edit=lambda text: text):
    texts = {file: edit((RECORDED / name / file).read_text()) for file in TITLES}
    sources = [Source(file, "nvfuser", text, TITLES[file], text.count("__global__")) for file, text in texts.items()]
    return parse(Capture(sources))


def changed_lines(base, head):
    return [line for line in diff_listings(base, head).text.splitlines() if line[0] in "+-"]


def test_each_segment_is_a_kernel():
    segments = listing("segments")
    assert [section.title for section in segments.sections] == [
        "fusion IR",
        "scheduled IR",
        "kernel nvfuser_reduction_f0_c1_r0_g0",
        "kernel nvfuser_reduction_f0_c1_r0_g1",
    ]
    assert segments.metrics == {"kernels": 2}
    assert not segments.notes


def test_counters_renumber_without_a_diff():
    def renumber(text):
        text = re.sub(r"\b(T|i|b|iS|rS|iUS|[ir](?:block|thread)Idx\.[xyz])(\d+)", r"\g<1>7\2", text)
        return text.replace("_f0_c1_r0_", "_f4_c2_r1_")

    assert listing("segments").text != listing("segments", renumber).text
    assert not diff_listings(listing("segments"), listing("segments", renumber)).changed


@pytest.mark.parametrize(("name", "most"), [("relu", 14), ("segments", 22)])
def test_an_inserted_operation_is_a_few_lines_in_each_of_the_three_forms(name, most):
    lines = changed_lines(listing(name), listing(f"{name}_neg"))
    assert any(line[0] == "+" and "= -T" in line for line in lines)
    assert len(lines) <= most


def test_swapped_operands_are_a_change():
    assert changed_lines(listing("sub"), listing("sub_swapped"))


def test_another_scheduler_or_parallel_type_is_a_change():
    for old, new in (("nvfuser_pointwise", "nvfuser_transpose"), ("ithreadIdx.x", "ithreadIdx.y")):
        assert changed_lines(listing("relu"), listing("relu", lambda text, old=old, new=new: text.replace(old, new)))


def test_intrinsics_are_a_section_before_the_kernels():
    def with_intrinsics(text):
        return (
            f"__device__ float relu(float x) {{\n  return x <= 0 ? 0 : x;\n}}\n{text}" if "__global__" in text else text
        )

    sections = listing("relu", with_intrinsics).sections
    assert [section.title for section in sections[2:]] == ["intrinsics", "kernel nvfuser_pointwise_f0_c1_r0_g0"]
    assert sections[2].lines[0] == "__device__ float relu(float x) {"


def test_a_kernel_that_the_parser_misses_is_noted_and_still_listed():
    odd = listing("relu", lambda text: text.replace("void nvfuser_", "void kernel_"))
    assert "1 kernels and 0 were found" in odd.notes[0]
    assert "kernel_pointwise" in odd.text
