"""Print what a real `torch.compile` generates for one built-in case: no hook, no worker, a real build.

    .venv/bin/python tests/backends/inductor/real_compile.py 'norms::rms_norm[dtype=float32]@inductor:cpu'

The output is a JSON list with one source a graph. test_fidelity.py holds the captured code to it, so this file shares
nothing with the worker but the decorator's data, and spells the worker's settings with torch's own switches.
"""

import contextlib
import importlib
import inspect
import json
import os
import random
import re
import sys
from pathlib import Path

FIXTURES = Path(__file__).parents[3] / "fixtures"
THREADS = 8
ENVIRONMENT = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OMP_WAIT_POLICY": "PASSIVE",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
}


def find(case_id):
    """The case's declaration, and the arguments for its function."""
    from codegen_diff.decorator import declared

    file, name, labels, device = re.fullmatch(r"(.+)::(\w+)(?:\[(.*)\])?@inductor:(\w+)", case_id).groups()
    sys.path.append(str(FIXTURES))
    function = getattr(importlib.import_module(file), name)
    (fixture,) = [fixture for fixture in declared if fixture.function is function]
    offered = {"device": device}
    for param, label in re.findall(r"([^=,]+)=([^,]+)", labels or ""):
        offered[param] = fixture.params[param][label]
    return fixture, {name: offered[name] for name in inspect.signature(function).parameters if name in offered}


def run(fixture, arguments):
    import torch
    from torch.utils._pytree import tree_leaves

    random.seed(0)
    torch.manual_seed(0)
    options = {**(torch._inductor.list_mode_options(fixture.mode) if fixture.mode else {}), **fixture.options}
    if inspect.isgeneratorfunction(fixture.function):
        opened = contextlib.contextmanager(fixture.function)(**arguments)
    else:
        opened = contextlib.nullcontext(fixture.function(**arguments))
    with opened as (function, calls, *kwargs), torch._inductor.config.patch(options):
        if fixture.compile:
            function = torch.compile(function, options=options, dynamic=fixture.dynamic)
        for args in calls if isinstance(calls, list) else [calls]:
            with torch.set_grad_enabled(fixture.train):
                result = function(*args, **dict(*kwargs))
            if fixture.train:
                outputs = [leaf for leaf in tree_leaves(result) if getattr(leaf, "requires_grad", False)]
                torch.autograd.backward(outputs, [torch.ones_like(output) for output in outputs])


def main(case_id):
    os.environ.update(ENVIRONMENT)  # torch reads these when it is imported.
    import torch
    from torch._inductor import config
    from torch._inductor.utils import run_and_get_code

    torch.set_num_threads(THREADS)
    config.cpp.threads = THREADS
    config.cpp.vec_isa_ok = True  # Spares a test build for each instruction set.
    _, sources = run_and_get_code(run, *find(case_id))
    assert "codegen_diff.worker" not in sys.modules
    print(json.dumps(list(sources)))


if __name__ == "__main__":
    main(*sys.argv[1:])
