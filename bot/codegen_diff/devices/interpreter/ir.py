"""Parse Triton's IR from MLIR's generic form, in which every operation has the same syntax."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from codegen_diff.devices.budget import CannotEmulateError

POINTER = "ptr"
MASKS = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2, "tt.atomic_cas": 3}
"""These access memory, each with the position of its mask, if it has one."""
_OPERATION = re.compile(r'(?:(%[^\s:]+)(?::(\d+))? = )?"([\w.]+)"\((.*?)\)(?:\[(.*?)\])?(?: <\{(.*)\}>)?(.*)')
_SIGNATURE = re.compile(r".* : \((.*)\) -> \(?(.*?)\)?(?: loc\((.*)\))?")
_ATTRIBUTE = re.compile(r'([\w.]+) = ("[^"]*"|\[.*?\]|array<.*?>|[^,]+?(?= : |,|$))')
_PARAMETER = re.compile(r"(%[^\s:]+): ([^\s,)]+)")
_TYPE = re.compile(r"(?:tensor<((?:\d+x)+))?(?:!tt\.ptr<(\w+)|([!\w.]+))")
_PLACE = re.compile(r'"([^"]*)":(\d+):(\d+)|(#loc\d*)')


@dataclass(frozen=True)
class ValueType:
    element: str
    """It is MLIR's name, such as `f32` or `i1`, or else `POINTER`."""
    shape: tuple[int, ...]
    pointee: str = ""


@dataclass
class Instruction:
    name: str
    results: list[str]
    operands: list[str]
    successors: list[str]
    attributes: dict[str, str]
    regions: list["Region"] = field(default_factory=list)
    operand_types: list[ValueType] = field(default_factory=list)
    types: list[ValueType] = field(default_factory=list)
    location: str = ""
    dead: list[str] = field(default_factory=list)
    """The values of its basic block that nothing after it uses."""

    def integer(self, attribute: str) -> int:
        return int(self.attributes[attribute])

    def integers(self, attribute: str) -> list[int]:
        return list(map(int, re.findall(r"\d+", self.attributes[attribute].partition(":")[2])))

    def walk(self) -> Iterator["Instruction"]:
        """Yield this instruction and all that are nested in it."""
        yield self
        for region in self.regions:
            for block in region.values():
                for instruction in block.instructions:
                    yield from instruction.walk()


@dataclass
class BasicBlock:
    parameters: dict[str, ValueType] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)


Region = dict[str, BasicBlock]
ENTRY = "^bb0"


@dataclass(frozen=True)
class KernelIR:
    functions: dict[str, Instruction]
    locations: dict[str, str]

    @property
    def entry(self) -> Instruction:
        return next(each for each in self.functions.values() if each.attributes.get("sym_visibility") != "private")

    def stack(self, location: str) -> list[tuple[str, int]]:
        """Return the files and lines of a location, the innermost call first."""
        return [(file, line) for file, line, _ in places(location, self.locations)]


def aliases(text: str) -> dict[str, str]:
    """Return what each of a module's aliases stands for, such as `#loc3` or `#blocked`."""
    return dict(re.findall(r"(?m)^(#\w+) = (.*)", text))


def places(location: str, known: dict[str, str]) -> list[tuple[str, int, int]]:
    """Return the files, lines and columns of a location, the innermost call first."""
    found: list[tuple[str, int, int]] = []
    for file, line, column, alias in _PLACE.findall(location):
        found += places(known[alias], known) if alias else [(file, int(line), int(column))]
    return found


def parse(text: str) -> KernelIR:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    locations = aliases(text)
    body = (line for line in lines if not line.startswith("#"))
    module = _instruction(next(body), body)
    return KernelIR({each.attributes["sym_name"]: each for each in module.regions[0][ENTRY].instructions}, locations)


def _instruction(line: str, following: Iterator[str]) -> Instruction:
    name, count, operation, operands, successors, properties, rest = _match(_OPERATION, line).groups("")
    results = [f"{name}#{index}" for index in range(int(count))] if count else _items(name)
    attributes = {key: value.strip('"') for key, value in _ATTRIBUTE.findall(properties)}
    instruction = Instruction(operation, results, _items(operands), _items(successors), attributes)
    while rest.endswith("{"):
        region, rest = _region(following)
        instruction.regions.append(region)
    before, after, instruction.location = _match(_SIGNATURE, rest).groups("")
    instruction.operand_types = list(map(_type, _items(before)))
    instruction.types = list(map(_type, _items(after)))
    return instruction


def _region(lines: Iterator[str]) -> tuple[Region, str]:
    """Return a region, and the line that closes it."""
    region: Region = {}
    label = ENTRY
    while not (line := next(lines)).startswith("}"):
        if line.startswith("^"):
            label = re.split(r"[(:]", line)[0]
            region[label] = BasicBlock({name: _type(kind) for name, kind in _PARAMETER.findall(line)})
        else:
            region.setdefault(label, BasicBlock()).instructions.append(_instruction(line, lines))
    _find_dead_values(region)
    return region, line


def _find_dead_values(region: Region) -> None:
    live: set[str] = set()
    for block in reversed(region.values()):
        own = {name for instruction in block.instructions for name in instruction.results}
        for instruction in reversed(block.instructions):
            used = {name for nested in instruction.walk() for name in nested.operands}
            instruction.dead = [name for name in {*used, *instruction.results} if name in own and name not in live]
            live |= used


@cache
def _type(text: str) -> ValueType:
    found = _TYPE.match(text)
    assert found
    shape, pointee, element = found.groups("")
    return ValueType(element or POINTER, tuple(map(int, re.findall(r"\d+", shape))), pointee)


def _items(text: str) -> list[str]:
    return text.split(", ") if text else []


def _match(pattern: re.Pattern[str], line: str) -> re.Match[str]:
    if found := pattern.fullmatch(line):
        return found
    raise CannotEmulateError(f"it has Triton IR that the interpreter cannot read: `{line[:80]}`")
