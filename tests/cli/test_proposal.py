"""`init` finds a project's package, build outputs and GPU tests."""

import pytest

from codegen_diff import settings
from codegen_diff.records.captures import Failed, Skipped
from codegen_diff.sides import layout
from codegen_diff.sides.git import Repository
from codegen_diff.suite.search import FoundTests

KERNELS = """
import torch, triton
import triton.language as tl
from acme._version import VERSION

@triton.jit
def fill_kernel(out):
    tl.store(out + tl.arange(0, 32), 7.0)

def fill():
    fill_kernel[(1,)](out := torch.empty(32, device="cuda"))
    return out

def shift(x):
    return x + 1
"""
FILES = {
    ".gitignore": "_version.py\n*.so\n*.table\n",
    "python/acme/__init__.py": KERNELS,
    "python/acme/_version.py": "VERSION = 1",
    "python/acme/_C.cpython-311-x86_64-linux-gnu.so": "",
    "generated/sizes.table": "32",
    "generated/unread.table": "",
    "examples/demo/__init__.py": "",
    "tests/gpu/test_fill.py": """
        import pathlib, pytest, torch, acme

        def test_plain(): ...

        @pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
        def test_fill():
            size = int(pathlib.Path("generated/sizes.table").read_text())
            assert acme.fill().tolist() == [7.0] * size
    """,
    "tests/gpu/test_shift.py": """
        import torch, acme

        def test_shift():
            torch.compile(acme.shift)(torch.ones(4, device="cuda"))
    """,
    "tests/gpu/test_optional.py": "import no_such_package",
    **{f"tests/unit/test_{name}.py": "# torch.compile(f)\ndef test_it(): ..." for name in "abc"},
}


@pytest.mark.compiler
def test_init_ends_in_a_first_run_that_compares_the_tests(project):
    project.commit(FILES)
    said = project.run("init").stdout
    chosen = settings.load(project.root, "head")
    assert chosen.pythonpath == (".", "python")
    assert chosen.pytest == "tests/gpu --ignore=tests/gpu/test_optional.py"
    assert chosen.build_outputs == ("generated/sizes.table", "python/acme/_C.*.so", "python/acme/_version.py")
    assert "In 2 of 6 test files, a test compiled or launched something. Those files hold 3 tests." in said
    assert "Left out `tests/gpu/test_optional.py`, not importable: ModuleNotFoundError" in said

    # Base has no settings yet, as in the pull request that adds them.
    project.write({"python/acme/__init__.py": KERNELS.replace("x + 1", "x - 1")})
    run = project.run("compare", "-k", "test_")
    assert run.statuses == {"test_fill": "unchanged", "test_shift": "changed"}


@pytest.mark.compiler
def test_existing_settings_are_kept_and_the_missing_lines_are_printed(project):
    project.commit({**FILES, settings.FILE: "timeout = 99", "tests/conftest.py": "import no_such_plugin"})
    said = project.run("init").stdout
    assert (project.root / settings.FILE).read_text() == "timeout = 99"
    assert 'Add to them:\n  pythonpath = [".", "python"]\n' in said
    assert "No test was run. pytest could not start: ModuleNotFoundError: No module named 'no_such_plugin'" in said


def test_only_the_projects_own_top_level_packages_are_found(project):
    folders = ["src/acme", "src/acme/ops", "vendor/old/acme", "test", "docs/helpers", "plugins/extra", "not-a-name"]
    project.commit({f"{folder}/__init__.py": "" for folder in folders})
    assert list(map(str, layout.packages(Repository.find(project.root)))) == ["plugins/extra", "src/acme"]


@pytest.mark.parametrize(
    ("compiling", "others", "arguments"),
    [
        (["t/a.py"], ["t/b.py"], ["t", "--ignore=t/bad.py"]),
        (["t/a.py"], ["t/b.py", "t/c.py"], ["t/a.py"]),
        (["t/x/a.py", "test_top.py"], ["t/b.py", "t/y/c.py"], ["t/x", "test_top.py"]),
    ],
)
def test_a_folder_is_named_if_half_its_files_compile(compiling, others, arguments):
    unopened = {"t/bad.py": Failed("no"), "t/skips.py": Skipped("not here")}
    assert FoundTests(dict.fromkeys(compiling, 1), others, unopened).arguments() == arguments
