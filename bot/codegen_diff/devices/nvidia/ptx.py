"""Count the instructions that a thread runs, from a kernel's PTX."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

_FUNCTION = re.compile(r"(?m)^(?:\.\w+ +)?\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_STATEMENT = re.compile(r"(?m)^(\$L__\w+):|^[ \t{]*(@!?%?\w+\s+)?([a-z][\w.:]*)(\s[^;]*)?;")
_WIDTH = re.compile(r"(?:\.v(\d))?\.[a-z]+(\d+)(?:x(2))?$")
# libdevice keeps the digits of a huge angle in local memory, and reduces a float64 one in a function.
RARE = re.compile(r"ld\.local|trap|call.*(__assertfail|slowpath)", re.S)
# The first pattern that matches an opcode says what the assembler makes of it.
_EXPANSIONS: tuple[tuple[str, dict[str, int]], ...] = (
    (r"mov|cvta|createpolicy|ret|(ld|st)\.(param|local)|not\.pred|(neg|abs).*\.f\d|bra\.uni|cvt\.u32\.u64", {}),
    (r"(div|rem)\.[su]64", {}),  # LLVM puts a 32-bit division beside it, which runs if the operands fit.
    (r"(div|rem)\.[su]", {"integer": 16, "special": 3}),
    (r"(div|sqrt|rcp)\.rn\.f64", {"float64": 9, "integer": 6, "special": 1}),
    (r"(div|sqrt|rcp)\.rn", {"float32": 5, "integer": 3, "special": 1}),
    (r"div", {"float32": 2, "integer": 1, "special": 1}),
    (r"ex2\.approx\.f32", {"float32": 2, "integer": 1, "special": 1}),
    (r"ex2|lg2|sin|cos|tanh|rcp|rsqrt|sqrt|popc|clz|cvt\.r[nzmp]i|cvt.*\.f64", {"special": 1}),
    (r"ld\.global\.nc|shfl|redux|(ld|st|atom|red)\.shared|(ld|st)matrix", {"shared": 1}),
    (r"ld\.global|cp\.async\.c", {"loads": 1}),
    (r"st\.global", {"stores": 1}),
    (r"(atom|red)\.", {"atomics": 1}),
    (r"bar(rier)?\.(?!warp)", {"barriers": 1}),
    (r".*\.f64", {"float64": 1}),
    (r"(add|sub|mul|fma)\..*f(16|32)", {"float32": 1}),
    (r"(mul|mad)\.(lo|hi)\.[su]64", {"float32": 3, "integer": 1}),
    (r"mul|mad", {"float32": 1}),
    (r"(?!add|cvt).*\.[sub]64", {"integer": 2}),  # A 64-bit addition often becomes the offset of a load.
    (r"", {"integer": 1}),
)
# In the choice between two paths, a loop counts as this many passes.
_PASSES = 1000


@dataclass(eq=False)
class _Block:
    counts: Counter[str] = field(default_factory=Counter)
    next: list["_Block"] = field(default_factory=list)
    rare: bool = False
    returns: bool = False


def figures(ptx: str) -> dict[str, Any]:
    """Return the fields of `MachineCode` that the PTX gives, as JSON."""
    _, *parts = _FUNCTION.split(ptx)
    bodies = dict(zip(parts[::2], parts[1::2], strict=True))
    entry = re.findall(r"\.entry\s+([\w$]+)", ptx)[0]
    functions = {name: _count(body, {})[0] for name, body in bodies.items() if name != entry}
    once, loops = _count(bodies[entry], functions)
    opcodes = set(re.findall(r"\b(?:ld|st)\.global[\w.:]*", ptx))
    # Only libdevice's tables of coefficients are loaded with `.nc`.
    widths = [(opcode[:2], bits(opcode)) for opcode in opcodes if ".nc" not in opcode]
    load, store = (max((width for kind, width in widths if kind == wanted), default=0) for wanted in ("ld", "st"))
    return {"load_bits": load, "store_bits": store, "once": dict(+once), "loops": [dict(+each) for each in loops]}


def bits(opcode: str) -> int:
    width = _WIDTH.search(opcode)
    return int(width[1] or 1) * int(width[2]) * int(width[3] or 1) if width else 0


@cache
def _expansion(opcode: str) -> dict[str, int]:
    return next(counts for pattern, counts in _EXPANSIONS if re.match(pattern, opcode))


def _count(body: str, functions: dict[str, Counter[str]]) -> tuple[Counter[str], list[Counter[str]]]:
    """Count along the longest path that avoids the rare blocks.

    Shorter paths serve special values, or the threads that a mask turns off: LLVM copies a whole loop for those.
    """
    blocks = _blocks(body, functions)
    path = _longest_path([block for block in blocks if not block.rare or block is blocks[0]]) or _longest_path(blocks)
    run = {block for group, loops in path if not loops for block in group}
    # The threads of a warp take both sides of a short branch, as in `tanh`, and so wait for both.
    beside = {each for block in run for each in block.next if not each.rare and not each.counts["loads"]}
    once = _total(run | {block for block in beside if block.next and run.issuperset(block.next)})
    return once, [_total(group) for group, loops in path if loops]


def _total(blocks: Iterable[_Block]) -> Counter[str]:
    total: Counter[str] = Counter()
    for block in blocks:
        total.update(block.counts)
    return total


def _blocks(body: str, functions: dict[str, Counter[str]]) -> list[_Block]:
    blocks = [_Block()]
    labelled: dict[str, _Block] = {}
    constants: set[str] = set()
    loading = False
    for label, predicate, opcode, operands in _STATEMENT.findall(body):
        block = blocks[-1]
        if label:
            blocks.append(labelled.setdefault(label, _Block()))
            block.next.append(blocks[-1])
            continue
        counts = _expansion(opcode)
        block.counts.update(counts)
        if counts.keys() & {"loads", "stores", "atomics", "barriers"}:
            block.counts["waits"] += "loads" in counts and not loading
            loading = "loads" in counts
        elif opcode == "mov.b32" and " 0f" in operands:  # A register's second constant is a selection, as in `erf`.
            block.counts["integer"] += (register := operands.partition(",")[0]) in constants
            constants.add(register)
        block.rare |= bool(RARE.match(opcode + operands))
        if opcode.startswith("call"):
            block.counts.update(
                sum((functions.get(name, Counter()) for name in re.findall(r"[\w$]+", operands)), Counter())
            )
        jumps = opcode.startswith("bra") and "$L__" in operands
        if jumps:
            block.next.append(labelled.setdefault(operands.strip(), _Block()))
        if jumps or opcode == "ret":
            block.returns = not jumps
            blocks.append(_Block())
            block.next += [blocks[-1]] if predicate else []
    return blocks


_Group = tuple[tuple[_Block, ...], bool]
"""This is one block, or all the blocks of a loop; and whether it is a loop."""


def _longest_path(blocks: list[_Block]) -> list[_Group]:
    """Return the path from the first block to a return, or an empty one if these blocks hold none."""
    groups = _groups(blocks)
    successors: dict[_Group, list[_Group]] = {}
    for group in dict.fromkeys(groups.values()):
        after = (groups[each] for block in group[0] for each in block.next if each in groups)
        successors[group] = [each for each in after if each is not group]
    best: dict[_Group, tuple[int, _Group | None]] = {}
    for group in TopologicalSorter(successors).static_order():
        members, loops = group
        onward = [(best[each][0], each) for each in successors[group] if each in best]
        if onward or any(block.returns for block in members):
            length, following = max(onward, key=lambda pair: pair[0], default=(0, None))
            best[group] = length + _total(members).total() * (_PASSES if loops else 1), following
    path: list[_Group] = []
    at: _Group | None = groups[blocks[0]]
    while at in best and at:
        path.append(at)
        at = best[at][1]
    return path


def _groups(blocks: list[_Block]) -> dict[_Block, _Group]:
    """Find the loops, as strongly connected components. Each has a jump backwards."""
    place = {block: at for at, block in enumerate(blocks)}
    after = {block: [each for each in block.next if each in place] for block in blocks}
    before: dict[_Block, list[_Block]] = {block: [] for block in blocks}
    for block in blocks:
        for each in after[block]:
            before[each].append(block)
    groups: dict[_Block, _Group] = {block: ((block,), False) for block in blocks}
    for block in blocks:
        if not groups[block][1] and any(place[each] >= place[block] for each in before[block]):
            members = tuple(_reached(block, after) & _reached(block, before))
            groups |= dict.fromkeys(members, (members, True))
    return groups


def _reached(start: _Block, edges: dict[_Block, list[_Block]]) -> set[_Block]:
    seen: set[_Block] = set()
    pending = list(edges[start])
    while pending:
        if (block := pending.pop()) not in seen:
            seen.add(block)
            pending += edges[block]
    return seen
