"""Recorded on real cards. An edit here makes recordings.json stale: see docs/gpu.md."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from codegen_diff import fixture

CUDA = ["cuda"]


def mlp():
    return nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Dropout(0.1), nn.Linear(1024, 256), nn.LayerNorm(256))


def convnet():
    stem = [nn.Conv2d(3, 64, 7, 2, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    body = [nn.Conv2d(64, 128, 3, padding=1), nn.GroupNorm(8, 128), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*stem, *body, nn.Linear(128, 16))


def encoder():
    return nn.TransformerEncoderLayer(256, 4, 512, batch_first=True)


MODELS = {"mlp": (mlp, (64, 256)), "convnet": (convnet, (8, 3, 64, 64)), "encoder": (encoder, (4, 128, 256))}


@fixture(devices=CUDA, params={"model": MODELS})
def inference(model, device):
    make, shape = model
    return make().to(device, torch.float16).eval(), (torch.randn(shape).to(device, torch.float16),)


@fixture(devices=CUDA, train=True, params={"model": MODELS})
def autocast_training(model, device):
    make, shape = model
    with torch.autocast(device, torch.bfloat16):
        yield make().to(device), (torch.randn(shape, device=device),)


@fixture(devices=CUDA, train=True, params={"mode": ["reduce-overhead", "max-autotune"]}, compile=False)
def with_cuda_graphs(mode, device):
    x = torch.randn(64, 256, device=device, dtype=torch.bfloat16)
    return torch.compile(mlp().to(device, torch.bfloat16), mode=mode), (x,)


@fixture(devices=CUDA, options={"freezing": True})
def frozen(device):
    return convnet().to(device).eval(), (torch.randn(8, 3, 64, 64, device=device),)


@fixture(devices=CUDA, train=True)
def checkpointed(device):
    model = mlp().to(device)
    return (lambda x: checkpoint(model, x, use_reentrant=False)), (torch.randn(64, 256, device=device),)


@fixture(devices=CUDA)
def optimizer_step(device):
    model = mlp().to(device)
    model(torch.randn(64, 256, device=device)).sum().backward()
    return torch.optim.AdamW(model.parameters()).step, ()


@fixture(devices=CUDA, backends=["aoti"], params={"model": MODELS})
def exported(model, device):
    make, shape = model
    return make().to(device).eval(), (torch.randn(shape, device=device),)
