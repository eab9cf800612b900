"""Make the results of a forward graph and its backward graph independent of how the inputs are numbered.

The forward graph returns what it saves, and the backward graph its gradients, in the order of those inputs. So
reordering keyword arguments would change both.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from codegen_diff.listing.code import resolve
from codegen_diff.listing.model import Unit, Wrapper
from codegen_diff.listing.tokens import split_items, tokenize


def link(units: list[Unit]) -> list[Unit]:
    result = list(units)
    forwards = {}
    for at, unit in enumerate(units):
        wrapper = unit.wrapper
        if not (unit.program and wrapper):
            continue
        if unit.role == "forward":
            forwards[unit.program] = at, wrapper
        elif unit.role == "backward" and unit.program in forwards:
            first, forward = forwards.pop(unit.program)
            result[first] = _with_wrapper(units[first], _saved_in_order(forward, wrapper))
            result[at] = _with_wrapper(unit, _gradients_in_order(forward, wrapper))
    return result


def _with_wrapper(unit: Unit, wrapper: Wrapper) -> Unit:
    return replace(unit, sections=(*unit.sections[:-1], wrapper))


def _saved_in_order(forward: Wrapper, backward: Wrapper) -> Wrapper:
    saved = sum(not name.startswith("tangents_") for name in backward.arguments)

    def reorder(results: list[str], numbers: dict[str, int]) -> list[int]:
        positions, cut = list(range(len(results))), len(results) - saved
        if cut < 0:
            return positions
        return positions[:cut] + sorted(
            positions[cut:], key=lambda at: [numbers.get(word, -1) for word in tokenize(results[at])]
        )

    return _reordered(forward, reorder)


def _gradients_in_order(forward: Wrapper, backward: Wrapper) -> Wrapper:
    rank = {name: number for number, name in enumerate(forward.code.variables)}
    ranks = [rank.get(name, len(rank)) for name in forward.arguments]

    def reorder(results: list[str], _: dict[str, int]) -> list[int]:
        positions = list(range(len(results)))
        return sorted(positions, key=ranks.__getitem__) if len(results) == len(ranks) else positions

    return _reordered(backward, reorder)


def _reordered(wrapper: Wrapper, reorder: Callable[[list[str], dict[str, int]], list[int]]) -> Wrapper:
    code = wrapper.code
    last = max((i for i, line in enumerate(code.lines) if line.template.startswith("    return (")), default=None)
    if last is None:
        return wrapper
    text = code.lines[last].text(code.variables)
    if not re.fullmatch(r"    return \(.*, \)", text):
        return wrapper
    numbers = {code.variables[name]: name for name in code.lines[last].names if isinstance(name, int)}
    results = split_items(text, text.index("("))[0]
    order = reorder(results, numbers)
    fresh = resolve([f"    return ({', '.join(results[at] for at in order)}, )"], "python", declared=numbers)
    line = fresh.lines[0]._replace(names=tuple(numbers[fresh.variables[int(name)]] for name in fresh.lines[0].names))
    lines = (*code.lines[:last], line, *code.lines[last + 1 :])
    return replace(wrapper, code=replace(code, lines=lines), outputs=tuple(order))
