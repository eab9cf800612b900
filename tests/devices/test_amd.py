"""Hand-written kernels on the virtual MI300X, with the real compiler."""

import re

import pytest

from codegen_diff import devices
from codegen_diff.devices.amd.dialect import AMDGCN
from codegen_diff.devices.amd.toolchain import occupancy
from codegen_diff.devices.assembly import Emitted

KERNELS = """
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from codegen_diff import fixture
<<|


>>

@triton.jit
def <<squash|offset>>(x, y, n, BLOCK: tl.constexpr):
    <<at|index>> = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    <<|# A comment moves the lines below.>>
    values = libdevice.tanh(tl.load(x + <<at|index>>, mask=<<at|index>> < n))
    tl.store(y + <<at|index>>, values, mask=<<at|index>> < n)


@triton.jit
def copy(x, y, STEP: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at * STEP))


@triton.jit
def total(x, y, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    <<tl.store|tl.atomic_add>>(y + at, libdevice.expm1(tl.load(x + at)))


@triton.jit
def normalise(x, BLOCK: tl.constexpr):
    values = tl.load(x + tl.arange(0, BLOCK))
    tl.store(x + tl.arange(0, BLOCK), values * tl.sum(values))


@triton.jit
def product(a, b, c, N: tl.constexpr, K: tl.constexpr, TYPE: tl.constexpr):
    rows, inner = tl.arange(0, N), tl.arange(0, K)
    left = tl.load(a + rows[:, None] * K + inner[None, :]).to(TYPE)
    right = tl.load(b + inner[:, None] * N + rows[None, :]).to(TYPE)
    tl.store(c + rows[:, None] * N + rows[None, :], tl.dot(left, right, input_precision="ieee"))


def copying(step=1, grid=(1,), block=1024, device="cuda", **options):
    x, y = torch.ones(2 * block, device=device), torch.zeros(block, device=device)
    return lambda x, y: copy[grid](x, y, step, block, **options), (x, y)


def multiplying(n, k, dtype, **options):
    def run(a, b):
        c = torch.empty(n, n, device="cuda")
        product[(1,)](a, b, c, n, k, dtype, **options)
        return c

    return run, (torch.ones(n, k, device="cuda").half(), torch.ones(k, n, device="cuda").half())


on_card = fixture(backends=["triton"], devices=["cuda"])


@on_card
def renamed():
    card, driver = torch.cuda.get_device_properties(), triton.runtime.driver.active
    assert torch.version.hip and not torch.version.cuda
    assert (card.name, card.warp_size, card.multi_processor_count) == ("AMD Instinct MI300X", 64, 304)
    assert card.gcnArchName.startswith("gfx942:") and torch.cuda.get_device_capability() == (9, 4)
    assert driver.get_current_target().backend == "hip"
    assert driver.utils.get_device_properties(0)["max_shared_mem"] == card.shared_memory_per_block == 65536

    def run(x):
        <<squash|offset>>[(4,)](x, x, 1000, 256)
        return x

    return run, (torch.ones(1000, device="cuda"),)


@fixture(backends=["triton"])
def strided():
    return copying(step=<<1|2>>, device="cpu")


@on_card
def atomic():
    def run(x):
        y = torch.full_like(x, 2)
        total[(1,)](x, y, 256)
        return y

    return run, (torch.ones(256, device="cuda"),)


@on_card
def widened():
    return multiplying(32, 32, <<tl.float16|tl.float32>>)


@on_card
def squeezed():
    return lambda x: normalise[(1,)](x, 4096, num_warps=1, waves_per_eu=<<4|8>>), (torch.ones(4096, device="cuda"),)


@on_card
def many_warps():
    return copying(num_warps=<<4|32>>)


@on_card
def long_grid():
    return copying(grid=(<<1|2**24>>,))


@on_card
def large_tiles():
    return multiplying(32, <<32|2048>>, tl.float16, num_warps=<<4|16>>)


@on_card
def falls_back():
    def run(x):
        try:
            return torch.compile(torch.sin)(x)
        except Exception:
            return x.sin()

    return run, (torch.ones(8, device="cuda"),)


@fixture(devices=["cuda"])
def generated():
    return torch.sin, (torch.ones(8, device="cuda"),)
"""


@pytest.fixture(scope="module")
def run(module_project):
    module_project.commit_sides({"fixtures/kernels.py": KERNELS})
    return module_project.run("compare", "HEAD~1", "HEAD", "--gpu", "mi300x")


def finding(run, fixture, kind):
    (found,) = [each for each in run.case(fixture)["findings"] if each["kind"] == kind]
    return found["text"]


def assembly(run, fixture, side):
    (path,) = [name for name in run.case(fixture)[side]["sources"] if name.endswith(".amdgcn")]
    return (run.out / path).read_text()


@pytest.mark.compiler
@pytest.mark.long
class TestCompared:
    def test_a_rename_and_moved_lines_are_unchanged(self, run):
        """The fixture also asserts that torch and Triton answer as on a real MI300X."""
        assert run.statuses["renamed"] == "unchanged"
        assert "\noffset:" in assembly(run, "renamed", "head")

    def test_the_diff_has_a_section_of_amdgcn(self, run):
        case = run.case("atomic")
        assert [section["head"] for section in case["sections"]] == ["kernel total ttgir", "kernel total amdgcn"]
        assert re.search(r"(?m)^\+(buffer|global)_atomic_add_f32 ", case["diff"])

    @pytest.mark.parametrize(
        ("fixture", "kind", "text"),
        [
            ("strided", "vectorization", "128 bits became 32 bits for `x`"),
            ("atomic", "atomics", "now adds to memory atomically"),
            ("widened", "tensor-cores", "float16 became float32"),
            ("squeezed", "spills", "0 became"),
        ],
    )
    def test_findings_come_from_the_machine_code(self, run, fixture, kind, text):
        assert text in finding(run, fixture, kind)

    @pytest.mark.parametrize("side", ["base", "head"])
    def test_resources_are_those_that_the_assembly_states(self, run, side):
        stated = dict(re.findall(r"(?m)^; (\w+): (\d+)$", assembly(run, "squeezed", side)))
        metrics = run.case("squeezed")[side]["metrics"]
        assert metrics["registers"] == int(stated["TotalNumVgprs"])
        assert metrics["spills"] == int(stated["ScratchSize"]) // 4
        assert metrics["occupancy"] == {"base": 50, "head": 100}[side]

    @pytest.mark.parametrize(
        ("fixture", "reason"),
        [
            ("many_warps", r"2,048\D*threads.* allows 1,024"),
            ("large_tiles", r"131,072\D*shared memory.* allows 65,536"),
            ("long_grid", r"16,777,216 blocks on axis 0.* allows 16,777,215"),
        ],
    )
    def test_what_the_card_would_refuse_is_broken(self, run, fixture, reason):
        assert run.statuses[fixture] == "broken"
        assert re.search(reason, run.case(fixture)["head"]["error"].splitlines()[0])

    @pytest.mark.parametrize("fixture", ["generated", "falls_back"])
    def test_inductor_is_skipped_with_the_reason(self, run, fixture):
        assert run.statuses[fixture] == "skipped"
        assert "ROCm build" in run.case(fixture)["head"]["skipped"]

    def test_the_interpreter_checks_results(self, run):
        assert run.case("atomic")["head"]["verified_on"] == "interpreter"
        assert "off by up to 2," in finding(run, "atomic", "results")

    def test_estimates_are_marked_as_never_measured(self, run):
        for text in (run.stdout, (run.out / "comment.md").read_text(), (run.out / "report.html").read_text()):
            assert "AMD Instinct MI300X were never measured" in text


def test_only_the_h100_has_measured_speeds():
    assert [name for name, card in devices.CARDS.items() if devices.SPEEDS[card.name].measured] == ["h100"]


@pytest.mark.parametrize(
    ("warps", "waves_a_simd", "shared_memory", "percent"),
    [(4, 8, 0, 100), (4, 3, 0, 38), (8, 3, 0, 25), (4, 8, 16 << 10, 50), (4, 8, (16 << 10) + 1, 38), (32, 4, 0, 0)],
)
def test_occupancy_counts_whole_blocks(warps, waves_a_simd, shared_memory, percent):
    assert occupancy(warps, waves_a_simd, shared_memory) == percent


@pytest.mark.parametrize(
    ("statement", "kind", "bits"),
    [
        ("v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], 0", "tensor core", 0),
        ("global_load_ushort v1, v[2:3], off", "global load", 16),
        ("buffer_store_dwordx4 v[0:3], v4, s[0:3], 0 offen", "global store", 128),
        ("global_store_short_d16_hi v[0:1], v2, off", "global store", 16),
        ("global_atomic_add_x2 v[0:1], v[2:3], off", "atomic", 64),
        ("scratch_store_dword off, v1, off ; 4-byte Folded Spill", "spill", 0),
        ("ds_bpermute_b32 v1, v2, v3", "shuffle", 0),
        ("ds_read_b128 v[0:3], v4", "shared memory", 0),
        ("v_exp_f32_e32 v0, v1", "special function", 0),
        ("v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]", "floating point", 0),
        ("s_load_dwordx2 s[2:3], s[0:1], 0x0", "integer and control", 0),
    ],
)
def test_an_instruction_has_its_class_its_width_and_its_place(statement, kind, bits):
    text = f"\t.loc\t1 1 7 ; unknown:1:7 @[ unknown:1:3 ]\n\t{statement}\n"
    assert AMDGCN.instructions(text) == [Emitted(statement.split()[0], kind, bits, (7, 3))]
