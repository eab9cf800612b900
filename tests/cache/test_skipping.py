"""A case is skipped only when nothing that it depends on changed. A wrong skip would be a false pass."""

import os
import random
import shutil

import msgspec
import pytest

from cache.benches import Bench, changed
from codegen_diff import resources
from codegen_diff.pool.pool import Pool
from codegen_diff.report.files import Output

pytestmark = pytest.mark.compiler

FIXTURES = """
import ctypes, glob, importlib, importlib.metadata, os, pathlib, subprocess, tempfile
import torch
from codegen_diff import fixture

def optional():
    try:
        return importlib.import_module("pkg.optional").VALUE
    except ImportError:
        return "absent"

def native():
    libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.read(libc.open(b"data/native.txt", 0), buffer, 63)
    return buffer.value

def through(link, target, rest=""):
    path = tempfile.mkdtemp() + "/link"
    link(os.path.abspath(target), path)
    return open(path + rest).read()

def works(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return error.errno

SOURCES = {
    "resolves_a_link": lambda: (pathlib.Path("paths/latest").resolve() / "n").read_text(),
    "reads_a_link": lambda: os.readlink("paths/named"),
    "resolves_a_chain": lambda: pathlib.Path("paths/first").resolve().name,
    "looks_at_a_dangling_link": lambda: os.path.lexists("paths/dangling"),
    "tells_link_from_file": lambda: os.path.islink("paths/twin"),
    "asks_for_a_mode": lambda: os.access("paths/tool", os.X_OK),
    "lists_types": lambda: [entry.is_dir() for entry in os.scandir("paths/typed")],
    "makes_a_link": lambda: through(os.symlink, "paths/linked", "/n"),
    "removes_a_folder": lambda: works(os.rmdir, "paths/full"),
    "reads": lambda: pathlib.Path("data/read.txt").read_text(),
    "lists": lambda: sorted(glob.glob("data/listed/*")),
    "looks": lambda: os.path.exists("data/flag"),
    "measures": lambda: os.path.getsize("data/sized.txt"),
    "imports_late": lambda: importlib.import_module("pkg.late").VALUE,
    "imports_if_there": optional,
    "shadowed": lambda: importlib.import_module("twice").VALUE,
    "reads_natively": native,
    "follows_a_link": lambda: pathlib.Path("data/link").read_text(),
    "asks_for_distributions": lambda: [d.version for d in importlib.metadata.distributions(name="mine")],
    "starts_a_process": lambda: subprocess.check_output(["cat", "data/piped.txt"]),
    "reads_a_variable": lambda: os.environ.get("FLAVOUR"),
    "only_writes": lambda: open(os.environ["OUTSIDE"] + ".log", "a").write("ran"),
    "reads_outside": lambda: pathlib.Path(os.environ["OUTSIDE"]).read_text(),
}

@fixture(backends=["custom"], params={"how": list(SOURCES)})
def source(how):
    return (lambda: {"value.txt": str(SOURCES[how]())}), ()

@fixture
def with_a_pass():
    from pkg import passes
    with torch._inductor.config.patch(post_grad_custom_post_pass=passes.rewrite):
        yield (lambda x: (x * 7.0).sum(dim=1)), (torch.randn(512, 512),)
"""
PASS = """
def rewrite(graph):
    for node in graph.nodes:
        node.args = tuple(N.0 if arg == 7.0 else arg for arg in node.args)
"""
START = {
    "fixtures/sources.py": FIXTURES,
    "README.md": "0",
    "pkg/__init__.py": "",
    "pkg/late.py": "VALUE = 0",
    "pkg/passes.py": PASS.replace("N.", "2."),
    "src/twice.py": "VALUE = 'src'",
    **{f"data/{name}.txt": "0" for name in ("read", "sized", "native", "piped", "listed/a", "target")},
    **{f"paths/{name}": "same" for name in ("a", "b", "twin", "tool", "typed/x", "linked/n", "v1/n")},
    "paths/v2/n": "other",
}
LINKS = {"latest": "v1", "named": "a", "first": "second", "second": "a"}
EDITS = {
    "reads": lambda n: {"data/read.txt": f"{n}"},
    "lists": lambda n: {f"data/listed/{n}": ""},
    "looks": lambda n: {"data/flag": ""},
    "measures": lambda n: {"data/sized.txt": "x" * (n + 1)},
    "imports_late": lambda n: {"pkg/late.py": f"VALUE = {n}"},
    "imports_if_there": lambda n: {"pkg/optional.py": f"VALUE = {n}"},
    "shadowed": lambda n: {"twice.py": f"VALUE = {n}"},
    "reads_natively": lambda n: {"data/native.txt": f"{n}"},
    "follows_a_link": lambda n: {"data/target.txt": f"{n}"},
    "asks_for_distributions": lambda n: {"mine.egg-info/PKG-INFO": f"Name: mine\nVersion: {n}"},
    "starts_a_process": lambda n: {"data/piped.txt": f"{n}"},
    "with_a_pass": lambda n: {"pkg/passes.py": PASS.replace("N.", f"{n + 2}.")},
}


def link(project, links):
    for name, target in links.items():
        (project.root / "paths" / name).unlink(missing_ok=True)
        (project.root / "paths" / name).symlink_to(target)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        bench = Bench(folder := tmp_path_factory.mktemp("skipping"), patch, START)
        bench.outside = folder / "outside.txt"
        bench.outside.write_text("0")
        patch.setitem(os.environ, "OUTSIDE", str(bench.outside))
        (bench.project.root / "data/link").symlink_to("target.txt")
        link(bench.project, LINKS)
        bench.start = bench.project.commit()
        bench.compare(bench.start)
        yield bench
        bench.close()


@pytest.fixture
def bench(shared):
    shared.reset()
    return shared


def test_files_that_no_case_touches_cost_nothing(bench):
    bench.project.write(
        {"README.md": "new", "NEWS.md": "", "pkg/unused.py": "", "data/other.txt": "", "fixtures/notes.py": ""}
    )
    assert changed(bench.compare(bench.start)) == set()
    assert bench.captured == {"starts_a_process"}


def test_with_nothing_to_capture_no_worker_starts(bench, monkeypatch):
    monkeypatch.setattr(Pool, "start", None)
    assert bench.compare(bench.start, shared=False, keyword="not starts_a_process").verdict == "unchanged"


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_recaptures_the_case_that_depends_on_it_and_no_other(bench, name):
    bench.project.write(EDITS[name](1))
    assert changed(bench.compare(bench.start)) == {name}
    assert bench.captured == {name, "starts_a_process"}


def test_all_that_a_case_can_observe_of_a_path_counts(bench):
    link(bench.project, {"latest": "v2", "named": "b", "second": "b", "dangling": "nowhere", "twin": "a"})
    (bench.project.root / "paths/tool").chmod(0o755)
    bench.project.write({"paths/typed/x": None, "paths/typed/x/y": "", "paths/linked/n": "new", "paths/full/x": ""})

    assert changed(bench.compare(bench.start)) == {
        *("resolves_a_link", "reads_a_link", "resolves_a_chain", "looks_at_a_dangling_link", "tells_link_from_file"),
        *("asks_for_a_mode", "lists_types", "makes_a_link", "removes_a_folder"),
    }


def test_every_file_of_our_own_package_is_in_the_keys(tmp_path, monkeypatch):
    package = shutil.copytree(resources.PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))
    digest, installed = resources.package_digest.__wrapped__, resources.package_digest()
    monkeypatch.setattr(resources, "PACKAGE", package)
    seen = [digest()]
    assert seen == [installed]
    for name in ("gate.py", "sides/trees.py", "devices/nvidia/runtime.c", "new/module.py"):
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text("edited")
        seen.append(digest())
    (package / "new").rename(package / "new2")
    assert len({*seen, digest()}) == 6


def test_another_version_of_ours_reuses_nothing(bench, monkeypatch):
    monkeypatch.setattr("codegen_diff.cache.keys.package_digest", lambda: "another")
    report = bench.compare(bench.start)
    assert len(bench.captured) == len(report.cases)


@pytest.mark.parametrize("question", ["cpu_count", "sched_getaffinity"])
def test_a_host_with_other_cores_reuses_nothing(bench, monkeypatch, question):
    monkeypatch.setattr(Pool, "start", lambda *_: pytest.fail("captured again"))
    bench.compare(bench.start, shared=False, keyword="with_a_pass")
    monkeypatch.setattr(os, question, lambda *process: range(999) if process else 999)
    with pytest.raises(pytest.fail.Exception, match="captured again"):
        bench.compare(bench.start, shared=False, keyword="with_a_pass")


def test_an_unchanged_case_is_parsed_once_and_its_sources_are_still_written(bench, tmp_path, monkeypatch):
    first = bench.compare(bench.start, output=Output(tmp_path / "first"))
    monkeypatch.setattr("codegen_diff.compare.observe.parse", None)
    assert bench.compare(bench.start, output=Output(tmp_path / "again")) == first
    paths = [path for case in first.cases for side in (case.base, case.head) for path in side.sources]
    assert len(paths) == 2 * len(first.cases)
    assert all((tmp_path / "again" / path).read_text() == (tmp_path / "first" / path).read_text() for path in paths)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def with_a_pass():", "def with_a_pass():\n    # CHECK: absent"),
        ("@fixture\n", "@fixture(limits={'kernels': 0})\n"),
    ],
)
def test_a_new_assertion_runs_on_code_that_was_seen_before(bench, old, new):
    bench.project.write({"fixtures/sources.py": FIXTURES.replace(old, new)})
    assert bench.compare(bench.start).verdict == "failed"


def test_a_file_outside_the_repository_counts(bench):
    bench.outside.write_text("1")
    bench.compare(bench.start, shared=False)
    bench.outside.write_text("0")
    assert bench.captured == {"reads_outside", "starts_a_process"}


def test_a_case_that_changes_what_it_reads_is_never_skipped(bench):
    counting = FIXTURES.replace('+ ".log", "a").write("ran")', '+ ".log", "a+").write("ran")')
    base = bench.project.commit({"fixtures/sources.py": counting})
    bench.compare(base)
    bench.compare(base)
    assert bench.captured == {"only_writes", "starts_a_process"}


@pytest.mark.slow
def test_a_variable_counts_unless_it_is_dropped(bench, monkeypatch):
    monkeypatch.setitem(os.environ, "TORCHINDUCTOR_CPP_DYNAMIC_THREADS", "1")
    monkeypatch.setitem(os.environ, "GITHUB_RUN_ID", "7")
    bench.compare(bench.start)
    assert bench.captured == {"starts_a_process"}
    monkeypatch.setitem(os.environ, "FLAVOUR", "mint")
    bench.compare(bench.start, shared=False)
    assert "reads_a_variable" in bench.captured


@pytest.mark.slow
def test_random_edits_give_the_same_report_with_and_without_the_cache(bench):
    rounds = int(os.environ.get("CODEGEN_DIFF_TEST_ROUNDS", "3"))
    choose, commits = random.Random(7), [bench.start]
    for number in range(2, rounds + 2):
        for name in choose.sample(sorted(EDITS), 4):
            files = EDITS[name](choose.choice([1, number]))
            removable = [path for path in files if path not in START and (bench.project.root / path).exists()]
            bench.project.write(dict.fromkeys(removable) if removable and choose.random() < 0.5 else files)
        if choose.random() < 0.3:
            bench.project.write({"codegen-diff.toml": f"pythonpath = {choose.sample(['.', 'src'], 2)}"})
        base = choose.choice(commits)
        cached, afresh = bench.compare(base), bench.compare(base, cached=False)
        assert msgspec.to_builtins(cached) == msgspec.to_builtins(afresh)
        commits.append(bench.project.commit())
    assert changed(cached)


def test_a_damaged_cache_is_captured_again(bench):
    bench.project.write(EDITS["reads"](5))
    expected = bench.compare(bench.start)
    for number, path in enumerate(sorted(path for path in (bench.cache / "store").rglob("*") if path.is_file())):
        path.write_bytes([b"", path.read_bytes()[:-3], b"garbage" * 9][number % 3])
    (bench.cache / "digests").write_bytes(b"garbage")

    assert bench.compare(bench.start, shared=False) == expected
    assert len(bench.captured) == len(expected.cases)
