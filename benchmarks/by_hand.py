"""What a careful engineer does without codegen-diff: `run_and_get_code` on every case, in one process for a side.

    python by_hand.py FIXTURES OUT DEVICE [--floor] [NAME ...]

With `--floor` nothing is built, so the time is that of importing torch, and of Dynamo and Inductor alone.
"""

import contextlib
import importlib
import inspect
import itertools
import sys
from pathlib import Path

import torch
from torch._inductor.utils import run_and_get_code
from torch.utils._pytree import tree_leaves

from codegen_diff.decorator import declared


def run(fixture, arguments):
    torch.manual_seed(0)
    wanted = {name: arguments[name] for name in inspect.signature(fixture.function).parameters}
    if inspect.isgeneratorfunction(fixture.function):
        opened = contextlib.contextmanager(fixture.function)(**wanted)
    else:
        opened = contextlib.nullcontext(fixture.function(**wanted))
    with opened as (function, calls, *kwargs), torch._inductor.config.patch(fixture.options):
        compiled = torch.compile(function, mode=fixture.mode, dynamic=fixture.dynamic) if fixture.compile else function
        for args in calls if isinstance(calls, list) else [calls]:
            with torch.set_grad_enabled(fixture.train):
                outputs = tree_leaves(compiled(*args, **dict(*kwargs)))
            if outputs := [output for output in outputs if fixture.train and getattr(output, "requires_grad", False)]:
                torch.autograd.backward(outputs, [torch.ones_like(output) for output in outputs])


def main(folder, out, device, *names):
    stop = contextlib.nullcontext()
    if names[:1] == ("--floor",):
        from codegen_diff.backends.inductor.hooks.stopping import before_the_build

        torch._inductor.config.cpp.vec_isa_ok = True
        torch._inductor.cpu_vec_isa.valid_vec_isa_list = lambda: [torch._inductor.cpu_vec_isa.VecAVX2()]
        torch._inductor.config.force_disable_caches = True
        stop, names = before_the_build(), names[1:]
    sys.path.append(folder)
    for file in sorted(Path(folder).glob("*.py")):
        importlib.import_module(file.stem)
    Path(out).mkdir(parents=True, exist_ok=True)
    with stop:
        for fixture in declared:
            name = fixture.function.__name__
            if "inductor" in fixture.backends and device in fixture.devices and name in (names or [name]):
                for number, values in enumerate(itertools.product(*(p.values() for p in fixture.params.values()))):
                    arguments = {"device": device, **dict(zip(fixture.params, values, strict=True))}
                    _, sources = run_and_get_code(run, fixture, arguments)
                    Path(out, f"{name}-{number}.py").write_text("\n".join(sources))


if __name__ == "__main__":
    main(*sys.argv[1:])
