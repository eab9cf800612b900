"""TorchScript's legacy fuser. It builds each kernel as it generates it."""

import os
import re
import shutil
from typing import Any

import torch

from codegen_diff.records import Capture, Source, Verification
from codegen_diff.worker import gpu
from codegen_diff.worker.backends import scripted
from codegen_diff.worker.hooks import torchscript
from codegen_diff.worker.subject import Subject, UnavailableError

_NAME = re.compile(r"\bvoid (kernel_\d+)\(")


def capture(subject: Subject) -> Capture:
    _choose(subject)
    sources: list[Source] = []
    with gpu.serving(subject), subject.program(scripted.accepts) as program, torch.no_grad():
        function = scripted.script(program)
        for number, args in enumerate(program.calls):
            with torchscript.legacy_kernels() as generated:
                scripted.warm(function, args, program.kwargs, 1)
                graph = torchscript.last_graph()
                groups = graph.findAllNodes(torchscript.LEGACY_GROUP)
                if not groups and _is_one_operation(graph) and not program.kwargs:
                    torchscript.fuse_whole(graph, list(args))
                kernels = generated()
            if not kernels and not (groups and sources):  # A later call may reuse an earlier one's kernels.
                raise scripted.nothing_fused("The legacy fuser", graph)
            for index, code in enumerate(kernels):
                name = _NAME.findall(code)[-1]
                origins = {name: scripted.origin(subject, groups[index])} if len(groups) == len(kernels) else {}
                suffix = "cu" if "__global__" in code else "cpp"
                sources.append(Source(f"graph{number}.{name}.{suffix}", "torchscript", code, name, 1, origins))
            sources.append(scripted.graph_source(graph, number))
    return Capture(sources, approximate=gpu.approximation())


def verify(subject: Subject) -> Verification:
    _choose(subject)
    return scripted.verify(subject, warm_ups=0)


def _choose(subject: Subject) -> None:
    scripted.check_keywords(subject)
    if subject.case.device == "cpu" and not shutil.which(os.environ.get("CXX", "g++")):
        raise UnavailableError("the legacy fuser needs a C++ compiler: install g++, or set CXX")
    torchscript.use_legacy_fuser()


def _is_one_operation(graph: Any) -> bool:
    """The fusion pass never makes a group of one, though the fuser can generate its kernel."""
    return sum(node.kind() != "prim::Constant" for node in graph.nodes()) == 1
