"""Read a kernel's assembly, for any vendor: what each instruction does, and the place in the source that it is for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

InstructionClass = Literal[
    "tensor core",
    "global load",
    "tile copy",
    "global store",
    "atomic",
    "shared memory",
    "spill",
    "shuffle",
    "barrier",
    "special function",
    "float64",
    "floating point",
    "move",
    "integer and control",
]
_PLACE = re.compile(r"\s*\.loc\s+\d+ \d+ (\d+)(?:.*inlined_at \d+ \d+ (\d+))?")
_LABEL = re.compile(r"\s*([\w$.]+):(?!:)")
_CALLER = re.compile(r"@\[ \S+:(\d+)")


class Emitted(NamedTuple):
    opcode: str
    kind: InstructionClass
    bits: int
    """How much it moves for a thread, if it accesses global memory."""
    columns: tuple[int, ...]
    """The columns of its place in the source and of the calls that lead there, the innermost first."""
    depth: int = 0
    """How many loops it stands in."""
    rare: bool = False
    """It is on a path within one operation that few values take, such as that for the sine of a huge angle."""


@dataclass(frozen=True, eq=False)
class Dialect:
    stage: str
    """Triton's name for the stage that holds it."""
    statement: re.Pattern[str]
    """It matches a line that holds an instruction, and gives its opcode and its operands."""
    classes: tuple[tuple[str, InstructionClass], ...]
    """The first of these patterns that matches the start of an opcode gives its class."""
    bits: Callable[[str, str], int]
    rare: re.Pattern[str]
    """It matches an opcode that shows the path which it is on to be rare."""
    debugging: re.Pattern[str]
    """It matches all that line information adds to the text."""
    lexer: str
    """The name of its language in Pygments."""
    unlisted: re.Pattern[str]
    """It matches what a listing leaves out."""
    comment: re.Pattern[str]
    """It matches a string, or else a comment as the group `comment`."""
    derived: re.Pattern[str]
    """It matches a line that is listed but not compared, since it follows from the instructions."""
    own_name: str
    """With the kernel's name in place of `{0}`, this pattern matches that name wherever it stands for the kernel."""
    variable: re.Pattern[str]
    """It matches a register or a label whose number, the group `name`, means nothing."""

    def lines(self, text: str, kernel: str) -> tuple[list[str], list[str]]:
        """Return the lines to list, and those to compare. The latter do not hold the kernel's name."""
        bare = self.comment.sub(lambda found: "" if found["comment"] else found[0], self.unlisted.sub("", text))
        listed = [line.rstrip().expandtabs(4) for line in bare.split("\n") if line.strip()]
        own = re.compile(self.own_name.format(re.escape(kernel)))
        return listed, [own.sub("kernel", " ".join(line.split())) for line in listed if not self.derived.match(line)]

    def instructions(self, text: str) -> list[Emitted]:
        """Read the instructions. A loop runs from a label to the last jump back to it."""
        found: list[Emitted] = []
        columns: tuple[int, ...] = ()
        chains: dict[int, tuple[int, ...]] = {}
        labels: dict[str, int] = {}
        operands: list[str] = []
        for line in text.splitlines():
            if place := _PLACE.match(line):
                # Some releases of LLVM list all the callers. Others name the nearest, which they have placed before.
                callers = tuple(map(int, _CALLER.findall(line)))
                if place[2] and not callers:
                    callers = chains.get(int(place[2]), (int(place[2]),))
                columns = chains[int(place[1])] = (int(place[1]), *callers)
            elif label := _LABEL.match(line):
                labels[label[1]] = len(found)
            elif statement := self.statement.match(line):
                opcode, kind = statement[1], _class_of(self, statement[1])
                operands.append((statement[2] or "").strip())
                moves = kind in ("global load", "global store", "atomic")
                found.append(Emitted(opcode, kind, self.bits(opcode, operands[-1]) if moves else 0, columns))
        self._follow(found, [(at + 1, labels[each]) for at, each in enumerate(operands) if each in labels])
        return found

    def _follow(self, found: list[Emitted], jumps: list[tuple[int, int]]) -> None:
        """Set `depth` and `rare`, given the position after each jump and that of its target."""
        for start, end in {target: after for after, target in jumps if target < after}.items():
            found[start:end] = (each._replace(depth=each.depth + 1) for each in found[start:end])
        for after, target in jumps:
            skipped, own = found[after:target], (found[after - 1].columns, (0,), ())
            if all(each.columns in own for each in skipped) and any(self.rare.match(each.opcode) for each in skipped):
                found[after:target] = (each._replace(rare=True) for each in skipped)


@cache
def _class_of(dialect: Dialect, opcode: str) -> InstructionClass:
    return next((kind for pattern, kind in dialect.classes if re.match(pattern, opcode)), "integer and control")
