"""What a real comparison says of edits to a user's Triton kernels, alone and under Inductor."""

import pytest

pytestmark = pytest.mark.compiler

KERNELS = """
import torch, triton, triton.language as tl
from codegen_diff import fixture

HEAD = False
BOTH = dict(backends=["triton", "inductor"], devices=["cuda"])

@triton.jit
def rows(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.sigmoid(tl.load(x + at)) * 2)

@triton.jit
def tiles(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * 4096 + tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)
    tl.store(out + at, tl.sigmoid(tl.load(x + at)) * 2)

@triton.jit
def copy(x, out, SIZE_NAME: tl.constexpr):
    at = tl.arange(0, SIZE_NAME)
    tl.store(out + at, tl.load(x + at))

@triton.autotune([triton.Config({"BLOCK": size}) for size in (128, 256, 512)[: 3 - HEAD]], key=[])
@triton.jit
def tuned(x, out, FACTOR: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) * FACTOR)

@triton.jit
def scaled(x, out, factor: tl.float64):
    at = tl.arange(0, 1024)
    tl.store(out + at, tl.sin(tl.exp(tl.load(x + at) * factor)))

@triton.jit
def named(x, out):
    VALUE_NAME = tl.load(x + tl.arange(0, 128))
    tl.store(out + tl.arange(0, 128), VALUE_NAME + OFFSET)

@triton.jit
def products(x, out):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)
    total = tl.zeros((32, 32), tl.float32)
    for step in range(8):
        total = tl.dot(tl.load(x + step * 1024 + at), tl.load(x + 8192 + step * 1024 + at), total)
    tl.store(out + at, total)

@triton.jit
def gathered(x, out):
    tl.STORE(out + tl.arange(0, 128), tl.load(x + tl.arange(0, 128)))

def launch(kernel, grid, *more, **settings):
    def run(x):
        out = torch.empty_like(x)
        kernel[grid](x, out, *more, **settings)
        return out
    return run, (torch.ones(4, 4096, device="cuda"),)

@fixture(**BOTH)
def retiled():
    return launch(tiles, (4, 4), WIDTH=1024, num_warps=4) if HEAD else launch(rows, (4,), WIDTH=4096, num_warps=16)

@fixture(backends=["triton"], devices=["cuda"])
def regridded():
    return launch(rows, (1 + HEAD,), WIDTH=128)

@fixture(backends=["triton"], devices=["cuda"])
def grid_padded():
    return launch(rows, (2, 1, 1) if HEAD else (2,), WIDTH=128)

@fixture(backends=["triton"], devices=["cuda"])
def restaged():
    return launch(products, (1,), num_stages=2 + HEAD)

@fixture(backends=["triton"], devices=["cuda"])
def renamed():
    return launch(copy, (1,), SIZE_NAME=128)

@fixture(**BOTH)
def pruned():
    return launch(tuned, (1,), FACTOR=2)

@fixture(devices=["cuda"])
def pruned_and_edited():
    return launch(tuned, (1,), FACTOR=2 + HEAD)

@fixture(**BOTH)
def accumulated():
    return launch(gathered, (8192,))

@fixture(**BOTH)
def narrowed():
    return launch(scaled, (8192,), 0.3)

@fixture(backends=["triton"], devices=["cuda"])
def named_like_a_type():
    return launch(named, (1,))

def chain(kernel, **settings):
    def run(x):
        for _ in range(2 + 4 * HEAD):
            out = torch.empty_like(x)
            kernel[(64,)](x, out, **settings)
            x = out
        return x
    return run, (torch.ones(64, 4096, device="cuda"),)

@fixture(**BOTH)
def chained():
    return chain(rows, WIDTH=4096)

@fixture(backends=["triton"], devices=["cuda"])
def tuned_chain():
    return chain(tuned, FACTOR=2)
"""


def version(**replacements):
    text = KERNELS
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


@pytest.fixture(scope="module")
def run(module_project):
    base = version(SIZE_NAME="SIZE", VALUE_NAME="value", OFFSET="1", STORE="store")
    head = version(
        SIZE_NAME="COUNT", VALUE_NAME="half64", OFFSET="2", STORE="atomic_add", **{"HEAD = False": "HEAD = True"}
    )
    module_project.commit({"fixtures/kernels.py": base})
    module_project.commit({"fixtures/kernels.py": head.replace("* factor)", "* tl.cast(factor, tl.float32))")})
    return module_project.run("compare", "HEAD~", "HEAD", "--gpu", "h100", "--verify", "none")


def said(run, name, *kinds):
    findings = run.case(name)["findings"]
    return [(one["kind"], one["effect"], one["text"]) for one in findings if not kinds or one["kind"] in kinds]


RETILED = "`WIDTH` from `4096` to `1024`; `num_warps` from `16` to `4`; `grid` from `(4,)` to `(4, 4)`"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("retiled@inductor", RETILED),
        ("retiled@triton", RETILED),
        ("regridded", "`grid` from `(1,)` to `(2,)`"),
        ("restaged", "`num_stages` from `2` to `3`"),
    ],
)
def test_other_launch_settings_are_named(run, name, settings):
    text = f"Launch settings change: {settings}; in 1 kernel"
    assert said(run, name, "launch-config") == [("launch-config", "neutral", text)]


@pytest.mark.parametrize("name", ["renamed", "grid_padded"])
def test_another_spelling_is_no_change(run, name):
    assert run.case(name)["status"] == "unchanged"


@pytest.mark.parametrize("backend", ["triton", "inductor"])
def test_a_lost_config_is_said_once(run, backend):
    ((_, _, text),) = said(run, f"pruned@{backend}")
    assert text.endswith("differ: 1 removed")


def test_another_finding_does_not_hide_a_lost_config(run):
    edit, loss = (text for _, _, text in said(run, "pruned_and_edited"))
    assert "`FACTOR` from `2` to `3`" in edit
    assert loss.endswith("differ: 1 removed")


@pytest.mark.parametrize(
    ("backend", "effect", "text"),
    [
        ("triton", "better", "Less is computed in float64: base had it in 1 kernel"),
        ("inductor", "better", "A kernel's float64 arguments are now cast to float32: `factor` in 1 kernel"),
    ],
)
def test_a_float64_argument_that_is_narrowed_at_once(run, backend, effect, text):
    case = run.case(f"narrowed@{backend}")
    # Under torch 2.10 and 2.16 Inductor passes it as float32, whatever its annotation.
    narrow = "'factor': 'fp32'" in (run.out / case["base"]["sources"][0]).read_text()
    assert case["status"] == "changed"
    assert said(run, f"narrowed@{backend}", "dtype") == ([] if narrow else [("dtype", effect, text)])


@pytest.mark.parametrize("backend", ["triton", "inductor"])
def test_a_kernel_that_starts_to_add_atomically(run, backend):
    ((_, effect, text),) = said(run, f"accumulated@{backend}", "atomics")
    assert effect == "worse" and "now adds to memory atomically in `gathered" in text


def test_a_variables_name_is_not_its_type(run):
    assert run.case("named_like_a_type")["status"] == "changed"
    assert said(run, "named_like_a_type") == []


@pytest.mark.parametrize("backend", ["triton", "inductor"])
def test_a_launch_does_not_keep_its_tensors_in_the_peak(run, backend):
    case = run.case(f"chained@{backend}")
    assert [case[side]["metrics"]["peak_bytes"] for side in ("base", "head")] == [2 * 2**20] * 2
    assert said(run, f"chained@{backend}", "peak-memory") == []


def test_an_autotuned_launch_does_not_keep_its_tensors_in_the_peak(run):
    assert run.case("tuned_chain")["head"]["metrics"]["peak_bytes"] == 2 * 2**20
