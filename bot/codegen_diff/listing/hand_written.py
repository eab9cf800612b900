"""Give each hand-written kernel of a listing what the worker found in its machine code and its launches."""

import re
from collections import defaultdict
from dataclasses import replace

from codegen_diff.listing.model import Kernel, Section, Unit
from codegen_diff.records.hand_written import HandWrittenKernel


def without_unit_axes(grid: str) -> str:
    """Drop a grid's last axes while they have one block, so that `(4, 1, 1)` reads as `(4,)`."""
    return re.sub(r"\((\d+)\)", r"(\1,)", re.sub(r"(, 1)+\)", ")", grid))


def with_facts(units: list[Unit], described: list[HandWrittenKernel]) -> list[Unit]:
    """Inductor numbers a function's variants in its own way, so those are matched in the order of their launches."""
    by_name = {facts.name: facts for facts in described if not facts.in_graph}
    in_graphs: dict[str, list[HandWrittenKernel]] = defaultdict(list)
    for facts in described:
        in_graphs[facts.function] += [facts] * facts.in_graph

    def completed(section: Section) -> Section:
        if not (isinstance(section, Kernel) and section.is_users):
            return section
        facts = by_name.get(section.name)
        if section.hand_written:
            variants = in_graphs[section.name.rpartition("_")[0]]
            facts = variants.pop(0) if len(variants) > 1 else next(iter(variants), None)
        return replace(section, facts=facts, launch={**section.launch, **facts.launch}) if facts else section

    return [replace(unit, sections=tuple(map(completed, unit.sections))) for unit in units] if described else units
