import torch
from torch import randn


def f(x):
    steps = (x * 100).to(torch.int16)
    return steps.float() / 100


def build():
    return f, (randn(64, 64),)
