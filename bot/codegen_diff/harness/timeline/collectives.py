"""Describe communication alike, whether it is asked for through `torch.distributed` or its functional form."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import torch

from codegen_diff.probing import get
from codegen_diff.records.timeline import Step

_NAMESPACES = ("c10d.", "_c10d_functional", "c10d_functional.", "_dtensor.shard_dim_alltoall")
_KINDS = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "send", "recv", "barrier")
# In a ring, a rank sends all of the tensor but its own share this many times.
_ROUNDS = {"all_reduce": 2, "all_gather": 1, "reduce_scatter": 1, "all_to_all": 1}


def is_collective(name: str) -> bool:
    return name.startswith(_NAMESPACES)


def described(step: Step, given: dict[str, Any]) -> Step:
    """Name the collective by its kind, and give its group's size and the bytes that this rank sends."""
    kind = next((kind for kind in _KINDS if kind.replace("_", "") in step.name.replace("_", "")), "other")
    ranks = _group_size(given)
    lists = groupby(step.inputs.items(), lambda item: item[0].partition(".")[0])
    totals = [sum(each.itemsize * each.elements for _, each in items) for _, items in lists]
    totals.append(sum(each.itemsize * each.elements for each in step.outputs) if "functional" in step.name else 0)
    whole = get("sympy:Max")(*totals)  # In a graph the sizes may be symbolic.
    sent = 0 if kind == "barrier" else whole * _ROUNDS[kind] * (ranks - 1) // ranks if kind in _ROUNDS else whole
    arguments = {"group_size": ranks, "bytes": sent if getattr(sent, "free_symbols", None) else int(sent)}
    reduction: Any = given.get("reduce_op")
    if isinstance(reduction, str) or hasattr(reduction, "op"):  # torch 2.9 hides what an eager call's is.
        arguments["reduce_op"] = reduction if isinstance(reduction, str) else reduction.op()
    return replace(step, kind="collective", name=f"collective.{kind}", arguments=arguments)


def _group_size(given: dict[str, Any]) -> int:
    group = given.get("process_group", given.get("group_name"))
    if isinstance(group, str):
        group = get("torch.distributed.distributed_c10d:_resolve_process_group")(group)
    elif isinstance(group, torch.ScriptObject):
        group = torch.distributed.ProcessGroup.unbox(group)
    known = isinstance(group, torch.distributed.ProcessGroup)
    return int(given.get("group_size") or torch.distributed.get_world_size(group if known else None))
