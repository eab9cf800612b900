"""Each side gets its own files and variables. Where it cannot, the report says so."""

import json
import subprocess
import sys

import pytest

from projects import PYTHON, environment

pytestmark = pytest.mark.compiler

FIXTURES = """
import ctypes, importlib.metadata, os, subprocess, sys
from pathlib import Path
from codegen_diff import fixture
from . import WORD

def native(path):
    libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.read(libc.open(path.encode(), 0), buffer, 63)
    return buffer.value

def optional():
    try:
        return __import__("_speedups").N
    except ImportError:
        return 0

SOURCES = {
    "package_init": lambda: WORD,
    "git": lambda: subprocess.check_output(["git", "log", "-1", "--format=%s"], text=True),
    "variable": lambda: Path(os.environ["MYLIB_CONF"], "by_variable").read_text(),
    "link": lambda: Path("link").read_text(),
    "absolute": lambda: Path("CHECKOUT/conf/absolute").read_text() + Path("CHECKOUT/conf/constant").read_text(),
    "absolute_natively": lambda: native("CHECKOUT/conf/native.bin"),
    "absolute_size": lambda: os.path.getsize("CHECKOUT/conf/sized"),
    "child": lambda: subprocess.check_output(["cat", f"{sys.prefix}/share/piped.csv"]),
    "generated": lambda: __import__("generated").N,
    "ignored": optional,
    "share": lambda: Path(sys.prefix, "share/table.csv").read_text(),
    "installed_build": lambda: __import__("mylib_ext").N,
    "plugins": lambda: len(importlib.metadata.entry_points(group="absent")),
}

@fixture(backends=["custom"], params={"how": list(SOURCES)})
def source(how):
    return (lambda: {"value.txt": str(SOURCES[how]())}), ()
"""
CFFI = """
from codegen_diff import fixture

@fixture(backends=["custom"], params={"module": ["cryptography.fernet", "nacl.secret"]})
def cffi(module):
    __import__(module)
    return (lambda: {"value.txt": module}), ()
"""
TUNED = """
import lib, torch
from codegen_diff import fixture

@fixture
def tuned():
    return lib.double, (torch.randn(1 << 20),)
"""
LIBRARY = """
import os
<<|os.environ["TORCHINDUCTOR_SIZE_ASSERTS"] = "0"; os.environ.setdefault("OMP_NUM_THREADS", "1")>>
import torch
def double(x): return x * 2
"""
CHANGED = ["conf/by_variable", "conf/by_link", "conf/absolute", "conf/native.bin", "data/table.csv", "ops.yaml"]


@pytest.fixture(scope="module")
def runs(module_project):
    """A cold run and a warm one, of a working tree that holds its own environment and build outputs."""
    project, root = module_project, module_project.root
    (root / "link").symlink_to(root / "conf/by_link")
    project.commit_sides(
        {
            ".gitignore": ".venv\ngenerated.py\n_speedups.py\n*.egg-info",
            "codegen-diff.toml": 'build-outputs = ["generated.py"]',
            "fixtures/__init__.py": "WORD = '<<old|new>>'",
            "fixtures/sources.py": FIXTURES.replace("CHECKOUT", str(root)),
            "fixtures/with_cffi.py": CFFI,
            "fixtures/tuned.py": TUNED,
            "lib.py": LIBRARY,
            "conf/constant": "same",
            "conf/sized": "<<short|longer>>",
            "data/piped.csv": "<<old|new>>",
            **{name: f"{name} <<old|new>>" for name in (*CHANGED, "csrc/ext.cpp", "README.md")},
        }
    )
    project.git("commit", "-q", "--amend", "-m", "Head")
    project.write({"generated.py": "N = 1", "_speedups.py": "N = 1", "mylib.egg-info/PKG-INFO": "Name: mylib"})
    python, packages = environment(root / ".venv")
    installed = {
        root / ".venv/share/table.csv": "data/table.csv new",
        root / ".venv/share/piped.csv": "new",
        packages / "mylib_ext.py": "N = 1",
        packages / "ext-1.dist-info/METADATA": "Name: ext\nVersion: 1",
        packages / "ext-1.dist-info/RECORD": "mylib_ext.py,,\next-1.dist-info/METADATA,,",
        packages / "ext-1.dist-info/direct_url.json": json.dumps({"url": root.as_uri(), "dir_info": {}}),
    }
    project.write(installed)
    env = {"MYLIB_CONF": str(root / "conf"), "TORCHINDUCTOR_MAX_AUTOTUNE": "1", "TORCH_LOGS": "graph_breaks"}
    arguments = ["compare", "HEAD~", "--python", python, "--verify", "none"]
    return project.run(*arguments, env=env), project.run(*arguments, "-k", "not how=git", env=env)


@pytest.mark.parametrize(
    ("how", "old", "new"),
    [
        ("package_init", "old", "new"),
        ("git", "Change", "Head"),
        ("variable", "conf/by_variable old", "conf/by_variable new"),
        ("link", "conf/by_link old", "conf/by_link new"),
    ],
)
def test_each_side_gets_its_own(runs, how, old, new):
    assert runs[0].case(f"how={how}]")["diff"].splitlines()[1:] == [f"-{old}", f"+{new}"]


def test_variables_that_the_project_sets_reach_the_compiler(runs):
    case = runs[0].case("tuned")
    base, head = ((runs[0].out / case[side]["sources"][0]).read_text() for side in ("base", "head"))
    for sign in ("assert_size_stride(arg", "omp parallel"):
        assert (sign in base, sign in head) == (True, False)
    assert runs[1].case("tuned") == case


@pytest.mark.parametrize("module", ["cryptography.fernet", "nacl.secret"])
def test_a_fixture_may_import_a_cffi_module(runs, module):
    if sys.executable != PYTHON and subprocess.run([PYTHON, "-c", f"import {module}"], capture_output=True).returncode:
        pytest.skip(f"{module} is not installed")
    assert runs[0].case(module)["status"] == "unchanged"


@pytest.mark.parametrize("warm", [False, True])
def test_what_the_sides_had_to_share_is_said(runs, warm):
    report = runs[warm].report
    assert [warning.partition(". ")[0] for warning in report["warnings"]] == [
        "The cases read a copy of `data/piped.csv`, `data/table.csv` from outside the repository, "
        "so its change was not tested",
        "On base, the cases read `conf/absolute`, `conf/native.bin`, `conf/sized` from the working tree, "
        "which has another version",
        "Native sources changed (`csrc/ext.cpp`), but both sides ran the working tree's build outputs.",
        "The cases read `generated.py`, `mylib_ext.py` from the working tree's build outputs",
        "Only head read `_speedups.py`, which git ignores, so base ran without",
        "The environment sets `TORCHINDUCTOR_MAX_AUTOTUNE`, which no case sees, so that no result depends on a shell",
    ]
    assert report["untested"] == report["warnings"][:3]
    assert "If the build uses `conf/by_link`, `conf/by_variable`, `ops.yaml`, that" in report["warnings"][3]


@pytest.mark.slow
def test_variables_count_wherever_the_project_sets_them(project):
    fixtures = """
        import os
        from codegen_diff import fixture

        @fixture(backends=["custom"], params={"value": ["3", "4", "5", "no number"]})
        def in_the_body(value):
            os.environ["TORCHINDUCTOR_AUTOTUNE_NUM_CHOICES_DISPLAYED"] = value
            from torch._inductor import config
            return (lambda: {"value.txt": str(config.autotune_num_choices_displayed)}), ()

        @fixture(backends=["custom"])
        def threads():
            os.environ.update(OMP_NUM_THREADS="2", MKL_NUM_THREADS="<<2|1>>")
            import torch
            return (lambda: {"value.txt": str(torch.get_num_threads())}), ()

        @fixture(backends=["custom"])
        def without_a_prefix():
            os.environ.setdefault("UNSAFE_SKIP_FSDP_MODULE_GUARDS", "<<0|1>>")
            from torch._dynamo import config
            return (lambda: {"value.txt": str(config._unsafe_skip_fsdp_module_guards)}), ()
    """
    test = "import torch\ndef test_product(): torch.compile(torch.mm)(torch.ones(4, 4), torch.ones(4, 4))"
    conftest = "import os\n<<|os.environ['TORCHINDUCTOR_SIZE_ASSERTS'] = '0'>>"
    project.commit_sides({"fixtures/f.py": fixtures, "tests/test_it.py": test, "tests/conftest.py": conftest})

    run = project.run("compare", "HEAD~", "HEAD", "--pytest", "tests", "--jobs", "1")

    for value in "345":
        assert (run.out / run.case(f"value={value}")["head"]["sources"][0]).read_text().strip() == value
    assert "'no number'" in run.case("no number")["head"]["error"]
    assert run.case("without_a_prefix")["diff"].splitlines()[1:] == ["-False", "+True"]
    assert run.case("threads")["diff"].splitlines()[1:] == ["-2", "+1"]
    assert "assert_size_stride" in run.case("test_product")["diff"]
