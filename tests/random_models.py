"""Random small models, each with an edit that gives it another meaning.

Run as a script, this prints the names of the model files in the current folder with their eager results.
"""

import importlib
import json
import os
import random
import re
import sys
from pathlib import Path

MODEL = """
import torch
from torch import nn
from torch import {function} as op

LEFT, RIGHT = torch.randn(2, 8, 8, generator=torch.Generator().manual_seed(1)).clone().unbind()

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(8, 8), nn.Linear(8, 8)
        self.layers = nn.ModuleList(nn.Linear(8, 8, bias=False) for _ in range(2))
        self.gain, self.shift = nn.Parameter(torch.randn(8)), nn.Parameter(torch.randn(8))

    def forward(self, x, y):
{body}
        return {results}

def make(device):
    torch.manual_seed(0)
    return Model().to(device), (torch.randn(8, 8).to(device), torch.randn(8, 8).to(device))
"""
KERNEL = """
import torch, triton, triton.language as tl
from triton.language import {function} as op

@triton.jit
def kernel(left, right, out):
    at = tl.arange(0, 64)
    tl.store(out + at, op(tl.load(left + at)) - tl.load(right + at))

def run(x, y):
    out = torch.empty_like(x)
    kernel[(1,)](x, y, out)
    return out

def make(device):
    torch.manual_seed(0)
    return run, (torch.rand(64).to(device), torch.rand(64).to(device))
"""
FUNCTIONS = ["sin", "cos", "exp", "exp2"]
# Each edit needs one statement of its own, in which `{0}` and `{1}` are earlier values.
STATEMENTS = {
    "operands": ["{0} - {1}", "{0} @ {1}", "torch.atan2({0}, {1})", "torch.cat([{0}[:4], {1}[:4]])"],
    "arguments": ["{0} * (x - y)", "{0} + x @ y"],
    "weights": [
        "self.first({0}) - self.second({1})",
        "self.layers[0](self.layers[1]({0}))",
        "{0} * self.gain + self.shift",
        "({0} - LEFT.to(x.device)) * RIGHT.to(x.device)",
    ],
    "constant": [
        "{0} * 0.25",
        "{0} + torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 0.25] * 8, device=x.device).view(8, 8)",
    ],
    "import": ["op({0}.tanh())"],
    "outputs": ["{0}.tanh()"],
}
WEIGHTS = [("self.first", "self.second"), ("layers[0]", "layers[1]"), ("self.gain", "self.shift"), ("LEFT", "RIGHT")]
KINDS = [*STATEMENTS, "kernel"]


def pair(kind, seed):
    """Give a model's source before and after an edit of `kind`, and the keywords of its fixture."""
    rng = random.Random(f"{kind} {seed}")
    function, other_function = rng.sample(FUNCTIONS, 2)
    if kind == "kernel":
        base = KERNEL.format(function=function)
        head = rng.choice([KERNEL.format(function=other_function), base.replace("](x, y", "](y, x")])
        return base, head, {"backends": [rng.choice(["triton", "inductor"])], "devices": ["cuda"]}

    forms = [rng.choice(STATEMENTS[name]) for name in (*rng.sample(list(STATEMENTS), 2), kind)]
    order = rng.sample(range(3), 3)
    old, new, values = [], [], ["x", "y"]
    breaks = rng.random() < 0.4
    for position, form in enumerate(forms[index] for index in order):
        operands = rng.sample([values[-1], rng.choice(values[:-1])], 2) if "{1}" in form else [values[-1]]
        values.append(f"v{position}")
        statement = f"{values[-1]} = {form.format(*operands)}"
        old.append(statement)
        new.append(_edited(kind, statement, operands) if order[position] == 2 else statement)
        if breaks and position == 1:
            old.append("torch._dynamo.graph_break()")
            new.append(old[-1])
    results = [values[-1], rng.choice(values[2:-1])]

    def source(lines, function, results):
        body = "\n".join(f"        {line}" for line in lines)
        return MODEL.format(function=function, body=body, results=", ".join(results))

    head = source(new, other_function if kind == "import" else function, results[:: -1 if kind == "outputs" else 1])
    settings = [{}, {"train": True}, {"dynamic": True}, {"options": {"freezing": True}}, {"devices": ["cuda"]}]
    settings += [] if breaks else [{"backends": ["aoti"]}]
    return source(old, function, results), head, rng.choice(settings)


def _edited(kind, statement, operands):
    if kind == "constant":
        return statement.replace("0.25", "0.75")
    for one, other in {"operands": [operands], "arguments": [("x", "y")], "weights": WEIGHTS}.get(kind, ()):
        swap = {one: other, other: one}
        statement = re.sub(
            rf"\b({re.escape(one)}|{re.escape(other)})(?!\w)", lambda found, swap=swap: swap[found[0]], statement
        )
    return statement


def _results(name):
    model = importlib.import_module(name)
    if name.startswith("kernel"):  # Triton's interpreter patches its functions only where they are attributes of `tl`.
        imported = model.op.__name__
        model.op = lambda value: getattr(model.tl, imported)(value)
    function, args = model.make("cpu")
    results = function(*args)
    return [tensor.flatten().tolist() for tensor in (results if isinstance(results, tuple) else [results])]


if __name__ == "__main__":
    os.environ["TRITON_INTERPRET"] = "1"
    sys.path.insert(0, "")
    sys.dont_write_bytecode = True
    print(json.dumps({path.stem: _results(path.stem) for path in Path().glob("*.py")}))
