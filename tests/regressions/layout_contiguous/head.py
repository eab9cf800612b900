from torch import randn


def f(x, w):
    return (x @ w).t().contiguous()


def build():
    return f, (randn(256, 64), randn(64, 512))
