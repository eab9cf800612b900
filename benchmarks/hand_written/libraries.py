"""Operators of Liger-Kernel and flash-linear-attention, at the sizes of training."""

import torch
import torch.nn.functional as F

from codegen_diff import fixture

INFER = {"backends": ["triton"], "devices": ["cuda"], "verify": False}
TRAIN = {**INFER, "train": True}


def rand(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda", dtype=dtype)


def leaf(*shape, dtype=torch.bfloat16):
    return rand(*shape, dtype=dtype).requires_grad_()


def ints(high, *shape):
    return torch.randint(0, high, shape, device="cuda")


def log_probs(*shape, dtype=torch.float32):
    return rand(*shape, dtype=dtype).log_softmax(-1)


def decay(*shape, dtype=torch.bfloat16):
    return (F.logsigmoid(rand(*shape, dtype=dtype)) / 16).requires_grad_()


def unit(*shape):
    return F.normalize(rand(*shape), dim=-1).requires_grad_()


def gate(*shape):
    return rand(*shape).sigmoid().requires_grad_()


@fixture(**TRAIN)
def liger_rms_norm():
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    return LigerRMSNormFunction.apply, (leaf(8192, 4096), leaf(4096), 1e-6, 0.0, "llama", False)


@fixture(**TRAIN)
def liger_rms_norm_heads():
    from liger_kernel.ops.rms_norm import LigerRMSNormFunction

    return LigerRMSNormFunction.apply, (leaf(8192, 32, 128), leaf(128), 1e-6, 0.0, "llama", False)


@fixture(**TRAIN)
def liger_fused_add_rms_norm():
    from liger_kernel.ops.fused_add_rms_norm import LigerFusedAddRMSNormFunction

    return LigerFusedAddRMSNormFunction.apply, (leaf(8192, 4096), leaf(8192, 4096), leaf(4096), 1e-6)


@fixture(**TRAIN)
def liger_layer_norm():
    from liger_kernel.ops.layer_norm import LigerLayerNormFunction

    return LigerLayerNormFunction.apply, (leaf(8192, 4096), leaf(4096), leaf(4096), 1e-6)


@fixture(**TRAIN)
def liger_group_norm():
    from liger_kernel.ops.group_norm import LigerGroupNormFunction

    return LigerGroupNormFunction.apply, (
        leaf(32, 256, 4096, dtype=torch.float32),
        leaf(256, dtype=torch.float32),
        leaf(256, dtype=torch.float32),
        256,
        32,
        1e-6,
    )


@fixture(**TRAIN)
def liger_poly_norm():
    from liger_kernel.ops.poly_norm import LigerPolyNormFunction

    return LigerPolyNormFunction.apply, (leaf(8192, 4096), leaf(3), leaf(()), 1e-6, False)


@fixture(**TRAIN)
def liger_swiglu():
    from liger_kernel.ops.swiglu import LigerSiLUMulFunction

    return LigerSiLUMulFunction.apply, (leaf(4096, 14336), leaf(4096, 14336))


@fixture(**TRAIN)
def liger_geglu():
    from liger_kernel.ops.geglu import LigerGELUMulFunction

    return LigerGELUMulFunction.apply, (leaf(4096, 14336), leaf(4096, 14336))


@fixture(**TRAIN)
def liger_rope():
    from liger_kernel.ops.rope import LigerRopeFunction

    return LigerRopeFunction.apply, (
        leaf(2, 4096, 32, 128).transpose(1, 2),
        leaf(2, 4096, 8, 128).transpose(1, 2),
        rand(1, 4096, 128),
        rand(1, 4096, 128),
    )


@fixture(**TRAIN)
def liger_cross_entropy():
    from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction

    return LigerCrossEntropyFunction.apply, (leaf(4096, 32000), ints(32000, 4096), None)


@fixture(**TRAIN)
def liger_kl_div():
    from liger_kernel.ops.kl_div import LigerKLDivLossFunction

    return LigerKLDivLossFunction.apply, (log_probs(4096, 32000).requires_grad_(), log_probs(4096, 32000).exp())


@fixture(**TRAIN)
def liger_jsd():
    from liger_kernel.ops.jsd import LigerJSDFunction

    return LigerJSDFunction.apply, (log_probs(4096, 32000).requires_grad_(), log_probs(4096, 32000))


@fixture(**TRAIN)
def liger_tvd():
    from liger_kernel.ops.tvd import LigerTVDLossFunction

    return LigerTVDLossFunction.apply, (log_probs(4096, 32000).exp().requires_grad_(), log_probs(4096, 32000).exp())


@fixture(**TRAIN)
def liger_softmax():
    from liger_kernel.ops.softmax import LigerSoftmaxFunction

    return LigerSoftmaxFunction.apply, (leaf(8192, 4096),)


@fixture(**TRAIN)
def liger_dyt():
    from liger_kernel.ops.dyt import LigerDyTFunction

    return LigerDyTFunction.apply, (leaf(8192, 4096), leaf(1), leaf(4096), leaf(4096))


@fixture(**TRAIN)
def liger_embedding():
    from liger_kernel.ops.experimental.embedding import LigerEmbeddingFunction

    return LigerEmbeddingFunction.apply, (leaf(32000, 4096, dtype=torch.float32), ints(32000, 8192))


@fixture(**TRAIN)
def fla_rotary():
    from fla.modules.rotary import rotary_embedding

    return rotary_embedding, (leaf(2, 4096, 32, 128), rand(4096, 64), rand(4096, 64))


@fixture(**TRAIN)
def fla_l2norm():
    from fla.modules.l2norm import l2norm

    return l2norm, (leaf(2, 4096, 32, 128),)


@fixture(**TRAIN)
def fla_rms_norm_gated():
    from fla.modules.fused_norm_gate import rms_norm_gated

    return rms_norm_gated, (leaf(2, 4096, 32, 128), leaf(2, 4096, 32, 128), leaf(128), None)


@fixture(**TRAIN)
def fla_layer_norm():
    from fla.modules.layernorm import layer_norm

    return layer_norm, (leaf(8192, 4096), leaf(4096), leaf(4096))


@fixture(**INFER)
def fla_cumsum():
    from fla.ops.utils.cumsum import chunk_global_cumsum, chunk_local_cumsum

    return (
        lambda s, v: (
            chunk_local_cumsum(s, 64),
            chunk_local_cumsum(v, 64),
            chunk_global_cumsum(s),
            chunk_global_cumsum(v),
        )
    ), (rand(8, 8192, 32), rand(2, 4096, 16, 128))


@fixture(**TRAIN)
def fla_short_convolution():
    from fla.modules.conv.causal_conv1d import causal_conv1d

    return (lambda x, w: causal_conv1d(x, w, activation="silu")[0]), (leaf(2, 4096, 4096), leaf(4096, 4))


@fixture(**TRAIN)
def fla_chunk_simple_gla():
    from fla.ops.simple_gla import chunk_simple_gla

    return (lambda q, k, v, gamma: chunk_simple_gla(q, k, v, g_gamma=gamma)[0]), (
        leaf(2, 4096, 16, 128),
        leaf(2, 4096, 16, 128),
        leaf(2, 4096, 16, 128),
        -rand(16, dtype=torch.float32).abs() / 16,
    )


@fixture(**TRAIN)
def fla_fused_recurrent_simple_gla():
    from fla.ops.simple_gla import fused_recurrent_simple_gla

    return (lambda *a: fused_recurrent_simple_gla(*a)[0]), (
        leaf(2, 1024, 16, 128),
        leaf(2, 1024, 16, 128),
        leaf(2, 1024, 16, 128),
        decay(2, 1024, 16),
    )


@fixture(**TRAIN)
def fla_chunk_gla():
    from fla.ops.gla import chunk_gla

    return (lambda *a: chunk_gla(*a)[0]), (
        leaf(2, 4096, 16, 128),
        leaf(2, 4096, 16, 128),
        leaf(2, 4096, 16, 128),
        decay(2, 4096, 16, 128),
    )


@fixture(**TRAIN)
def fla_chunk_delta_rule():
    from fla.ops.delta_rule import chunk_delta_rule

    return (lambda *a: chunk_delta_rule(*a)[0]), (
        unit(2, 4096, 16, 128),
        unit(2, 4096, 16, 128),
        leaf(2, 4096, 16, 128),
        gate(2, 4096, 16),
    )


@fixture(**TRAIN)
def fla_fused_recurrent_delta_rule():
    from fla.ops.delta_rule import fused_recurrent_delta_rule

    return (lambda *a: fused_recurrent_delta_rule(*a)[0]), (
        unit(2, 1024, 16, 128),
        unit(2, 1024, 16, 128),
        leaf(2, 1024, 16, 128),
        gate(2, 1024, 16),
    )


@fixture(**TRAIN)
def fla_parallel_attn():
    from fla.ops.attn import parallel_attn

    return parallel_attn, (leaf(2, 4096, 16, 128), leaf(2, 4096, 16, 128), leaf(2, 4096, 16, 128))
