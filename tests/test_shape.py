"""The manual's examples of extending the source work as written, and no two types share a name."""

import ast
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FIXTURE = """
import torch
from codegen_diff import fixture

def chain(x):
    for _ in range(<<1|20>>):
        x = x.sin()
    return x

@fixture(backends=["fx"])
def traced():
    return chain, (torch.ones(4),)
"""


def test_no_public_type_name_stands_twice():
    files = [*ROOT.glob("bot/**/*.py"), *ROOT.glob("action/**/*.py")]
    nodes = [node for file in files for node in ast.parse(file.read_bytes()).body]
    names = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    names += [getattr(node.targets[0], "id", "") for node in nodes if isinstance(node, ast.Assign)]
    counts = Counter(name for name in names if re.match("[A-Z][a-z]", name))
    assert counts["Capture"] == 1
    assert [name for name, times in counts.items() if times > 1] == []


@pytest.mark.compiler
def test_a_backend_and_a_finding_each_take_their_own_files_and_one_other(project, tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "bot/codegen_diff", tmp_path / "copy/codegen_diff")
    for path, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", (ROOT / "docs/architecture.md").read_text()):
        (package / path).parent.mkdir(exist_ok=True)
        (package / path).write_text(code)
    backends, findings = package / "backends/__init__.py", package / "compare/findings/registry.py"
    backends.write_text(backends.read_text().replace('"custom"', '"custom", "fx"'))
    entry = 'from . import length\nKINDS = {"length": FindingKind([length.longer]),'
    findings.write_text(findings.read_text().replace("KINDS = {", entry))
    command = project.command
    monkeypatch.setattr(project, "command", lambda *words: _without_isolation(*command(*words)))
    project.commit_sides({"fixtures/toy.py": FIXTURE})

    case = project.run("compare", "HEAD~", "HEAD", env={"PYTHONPATH": str(package.parent)}).case("traced")

    assert (case["id"], case["status"], case["head"]["verified"]) == ("toy::traced@fx:cpu", "changed", "matched")
    assert [finding["kind"] for finding in case["findings"]] == ["length"]


def _without_isolation(words, out):
    return [word for word in words if word != "-I"], out
