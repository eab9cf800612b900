"""These records hold what a program was at each step of its compiler, and what the scheduler fused."""

from dataclasses import dataclass, field
from typing import Literal

CompilerStage = Literal["dynamo", "aot", "post-grad", "scheduler", "codegen", "build"]
BEFORE_FUSION, AFTER_FUSION = "IR before fusion", "IR after fusion"
DYNAMO, AOT, POST_GRAD = "Dynamo's graphs", "AOTAutograd's graphs", "graphs after the post-grad passes"
FORMS: dict[str, CompilerStage] = {
    DYNAMO: "dynamo",
    AOT: "aot",
    POST_GRAD: "post-grad",
    BEFORE_FUSION: "scheduler",
    AFTER_FUSION: "scheduler",
}
"""The forms that a program takes before it is code, in order, each with the stage that makes it."""


@dataclass(frozen=True)
class Refusal:
    """The scheduler considered fusing two groups, and did not."""

    first: int
    second: int
    """With `first`, a position in `Stages.groups`."""
    reason: str
    """The last one that the scheduler gave, in its own words."""
    is_vertical: bool
    """One group reads what the other writes."""


@dataclass(frozen=True)
class Stages:
    forms: dict[str, str] = field(default_factory=dict)
    """The text of all the graphs in each of `FORMS`. A value is `%name`, and starts the line that defines it."""
    groups: list[list[int]] = field(default_factory=list)
    """What the scheduler made one node of. An operation is named by the index of its line in `BEFORE_FUSION`."""
    refusals: list[Refusal] = field(default_factory=list)
