import re
from typing import Any

import torch

from codegen_diff.backends.torchscript import hooks, scripted
from codegen_diff.harness.runnable import Runnable
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Capture, Source, Verification


def capture(subject: Subject) -> Capture:
    hooks.use_nnc()
    sources: list[Source] = []
    with subject.program(scripted.accepts) as program, torch.no_grad():
        function = scripted.script(program)
        for number, args in enumerate(program.calls):
            hooks.forget(function)
            scripted.warm(function, args, program.kwargs, hooks.PROFILING_RUNS + 1)
            graph = hooks.last_graph()
            groups = graph.findAllNodes(hooks.NNC_GROUP)
            if not groups:
                raise scripted.nothing_fused("NNC", graph)
            for group in groups:
                sources.append(_source(subject, group, f"graph{number}", f"kernel_{len(sources) - number}"))
            sources.append(scripted.graph_source(graph, number))
    return Capture(sources)


def build(subject: Subject) -> Runnable | Verification:
    hooks.use_nnc()
    return scripted.build(subject, hooks.PROFILING_RUNS)


def _source(subject: Subject, group: Any, graph: str, name: str) -> Source:
    subgraph = group.g("Subgraph")
    kernel = hooks.nnc_kernel(subgraph)
    origins = {name: scripted.origin(subject, group)}
    if "__global__" in (code := kernel.get_code_text()):
        return Source(f"{graph}.{name}.cu", "torchscript", code, name, 1, origins)
    loops = f"{_signature(subgraph, name)}\n{kernel.get_codegen_stmt()}"
    return Source(f"{graph}.{name}.stmt", "torchscript", loops, name, 1, origins)


def _signature(subgraph: Any, name: str) -> str:
    """Declare the inputs, which the loop IR only names. Otherwise `a - b` and `b - a` would be the same code."""
    parameters: dict[str, str] = {}
    for value in subgraph.inputs():
        kind = value.type()
        tensor = isinstance(kind, torch.TensorType)
        label = ("t" if tensor else "v") + re.sub(r"\W", "_", re.sub(r"^\d", "v_", value.debugName()), flags=re.ASCII)
        while label in parameters:
            label += "_"
        parameters[label] = f"{str(kind.dtype()).removeprefix('torch.')}* {label}" if tensor else f"{kind} {label}"
    return f"void {name}({', '.join(parameters.values())})"
