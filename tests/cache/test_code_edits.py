"""An edit to Python runs only the cases that use it, and generates only the graphs that are new."""

import os
import random
import shutil

import msgspec
import pytest

from cache import library
from cache.benches import Bench, changed, name_of
from codegen_diff import working_tree
from codegen_diff.report.files import Output
from codegen_diff.settings.options import Options, Selection
from codegen_diff.store import Store
from projects import PYTHON

pytestmark = pytest.mark.compiler

PATCHING = {"monkeypatch", "setting", "custom_pass", "lowering", "method"}
BLOCKS = {"plain", "trained", *PATCHING}
HEADING, MARKED = b"# AOT ID", b"# STORED"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        bench = Bench(tmp_path_factory.mktemp("code"), patch, library.files(), gpu="h100")
        assert changed(bench.compare(bench.start)) == set()
        yield bench
        bench.close()


@pytest.fixture
def bench(shared):
    shared.reset()
    return shared


def same_without_the_cache(bench, base, tmp_path):
    """Compare both ways. The reports and every generated file must be equal."""
    results = []
    for cached in (True, False):
        report = bench.compare(base, cached, output=Output(out := tmp_path / str(cached)))
        paths = [path for case in report.cases for side in (case.base, case.head) for path in side.sources]
        results.append((msgspec.to_builtins(report), {path: (out / path).read_text() for path in paths}))
    assert results[0] == results[1]
    return report


def test_comments_and_unused_functions_run_nothing_but_what_looks_at_the_text(bench):
    bench.project.write(library.files({"unused": 3}, dict.fromkeys(library.SLOTS, 1)))
    report = bench.compare(bench.start)
    assert changed(report) == bench.captured == {"line", "source"}
    assert [each.name for each in report.unreached] == ["never_called"]


@pytest.mark.parametrize(
    ("slot", "users"),
    [("after_a_break", {"two_graphs"}), ("fixture", {"trained"}), ("local", {"names"}), ("lowering", {"lowering"})],
)
def test_an_edit_to_a_function_runs_the_cases_that_used_it(bench, slot, users):
    bench.project.write(library.files({slot: 3}))
    assert changed(bench.compare(bench.start)) == users
    assert bench.captured - {"line", "source"} == users


def test_an_unused_function_that_keeps_its_module_from_loading_breaks_the_cases(bench):
    bench.project.write({"lib/model.py": library.files({"unused": "0; break"})["lib/model.py"]})
    assert {case.status for case in bench.compare(bench.start).cases} == {"broken"}


@pytest.mark.long
def test_a_reused_capture_has_todays_lines_by_whatever_path_its_module_was_found(bench):
    detour = """
        import os, sys
        import torch
        from codegen_diff import fixture
        sys.path.insert(0, os.path.dirname(__file__) + "/../lib")
        import model

        @fixture
        def detour():
            return model.broken_in_two, (torch.ones(8),)
    """
    options = Options(
        repo=bench.project.root, cache_dir=bench.cache, head_python=PYTHON, selection=Selection(keyword="two or detour")
    )
    bench.project.write({"fixtures/other.py": detour})
    before = working_tree.dump(options)
    bench.project.write(library.files(padding={"global": 3}))
    bench.ran.clear()
    after = working_tree.dump(options)

    assert not bench.captured
    moved = [after[name].graph_breaks[0].stack[0].line - before[name].graph_breaks[0].stack[0].line for name in before]
    assert moved == [3, 3]


@pytest.mark.long
def test_an_edit_to_a_kernel_runs_only_the_cases_that_use_its_file(bench):
    kernel = """
        import triton
        import triton.language as tl

        @triton.jit
        def kernel(x):
            tl.store(x, 1.0)
    """
    cases = """
        import torch
        from codegen_diff import fixture
        from lib import first, second

        @fixture(backends=["triton"], devices=["cuda"], params={"how": ["first", "second"]})
        def launch(how):
            return globals()[how].kernel[(1,)], (torch.ones(1, device="cuda"),)
    """
    base = bench.project.commit({"lib/first.py": kernel, "lib/second.py": kernel, "fixtures/kernels.py": cases})
    bench.compare(base, keyword="launch")
    bench.project.write({"lib/first.py": kernel.replace("1.0", "2.0")})

    assert changed(bench.compare(base, keyword="launch")) == bench.captured == {"first"}


def test_a_graph_is_reused_with_todays_lines_unless_the_compiler_is_patched(bench, tmp_path):
    store = Store(bench.cache / "store")
    graphs = {key.name: store.recall(key.name) for key in (store.folder / "keys").iterdir()}
    graphs = {key: data for key, data in graphs.items() if data and data.startswith(b"\x80")}
    shutil.copytree(store.folder, tmp_path / "unmarked")
    for key, data in graphs.items():
        shutil.rmtree(store.folder / "keys" / key)
        store.remember(key, data.replace(HEADING, MARKED))
    bench.project.write(library.files({"refactor": 77}, {"global": 5}))
    try:
        report = bench.compare(bench.start, output=Output(tmp_path))
    finally:
        shutil.rmtree(store.folder)
        shutil.move(tmp_path / "unmarked", store.folder)

    reused = {name_of(case.id) for case in report.cases if MARKED in (tmp_path / case.head.sources[0]).read_bytes()}
    assert reused == {"plain", "monkeypatch", "setting"}
    assert changed(report) == set()


@pytest.mark.long
@pytest.mark.parametrize(
    ("slot", "users"),
    [
        *((slot, BLOCKS) for slot in ("at_import", "decorator", "traced", "attribute")),
        ("default", BLOCKS - {"custom_pass"}),
        ("global", BLOCKS - {"monkeypatch"}),
        *((slot, {slot}) for slot in ("monkeypatch", "setting", "custom_pass", "method", "docstring")),
        ("comment", {"source"}),
    ],
)
def test_no_kind_of_edit_is_missed(bench, slot, users):
    bench.project.write(library.files({slot: 3}))
    assert changed(bench.compare(bench.start, keyword="not trained")) == users - {"trained"}


@pytest.mark.long
def test_random_edits_to_code_give_the_same_report_with_and_without_the_cache(bench, tmp_path):
    rounds = int(os.environ.get("CODEGEN_DIFF_TEST_ROUNDS", "2"))
    choose, commits, values, padding, seen = random.Random(20), [bench.start], {}, {}, set()
    for number in range(rounds):
        values |= {slot: choose.randint(2, 5) for slot in choose.sample(library.SLOTS, choose.randint(1, 3))}
        padding |= {slot: choose.randint(0, 3) for slot in choose.sample(library.SLOTS, 4)}
        bench.project.write(library.files(values, padding))
        seen |= changed(same_without_the_cache(bench, choose.choice(commits[-2:]), tmp_path / str(number)))
        commits.append(bench.project.commit())
    assert seen
