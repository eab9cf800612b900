from torch import randn


def f(x):
    return x.sum(dim=(0, 1))


def build():
    return f, (randn(2, 1 << 18),)
