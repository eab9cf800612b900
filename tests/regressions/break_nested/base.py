from torch import randn


def inner(x):
    y = x.tanh()
    return y * 2


def outer(x):
    hidden = inner(x + 1)
    return hidden.relu()


def f(x):
    return outer(x * 3) - 1


def build():
    return f, (randn(8, 64),)
