"""Price one step of a timeline."""

import re
from dataclasses import replace

from codegen_diff.cost.attention import ATTENTIONS, attention
from codegen_diff.cost.convolution import CONVOLUTIONS, convolution
from codegen_diff.cost.generated import generated
from codegen_diff.cost.hand_written import hand_written
from codegen_diff.cost.matmul import MATMULS, matmul
from codegen_diff.cost.operators import operator
from codegen_diff.cost.roofline import Price as Price
from codegen_diff.cost.roofline import argument, memory_ns, operand_bytes
from codegen_diff.cost.sorting import SORTS, sorting
from codegen_diff.devices.speeds import Speeds
from codegen_diff.records.timeline import Step

# Collectives were not measured. These are the usual latency of NCCL within one machine, and its share of a link.
COLLECTIVE_NS = 10_000.0
LINK_SHARE = 0.8
# A copy from or to ordinary memory goes through a buffer of the driver's.
PAGEABLE_SHARE = 0.2
_LIBRARY = ((MATMULS, matmul), (CONVOLUTIONS, convolution), (ATTENTIONS, attention), (SORTS, sorting))


def price(step: Step, speeds: Speeds) -> Price:
    if step.kind == "wait":
        return Price(0, 0, launches=0)
    if modelled := _modelled(step, speeds):
        # The workspaces are those of a card's libraries.
        return replace(modelled, workspace_bytes=0) if step.device == "cpu" else modelled
    moved = operand_bytes(step)
    return Price(speeds.launch_ns + memory_ns(moved, speeds), moved, known=False)


def _modelled(step: Step, speeds: Speeds) -> Price | None:
    if step.kind == "kernel" and step.loops:
        return generated(step.loops, speeds)
    if step.work:
        return hand_written(step.work, speeds)
    if step.kind == "collective":
        sent = argument(step, "bytes", 0)
        return Price(COLLECTIVE_NS + sent / (LINK_SHARE * speeds.link_bytes_per_ns), operand_bytes(step))
    if step.kind == "transfer":
        size = max((each.bytes for each in step.outputs or step.inputs.values()), default=0)
        pinned = step.arguments.get("non_blocking")  # Only a copy with pinned memory can do without blocking.
        return Price(speeds.launch_ns + size / (speeds.host_bytes_per_ns * (1 if pinned else PAGEABLE_SHARE)), size)
    if step.kind not in ("operator", "template"):
        return None
    model = next((model for names, model in _LIBRARY if re.fullmatch(names, step.name)), operator)
    try:
        return model(step, speeds)
    except (LookupError, ValueError, ZeroDivisionError):  # Its operands are empty, or not those that the model knows.
        return None
