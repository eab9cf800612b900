"""Pull requests to a project of CuTe DSL kernels, compiled for a virtual card."""

import pytest

from projects import is_installed

pytestmark = pytest.mark.compiler

KERNELS = """
import cuda.bindings.driver as cuda
import cutlass
import torch
from cutlass import cute
from cutlass.cute.nvgpu import cpasync
from cutlass.cute.runtime import from_dlpack, make_ptr
<<|
# This comment moves every line.
>>

@cute.kernel
def <<fill_kernel|set_kernel>>(<<out|target>>: cute.Tensor, <<value|number>>: cutlass.Float32):
    <<out|target>>[cute.arch.thread_idx()[0]] = <<value|number>>

@cute.kernel
def reverse_kernel(x: cute.Tensor, out: cute.Tensor):
    thread = cute.arch.thread_idx()[0]
    staged = cutlass.utils.SmemAllocator().allocate_tensor(cutlass.Float32, cute.make_layout(128))
    staged[thread] = x[thread]
    cute.arch.barrier()
    out[thread] = staged[127 - thread]

@cute.jit
def fill_and_reverse(x: cute.Tensor, out):
    <<fill_kernel|set_kernel>>(x, 1.0).launch(grid=(1, 1, 1), block=(128, 1, 1))
    reverse_kernel(x, out).launch(grid=(1, 1, 1), block=(128, 1, 1))

class Scale:
    @cute.kernel
    def kernel(self, x: cute.Tensor, out: cute.Pointer, factor: cutlass.Float32):
        at = cute.arch.block_idx()[0] * 128 + cute.arch.thread_idx()[0]
        cute.make_tensor(out, x.layout)[at] = x[at] * factor

    @cute.jit
    def __call__(self, x: cute.Tensor, out: cute.Pointer, factor: cutlass.Float32, blocks: cutlass.Int32, stream):
        self.kernel(x, out, factor * 2).launch(grid=(blocks, 1, 1), block=(128, 1, 1), stream=stream)

def scale(x, factor=1.0, blocks=None):
    out = torch.empty_like(x)
    arguments = (
        from_dlpack(x).mark_layout_dynamic(),
        make_ptr(cutlass.Float32, out.data_ptr(), cute.AddressSpace.gmem),
        factor,
        blocks or cutlass.utils.HardwareInfo().get_device_multiprocessor_count(),
        cuda.CUstream(torch.cuda.current_stream().cuda_stream),
    )
    cute.compile(Scale(), *arguments)(*arguments)
    return out

@cute.kernel
def collect_kernel(x: cute.Tensor, out: cute.Tensor):
    thread = cute.arch.thread_idx()[0]
    <<out[thread] = x[thread]|cute.arch.atomic_add((out.iterator + thread).llvm_ptr, x[thread])>>

@cute.jit
def collect(x: cute.Tensor, out: cute.Tensor):
    collect_kernel(x, out).launch(grid=(1, 1, 1), block=(128, 1, 1))

@cute.kernel
def copy_kernel(x: cute.Tensor, out: cute.Tensor):
    thread = cute.arch.thread_idx()[0]
    out[None, thread].store(x[None, thread].load())

@cute.jit
def copy(x: cute.Tensor, out: cute.Tensor, shared: cutlass.Constexpr = None):
    vectors = cute.zipped_divide(x, (4,)), cute.zipped_divide(out, (4,))
    copy_kernel(*vectors).launch(grid=(1, 1, 1), block=(32, 1, 1), smem=shared)

@cute.kernel
def prefetch_kernel(atom: cute.CopyAtom):
    cpasync.prefetch_descriptor(atom)

@cute.jit
def prefetch(x: cute.Tensor):
    tile = cute.make_layout((32, 32), stride=(32, 1))
    atom, _ = cpasync.make_tiled_tma_atom(cpasync.CopyBulkTensorTileG2SOp(), x, tile, (32, 32))
    prefetch_kernel(atom).launch(grid=(2, 1, 1), block=(32, 1, 1), cluster=(2, 1, 1))

@cute.kernel
def faulty_kernel(x: cute.Tensor, out: cute.Tensor):
    thread = cute.arch.thread_idx()[0]
    out[thread] = <<x[thread]|x[thread, 1, 2]>>

@cute.jit
def faulty(x: cute.Tensor, out: cute.Tensor):
    faulty_kernel(x, out).launch(grid=(1, 1, 1), block=(128, 1, 1))
"""
HEADER = """
import torch
from cutlass.cute.runtime import from_dlpack
from codegen_diff import fixture
import kernels

cute = fixture(backends=["cute"], devices=["cuda"])

def pair(device):
    return torch.ones(128, device=device), torch.zeros(128, device=device)
"""
USUAL = """
@fixture(backends=["cute"], limits={"kernels": (2, 2), "shared_memory": (512, 512)})
def renamed():
    return kernels.fill_and_reverse, pair("cpu")

@cute
def relaunched(device):
    return kernels.scale, (torch.ones(132 * 128, device=device), <<1.0|0.25>>, <<None|66>>)

@cute
def atomic(device):
    return kernels.collect, pair(device)

@cute
def faulty(device):
    return kernels.faulty, pair(device)
"""
RARER = """
@cute
def swapped(device):
    return lambda x, out: kernels.fill_and_reverse(*map(from_dlpack, <<(x, out)|(out, x)>>)), pair(device)

@cute
def narrower(device):
    return kernels.copy, tuple(from_dlpack(each, assumed_align=<<16|4>>) for each in pair(device))

@cute
def crowded(device):
    return kernels.copy, (*pair(device), <<1024|100_000>>)

@cute
def too_large(device):
    return kernels.copy, (*pair(device), <<1024|300_000>>)

@cute
def on_the_host(device):
    return kernels.copy, (pair(device)[0], pair(<<device|"cpu">>)[1])

@cute
def read_back(device):
    return lambda x: kernels.scale(x, blocks=1).sum().item(), pair(device)[:1]

@cute
def with_tma(device):
    return kernels.prefetch, (from_dlpack(torch.ones(64, 64, device=device), assumed_align=16),)

@cute
def with_the_driver(device):
    return kernels.cuda.cuStreamCreate, (0,)

@fixture(backends=["inductor"], devices=["cuda"])
def beside_inductor(device):
    return lambda x: torch.compiler.disable(kernels.scale)(x.sin(), blocks=1), pair(device)[:1]

@fixture(backends=["triton"], devices=["cuda"])
def under_triton(device):
    return kernels.scale, pair(device)[:1]
"""


@pytest.fixture(scope="module", autouse=True)
def installed():
    if not is_installed("cutlass"):
        pytest.skip("CuTe DSL is not installed")


def compared(project, fixtures, *flags):
    project.commit_sides({"kernels.py": KERNELS, "fixtures/cases.py": HEADER + fixtures})
    return project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", *flags)


@pytest.fixture(scope="module")
def usual(module_project):
    return compared(module_project, USUAL, "--verify", "none")


@pytest.fixture(scope="module")
def rarer(module_project):
    return compared(module_project, RARER, "--verify", "all")


def place(project, text):
    lines = (project.root / "kernels.py").read_text().splitlines()
    (line,) = [number for number, each in enumerate(lines, 1) if text in each]
    return "kernels.py", line


def findings(case):
    return {finding["kind"]: finding for finding in case["findings"]}


def test_a_rename_and_a_moved_line_are_no_change_and_each_kernel_has_its_own_resources(usual):
    case = usual.case("renamed")
    assert case["status"] == "unchanged"
    assert [check["head"] for check in case["checks"]] == ["pass"] * len(case["checks"]) != []
    assert case["head"]["metrics"]["occupancy"] == 100


def test_a_launch_has_the_grid_and_the_scalars_that_the_hosts_code_works_out(usual):
    text = findings(usual.case("relaunched"))["launch-config"]["text"]
    assert "`grid` from `(132, 1, 1)` to `(66, 1, 1)`" in text
    assert "`argument 2` from `2.0` to `0.5`" in text


def test_a_finding_from_the_machine_code_has_the_kernels_line(usual, module_project):
    finding = findings(usual.case("atomic"))["atomics"]
    assert "adds to memory atomically" in finding["text"]
    assert (finding["file"], finding["line"]) == place(module_project, "atomic_add")


def test_a_compile_error_leads_with_its_line_and_cause(usual, module_project):
    case = usual.case("faulty")
    first = case["head"]["error"].splitlines()[0]
    assert case["status"] == "broken"
    assert first.startswith("{}:{}: faulty_kernel does not compile: ".format(*place(module_project, "1, 2]")))
    assert "\x1b" not in case["head"]["error"]


@pytest.mark.slow
def test_arguments_that_change_places_are_a_change_that_is_only_built(rarer):
    case = rarer.case("swapped")
    assert (case["status"], case["head"]["verified"]) == ("changed", "built")


@pytest.mark.slow
def test_narrower_accesses_and_a_lower_occupancy_are_found(rarer):
    assert "128 bits became 32 bits" in findings(rarer.case("narrower"))["vectorization"]["text"]
    assert {"occupancy", "shared-memory"} <= findings(rarer.case("crowded")).keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("too_large", "it needs 300,000 bytes of shared memory, and the card allows 232,448"),
        ("on_the_host", "its argument 1 is a tensor on the CPU"),
    ],
)
def test_what_a_card_would_refuse_is_broken(rarer, module_project, name, reason):
    case, (file, line) = rarer.case(name), place(module_project, "smem=shared")
    assert case["status"] == "broken"
    assert case["head"]["error"].startswith(f"{file}:{line}: the card would refuse to launch copy_kernel: {reason}")


@pytest.mark.slow
def test_reading_what_a_kernel_wrote_makes_the_case_approximate(rarer):
    assert "the CuTe DSL kernel Scale.kernel" in rarer.case("read_back")["head"]["approximate"]


@pytest.mark.slow
def test_a_tma_descriptor_is_the_same_in_every_process(rarer):
    assert rarer.statuses["with_tma"] == "unchanged"


@pytest.mark.slow
def test_what_needs_the_real_driver_is_skipped(rarer):
    assert "it needs a real GPU" in rarer.case("with_the_driver")["head"]["skipped"]


@pytest.mark.slow
def test_a_launch_under_another_backend_is_noted(rarer):
    case = rarer.case("beside_inductor")
    assert (case["status"], case["head"]["verified"]) == ("unchanged", "built")
    assert "CuTe DSL" in " ".join(case["notes"])
    assert "CuTe DSL" in rarer.case("under_triton")["head"]["error"]
