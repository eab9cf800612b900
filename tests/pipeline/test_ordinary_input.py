"""Files as people really save them, and cases that pass the stated limits."""

import pytest

from codegen_diff.pipeline import working_tree
from codegen_diff.pipeline.options import Options, Quiet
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


def test_every_way_to_save_a_fixture_gives_the_same_result(tmp_path):
    project = Project(tmp_path / "my pröject", tmp_path / "my cäche")
    files = {f"mes fixtures/{name}.py": data for name, data in SAVED.items()}
    project.commit(
        {**files, "lib.py": "VALUE = 1", "codegen-diff.toml": b'\xef\xbb\xbffixtures = ["mes fixtures"]\r\n'}
    )
    project.write({"lib.py": b"\xef\xbb\xbfVALUE = 2\r\n"})

    cases = project.run("compare").report["cases"]

    assert [case["id"] for case in cases] == sorted(f"{name}::größe[größe=1]@custom:cpu" for name in SAVED)
    for case in cases:
        assert case["diff"].splitlines()[1:] == ["-valeur é 1", "+valeur é 2"]
        assert [(check["line"], check["base"], check["head"]) for check in case["checks"]] == [
            (6, "pass", "pass"),
            (8, "pass", "fail"),
        ]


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
    many = "from codegen_diff import fixture\n@fixture(params=dict.fromkeys('abcdef', range(10)))\ndef many(): ..."
    project.write({"fixtures/large.py": fixtures, "fixtures/many.py": many})
    monkeypatch.setattr("codegen_diff.capture.process.memory_limit", lambda: 3 << 29)

    options = Options(repo=project.root, cache_dir=project.cache, head_python=PYTHON)
    errors = [seen.capture.error.splitlines()[0] for seen in working_tree.observations(options, Quiet(), strict=True)]

    assert errors == [
        "It used over 1.5 GiB of memory. Make it smaller.",
        "FixtureError: It generated 257 MiB of code, and the limit is 256 MiB. Split the fixture.",
        "FixtureError: many has 1,000,000 cases, and the limit is 100,000. Give it fewer params.",
    ]
