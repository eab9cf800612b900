"""The eager stand-in for generated code gives its results the layouts that the generated code would."""

import pytest

CASE = """
import torch
from codegen_diff import fixture

def attend(x, cos, sin):
    a, b = x.transpose(1, 2).float().chunk(2, -1)
    q = torch.view_as_real(torch.complex(a, b) * torch.complex(cos, sin)).flatten(-2).to(x.dtype)
    return torch.nn.functional.scaled_dot_product_attention(q, q, x.transpose(1, 2)).transpose(1, 2).flatten(2)

@fixture(devices=["cuda"], train=True, limits={"graphs": 2})
def complex_rotation(device):
    # Large enough that the virtual card takes the layouts of eager results from torch's shape rules.
    x = torch.ones(4, 512, 16, 64, device=device, dtype=torch.bfloat16, requires_grad=True)
    return attend, (x, torch.ones(512, 32, device=device), torch.ones(512, 32, device=device))
"""


@pytest.mark.cards
def test_a_rotation_by_complex_numbers_is_captured(project):
    project.commit({"fixtures/cases.py": CASE})
    done = project.run("check", "--gpu", "h100")
    assert done.status == 0, done.stdout + done.stderr


@pytest.mark.compiler
@pytest.mark.parametrize("tracing_mode", ["fake", "symbolic"])
def test_results_are_laid_out_as_they_were_traced(tracing_mode):
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    from codegen_diff.backends.inductor.hooks.interpreter import stand_in

    def function(x):
        negated = -x
        return negated, negated.view(-1), x.view(-1)

    # The graph is traced for rows and given columns, which is how it finds the result of an operator that disagrees.
    rows = torch.arange(12.0).view(3, 4)
    results = stand_in(make_fx(function, tracing_mode=tracing_mode)(rows))([rows.t().contiguous().t()])
    torch.testing.assert_close(tuple(results), function(rows), check_stride=True)


CAPPED = """
import torch
from torch.nn.attention.flex_attention import flex_attention
from codegen_diff import fixture

@fixture(devices=["cuda"], train=True, limits={"graphs": (2, 2)})
def capped():
    inputs = tuple(torch.ones(1, 8, 4096, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True) for _ in "qkv")
    return (lambda *qkv: flex_attention(*qkv, score_mod=lambda score, *_: 30 * torch.tanh(score / 30))), inputs
"""


@pytest.mark.compiler
@pytest.mark.long
def test_flex_attention_with_a_cast_in_its_scores_is_captured(project):
    """It has 134 million scores. If each is cast alone, the case runs out of time."""
    project.commit({"fixtures/cases.py": CAPPED})
    done = project.run("check", "--gpu", "h100")
    assert done.stdout.strip() == "1 assertion passed in 1 case", done.stdout + done.stderr
