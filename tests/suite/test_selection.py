import sys
from types import ModuleType

import pytest

from codegen_diff.compare import describe
from codegen_diff.errors import UsageError
from codegen_diff.harness.places import Places
from codegen_diff.pool.side import FixtureFile, Side
from codegen_diff.records.captures import Failed
from codegen_diff.records.cases import Case
from codegen_diff.records.protocol import Job, WorkerConfig
from codegen_diff.settings.options import Options, Selection
from codegen_diff.settings.registry import Settings
from codegen_diff.suite.assertions import Assertions
from codegen_diff.suite.cases import Entry, Suite
from codegen_diff.suite.files import fixture_files
from codegen_diff.suite.plan import plan
from codegen_diff.suite.selection import named

IDS = ["norms::rms[dtype=float32]@inductor:cpu", "norms::layer@aoti:cuda", "t.py::test_a[two words (1)]"]


@pytest.mark.parametrize(
    ("keyword", "expected"),
    [
        (None, [0, 1, 2]),
        ("NORMS", [0, 1]),
        ("norms and not cuda", [0]),
        ("test_a or dtype and cuda", [2]),
        ("(test_a or dtype) and not (cpu)", [2]),
        ("rms[dtype=float32]", [0]),
        (IDS[2], [2]),
    ],
)
def test_keywords(keyword, expected):
    assert named(Selection(keyword=keyword), IDS) == [IDS[index] for index in expected]


@pytest.mark.parametrize("keyword", ["a and", "(a", "a b", "a)", "not", "(" * 5000])
def test_wrong_keywords(keyword):
    with pytest.raises(UsageError, match="-k cannot be"):
        named(Selection(keyword=keyword), IDS)


def test_every_case_is_in_exactly_one_shard_and_no_shard_is_idle():
    shards = [Selection(shard=(index, 4)) for index in range(1, 5)]
    homes = [[shard for shard in shards if shard.in_shard(f"file::case{number}")] for number in range(200)]
    assert {len(home) for home in homes} == {1}
    assert min(homes.count([shard]) for shard in shards) > 30


@pytest.mark.parametrize(
    ("text", "holds_fixtures"),
    [
        ("import os, codegen_diff as cd", True),
        ("import torch; from codegen_diff import fixture as case", True),
        ("try: from codegen_diff.decorator import fixture\nexcept ImportError: (", True),
        ("from common import case\ncase(abs)", True),
        ("from .. import (\n    data,  # a comment\n    common,\n)", True),
        ("import os, \\\n    indirect", True),
        ("from lib.testing import case", True),
        ("from other import testing", True),
        ("from pytest import skip\nfrom elsewhere import fixture\n@fixture\ndef f(): ...", True),
        ("from pytest import mark, fixture\n@fixture\ndef f(): ...", False),
        ("import pytest\n@pytest.fixture\ndef f(): ...", False),
        ('"""Data.\n\nfrom here, codegen_diff runs nothing\n"""', False),
        ("import lib, data\nfrom . import a\n@lib.cached\ndef f(): ...", False),
    ],
)
def test_which_files_hold_fixtures(project, text, holds_fixtures):
    with_decorator = ["fixtures/common.py", "fixtures/lib.py", "src/lib/testing.py", "python/other/testing.py"]
    project.write(dict.fromkeys(with_decorator, "from codegen_diff import fixture"))
    project.write({"src/lib/__init__.py": "", "fixtures/data.py": "", "fixtures/indirect.py": "from common import *"})
    project.write({"fixtures/nested/a.py": text})
    names = [file.name for file in fixture_files(project.root, ["fixtures"], builtin=False)]
    assert names == ["common", "indirect", "lib"] + ["nested/a"] * holds_fixtures


def suite(root, errors, others=(), **settings):
    """One CUDA case for each file, or the error with which that file fails to import."""
    found = Suite(
        Side(root.name, root, others[0] if others else root, Settings(**settings), None, {}, (), others), {}, {}, []
    )
    for name, error in errors.items():
        file = FixtureFile(root, f"fixtures/{name}.py", name)
        case = Case(f"{name}::f", file.path, 1, "f", "inductor", "cpu" if error else "cuda")
        entry = Entry(found.side, file, Assertions(case), error)
        (found.unopened if error else found.entries)[name if error else case.id] = entry
    return found


@pytest.mark.parametrize("compared", [False, True])
def test_no_filter_hides_a_file_that_does_not_import(tmp_path, compared):
    base = suite(tmp_path, {"good": None}) if compared else None
    head = suite(tmp_path, {"good": None, "bad": Failed("SyntaxError")})
    assert [pair.case.id for pair in plan(base, head, Selection(devices=("cuda",))).share] == ["bad::f", "good::f"]


def test_a_misspelt_fixtures_folder_is_refused(tmp_path):
    (tmp_path / "fixtures").mkdir()
    with pytest.raises(UsageError, match="names 'tset/codegen'"):
        plan(None, suite(tmp_path, {"good": None}, fixtures=("fixtures", "tset/codegen")), Selection())


@pytest.mark.parametrize(
    ("code", "file"),
    [
        ("import built._version", "src/built/_version.py"),
        ("from built import _C", "built/_C.abi3.so"),
        ("open('./data/_shapes.json')", "data/_shapes.json"),
    ],
)
def test_a_commit_that_lacks_an_ignored_file_is_not_taken_for_broken(project, tmp_path, monkeypatch, code, file):
    monkeypatch.setitem(sys.modules, "built", ModuleType("built"))
    monkeypatch.setattr(sys.modules["built"], "__path__", [], raising=False)
    with pytest.raises((ImportError, OSError)) as caught:
        exec(code)
    job = Job("open", "/job", "/base", [], [], "/base", "fixtures/a.py", "a")
    error = Places(job, WorkerConfig(target=None, scratch="/scratch", keep="")).failure(caught.value)
    project.commit({".gitignore": "_*"})
    lacking, whole = suite(tmp_path / "base", {"a": error}, (project.root,)), suite(project.root, {"a": None})
    assert plan(lacking, whole, Selection()).share[0].base.error == error.error

    project.write({file: ""})
    for head in (whole, lacking):
        with pytest.raises(UsageError) as raised:
            plan(lacking, head, Selection())
        assert f'build-outputs = ["{file}"]' in raised.value.fix


@pytest.mark.parametrize(("base", "flags"), [("new", []), ("old", ["--base-python", "old", "--head-python", "new"])])
def test_the_command_to_reproduce_names_the_interpreters_only_if_they_differ(base, flags):
    options = Options(base_python=base, head_python="new")
    assert describe.command("a", "b", options) == ["codegen-diff", "compare", "a", "b", *flags]
