"""Fixtures as people really write and save them, and cases that pass the stated limits."""

import pytest

from codegen_diff import working_tree
from codegen_diff.settings.options import Options, Progress
from projects import PYTHON, Project

pytestmark = pytest.mark.compiler

CLEAN = """from codegen_diff import fixture
import lib

@fixture(backends=["custom"], params={"größe": [1]})
def größe():
    # CHECK: valeur é
    return (lambda: {"naïve name.txt": f"valeur é {lib.VALUE}"}), ()
    # CHECK-SAME: 1
"""
SAVED = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "tabs": CLEAN.replace("    ", "\t").replace(": valeur", ":\tvaleur").encode(),
    "tight": CLEAN.replace("# CHECK", "#CHECK").rstrip().encode(),
    "latin1": ("# coding: latin-1\n" + CLEAN.replace("lib\n\n", "lib\n")).encode("latin-1"),
    "sub folder/ünï.v2": CLEAN.encode(),
}
HEADER = """
import collections, os, types, unittest
import pytest, torch
from codegen_diff import fixture
import makers
"""
MAKERS = """
def plain(): return (lambda: {"a": "b"}), ()
def asserting():
    # CHECK: b
    return plain()
"""
WRITTEN = """
@unittest.skip("not today")
@fixture(backends=["custom"])
def skipped_above(): raise AssertionError

@fixture(backends=["custom"], params={"file": [makers.__file__, __file__]})
def by_path(file): return makers.plain()

fixture(backends=["custom"])(makers.plain)

@fixture(backends=["custom"])
def spells_its_folder():
    import json, pathlib, re
    root = pathlib.Path(makers.__file__).parent
    forms = [f"-I{root}/inc", f"-isystem{root}", root.as_uri(), json.dumps(f"\\n{root}"), f"In {root}."]
    forms.append(re.sub(r"\\W", "_", f"{root}/k.h").upper())
    return (lambda: {f"{root}/k.h": "\\n".join(forms)}), ()

@fixture(backends=["custom"])
def odd_modules():
    import sys
    class Library:  # As cffi makes them: it claims to be a module, and is none.
        __class__ = types.ModuleType
    class Lazy(types.ModuleType):
        def __getattribute__(self, name): os._exit(3)
    numbered = types.ModuleType("numbered")
    numbered.__file__ = 7
    sys.modules.update({"library": Library(), "lazy": Lazy("lazy"), "blocked": None, "numbered": numbered, 7: os})
    return makers.plain()
"""
# Matrix products alone, so that verifying them builds no kernel.
OUTPUTS = """
class Batch(collections.UserDict): ...
WRAPS = {"object": lambda y: types.SimpleNamespace(y=y), "mapping": lambda y: Batch(y=y), "numpy": torch.Tensor.numpy}

@fixture(compile=False, params={"wrap": WRAPS})
def miscompiled(wrap):
    product = torch.compile(lambda a, b: a @ b if torch.compiler.is_compiling() else b @ a)
    return (lambda a, b: wrap(product(a, b))), (torch.randn(4, 4), torch.randn(4, 4))

@fixture(train=True)
def trained():
    return (lambda a, b: types.SimpleNamespace(y=a @ b)), (torch.randn(4, 4, requires_grad=True), torch.randn(4, 4))

@fixture(train=True, compile=False)
def wrong_gradient_in_a_closure():
    weight = torch.randn(4, 4, requires_grad=True)
    product = torch.compile(lambda a, b: a @ (b if torch.compiler.is_compiling() else 2 * b - b.detach()))
    return (lambda x: product(x, weight)), (torch.randn(4, 4),)

@fixture(compile=False)
def unusual():
    unseeded, product = torch.tensor([*os.urandom(16)]).float().view(4, 4), torch.compile(torch.mm)
    unseeded.grad = torch.ones(4, 4)
    others = 2**70, torch.empty(2, device="meta"), torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.qint8)
    return (lambda x: (product(x, unseeded) - unseeded.grad, others)), (torch.randn(4, 4),)
"""
IDLE = {
    "mark": ("@pytest.mark.skipif(True, reason='')\n@fixture\ndef f(): ...", "Call pytest.skip"),
    "patch": ("@torch._dynamo.config.patch(verbose=True)\n@fixture\ndef f(): ...", "in a `with` block"),
    "autocast": ("@fixture\n@torch.autocast('cpu')\ndef f(): ...", "in a `with` block"),
    "docstring": ("@fixture\ndef f():\n    'CHECK-NOT: double'", "Make it a comment"),
    "elsewhere": ("fixture(makers.asserting)", "another file defines it"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ordinary")
    project = Project(folder / "my pröject", folder / "my cäche")
    files = {f"mes fixtures/{name}.py": data for name, data in SAVED.items()}
    files |= {"lib.py": "VALUE = 1", "makers.py": MAKERS, "more/written.py": HEADER + WRITTEN}
    project.commit({**files, "codegen-diff.toml": b'\xef\xbb\xbffixtures = ["mes fixtures", "more"]\r\n'})
    project.write({f"more/{name}.py": HEADER + text for name, (text, _) in IDLE.items()})
    project.write({"lib.py": b"\xef\xbb\xbfVALUE = 2\r\n", "more/written.py": HEADER + WRITTEN + OUTPUTS})
    return project.run("compare")


def test_every_way_to_save_a_fixture_gives_the_same_result(run):
    cases = [case for case in run.report["cases"] if case["file"].startswith("mes fixtures/")]

    assert [case["id"] for case in cases] == sorted(f"{name}::größe[größe=1]@custom:cpu" for name in SAVED)
    for case in cases:
        assert case["diff"].splitlines()[1:] == ["-valeur é 1", "+valeur é 2"]
        assert [(check["line"], check["base"], check["head"]) for check in case["checks"]] == [
            (6, "pass", "pass"),
            (8, "pass", "fail"),
        ]


def test_other_ways_to_declare_a_fixture(run):
    assert run.case("skipped_above")["head"]["skipped"] == "not today"
    assert run.case("plain")["status"] == "unchanged"


def test_any_object_may_stand_in_sys_modules(run):
    assert run.case("odd_modules")["status"] == "unchanged"


def test_a_sides_folder_is_masked_however_it_is_spelt(run):
    case = run.case("spells_its_folder")
    assert case["status"] == "unchanged"
    text = (run.out / case["head"]["sources"][0]).read_text()
    assert text.splitlines() == ["-I./inc", "-isystem.", "file://.", '"\\n."', "In ..", "_ROOT_K_H"]


def test_a_path_as_a_label_is_the_same_on_both_sides(run):
    assert {case["id"]: case["status"] for case in run.report["cases"] if case["fixture"] == "by_path"} == {
        "written::by_path[file=makers.py]@custom:cpu": "unchanged",
        "written::by_path[file=more/written.py]@custom:cpu": "unchanged",
    }


@pytest.mark.parametrize("name", IDLE)
def test_what_would_have_no_effect_is_refused(run, name):
    case = run.case(name)
    assert case["status"] == "broken"
    assert IDLE[name][1] in case["head"]["error"]


def test_outputs_count_whatever_holds_them(run):
    assert [run.case(f"wrap={kind}")["head"]["verified"] for kind in ("object", "mapping", "numpy")] == ["mismatch"] * 3
    trained = run.case("trained")["head"]
    assert (trained["metrics"]["graphs"], trained["verified"]) == (2, "matched")


def test_verification_covers_what_a_function_closes_over(run):
    assert "disagree on the gradient of weight" in run.case("wrong_gradient_in_a_closure")["head"]["error"]
    assert run.case("unusual")["head"]["verified"] == "matched"


def test_a_case_past_a_limit_is_broken_and_says_which(project, monkeypatch):
    fixtures = """
        import time
        from codegen_diff import fixture

        @fixture(backends=["custom"])
        def greedy():
            hoard = b"x" * (2 << 30)
            time.sleep(60)

        @fixture(backends=["custom"])
        def verbose():
            return (lambda: {"huge.txt": "x" * (257 << 20)}), ()
    """
    project.write({"fixtures/large.py": fixtures})
    monkeypatch.setattr("codegen_diff.pool.process.memory_limit", lambda: 3 << 29)

    options = Options(repo=project.root, cache_dir=project.cache, head_python=PYTHON)
    errors = [seen.error.splitlines()[0] for seen in working_tree.observations(options, Progress(), strict=True)]

    assert errors == [
        "It used over 1.5 GiB of memory. Make it smaller.",
        "FixtureError: It generated 257 MiB of code, and the limit is 256 MiB. Split the fixture.",
    ]
