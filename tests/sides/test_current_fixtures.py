"""`--current-fixtures`: today's fixtures and settings on old commits."""

import pytest

from codegen_diff.errors import UsageError
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides.git import Repository
from codegen_diff.sides.prepare import Revision, two_sides

FIXTURE = """
from pathlib import Path
from codegen_diff import fixture
import helper, lib

@fixture(backends=["custom"])
def text():
    data = Path(__file__).with_name("data.txt").read_text()
    return (lambda: {"out": f"{lib.VALUE} {helper.VALUE} {data}"}), ()
"""


def sides_of(project, current=True):
    base, head = (Revision.at(project.git("rev-parse", ref)) for ref in ("HEAD~", "HEAD"))
    options = Options(cache_dir=project.cache, current_fixtures=current)
    return two_sides(Repository.find(project.root), base, head, options, Progress())


def texts(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


def test_the_fixture_folders_are_the_working_trees_for_one_run_only(project):
    project.commit_sides({"fixtures/old.py": "<<1|2>>", "fixtures/both.py": "<<1|2>>", "lib.py": "<<1|2>>"})
    project.write({"fixtures/old.py": None, "fixtures/both.py": "3", "fixtures/data/new.txt": "3", "lib.py": "3"})
    project.write({".gitignore": "*.txt", "fixtures/env/pyvenv.cfg": "", "codegen-diff.toml": "threads = 3"})

    with sides_of(project) as sides:
        for side, own in ((sides.base, "1"), (sides.head, "2")):
            assert texts(side.root / "fixtures") == {"both.py": "3", "data/new.txt": "3"}
            assert ((side.root / "lib.py").read_text(), side.settings.threads) == (own, 3)
        assert sides.changes.paths == ["lib.py"]  # Blame looks only at these.
    with sides_of(project, current=False) as sides:
        assert texts(sides.base.root / "fixtures") == {"old.py": "1", "both.py": "1"}


def test_links_lead_to_the_sides_own_code_and_nothing_is_written_through_one(project, tmp_path):
    outside = tmp_path / "outside"
    project.write({"../outside/cases/kept.py": "kept"})
    (project.root / "tests").symlink_to(outside)
    project.commit_sides({"lib.py": "<<1|2>>", "codegen-diff.toml": "not toml"})
    project.write({"tests": None, "tests/cases/new.py": "", "codegen-diff.toml": 'fixtures = ["tests/cases"]'})
    (project.root / "tests/cases/lib.py").symlink_to(project.root / "lib.py")

    with sides_of(project) as sides:
        assert texts(sides.base.root / "tests") == {"cases/new.py": "", "cases/lib.py": "1"}
    assert texts(outside) == {"cases/kept.py": "kept"}


@pytest.mark.parametrize("folder", [".", "src"])
def test_a_fixture_folder_that_holds_the_code_is_refused(project, folder):
    project.commit_sides({"src/lib.py": "<<1|2>>", "codegen-diff.toml": f'fixtures = ["{folder}"]'})
    with pytest.raises(UsageError, match="also holds the code under test"), sides_of(project):
        pass


@pytest.mark.compiler
@pytest.mark.slow
def test_compare_and_bisect_follow_the_code_and_every_edit_of_the_fixtures(project):
    commits = [project.commit({"python/lib.py": f"VALUE = {value!r}"}) for value in ("old", "old", "new", "new")]
    project.write({"checks/f.py": FIXTURE, "checks/helper.py": "VALUE = 'a'", "checks/data.txt": "b"})
    project.write({"codegen-diff.toml": 'fixtures = ["checks"]\npythonpath = ["python"]'})
    before = project.git("status", "--porcelain", "--ignored", "-uall")

    first = project.run("compare", commits[1], commits[2], "--current-fixtures")
    project.write({"checks/helper.py": "VALUE = 'c'", "checks/data.txt": "d"})
    second = project.run("compare", commits[1], "--current-fixtures")
    found = project.run("bisect", commits[0], "--current-fixtures")

    assert "-old a b\n+new a b" in first.case("text")["diff"]
    assert "-old c d\n+new c d" in second.case("text")["diff"]
    assert first.report["warnings"] == second.report["warnings"] == []
    assert f"{commits[2]} --current-fixtures" in (first.out / "comment.md").read_text()
    assert f"The first bad commit is {commits[2]}" in found.stdout
    assert project.git("status", "--porcelain", "--ignored", "-uall") == before


@pytest.mark.compiler
@pytest.mark.slow
def test_a_change_to_a_package_that_holds_the_fixtures_is_not_passed_as_unchanged(project):
    project.commit_sides({"acme/__init__.py": "", "acme/lib.py": "VALUE = <<1|2>>"})
    fixture = FIXTURE.replace("import helper, lib", "from acme import lib, lib as helper")
    project.write({"acme/f.py": fixture, "acme/data.txt": "", "codegen-diff.toml": 'fixtures = ["acme"]'})

    report = project.run("compare", "HEAD~", "HEAD", "--current-fixtures").report

    assert report["verdict"] == "incomplete"
    assert "the working tree's `acme/lib.py`" in report["untested"][0]


@pytest.mark.compiler
@pytest.mark.long
def test_tests_and_fixtures_that_only_the_working_tree_has_are_named(project):
    project.commit_sides({"lib.py": "VALUE = <<1|2>>"})
    project.write({"fixtures/f.py": FIXTURE, "fixtures/helper.py": "VALUE = 'a'", "fixtures/data.txt": "b"})
    project.write({"tests/test_new.py": "def test_new(): pass", "codegen-diff.toml": 'pytest = "tests/test_new.py"'})

    current = project.run("compare", "HEAD~", "HEAD", "--current-fixtures", "--fail-on", "incomplete")
    asked = project.run("compare", "HEAD~", "HEAD", "--pytest", "tests/test_new.py")
    own = project.run("compare", "HEAD~", "HEAD", "--builtin", "--backend", "custom")

    assert current.statuses == {"text": "changed"}
    assert current.report["failed_on"] == ["incomplete"]
    assert "Neither side has `tests/test_new.py`" in current.report["warnings"][0]
    assert (asked.status, "Choose commits that have it" in asked.stderr) == (2, True)
    assert "`--current-fixtures` runs them" in own.report["warnings"][0]
