from torch import randn


def inner(x):
    y = x.tanh()
    print("inner")
    return y * 2


def outer(x):
    h = inner(x + 1)
    return h.relu()


def f(x):
    return outer(x * 3) - 1


def build():
    return f, (randn(8, 64),)
