import torch
from torch import randn


def f(table, ids):
    rows = ids.long() * 2 + 1
    return table[rows], rows


def build():
    return f, (randn(64, 32), torch.arange(16, dtype=torch.int32))
