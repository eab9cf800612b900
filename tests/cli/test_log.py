import json
import re

import pytest

from codegen_diff.cli import log
from codegen_diff.pool.pool import Pool
from codegen_diff.report.files import Output
from codegen_diff.settings.options import Options

pytestmark = pytest.mark.compiler

FIXTURE = """
import torch
from codegen_diff import fixture
import lib

@fixture
def step(): return lib.step, (torch.randn(512, 512),)
"""
CUSTOM = """
from codegen_diff import fixture
import lib

@fixture(backends=["custom"])
def text(): return (lambda: {"out": lib.TEXT}), ()
"""
LIBRARY = "def step(x):\n    y = x.sin()\n    return y{}\n"
SUBJECT = "<script>alert(1)</script> [red]\x1b[31m ##[error]"


@pytest.mark.slow
def test_each_commit_gets_a_line_a_point_and_a_report(project):
    commits = [
        project.commit({"README": ""}, "Start"),
        project.commit({"README": "more"}, "No code yet"),
        project.commit({"lib.py": LIBRARY.format("")}, "Add the library"),
        project.commit({"lib.py": LIBRARY.format(".double()")}, SUBJECT),
        project.commit({"README": "docs"}, "Edit the docs"),
    ]
    project.write({"fixtures/f.py": FIXTURE})

    run = project.run("log", "main", "--verify", "none", "--jobs", "1")

    assert run.status == 0, run.stderr
    lines = run.stdout.splitlines()
    said = ["not compared It has no parent", "not compared .*No module named 'lib'", "changed .*passes on head"]
    said += ["changed +worse: Estimated traffic.* in `step` at lib.py:3", "Edit the docs +unchanged"]
    for commit, pattern, line in zip(commits, said, lines, strict=False):
        assert re.match(f"{commit[:7]} .*{pattern}", line)
    assert "5 commits: 2 changed, 1 unchanged, 2 not compared" in lines
    assert r"<script>alert(1)</script> [red]\x1b[31m ##\[error]" in lines[3]
    page = (run.out / "report.html").read_text()
    assert "<script" not in page
    assert "Estimated memory traffic</span> 2.1 → 3.1 MB" in page
    assert "Estimated peak memory</span> 1.0 → 2.1 MB" in page
    assert re.findall('<circle class="(.*?)"', page) == ["neutral", "worse", "same"] * 2
    links = set(re.findall(r'href="([^"#]*)', page))
    assert links == {f"commits/{commit[:12]}/report.html" for commit in commits[2:]}
    assert all((run.out / link).is_file() for link in links)
    report = json.loads((run.out / f"commits/{commits[3][:12]}/report.json").read_text())
    assert report["reproduce"][-1] == "--current-fixtures"

    (run.out / f"commits/{commits[4][:12]}/mine.txt").touch()
    Output(run.out)  # The next run removes all that this one wrote.
    assert [path.name for path in (run.out / "commits").rglob("*")] == [commits[4][:12], "mine.txt"]


@pytest.mark.slow
def test_what_would_fail_at_every_commit_is_one_error(project):
    project.commit_sides({"README": "<<1|2>>"})
    no_fixtures = project.run("log", "main")
    project.write({"fixtures/f.py": FIXTURE})
    no_code = project.run("log", "main")
    project.write({"lib.py": LIBRARY.format("")})
    no_match = project.run("log", "main", "-k", "stop")

    assert (no_fixtures.status, no_fixtures.stdout, no_match.status, no_match.stdout) == (2, "", 2, "")
    assert "There are no fixtures" in no_fixtures.stderr
    assert "None of the 1 cases matches 'stop'" in no_match.stderr
    assert (no_code.status, "No commit of 'main' could be compared" in no_code.stderr) == (2, True)


@pytest.mark.slow
def test_the_log_goes_on_after_an_error_that_ends_the_workers(project):
    for size in (1, 1, 400, 1, 1):
        project.commit({"lib.py": f"SIZE = {size}\nTEXT = 'text'"})
    params = 'params={"a": range(lib.SIZE), "b": range(lib.SIZE)}, backends'
    project.write({"fixtures/f.py": CUSTOM.replace("backends", params).replace("text()", "text(a, b)")})

    lines = project.run("log", "main~4..").stdout.splitlines()

    assert ["too large" in line for line in lines[:4]] == [False, True, True, False]
    assert "unchanged" in lines[3]


@pytest.mark.parametrize("cached", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_each_commit_is_captured_once_by_one_worker(project, monkeypatch, tmp_path, cached):
    for number in range(4):
        project.commit({"lib.py": f"TEXT = 'text'\nVERSION = '{number} {tmp_path}'"})
    project.write({"fixtures/f.py": CUSTOM})
    jobs, run = [], Pool.run
    monkeypatch.setattr(Pool, "run", lambda pool, request: jobs.append((pool, request.action)) or run(pool, request))
    options = Options(repo=project.root, cache_dir=project.cache, cached=cached)

    assert log.command(lambda: options, "main~3..", tmp_path / "out") == 0

    assert [action for _, action in jobs].count("capture") == 4
    assert len({pool for pool, _ in jobs}) == 1
