"""`--pytest`, and the plugin that runs fixtures as tests."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.compiler

TESTS = """
import os
import pytest
import torch
from torch._inductor import config
from torch._inductor.utils import run_and_get_code
import lib

COLLECTED_BY = os.getpid()

@pytest.mark.parametrize("name", ["edited", "kept"])
def test_value(name, vector):
    function = getattr(lib, name)
    torch.testing.assert_close(torch.compile(function)(vector), function(vector))

def test_own_capture(vector):
    with config.patch({"cpp.simdlen": 1}):
        _, (code,) = run_and_get_code(torch.compile(lib.kept), vector)
    assert "Vectorized" not in code
    assert os.getpid() != COLLECTED_BY, "the warm-up left threads, so each test collects the suite again"

def test_stops_compiling(vector):
    lib.maybe_compile(lib.kept)(vector)

def test_newly_fails(vector):
    assert torch.compile(lib.kept)(vector).numel() == lib.SIZE

def test_plain():
    assert lib.kept

def test_plain_and_failing():
    assert False

@pytest.mark.skip(reason="needs a card")
def test_skipped(): ...
"""
LIBRARY = """
import torch
SIZE = 32
maybe_compile = torch.compile
def edited(x): return x + 1
def kept(x): return x * 2
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit(
        {
            "lib.py": LIBRARY,
            "tests/conftest.py": "import pytest, torch\n@pytest.fixture\ndef vector(): return torch.randn(32)",
            "tests/test_lib.py": TESTS,
            "tests/test_rots.py": "def test_one(): ...",
        }
    )
    library = LIBRARY.replace("x + 1", "x - 1").replace("32", "33").replace("= torch.compile", "= lambda f: f")
    module_project.write({"lib.py": library, "tests/test_rots.py": "import no_such_module"})
    return module_project.run("compare", "--pytest", "tests -x")


def test_tests_become_cases(run):
    assert {case["id"]: case["status"] for case in run.report["cases"]} == {
        "tests/test_lib.py::test_value[edited]": "changed",
        "tests/test_lib.py::test_value[kept]": "unchanged",
        "tests/test_lib.py::test_own_capture": "unchanged",
        "tests/test_lib.py::test_stops_compiling": "changed",
        "tests/test_lib.py::test_newly_fails": "broken",
        "tests/test_lib.py::test_skipped": "skipped",
        "tests/test_rots.py::test_one": "broken",
    }
    assert run.report["uncompiled_tests"] == 2


def test_a_test_that_fails_before_it_compiles_is_not_left_out_in_silence(run):
    assert run.report["uncompiled_failures"] == {"assert False": 1}
    assert "Of those, 1 fails on both sides, with `assert False`" in (run.out / "comment.md").read_text()


def test_if_no_test_reaches_the_compiler_the_error_says_why(run, module_project):
    failing = module_project.run("compare", "--pytest", "tests/test_lib.py -k test_plain")
    assert failing.status == 2
    assert "nothing was compared. 1 failed first: assert False" in failing.stderr


def test_causes_are_the_tests_own(run):
    assert run.case("test_newly_fails")["head"]["error"].startswith("assert 32 == 33")
    assert "No module named 'no_such_module'" in run.case("test_one")["head"]["error"].splitlines()[0]
    assert run.case("test_skipped")["head"]["skipped"] == "needs a card"


def test_the_checkout_is_left_as_it_was(run, module_project):
    assert module_project.git("status", "--porcelain", "--ignored").split() == [
        "M",
        "lib.py",
        "M",
        "tests/test_rots.py",
    ]


def test_a_path_that_no_side_has_is_an_error(run, module_project):
    mistyped = module_project.run("list", "--pytest", "tets")
    assert mistyped.status == 2
    assert "'tets'" in mistyped.stderr


def run_pytest(project, *arguments):
    env = {**os.environ, "XDG_CACHE_HOME": str(project.cache)}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)


def test_the_plugin_runs_assertions_as_tests(project):
    fixtures = """
        import unittest
        from codegen_diff import fixture

        @fixture(backends=["custom"], params={"text": ["good", "bad", "unwanted", "skip"]})
        def says(text):
            # CHECK: good
            if text == "skip":
                raise unittest.SkipTest("not now")
            return (lambda: {"a.txt": text}), ()
    """
    project.write({"fixtures/words.py": fixtures})
    done = run_pytest(project, "fixtures/words.py", "-k", "not unwanted", "--junitxml=junit.xml")
    cases = ElementTree.parse(project.root / "junit.xml").iter("testcase")
    assert {case.get("name"): [child.tag for child in case] for case in cases} == {
        "says[bad-custom-cpu]": ["failure"],
        "says[good-custom-cpu]": [],
        "says[skip-custom-cpu]": ["skipped"],
    }
    assert "fixtures/words.py:6: CHECK: good" in done.stdout


def test_the_plugin_loads_nothing_in_a_project_without_fixtures(project):
    test = """
        import sys

        def test_modules():
            assert "codegen_diff.pytest_plugin" in sys.modules
            assert not {"codegen_diff.run", "codegen_diff.pool", "torch", "msgspec"} & set(sys.modules)
    """
    project.write({"tests/test_it.py": test, "tests/fixtures/data.py": "VALUE = 1"})
    done = run_pytest(project)
    assert done.returncode == 0, done.stdout
