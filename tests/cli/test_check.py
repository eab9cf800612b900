import ast
import re
from urllib.parse import unquote

import pytest

pytestmark = [pytest.mark.compiler, pytest.mark.slow]

FIXTURES = """
import torch
from codegen_diff import fixture

@fixture(params={{"n": [100, 1001]}}, devices={devices}, {limits})
def step(n, device):
    # CHECK-NOT: <b>bold
    return (lambda x: x.sin()), (torch.randn(n, device=device),)

@fixture(backends=["custom"])
def text(): return (lambda: {{"out": "<script>"}}), ()
"""


@pytest.mark.parametrize("devices", [["cpu"], ["cpu", "cuda"]])
def test_suggested_limits_hold_for_all_cases_once_they_are_pasted_in(project, tmp_path, devices):
    own = 'limits={"kernels": (1, 9), "graphs": 0, "counters.fuse_attention": 0}'
    project.commit({"fixtures/f.py": FIXTURES.format(devices=devices, limits=own)})

    first = project.run("check", "--suggest", "-k", "not 1001", "--device", "cpu", "--out", tmp_path / "page")
    (suggested,) = re.findall(r"# fixtures/f.py:4 `step`\n(limits=.*)", first.stdout)
    project.write({"fixtures/f.py": FIXTURES.format(devices=devices, limits=suggested)})
    second = project.run("check")

    assert (first.status, second.status) == (1, 0), second.stdout
    limits = ast.literal_eval(suggested.removeprefix("limits="))
    assert (limits["graphs"], limits["kernels"], limits["counters.fuse_attention"]) == (1, (1, 1), 0)
    assert (limits["allocated_bytes"], limits["moved_bytes"]) == (4004, 8810)
    assert ("estimated_ns" in limits, "loop_nests" in limits) == ("cuda" in devices, True)
    assert "`text`\n# No limits: there is no metric" in first.stdout
    page = (tmp_path / "page/report.html").read_text()
    for shown in ("graphs &lt;= 0", "head has 1", "CHECK-NOT: &lt;b&gt;bold", "8,008", "at::vec", "&lt;script&gt;"):
        assert shown in page
    assert project.git("rev-parse", "HEAD")[:7] in page
    files = re.findall(r'href="\./([^"]*)', page)
    assert files
    assert all((tmp_path / "page" / unquote(file)).is_file() for file in files)
