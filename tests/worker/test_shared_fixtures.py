"""Existing tests pay for a fixture once, stay apart from each other, and run again only if their own file changes."""

from collections import Counter

import pytest

from cache.benches import Bench

pytestmark = pytest.mark.compiler

TESTS = """
    import heavy
    import pytest
    from conftest import compiled, log

    heavy.USERS.append("NAME")

    @pytest.fixture(scope="module", params=[2, 3])
    def factor(request):
        log(f"factor {request.param}")
        return request.param

    @pytest.mark.parametrize("number", [1, 2])
    def test_own_copy(weights, factor, number):
        weights.append(number)
        assert weights == [7, number]
        compiled(factor)

    def test_without(monkeypatch):
        import conftest
        assert not conftest.SET_UP
        assert heavy.USERS == ["NAME"]
        compiled(1)
"""
FILES = {
    "tests/conftest.py": """
        import os
        import pytest
        import torch

        SET_UP = []

        def log(text):
            with open(os.environ["LOG"], "a") as file:
                print(text, file=file)

        def compiled(factor):
            torch.compile(lambda x: x * factor)(torch.ones(4, device="cuda"))

        @pytest.fixture(scope="session")
        def weights(tmp_path_factory):
            log("weights")
            SET_UP.append(folder := tmp_path_factory.mktemp("weights"))
            yield [7]
            folder.rmdir()
            log("teardown")

        @pytest.fixture(scope="session")
        def compiling():
            compiled(5)

        @pytest.fixture(scope="session")
        def holding_a_file():
            with open("data.txt") as file:
                yield file

        @pytest.fixture(scope="session")
        def failing():
            raise ValueError("no such model")
    """,
    "heavy.py": "import conftest\nconftest.log('heavy')\nUSERS = []",
    "data.txt": "whole",
    "tests/test_a.py": TESTS.replace("NAME", "a"),
    "tests/test_b.py": TESTS.replace("NAME", "b").replace("[2, 3]", "[4]"),
    "tests/test_unshared.py": """
        import sys
        import pytest
        from conftest import compiled

        sys.modules["made_by_another_file"] = sys

        @pytest.mark.parametrize("number", [1, 2])
        def test_compiling(compiling, number):
            pass

        @pytest.mark.parametrize("number", [1, 2])
        def test_reading(holding_a_file, number):
            assert holding_a_file.read() == "whole"
            compiled(1)
    """,
    "tests/test_z.py": """
        import made_by_another_file
        from conftest import compiled

        def test_relying():
            compiled(1)
    """,
}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOG", str(folder / "log"))
        bench = Bench(folder, patch, FILES, pytest="tests", gpu="h100")
        report = bench.compare(bench.start)
        yield bench, report, Counter((folder / "log").read_text().splitlines())
        bench.close()


def test_every_test_gets_what_it_asks_for_and_no_more(first):
    _, report, _ = first
    assert {case.id: case.head.error for case in report.cases if case.status != "unchanged"} == {}
    assert len(report.cases) == 13


def test_a_fixture_is_set_up_and_torn_down_once(first):
    _, _, log = first
    once = ("weights", "teardown", "factor 2", "factor 3", "factor 4")
    assert {name: log[name] for name in once} == dict.fromkeys(once, 1)


def test_a_test_sees_what_it_would_under_pytest_on_its_file(project):
    """Each of these tests asserts one thing that sharing could change."""
    tests = """
        import first_NAME
        import reads_the_variable
        import os, random
        import pytest, torch
        from conftest import compiled

        AT_IMPORT = torch.ones(1).dtype, torch.rand(1), random.random()

        @pytest.fixture(scope="module")
        def model():
            return os.environ.get("BACKEND"), torch.rand(1)

        @pytest.mark.parametrize("number", [1, 2])
        def test_open(folder, number):
            assert os.path.isdir(folder) and torch._inductor.config.size_asserts is False
            assert reads_the_variable.SEEN == "NAME"
            compiled(1)

        @pytest.mark.parametrize("number", [1, 2])
        def test_order(backend, model, number):
            assert model[0] == "chosen" and AT_IMPORT[0] == torch.float32
            compiled(1)

        @pytest.mark.parametrize("number", [1, 2])
        def test_chance(seeded, model, number):
            drawn = torch.rand(1), random.random()
            torch.manual_seed(5)
            assert [seeded, model[1], drawn[0]] == [torch.rand(1) for _ in range(3)]
            assert drawn[1] == random.Random(0).random()
            compiled(1)
    """
    more = """
        import tempfile

        @pytest.fixture(scope="session")
        def folder():
            with tempfile.TemporaryDirectory() as name, torch._inductor.config.patch(size_asserts=False):
                yield name

        @pytest.fixture(scope="session")
        def backend():
            os.environ["BACKEND"] = "chosen"
            torch.set_default_dtype(torch.float64)

        @pytest.fixture(scope="session")
        def seeded():
            torch.manual_seed(5)
            return torch.rand(1)
    """
    files = {f"tests/test_{name}.py": tests.replace("NAME", name) for name in "ab"}
    files |= {f"first_{name}.py": f"import os\nos.environ['FIRST'] = '{name}'" for name in "ab"}
    files |= {"reads_the_variable.py": "import os\nSEEN = os.environ.get('FIRST')"}
    project.commit({**files, "tests/conftest.py": FILES["tests/conftest.py"] + more})

    cases = project.run("compare", "HEAD", "HEAD", "--pytest", "tests", "--gpu", "h100").report["cases"]
    assert [(case["status"], case["head"]["error"]) for case in cases] == [("unchanged", None)] * 12


def test_what_several_files_import_is_imported_once_for_each_set_of_session_fixtures(first):
    _, _, log = first
    assert log["heavy"] == 1 + 2  # The first is for the collection of all tests.


def test_an_edit_to_a_file_of_tests_runs_only_its_own(first):
    bench, _, _ = first
    bench.project.write({"tests/test_b.py": FILES["tests/test_b.py"] + "\n    def test_new(failing):\n        pass\n"})
    report = bench.compare(bench.start)

    captured = {request.case.partition("::")[0] for request in bench.ran if request.action == "capture"}
    assert captured == {"tests/test_b.py", "tests/test_z.py"}
    (new,) = (case for case in report.cases if case.status != "unchanged")
    assert (new.status, new.head.error.splitlines()[0]) == ("broken", "ValueError: no such model")
