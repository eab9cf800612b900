import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from codegen_diff.errors import UsageError
from codegen_diff.merge import merge
from codegen_diff.report.derived import completed
from codegen_diff.report.schema import Part
from reports import case, check, report, side

CPU = [case("a"), case("b", "changed"), case("c", checks=[check(head="fail")]), case("d", "skipped")]
CUDA = [case("a", "changed", device="cuda")]
CASES = sorted(CPU + CUDA, key=lambda each: each.id)
IDS = [each.id for each in CASES]
COMMAND = ["codegen-diff", "compare", "a1b2c3d", "e4f5a6b"]


def part(cases, shard=1, shards=1, *, ids=IDS, **fields):
    return completed(report(*cases, part=Part(shard=shard, shards=shards, cases=ids), **fields))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 4), min_size=len(CASES), max_size=len(CASES)), st.permutations("wxyz"))
def test_four_shards_merge_into_the_unsharded_report(homes, names):
    parts = {
        name: part([each for each, home in zip(CASES, homes, strict=True) if home == shard], shard, 4)
        for shard, name in enumerate(names, 1)
    }
    assert merge(parts) == part(CASES)


def test_cpu_shards_and_a_gpu_job_merge():
    def job(cases, *shard, gpu, flags):
        sides = {name: side(settings={"threads": "8"} | gpu) for name in ("base", "head")}
        return part(cases, *shard, reproduce=COMMAND + flags, warnings=["Shared"], **sides)

    real = {"gpu": "H200"}
    parts = {
        "cpu-1": job(CPU[:1], 1, 2, gpu={}, flags=["--device", "cpu"]),
        "triton": job(CPU[1:], 2, 2, gpu={"gpu": "virtual H100"}, flags=["--device", "cpu"]),
        "gpu": job(CUDA, gpu=real, flags=["--device=cuda", "--backend", "inductor", "--gpu", "real"]),
    }
    assert merge(parts) == job(CASES, gpu=real, flags=["--gpu", "real"])


@pytest.mark.parametrize("statuses", [("broken", "skipped"), ("skipped", "broken"), ("broken", "broken")])
def test_a_file_that_does_not_import_is_in_every_job_and_once_in_the_whole(statuses):
    first, second = (replace(case("f", status), id="f::(import)") for status in statuses)
    ids = [*IDS, first.id]
    merged = merge({"x": part([*CPU, first], ids=ids), "y": part([*CUDA, second], ids=ids)})
    assert [each.status for each in merged.cases if each.id == first.id] == ["broken"]


def test_preambles_are_joined():
    parts = {"x": part(CPU, preamble="-import a\n+import c"), "y": part(CUDA, preamble="-import a\n-import b")}
    assert merge(parts).preamble == "-import a\n-import b\n+import c"


def test_tests_that_compiled_nothing_are_not_missing():
    left_out = {"uncompiled_tests": 1, "uncompiled_failures": {"KeyError: 'RANK'": 1}}
    whole = merge({"x": part(CPU[:2], 1, 2, **left_out), "y": part(CUDA, 2, 2, **left_out)})
    assert (whole.uncompiled_tests, whole.uncompiled_failures) == (2, {"KeyError: 'RANK'": 2})


def test_another_build_of_the_same_torch_is_no_mismatch():
    build = side(versions={"python": "3.11.9", "torch": "2.14.1+cpu"})
    assert merge({"x": part(CPU, base=build), "y": part(CUDA)}).cases == CASES


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({}, "no parts"),
        ({"x": part(CPU[:2], 1, 3), "z": part(CPU[2:], 3, 3)}, "shard 2/3; no result for norms::a@inductor:cuda"),
        ({"x": part(CASES, 1, 2)}, r"no report of shard 2/2\.\n"),
        ({"x": part(CASES, 1, 10**15)}, "shard 2/1000000000000000, .* and 999999999999994 more"),
        ({"cpu": part(CPU)}, r"missing: no result for norms::a@inductor:cuda\.\n"),
        ({"x": part(CPU[:2], uncompiled_tests=2)}, "no result for"),
        ({"x": part(CPU), "y": part(CUDA + CPU[:1])}, "x and y are duplicates: both hold norms::a@inductor:cpu"),
        ({"x": part(CASES, 1, 2), "y": part([], 2, 2), "z": part([], 2, 2)}, "y and z are duplicates"),
        ({"x": part(CPU), "y": part(CUDA, ids=IDS[1:])}, "x and y disagree on the cases: only one lists norms::a@"),
        ({"x": part([*CASES, case("z")])}, "x holds cases .* norms::z@"),
        ({"x": part([], 1, 2, ids=[]), "y": part([], 2, 2, ids=[])}, "no cases"),
        ({"x": part(CPU[3:], ids=[CPU[3].id])}, "Every case was skipped"),
    ],
)
def test_it_refuses_and_names(parts, words):
    with pytest.raises(UsageError, match=words):
        merge(parts)


@pytest.mark.parametrize(
    ("changes", "fact"),
    [
        ({"version": "9.0"}, "codegen-diff's version"),
        ({"fail_on": ["changed"]}, "fail-on"),
        ({"head": side("f" * 40)}, "head's commit"),
        ({"base": side(dirty=True)}, "base's commit"),
        ({"base": side(versions={"torch": "2.13.0"})}, "base's torch"),
        ({"base": side(versions={"torch": "2.14.1+gitabc123"})}, "base's torch"),
        ({"base": side(settings={"threads": "1"})}, "base's threads"),
        ({"head": replace(report().head, settings={"verify": "none"})}, "verify"),
        ({"reproduce": [*COMMAND, "--verify", "none"]}, "verify"),
        ({"reproduce": [*COMMAND, "--time"]}, "--time"),
        ({"reproduce": [*COMMAND, "--pytest", "--dtype=half"]}, "flags"),
        ({"reproduce": [*COMMAND, "--builtin"]}, "flags"),
        ({"base": side(settings={"gpu": "virtual A100"})}, "base's gpu"),
    ],
)
def test_parts_must_agree(changes, fact):
    with pytest.raises(UsageError, match=f"disagree on {fact}: x has .*, y has "):
        merge({"x": part([case("b", device="cuda")]), "y": replace(part(CUDA), **changes)})


def test_only_the_gpu_job_may_be_timed():
    cpu, cuda = ([*COMMAND, "--device", device] for device in ("cpu", "cuda"))
    assert merge({"x": part(CPU, reproduce=cpu), "y": part(CUDA, reproduce=[*cuda, "--time"])}).cases == CASES


FIXTURE = """
import lib
from codegen_diff import fixture

@fixture(backends=["custom"], params={"i": range(4)})
def f(i):
    return (lambda: {"k.txt": f"{lib.N}"}), ()
"""


@pytest.mark.slow
def test_real_shards_must_share_their_edits_and_what_they_verify(project):
    def shard(number, *flags):
        return project.run("compare", "main", "--shard", f"{number}/2", "--jobs", 1, *flags).out

    project.commit({"lib.py": "N = 1", "fixtures/a.py": FIXTURE})
    project.write({"lib.py": "N = 2"})
    first = shard(1)
    project.write({"first.log": "a file that no case reads"})
    assert project.run("merge", first, shard(2)).report["verdict"] == "changed"
    unverified = project.run("merge", first, shard(2, "--verify", "none"))
    project.write({"lib.py": "N = 3"})
    edited = project.run("merge", first, shard(2))
    assert (unverified.status, edited.status) == (2, 2)
    assert "disagree on verify" in unverified.stderr
    assert "disagree on the uncommitted edits" in edited.stderr
