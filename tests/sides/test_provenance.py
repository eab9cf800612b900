"""Which files, of those that the sides opened, show that a side did not run its own code."""

import json
import zipfile
from types import SimpleNamespace

import pytest

from codegen_diff import run
from codegen_diff.errors import UsageError
from codegen_diff.report.schema import Facts, SideFacts
from codegen_diff.settings.options import Options, Progress
from codegen_diff.sides import own_code, prepare
from codegen_diff.sides.git import Repository
from projects import PYTHON, Project, environment

CODE = "import torch\nA = 1\nN = <<1|2>>\n"
OLD, NEW = "import torch\nA = 1\nN = 1\n", "import torch\nA = 1\nN = 2\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 7\n"


def gaps(project, opened, cases=(), python=PYTHON):
    """Judge the working tree against the commit before. `opened`: what each side opened, absolute or from its root."""
    options = Options(repo=project.root, cache_dir=project.cache, base_python=python, head_python=python)
    repository = Repository.find(project.root)
    session = SimpleNamespace(opened_files=lambda side: {str(side.root / path) for path in opened[side.name]})
    with prepare.two_sides(repository, *run.revisions(repository, "HEAD~", None), options, Progress()) as both:
        return own_code.gaps(both, session, list(cases))


def install(project, files):
    """Write files beside the project, and return them as what both sides opened."""
    paths = {project.root.with_name("site") / name: text for name, text in files.items()}
    project.write(paths)
    return dict.fromkeys(("base", "head"), paths)


COPIES = {
    "module": ({"python/lib.py": CODE}, {"lib.py": OLD}, "lib"),
    "copy of head": ({"python/lib/__init__.py": CODE}, {"lib/__init__.py": NEW}, "lib"),
    "copy of a third commit": ({"python/lib/__init__.py": CODE}, {"lib/__init__.py": OLD.replace("N = 1", "")}, "lib"),
    "namespace": ({"python/acme/ops/__init__.py": CODE}, {"acme/ops/__init__.py": OLD}, "acme"),
    "namespace of modules": ({"python/acme/ops.py": CODE}, {"acme/ops.py": OLD}, "acme"),
    "stale data": (
        {"python/lib/__init__.py": "", "python/lib/conf/n.json": "<<1|2>>"},
        {"lib/__init__.py": "", "lib/conf/n.json": "0"},
        "lib",
    ),
    "stale module": (
        {"python/lib/__init__.py": OLD, "python/lib/n.py": "N = <<1|2>>"},
        {"lib/__init__.py": OLD, "lib/n.py": "N = 0"},
        "lib",
    ),
}


@pytest.mark.parametrize("name", COPIES)
def test_an_installed_copy_of_a_changed_file_ends_the_run(project, name):
    files, installed, package = COPIES[name]
    project.commit_sides(files)
    with pytest.raises(UsageError, match=f"changed, but both sides imported {package} from .*/site,") as raised:
        gaps(project, install(project, installed))
    assert 'pythonpath = ["python"]' in raised.value.fix


NAMESAKES = {
    "folder": ({"tests/numpy/__init__.py": CODE}, {"numpy/__init__.py": "import sys"}),
    "subpackage": ({"utils/__init__.py": CODE}, {"torch/__init__.py": "", "torch/utils/__init__.py": OLD}),
    "other half of a namespace": ({"acme/ops/__init__.py": CODE}, {"acme/io/__init__.py": OLD + "#"}),
    "data": ({"config.json": "{\n<<1|2>>\n}"}, {"model/config.json": "{\n3\n}"}),
    "file that is not installed": ({"lib/__init__.py": OLD, "lib/NOTES": "<<1|2>>"}, {"lib/__init__.py": OLD}),
}


@pytest.mark.parametrize("name", NAMESAKES)
def test_a_namesake_is_no_copy(project, name):
    files, installed = NAMESAKES[name]
    project.commit_sides(files)
    assert gaps(project, install(project, installed)) == []


def test_each_side_may_have_its_own_installed_copy(project):
    project.commit_sides({"python/lib/__init__.py": CODE})
    old, new = install(project, {"old/lib/__init__.py": OLD, "new/lib/__init__.py": NEW})["base"]
    assert gaps(project, {"base": [old], "head": [new]}) == []


def test_a_package_that_is_installed_under_another_name(project):
    project.commit_sides({"lib/ops.py": CODE, "lib/__init__.py": ""})
    (gap,) = gaps(project, install(project, {"renamed/__init__.py": "", "renamed/ops.py": OLD}))
    assert gap.untested
    assert "a copy of `lib/ops.py`" in gap.text


@pytest.mark.parametrize(("member", "said"), [("lib/ops.py", True), ("other/ops.py", False)])
def test_a_package_that_is_installed_as_an_archive(project, tmp_path, member, said):
    project.commit_sides({"python/lib/ops.py": CODE})
    with zipfile.ZipFile(egg := tmp_path / "lib.egg", "w") as archive:
        archive.writestr(member, NEW)
    found = gaps(project, dict.fromkeys(("base", "head"), (egg, tmp_path / "absent.zip")))
    assert [gap.untested and "a copy of `python/lib/ops.py`" in gap.text for gap in found] == [True] * said


@pytest.mark.parametrize(
    ("path", "said"),
    [("grown", True), (".", True), ("gone", True), ("edited", False), ("build", False), ("never", False)],
)
def test_what_base_lists_or_misses_in_the_working_tree(project, path, said):
    project.commit({".gitignore": "*.o", "grown/a": "", "edited/a": "", "gone": ""})
    project.commit({"grown/b": "", "edited/a": "new", "gone": None, "edited/a.o": "", "build/a.o": ""})
    found = gaps(project, dict.fromkeys(("base", "head"), (project.root / path,)))
    text = f"On base, the cases read `{path}` from the working tree"
    assert [gap.untested and gap.text.startswith(text) for gap in found] == [True] * said


def test_a_submodule_counts_by_its_files(project, tmp_path):
    module = Project(tmp_path / "module", None)
    module.commit({"lib/__init__.py": OLD, ".gitignore": "_C.py"})
    project.git("submodule", "add", "-q", module.root, "vendor")
    project.commit()
    project.write({"vendor/lib/__init__.py": NEW, "vendor/_C.py": ""})
    project.git("-C", "vendor", "commit", "-qam", "Change")
    project.commit()
    with pytest.raises(UsageError, match=r"vendor/lib/__init__\.py changed, but both sides imported lib from"):
        gaps(project, install(project, {"lib/__init__.py": OLD}))


@pytest.mark.parametrize(("base", "untested"), [("captured", False), ("failed", True), ("skipped", True)])
def test_a_case_that_base_could_not_run_without_an_ignored_file_was_not_compared(project, base, untested):
    project.commit_sides({".gitignore": "*.bin"})
    project.write({"weights.bin": "1", "new.txt": "not ignored"})
    facts = Facts(base=SideFacts(ran=base), head=SideFacts(ran="captured"), differs=False)
    case = SimpleNamespace(facts=facts, file="fixtures/cases.py")
    (gap,) = gaps(project, dict.fromkeys(("base", "head"), ("weights.bin", "new.txt")), [case])
    assert gap.text.startswith("Only head read `weights.bin`, which git ignores")
    assert gap.untested == untested


@pytest.mark.parametrize(
    ("changed", "opened", "said"),
    [
        ("generate.py", ["built.py"], True),
        ("generate.py", [], False),
        ("lib.py", ["built.py", "lib.py"], False),
        ("README.md", ["built.py"], False),
    ],
)
def test_a_build_output_is_mentioned_if_it_was_read_and_a_change_may_be_its_source(project, changed, opened, said):
    project.commit_sides({".gitignore": "built.py", "codegen-diff.toml": 'build-outputs = ["built.py"]', changed: CODE})
    project.write({"built.py": ""})
    found = gaps(project, dict.fromkeys(("base", "head"), opened))
    assert [f"If the build uses `{changed}`" in gap.text for gap in found] == [True] * said


@pytest.mark.parametrize(
    ("name", "said"), [("ext.so", True), ("lib.pth", False), ("__editable___lib_finder.py", False)]
)
def test_the_way_to_an_editable_project_is_no_build(project, tmp_path, name, said):
    project.commit_sides({"ops.yaml": "<<1|2>>"})
    python, packages = environment(tmp_path / "env")
    origin = json.dumps({"url": project.root.as_uri(), "dir_info": {"editable": True}})
    metadata = packages / "lib-1.dist-info"
    project.write({packages / name: "", metadata / "RECORD": f"{name},,", metadata / "direct_url.json": origin})
    found = gaps(project, dict.fromkeys(("base", "head"), (packages / name,)), python=str(python))
    assert ["from an installed build of the project" in gap.text for gap in found] == [True] * said


def test_a_pointer_that_was_read_in_place_of_a_large_file(project):
    project.commit_sides({"weights.bin": f"<<{POINTER}|content>>"})
    (gap,) = gaps(project, dict.fromkeys(("base", "head"), ("weights.bin",)))
    assert gap.untested
    assert gap.text.startswith("On base, the cases read a Git LFS pointer in place of `weights.bin`.")
