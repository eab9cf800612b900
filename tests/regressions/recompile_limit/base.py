from torch import randn


def f(x, name):
    return x.sin()


def build():
    return f, [(randn(8, 64), f"layer{i}") for i in range(10)]
