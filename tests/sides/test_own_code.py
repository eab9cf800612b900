"""Each side must import its own code, however the project is installed."""

import sysconfig
from pathlib import Path

import pytest

from projects import environment

pytestmark = pytest.mark.compiler

FIXTURES = """
from codegen_diff import fixture

@fixture(backends=["custom"], params={"package": PACKAGES})
def version(package):
    return (lambda: {"version.txt": __import__(package).VERSION}), ()
"""
IN_A_CHILD = """
@fixture(backends=["custom"])
def in_a_child():
    import subprocess
    command = [sys.executable, "-c", "import json, by_pth; print(by_pth.VERSION)"]
    return (lambda: {"version.txt": subprocess.check_output(command, text=True)}), ()
"""
FINDER = """
import sys
from importlib.util import spec_from_file_location

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, FILE) if name == "by_finder" else None

sys.meta_path.append(Finder)
"""


def test_editable_installs_and_pythonpath_lead_to_each_sides_own_code(project):
    files = [
        "a/by_pth/__init__.py",
        "b/by_finder/__init__.py",
        "c/by_pythonpath.py",
        "src/by_default.py",
        "d/by_insert.py",
        "e/by_links/inner.py",
    ]
    names = ["by_pth", "by_finder", "by_pythonpath", "by_default", "by_insert", "by_links", "dependency"]
    fixtures = f"import sys\nsys.path.append({str(project.root / 'd')!r})\n" + FIXTURES.replace("PACKAGES", repr(names))
    project.write({".gitignore": ".venv\nbuild", "e/by_links/__init__.py": "from .inner import VERSION"})
    project.commit({"fixtures/f.py": fixtures + IN_A_CHILD, **dict.fromkeys(files, "VERSION = 'old'")})
    project.write({"a/NEWS": "", **dict.fromkeys(files, "VERSION = 'new'")})
    python, packages = environment(project.root / ".venv")
    links, clone = project.root / "build/__editable__.by_links-1-py3-none-any", project.root / ".venv/src/dependency"
    (links / "by_links").mkdir(parents=True)
    for source in (project.root / "e/by_links").iterdir():
        (links / "by_links" / source.name).symlink_to(source)
    project.write({clone / "dependency.py": "VERSION = 'same'"})
    (packages / "editable.pth").write_text(f"{project.root / 'a'}\n{links}\n{clone}\nimport editable_finder\n")
    (packages / "editable_finder.py").write_text(FINDER.replace("FILE", repr(str(project.root / files[1]))))

    run = project.run("compare", "--python", python, env={"PYTHONPATH": "c"})

    assert run.case("dependency")["status"] == "unchanged"
    assert [case["diff"].splitlines()[1:] for case in run.report["cases"] if case["diff"]] == [["-old", "+new"]] * 7
    assert run.report["warnings"] == []
    assert not list(project.root.glob("[a-z]*/**/__pycache__"))


def test_an_installed_copy_of_the_project_is_refused_even_where_the_kernel_cannot_trace(project, tmp_path):
    library = "import os\nVERSION = 'old'\nOTHER = 1\n"
    fixtures = "import acme.ops\n" + FIXTURES.replace("PACKAGES", "['acme']")
    project.commit({"fixtures/f.py": fixtures, "python/acme/ops/__init__.py": library})
    project.write({"python/acme/ops/__init__.py": library.replace("old", "new")})
    python, packages = environment(tmp_path / "env")
    (packages / "old_kernel.pth").write_text("import platform; platform.release = lambda: '4.19'")
    (packages / "acme/ops").mkdir(parents=True)
    (packages / "acme/ops/__init__.py").write_text(library + "import acme\nacme.VERSION = VERSION")

    run = project.run("compare", "--python", python)

    assert run.status == 2
    assert f"python/acme/ops/__init__.py changed, but both sides imported acme from {packages}," in run.stderr
    assert 'pythonpath = ["python"]' in run.stderr


def test_setup_gives_each_side_an_environment_and_reuses_it(project, tmp_path):
    log = tmp_path / "setups"
    install = f"""
        import pathlib, sysconfig
        version = pathlib.Path("requirements.txt").read_text()
        pathlib.Path(sysconfig.get_path("purelib"), "dependency.py").write_text(f"VERSION = {{version!r}}")
        pathlib.Path("generated.py").write_text("VERSION = 'built in place'")
        open({str(log)!r}, "a").write(version + " ")
    """
    project.commit(
        {
            "codegen-diff.toml": 'setup = "python -I install.py"',
            "install.py": install,
            "requirements.txt": "1.0",
            "fixtures/f.py": FIXTURES.replace("PACKAGES", "['dependency', 'generated']"),
        }
    )
    project.write({"requirements.txt": "2.0"})

    first = project.run("compare")
    project.write({"README.md": "Nothing that setup reads."})
    second = project.run("compare")

    assert first.case("dependency")["diff"].splitlines()[1:] == ["-1.0", "+2.0"]
    assert first.case("generated")["status"] == "unchanged"
    assert second.report["cases"] == first.report["cases"]
    assert log.read_text() == "1.0 2.0 "
    assert not (project.root / "generated.py").exists()
    assert not Path(sysconfig.get_path("purelib"), "dependency.py").exists()


def test_a_failed_setup_shows_the_end_of_its_log(project):
    project.commit({"codegen-diff.toml": 'setup = "seq 1000; echo no such wheel >&2; exit 3"'})
    run = project.run("compare")
    assert run.status == 2
    assert "`setup` failed on base" in run.stderr
    assert "1000\nno such wheel" in run.stderr
    assert "\n500\n" not in run.stderr
