"""Choose among an operator's implementations, such as a matmul's templates, by a rule and not by timing."""

import hashlib
import keyword
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch

from codegen_diff.devices import machine
from codegen_diff.harness.runnable import Offer
from codegen_diff.probing import get
from codegen_diff.records.captures import Candidate, Decision

# Generated code comes first. What is not named here needs a further toolchain, so it comes last.
_PREFERENCE = {"TritonTemplateCaller": 0, "CppTemplateCaller": 0, "SubgraphChoiceCaller": 1, "ExternKernelCaller": 2}
_OPERANDS = 4
"""A decision's shapes list this many operands. Any more are masks and workspaces."""
_TUNED = re.compile(r"\b(?:(?!SPARSE|fwd_|bwd_)\w*(?:BLOCK|GROUP_|SPLIT|SUBTILE)\w*|num_\w+)=[1-9]\d*")
_COMMENT = re.compile(r"(?://|#(?!pragma|include|if|else|endif|define)).*")
_VARIABLE = re.compile(r"(?<![.:\w])[A-Za-z_]\w*\b(?![(.<]|::)")


class Templates:
    def __init__(self, listen: Callable[[Offer], None]) -> None:
        self._listen = listen
        self._seen: list[Decision] = []

    def select(
        self,
        original: Callable[..., Any],
        selector: Any,
        name: str,
        choices: list[Any],
        input_nodes: list[Any],
        layout: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Narrow the choices to one. Inductor then times nothing, and fuses every epilogue that it can."""
        generators = args[0] if args else kwargs.get("input_gen_fns")
        filters = selector.preprocessing_fns

        def narrow(choices: list[Any]) -> list[Any]:
            selector.preprocessing_fns = filters
            if not choices:
                return choices
            named = _named(choices)
            listed = _listed(selector, named)
            candidates = [Candidate(name, _digest(choice)) for name, choice in named.items()]
            decision = Decision("template", name, _shapes(input_nodes), candidates, listed)
            if len(choices) > 1 and decision not in self._seen:
                self._seen.append(decision)
                get("torch._dynamo.utils:counters")["inductor"]["select_algorithm_autotune"] += 1
            graph = get("torch._inductor.virtualized:V").graph
            inputs = cache(lambda: selector.get_inputs(choices, input_nodes, layout, generators))

            def milliseconds(candidate: str) -> float:
                with get("torch._inductor.virtualized:V").set_graph_handler(graph):
                    return float(selector.benchmark_choice(named[candidate], inputs()))

            self._listen(Offer(decision, milliseconds))
            return [named[listed]]

        selector.preprocessing_fns = [*filters, narrow]
        try:
            return original(selector, name, choices, input_nodes, layout, *args, **kwargs)
        finally:
            selector.preprocessing_fns = filters


def describe(dtype: Any, sizes: Any) -> str:
    return f"{str(dtype).removeprefix('torch.')}[{', '.join(map(str, sizes))}]"


def _named(choices: list[Any]) -> dict[str, Any]:
    """Name the choices in order of preference, which does not depend on the order that they came in."""
    named: dict[str, Any] = {}
    for choice in sorted(choices, key=_rank):
        name = stem = _name(choice)
        while name in named:
            name = f"{stem} #{sum(other.startswith(stem) for other in named) + 1}"
        named[name] = choice
    return named


def _kind(choice: Any) -> int:
    kinds = type(getattr(choice, "_wrapped", choice)).__mro__  # C++ templates come wrapped, to pack their weights.
    return next((_PREFERENCE[kind.__name__] for kind in kinds if kind.__name__ in _PREFERENCE), 3)


def _rank(choice: Any) -> tuple[int, bool, list[str]]:
    # The smallest tiles come first: they build quickest, and leave room for any epilogue.
    words = [word.zfill(12) if word.isdigit() else word for word in re.split(r"(\d+)", _name(choice))]
    return _kind(choice), getattr(choice, "hint_override", None) is not None, words


def _name(choice: Any) -> str:
    if _kind(choice) == _PREFERENCE["ExternKernelCaller"]:
        return f"extern {choice.name}"
    # A generated name ends with a counter. The settings that are not tuned show in the code, and so in its digest.
    return " ".join([re.sub(r"_\d+$", "", choice.name), *_TUNED.findall(choice.description)])


def _listed(selector: Any, named: dict[str, Any]) -> str:
    if len(named) > 1 and getattr(torch._inductor.config, "deterministic", False):  # Then Inductor has its own rule.
        chosen = selector.pick_deterministic_choice(sorted(named.values(), key=lambda choice: _kind(choice) != 2))
        return next(name for name, choice in named.items() if choice is chosen)
    first = next(iter(named))
    return first if len(named) == 1 else next((name for name, choice in named.items() if _builds(choice)), first)


def _builds(choice: Any) -> bool:
    """Return False if Triton refuses a candidate or the card lacks the shared memory. Inductor would drop it."""
    if type(choice).__name__ == "TritonTemplateCaller":
        try:
            choice.precompile()
        except Exception as error:
            machine.abort_if_at_fault(error)
            return False
    return True


def _digest(choice: Any) -> str:
    """Hash a candidate's code without its comments, spacing and variables' names."""
    request = choice.bmreq if _kind(choice) == _PREFERENCE["TritonTemplateCaller"] else None
    if path := getattr(request, "module_path", None):
        code = Path(path).read_text().rpartition("@triton.jit")[2].partition("(")[2]
    elif not (code := getattr(request, "source_code", "")):
        return ""
    numbers: dict[str, int] = {}
    code = _VARIABLE.sub(
        lambda word: word[0] if keyword.iskeyword(word[0]) else f"${numbers.setdefault(word[0], len(numbers))}",
        _COMMENT.sub("", code),
    )
    return hashlib.sha256("".join(code.split()).encode()).hexdigest()[:12]


def _shapes(nodes: list[Any]) -> str:
    """Describe the operands. A dynamic size shows its compiled value, since symbols' names follow the arguments'."""
    graph = get("torch._inductor.virtualized:V").graph
    symbols = graph.sizevars.shape_env
    known = symbols.backed_var_to_val if hasattr(symbols, "backed_var_to_val") else symbols.var_to_val
    # The size of a weight that a library has packed depends on the host.
    nodes = [node for node in nodes if not getattr(graph.constants.get(node.maybe_get_name()), "is_mkldnn", False)]

    def size(value: Any) -> str:
        hinted = value.xreplace(known) if hasattr(value, "xreplace") else value
        return "?" if getattr(hinted, "free_symbols", None) else str(hinted)

    return ", ".join(describe(node.get_dtype(), map(size, node.get_size())) for node in nodes[:_OPERANDS])
