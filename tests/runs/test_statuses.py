"""One real comparison that holds every way a case can go, and what the report says of each."""

import re

import pytest

pytestmark = pytest.mark.compiler

HEADER = """
import ctypes, os, sys, time, unittest
import torch
from codegen_diff import fixture
import lib
"""
FAULTS = """
def faulty(fault):
    if lib.FAULTY:
        fault()
    return (lambda: {"a.txt": "text"}), ()

@fixture(backends=["custom"])
def raises(): return faulty(lambda: 1 / 0)
@fixture(backends=["custom"])
def segfaults(): return faulty(lambda: ctypes.string_at(0))
@fixture(backends=["custom"])
def exits_quietly(): return faulty(lambda: os._exit(0))
@fixture(backends=["custom"])
def calls_sys_exit(): return faulty(sys.exit)
@fixture(backends=["custom"])
def healthy(): return faulty(lambda: print("::error::noise " * 2_000_000))
@fixture(backends=["custom"])
def mended(): return (lambda: {"a.txt": str(1 / lib.FAULTY)}), ()
@fixture(backends=["custom"])
def never_worked(): raise KeyError("always")
@fixture(backends=["custom"])
def skips(): raise unittest.SkipTest("not today")
@fixture(backends=["custom"])
def unsteady(): return (lambda: {"a.txt": os.urandom(8).hex()}), ()
@fixture(backends=["custom"])
def names_its_path(): return (lambda: {"a.txt": lib.__file__}), ()
@fixture(backends=["custom"])
def swallows():
    try:
        yield (lambda: {"a.txt": str(1 / (not lib.FAULTY))}), ()
    except Exception:
        pass
"""
COMPILED = """
@fixture(limits={"kernels": 0})
def no_kernel(): return torch.mm, (torch.randn(4, 4), torch.randn(4, 4))
@fixture
def no_graph(): return (lambda x: x if lib.FAULTY else x + 1), (torch.randn(4),)
@fixture(limits={"graphs": 1})
def edited():
    # CHECK: .sin()
    # CHECK: never there
    return lib.wave, (torch.randn(64),)
@fixture(train=True)
def refactored(): return lib.norm, (torch.randn(4, 16, requires_grad=True),)
"""


@pytest.fixture(scope="module")
def run(module_project):
    project = module_project
    base = project.commit(
        {
            "lib.py": """
                FAULTY = False
                def wave(x): return x.sin()
                def norm(x): return x / x.norm(dim=-1, keepdim=True)
                def name(): return "old"
            """,
            "fixtures/faults.py": HEADER + FAULTS,
            "fixtures/compiled.py": HEADER
            + COMPILED.replace("# CHECK: .sin()", "# CHECK: .sin()\n    # CHECK: return"),
            "fixtures/gone.py": HEADER
            + "@fixture(backends=['custom'])\ndef deleted(): return (lambda: {'a': 'b'}), ()",
            "fixtures/rotten.py": HEADER + "@fixture(backends=['custom'])\ndef rots(): return (lambda: {'a': 'b'}), ()",
            "fixtures/helper.py": "raise SystemExit('helpers are left alone')",
        }
    )
    project.write(
        {
            "lib.py": """
                FAULTY = True

                def norm(rows):
                    length = rows.norm(keepdim=True, dim=-1)
                    return rows / length

                def wave(x): return x.cos()
                def name(): return "new"
            """,
            "fixtures/compiled.py": HEADER + COMPILED,
            "fixtures/gone.py": None,
            "fixtures/rotten.py": HEADER + "import no_such_module",
            "fixtures/new.py": HEADER
            + "@fixture(backends=['custom'])\ndef proves_a_fix():\n"
            + "    # CHECK: new\n    return (lambda: {'a': lib.name()}), ()\n"
            + "@fixture\ndef born_broken(): return torch.sin, torch.randn(4)\n",
        }
    )
    before = project.git("status", "--porcelain", "--ignored")
    result = project.run("compare", base, "--verify", "none")
    assert project.git("status", "--porcelain", "--ignored") == before
    return result


def test_statuses(run):
    assert run.statuses == {
        **dict.fromkeys(["raises", "segfaults", "exits_quietly", "calls_sys_exit", "swallows"], "broken"),
        **dict.fromkeys(["rots", "born_broken"], "broken"),
        **dict.fromkeys(["healthy", "names_its_path", "no_kernel", "refactored"], "unchanged"),
        "mended": "fixed",
        "never_worked": "still-broken",
        "skips": "skipped",
        "unsteady": "flaky",
        **dict.fromkeys(["edited", "no_graph"], "changed"),
        "deleted": "removed",
        "proves_a_fix": "added",
    }
    assert (run.status, run.report["verdict"], run.report["failed_on"]) == (1, "failed", ["broken", "checks"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("raises", "ZeroDivisionError: division by zero"),
        ("swallows", "ZeroDivisionError: division by zero"),
        ("segfaults", "killed by SIGSEGV"),
        ("exits_quietly", "exited with status 0"),
        ("calls_sys_exit", "SystemExit"),
        ("rots", "No module named 'no_such_module'"),
        ("born_broken", "A single argument needs a comma"),
    ],
)
def test_a_broken_case_leads_with_its_cause(run, name, cause):
    assert cause in run.case(name)["head"]["error"].splitlines()[0]


def test_a_crash_shows_where_it_happened_without_this_runs_paths(run):
    assert re.search(r'File "\./fixtures/faults\.py", line \d+', run.case("segfaults")["head"]["error"])


def test_each_assertion_has_a_result_on_each_side(run):
    checks = [
        (check["text"], check["declared"], check["base"], check["head"]) for check in run.case("edited")["checks"]
    ]
    assert checks == [
        ("graphs <= 1", "both", "pass", "pass"),
        ("CHECK: .sin()", "both", "pass", "fail"),
        ("CHECK: never there", "both", "fail", "fail"),
        ("CHECK: return", "base", "pass", None),
    ]


def test_a_new_fixture_is_tried_on_bases_code(run):
    case = run.case("proves_a_fix")
    assert case["base"] is None
    assert [(check["base"], check["head"]) for check in case["checks"]] == [("fail", "pass")]


def test_the_output_holds_both_sides_code(run):
    case = run.case("edited")
    assert case["id"] == "compiled::edited@inductor:cpu"
    assert ".sin()" in (run.out / case["base"]["sources"][0]).read_text()
    assert ".cos()" in (run.out / case["head"]["sources"][0]).read_text()
    assert re.search(r"^-.*\.sin\(\);\n\+.*\.cos\(\);", case["diff"], re.MULTILINE)
    assert run.case("refactored")["head"]["metrics"]["graphs"] == 2
    assert (run.out / "comment.md").read_text().startswith("### ❌")


def test_fixture_output_stays_out_of_the_log(run):
    assert "::error::" not in run.stdout + run.stderr


def test_a_case_that_hangs_is_broken_and_the_others_finish(project):
    fixtures = """
        import time
        from codegen_diff import fixture

        @fixture(backends=["custom"], params={"seconds": [0, 3600]})
        def sleeps(seconds):
            while seconds:
                print("flood" * 1000)
            return (lambda: {"a": "b"}), ()
    """
    project.write({"codegen-diff.toml": "timeout = 4", "fixtures/slow.py": fixtures})
    run = project.run("check")
    assert run.status == 1
    assert "did not finish within 4 s" in run.stdout
    assert "seconds=3600" in run.stdout
    assert "seconds=0" not in run.stdout
