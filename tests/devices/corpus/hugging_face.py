"""Recorded on real cards. An edit here makes recordings.json stale: see docs/gpu.md."""

import unittest
from importlib import metadata

import torch

from codegen_diff import fixture

RECORDED_WITH = "5.17.0"
try:
    installed = metadata.version("transformers")
except metadata.PackageNotFoundError:
    installed = None
if installed != RECORDED_WITH:
    raise unittest.SkipTest(f"it needs transformers {RECORDED_WITH}")

from transformers import AutoConfig, AutoModel, AutoModelForCausalLM  # noqa: E402

SMALL = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1, "num_attention_heads": 4}
DECODER = {**SMALL, "vocab_size": 1000, "num_key_value_heads": 2, "use_cache": False}
DECODERS = {
    "llama": DECODER,
    "qwen3": {**DECODER, "head_dim": 32},
    "gemma2": {**DECODER, "head_dim": 32},
    "gpt2": {"n_embd": 128, "n_layer": 1, "n_head": 4, "vocab_size": 1000, "use_cache": False},
}
T5 = {"d_model": 128, "d_ff": 256, "d_kv": 32, "num_layers": 1, "num_heads": 4, "vocab_size": 1000, "use_cache": False}


def tokens():
    return torch.randint(3, 1000, (2, 64), device="cuda")


def decoder(kind):
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **DECODERS[kind])).to("cuda", torch.bfloat16)


@fixture(devices=["cuda"], params={"kind": list(DECODERS)})
def generation(kind):
    return decoder(kind).eval(), (tokens(),)


@fixture(devices=["cuda"], params={"kind": ["llama", "gpt2"]}, train=True)
def training(kind):
    model, ids = decoder(kind), tokens()
    return (lambda ids: model(ids, labels=ids).loss), (ids,)


@fixture(devices=["cuda"])
def bert():
    model, ids = AutoModel.from_config(AutoConfig.for_model("bert", vocab_size=1000, **SMALL)).cuda().eval(), tokens()
    return model, (ids,), {"attention_mask": torch.ones_like(ids)}


@fixture(devices=["cuda"])
def t5():
    model = AutoModel.from_config(AutoConfig.for_model("t5", **T5)).cuda().eval()
    return model, (tokens(),), {"decoder_input_ids": tokens()}


@fixture(devices=["cuda"], train=True)
def vit():
    model = AutoModel.from_config(AutoConfig.for_model("vit", image_size=64, **SMALL)).cuda()
    with torch.autocast("cuda"):
        yield model, (torch.randn(2, 3, 64, 64, device="cuda"),)
