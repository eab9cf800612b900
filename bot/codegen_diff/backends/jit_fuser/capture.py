import re
import shutil
from typing import Any

import torch

from codegen_diff.backends.torchscript import hooks, scripted
from codegen_diff.devices import machine
from codegen_diff.errors import UnavailableError
from codegen_diff.harness.runnable import Runnable
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Capture, Source, Verification

_NAME = re.compile(r"\bvoid (kernel_\d+)\(")


def capture(subject: Subject) -> Capture:
    _choose(subject)
    sources: list[Source] = []
    with subject.program(scripted.accepts) as program, torch.no_grad():
        function = scripted.script(program)
        for number, args in enumerate(program.calls):
            with hooks.legacy_kernels() as generated:
                scripted.warm(function, args, program.kwargs, 1)
                graph = hooks.last_graph()
                groups = graph.findAllNodes(hooks.LEGACY_GROUP)
                if not groups and _is_one_operation(graph) and not program.kwargs:
                    hooks.fuse_whole(graph, list(args))
                kernels = generated()
            if not kernels and not (groups and sources):  # A later call may reuse an earlier one's kernels.
                raise scripted.nothing_fused("The legacy fuser", graph)
            for index, code in enumerate(kernels):
                name = _NAME.findall(code)[-1]
                origins = {name: scripted.origin(subject, groups[index])} if len(groups) == len(kernels) else {}
                suffix = "cu" if "__global__" in code else "cpp"
                sources.append(Source(f"graph{number}.{name}.{suffix}", "torchscript", code, name, 1, origins))
            sources.append(scripted.graph_source(graph, number))
    return Capture(sources)


def build(subject: Subject) -> Runnable | Verification:
    _choose(subject)
    return scripted.build(subject, warm_ups=0)


def _choose(subject: Subject) -> None:
    if subject.case.device == "cpu" and not shutil.which(machine.cxx()):
        raise UnavailableError("the legacy fuser needs a C++ compiler: install g++, or set CXX")
    hooks.use_legacy_fuser()


def _is_one_operation(graph: Any) -> bool:
    """Detect a lone operation. The fusion pass never makes a group of one, but the fuser can generate its kernel."""
    return sum(node.kind() != "prim::Constant" for node in graph.nodes()) == 1
