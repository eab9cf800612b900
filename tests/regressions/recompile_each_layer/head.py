from torch import nn, randn


class Layer(nn.Module):
    def __init__(self, index):
        super().__init__()
        self.index = index

    def forward(self, x):
        return x.sin() + self.index


def run(layer, x):
    return layer(x)


def build():
    return run, [(Layer(i), randn(8, 64)) for i in range(4)]
