"""Hook the end of each stage, and the scheduler's refusals to fuse."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

from codegen_diff.backends.inductor.hooks.stages import printing
from codegen_diff.probing import Hook, get, probe
from codegen_diff.records.stages import AFTER_FUSION, AOT, BEFORE_FUSION, DYNAMO, POST_GRAD, Refusal, Stages

# A fused node's name joins those of its operations, as `op3_op4`. In a subgraph, each has a prefix.
_FIRST_OPERATION = re.compile(r"(.*?op\d+).*")


@dataclass
class _Scheduling:
    """This holds what is known of a scheduler between the start of fusion and its end."""

    lines: dict[str, int] = field(default_factory=dict)
    """The line of each operation in the IR before fusion, by its name."""
    refused: dict[tuple[str, str], tuple[str, tuple[Any, ...]]] = field(default_factory=dict)
    """The latest refusal comes last."""


@dataclass
class StageNotes:
    forms: dict[str, list[str | None]] = field(default_factory=dict)
    """The lines of each form. None stands for the heading of a graph."""
    groups: list[list[int]] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)

    def extend(self, later: "StageNotes") -> None:
        lines, groups = len(self.forms.get(BEFORE_FUSION, ())), len(self.groups)
        self.groups += [[line + lines for line in group] for group in later.groups]
        self.refusals += [
            replace(each, first=each.first + groups, second=each.second + groups) for each in later.refusals
        ]
        for form, text in later.forms.items():
            self.forms.setdefault(form, []).extend(text)


class StageRecorder:
    """Stages only explain a change. So a compiler that lacks one of these interfaces is still compared."""

    def __init__(self) -> None:
        self.notes = StageNotes()
        self._depths: Counter[str] = Counter()
        self._scheduling: list[_Scheduling] = []

    def hooks(self) -> Iterator[Hook]:
        hooks: dict[str, Callable[..., Any]] = {
            "compile_fx:compile_fx": partial(self._graph, DYNAMO, False),
            "compile_fx:fx_codegen_and_compile": partial(self._graph, AOT, False),
            "compile_fx:_recursive_post_grad_passes": partial(self._graph, POST_GRAD, True),
            "debug:log_ir_pre_fusion": self._before_fusion,
            "scheduler:WhyNoFuse.__call__": self._refuse,
            "debug:log_ir_post_fusion": self._after_fusion,
        }
        yield from ((target, hook) for name, hook in hooks.items() if (target := probe(f"torch._inductor.{name}")))

    def stages(self, scrub: Callable[[str], str]) -> Stages:
        def text(lines: list[str | None]) -> str:
            graphs = count()
            return scrub("\n".join(f"== graph {next(graphs)} ==" if line is None else line for line in lines))

        forms = {form: text(lines) for form, lines in self.notes.forms.items()}
        return Stages(forms, self.notes.groups, self.notes.refusals)

    def _graph(self, form: str, after: bool, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Note the graph that a function takes, before or after the call. Its calls to itself are left out."""
        module = args[0] if args else next(iter(kwargs.values()))
        is_outermost = not self._depths[form]
        if is_outermost and not after:
            self._add(form, printing.graph(module))
        self._depths[form] += 1
        try:
            result = original(*args, **kwargs)
        finally:
            self._depths[form] -= 1
        if is_outermost and after:
            self._add(form, printing.graph(module))
        return result

    def _add(self, form: str, lines: Iterable[str]) -> None:
        text = self.notes.forms.setdefault(form, [])
        text.append(None)
        try:
            text.extend(lines)
        except Exception as error:
            text.append(f"The rest could not be read: {type(error).__name__}.")

    def _before_fusion(self, original: Callable[..., Any], nodes: Any) -> Any:
        self._scheduling.append(scheduling := _Scheduling())

        def lines() -> Iterator[str]:
            for node in nodes:
                scheduling.lines[node.get_name()] = len(self.notes.forms[BEFORE_FUSION])
                yield from printing.operation(node)

        if not _is_only_timed():
            self._add(BEFORE_FUSION, lines())
        return original(nodes)

    def _refuse(self, original: Callable[..., Any], why: Any, reason: str, *args: Any) -> Any:
        if self._scheduling and (pair := _names(why)):
            refused = self._scheduling[-1].refused
            refused.pop(pair, None)
            refused[pair] = reason, args
        return original(why, reason, *args)

    def _after_fusion(self, original: Callable[..., Any], nodes: Any) -> Any:
        scheduling = self._scheduling.pop() if self._scheduling else _Scheduling()

        def lines() -> Iterator[str]:
            for node in nodes:
                yield f"{type(node).__name__}:"
                yield from (line for part in _operations(node) for line in printing.operation(part))
            self._note_groups(scheduling, [node for node in nodes if not node.is_extern()])

        if not _is_only_timed():
            self._add(AFTER_FUSION, lines())
        return original(nodes)

    def _note_groups(self, scheduling: _Scheduling, nodes: list[Any]) -> None:
        group_of, start = {}, len(self.notes.groups)
        for group, node in enumerate(nodes, start):
            names = [part.get_name() for part in _operations(node)]
            group_of.update(dict.fromkeys(names, group))
            self.notes.groups.append([scheduling.lines[name] for name in names if name in scheduling.lines])
        latest = {}
        for pair, why in scheduling.refused.items():
            first, second = (group_of.get(_FIRST_OPERATION.sub(r"\1", name)) for name in pair)
            if first is not None and second is not None and first != second:
                latest[min(first, second), max(first, second)] = why
        for (first, second), (reason, args) in latest.items():
            read = {dependency.name for dependency in nodes[second - start].read_writes.reads}
            is_vertical = not read.isdisjoint(nodes[first - start].get_buffer_names())
            self.notes.refusals.append(Refusal(first, second, reason % args if args else reason, is_vertical))


def _names(why: Any) -> tuple[str, str] | None:
    """Return the names of the two nodes of a refusal. torch 2.16 keeps the nodes, and earlier releases their names."""
    if hasattr(why, "node1"):
        return why.node1.get_name(), why.node2.get_name()
    return (why.name1, why.name2) if hasattr(why, "name1") else None


def _operations(node: Any) -> Iterator[Any]:
    for part in node.get_nodes():
        yield from [part] if part is node else _operations(part)


def _is_only_timed() -> bool:
    """Tell whether the graph that is being scheduled is a candidate of the autotuner."""
    return str(get("torch._inductor.virtualized:V").graph.name).startswith("benchmark")
