"""A real change whose lines are run, traced, compiled, or reached by nothing. Those end in `# unreached`."""

import re

import pytest

from projects import is_installed

pytestmark = pytest.mark.compiler

LIBRARY = '''
import importlib.util
import torch
import triton
import triton.language as tl

try:
    import no_such_kernels
except ImportError:
    no_such_kernels = None
try:
    import half_installed
except ImportError:
    half_installed = None
HAS_FLASH = importlib.util.find_spec("no_such_flash") is not None
HAS_WAVE = importlib.util.find_spec("wave") is not None

class Block(torch.nn.Module):
    def forward(self, x):
        """Dynamo traces this, and Python never runs it."""
        y = torch.add(
            x,
            1,
        )
        if torch.distributed.is_initialized():
            torch.distributed.all_reduce(  # unreached
                y,  # unreached
            )  # unreached
        return after_a_break(y)

def after_a_break(x):
    x = x.sin()
    torch._dynamo.graph_break()
    return eager(x)

@torch.compiler.disable
def eager(x):
    if x.ndim > 1:
        x = x.sum(0)  # unreached
    return x

@torch.jit.script
def scripted(x):
    return x + 1

@triton.jit
def scale(pointer, WIDE: tl.constexpr):
    x = tl.load(pointer)
    if WIDE:
        x = x.to(tl.float64)  # unreached
    else:
        x = x * 2
    tl.store(pointer, x)

@triton.jit
def for_another_card(pointer):
    tl.store(pointer, 0)  # unreached

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        gradient = gradient.clone()
        if torch.cuda.get_device_capability() >= (10, 0):
            for_another_card[(1,)](gradient)  # unreached
        scale[(1,)](gradient, WIDE=False)
        return gradient
'''.lstrip()
FIXTURES = """
import unittest
import torch
from codegen_diff import fixture

try:
    from lib import ops
except ImportError:  # A failure on base would never be cached.
    raise unittest.SkipTest("no library")

@fixture(devices=["cuda"])
def block():
    return ops.Block(), (torch.ones(8, device="cuda"),)

@fixture(backends=["triton"], devices=["cuda"], train=True)
def kernel():
    return ops.Scale.apply, (torch.ones(8, device="cuda", requires_grad=True),)
"""
FLAGS = ("--gpu", "h100", "--verify", "none")


def unreached(report):
    blocks = report["changed_lines"]
    return {(block["file"], line) for block in blocks for line in block["lines"] if line not in block["reached"]}


def numbered(pattern, text=LIBRARY):
    return [number for number, line in enumerate(text.split("\n"), 1) if re.search(pattern, line)]


@pytest.fixture(scope="module")
def run(module_project, tmp_path_factory):
    packages = tmp_path_factory.mktemp("packages")
    (packages / "half_installed.py").write_text("import no_such_extension\n")
    module_project.commit({"README.md": "Words"})
    files = {"lib/ops.py": LIBRARY, "lib/unused.py": "SIZE = 1\n", "scripts/train.py": "print()\n"}
    module_project.commit(files | {"fixtures/ops.py": f"import sys; sys.path.append({str(packages)!r}){FIXTURES}"})
    return module_project.run("compare", "HEAD~", "HEAD", *FLAGS, "--fail-on", "unreached")


def test_exactly_the_lines_that_nothing_ran_or_traced_are_unreached(run):
    assert run.statuses == {"block": "added", "kernel": "added"}
    assert unreached(run.report) == {("lib/unused.py", 1), *(("lib/ops.py", n) for n in numbered("# unreached"))}


def test_each_run_of_lines_is_listed_once_with_its_qualified_name(run):
    names = ["Block.forward", "eager", "scale", "for_another_card", "Scale.backward"]
    firsts = numbered(r"(all_reduce|sum|float64|, 0\)|card\[).*# unreached")
    listed = [{"file": "lib/ops.py", "line": line, "name": name} for line, name in zip(firsts, names, strict=True)]
    assert run.report["unreached"] == [*listed, {"file": "lib/unused.py", "line": 1, "name": "<module>"}]


def test_the_condition_blocks_and_every_renderer_says_why(run):
    assert (run.status, run.report["failed_on"]) == (1, ["unreached"])
    for text in (run.stdout, (run.out / "comment.md").read_text(), (run.out / "report.html").read_text()):
        assert "No case reached 8 of" in text
        assert "no_such_kernels" in text


def test_only_the_projects_own_failed_imports_are_named(run):
    modules = ["no_such_kernels", "half_installed", "no_such_flash"]
    expected = [{"file": "lib/ops.py", "line": numbered(name)[0], "module": name} for name in modules]
    assert run.report["failed_imports"] == expected


def test_a_warm_run_and_merged_parts_say_the_same(run, module_project):
    flags = ("HEAD~", "HEAD", *FLAGS)
    parts = [module_project.run("compare", *flags, "--backend", backend) for backend in ("inductor", "triton")]
    whole = module_project.run("merge", *(part.out for part in parts))
    assert all(unreached(part.report) > unreached(run.report) for part in parts)
    for field in ("unreached", "changed_lines", "failed_imports"):
        assert whole.report[field] == run.report[field]
    assert (whole.status, whole.report["fail_on"]) == (0, ["broken", "checks"])


TWO_FILES = {
    "fixtures/text.py": """
        from codegen_diff import fixture
        import first, second

        @fixture(backends=["custom"])
        def text():
            return (lambda: {"text": first.word(False) + second.word(False)}), ()
    """,
    "codegen-diff.toml": 'gpu = "none"',
}
WORD = "def word(loud):\n    if loud:\n        return {0!r}.upper()\n    return {0!r}[:1]\n"


@pytest.mark.slow
def test_a_capture_from_another_diff_or_from_base_gives_what_a_cold_run_gives(project):
    project.commit(TWO_FILES | dict.fromkeys(["first.py", "second.py"], WORD.format("aa")))
    project.commit({"first.py": WORD.format("ab")})
    project.commit({"second.py": WORD.format("ab")})
    for base, head, files in (
        ("HEAD~", "HEAD", ["second.py"]),
        ("HEAD~2", "HEAD", ["first.py", "second.py"]),
        ("HEAD~2", "HEAD~", ["first.py"]),
    ):
        run = project.run("compare", base, head)
        assert run.report["unreached"] == [{"file": file, "line": 3, "name": "word"} for file in files]
        assert f"no change in 1 case; {len(files)} of {2 * len(files)} changed lines reached" in run.stdout
    assert project.run("compare", base, head, "--no-cache").report["changed_lines"] == run.report["changed_lines"]


@pytest.mark.slow
def test_the_copy_that_setup_installs_stands_for_its_source(project):
    settings = """gpu = "none"\nsetup = 'cp src/*.py "$(python -c "import site; print(site.getsitepackages()[0])")"'"""
    sources = {"src/first.py": WORD.format("a<<a|b>>"), "src/second.py": WORD.format("aa")}
    project.commit_sides(TWO_FILES | sources | {"codegen-diff.toml": settings})
    assert unreached(project.run("compare", "HEAD~", "HEAD").report) == {("src/first.py", 3)}


@pytest.mark.slow
def test_a_test_reaches_lines_only_if_it_compiles_something(project):
    library = "def compiled(x):\n    return x + <<1|2>>\n\ndef eager(x):\n    return x + <<1|2>>\n"
    tests = """
        import torch, lib

        def test_compiled():
            assert torch.compile(lib.compiled)(torch.ones(4)).sum() > 4

        def test_eager():
            assert lib.eager(1) > 1
    """
    project.commit_sides({"lib.py": library, "tests/test_lib.py": tests})
    run = project.run("compare", "HEAD~", "HEAD", "--pytest", "tests", "--gpu", "none")
    assert run.report["unreached"] == [{"file": "lib.py", "line": 5, "name": "eager"}]


HELION = """
import helion
import helion.language as hl
import torch

@helion.kernel
def double(x):
    out = torch.empty_like(x)
    for tile in hl.tile(out.size(0)):
        factor = 2
        out[tile] = x[tile] * factor
    return out

@helion.kernel
def unused(x):
    return x  # unreached
""".lstrip()


@pytest.mark.slow
@pytest.mark.skipif(not is_installed("helion"), reason="Helion is not installed")
def test_the_lines_that_helion_reads_are_reached(project):
    fixtures = """
        import torch, kernels
        from codegen_diff import fixture

        @fixture(backends=["triton"], devices=["cuda"])
        def double():
            return kernels.double, (torch.ones(64, device="cuda"),)
    """
    project.commit()
    project.commit({"kernels.py": HELION, "fixtures/cases.py": fixtures})
    run = project.run("compare", "HEAD~", "HEAD", *FLAGS)
    assert unreached(run.report) == {("kernels.py", line) for line in numbered("# unreached", HELION)}
