"""Pull requests to kernels in Gluon and Helion, and to kernels with tensor descriptors, on a virtual card."""

import pytest

from projects import Project, is_installed

pytestmark = [pytest.mark.compiler, pytest.mark.slow]

HELION = """
import helion
import helion.language as hl
import torch
<<|
# This comment moves every line.
>>

@helion.kernel
def <<subtract|minus>>(<<x, y|b, a>>):
    out = torch.empty_like(<<x|b>>)
    for <<tile|part>> in hl.tile(out.size(0)):
        out[<<tile|part>>] = <<x[tile] - y[tile]|b[part] - a[part]>>
    return out

@helion.kernel(configs=[helion.Config(block_sizes=[128]), helion.Config(block_sizes=[64])])
def collect(x, out):
    for tile in hl.tile(x.size(0)):
        doubled = x[tile] * 2
        <<out[tile] = doubled|hl.atomic_add(out, [tile], doubled)>>
    return out

@helion.kernel
def faulty(x, out):
    for tile in hl.tile(x.size(0)):
        out[tile] = <<x[tile]|x[tile, tile]>>
    return out
"""
HELION_CASES = """
import torch
from codegen_diff import fixture
import kernels

@fixture(backends=["triton"], devices=["cuda"], params={"name": ["renamed", "collect", "faulty"]})
def case(name, device):
    function = getattr(kernels, "<<subtract|minus>>" if name == "renamed" else name)
    return function, (torch.randn(512, device=device), torch.zeros(512, device=device))
"""
OTHERS = """
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
<<|
# This comment moves every line.
>>

@gluon.jit
def <<copy|duplicate>>(<<x|source>>, out):
    <<at|offsets>> = gl.arange(0, 512, layout=gl.BlockedLayout([4], [32], [4], [0]))
    gl.store(out + <<at|offsets>>, gl.load(<<x|source>> + <<at|offsets>>))

@gluon.jit
def narrowed(x, out):
    at = gl.arange(0, 512, layout=gl.BlockedLayout([<<4|1>>], [32], [4], [0]))
    gl.store(out + at, gl.load(x + at))

@triton.jit
def <<double|twice>>(<<x|source>>, out):
    out.store([0, 0], <<x|source>>.load([0, 0]) * 2)

@triton.jit
def product(x, out):
    source = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [64, 64])
    tile = source.load([0, 0])
    squared = tl.dot(tile, tile<<|, input_precision="ieee">>)
    tl.make_tensor_descriptor(out, [64, 64], [64, 1], [64, 64]).store([0, 0], squared)
"""
OTHER_CASES = """
import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor
from codegen_diff import fixture
import kernels

on_card = fixture(backends=["triton"], devices=["cuda"])
triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))

def launching(kernel, device, given=lambda tensor: tensor):
    def run(x):
        out = torch.zeros_like(x)
        kernel[(1,)](given(x), given(out))
        return out

    return run, (torch.randn(64, 64, device=device),)

@on_card
def gluon_renamed(device):
    return launching(kernels.<<copy|duplicate>>, device)

@on_card
def gluon_edited(device):
    return launching(kernels.narrowed, device)

@on_card
def descriptor_renamed(device):
    return launching(kernels.<<double|twice>>, device, lambda tensor: TensorDescriptor.from_tensor(tensor, [64, 64]))

@on_card
def descriptor_resized(device):
    sized = lambda tensor: TensorDescriptor(tensor, [<<64|32>>, 64], [64, 1], [64, 64])
    return launching(kernels.<<double|twice>>, device, sized)

@on_card
def descriptor_edited(device):
    return launching(kernels.product, device)
"""


def compared(folder, cache, kernels, cases):
    project = Project(folder / "project", cache)
    project.commit_sides({"kernels.py": kernels, "fixtures/cases.py": cases})
    return project.run("compare", "HEAD~", "HEAD", "--gpu", "h100")


@pytest.fixture(scope="module")
def helion(tmp_path_factory, cache_dir):
    if not is_installed("helion"):
        pytest.skip("helion is not installed")
    return compared(tmp_path_factory.mktemp("helion"), cache_dir, HELION, HELION_CASES)


@pytest.fixture(scope="module")
def others(tmp_path_factory, cache_dir):
    return compared(tmp_path_factory.mktemp("others"), cache_dir, OTHERS, OTHER_CASES)


def place(run, text):
    lines = (run.out.with_name("project") / "kernels.py").read_text().splitlines()
    (line,) = [number for number, each in enumerate(lines, 1) if text in each]
    return "kernels.py", line


def finding(case, kind):
    (found,) = [each for each in case["findings"] if each["kind"] == kind]
    return found


def test_a_renamed_helion_kernel_with_no_config_is_unchanged(helion):
    assert helion.case("renamed")["status"] == "unchanged"


def test_an_edit_to_a_helion_kernel_is_found_at_the_users_line(helion):
    case = helion.case("collect")
    atomics = finding(case, "atomics")
    assert (case["status"], case["head"]["verified"]) == ("changed", "ran")
    assert (atomics["file"], atomics["line"]) == place(helion, "atomic_add")
    assert "Only the first of the 2 configs of `collect` is compiled." in " ".join(case["notes"])
    assert "<tmp>" not in (helion.out / "report.json").read_text()


def test_helions_error_leads_with_the_users_line(helion):
    lead = "{}:{}: faulty does not compile: ".format(*place(helion, "tile, tile"))
    assert helion.case("faulty")["head"]["error"].startswith(lead)


def test_a_rename_is_no_change_in_gluon_or_with_descriptors(others):
    assert [others.statuses[name] for name in ("gluon_renamed", "descriptor_renamed")] == ["unchanged"] * 2


def test_a_gluon_layout_narrows_the_accesses(others):
    case = others.case("gluon_edited")
    narrower = finding(case, "vectorization")
    assert (case["status"], case["head"]["verified"]) == ("changed", "built")
    assert "128 bits became 32 bits" in narrower["text"]
    assert (narrower["file"], narrower["line"]) == place(others, "BlockedLayout([1]")


def test_a_descriptors_shape_is_part_of_the_launch(others):
    assert others.statuses["descriptor_resized"] == "changed"


def test_a_kernel_with_descriptors_is_interpreted_and_has_findings(others):
    case = others.case("descriptor_edited")
    lost = finding(case, "tensor-cores")
    assert (case["status"], case["head"]["verified"]) == ("changed", "ran")
    assert (lost["file"], lost["line"]) == place(others, "ieee")
