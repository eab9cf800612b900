"""Follow each value of a kernel back to the parameter that it points into, and to the products in its offset."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codegen_diff.devices.interpreter.ir import ENTRY, POINTER, Instruction, KernelIR

BOUNDING = ("arith.remsi", "arith.remui", "arith.andi", "arith.xori", "arith.shrui", "arith.cmpi")
"""The results of these are right even if an operand has wrapped around, as a hash's does."""


class Derivation(NamedTuple):
    parameter: int | None = None
    grows: bool = False
    """It depends on the block's number, on a loop's counter or on a loaded value."""
    products: tuple[Instruction, ...] = ()
    """The multiplications of a value that grows."""


class TracedInstruction(NamedTuple):
    instruction: Instruction
    first: Derivation
    """That of the first operand, which is the pointer of an access."""
    loops: tuple[Instruction, ...]
    """The loops around it, the outermost first."""


def uses(kernel: KernelIR) -> Iterator[TracedInstruction]:
    """Yield every instruction. Only the entry's parameters are known, and not those of a function that it calls."""
    for function in kernel.functions.values():
        parameters = function.regions[0][ENTRY].parameters if function is kernel.entry else {}
        given = [Derivation(at if kind.element == POINTER else None) for at, kind in enumerate(parameters.values())]
        yield from _inside(function, given, {}, loops=())


def _inside(
    outer: Instruction, arguments: Sequence[Derivation], known: dict[str, Derivation], loops: tuple[Instruction, ...]
) -> Iterator[TracedInstruction]:
    for region in outer.regions:
        for label, block in region.items():
            known.update(zip(block.parameters, arguments if label == ENTRY else (), strict=False))
            for op in block.instructions:
                given = [known.get(name, Derivation()) for name in op.operands]
                yield TracedInstruction(op, given[0] if given else Derivation(), loops)
                known.update(dict.fromkeys(op.results, _derived(op, given)))
                inner = (*loops, op) if op.name in ("scf.for", "scf.while") else loops
                carried = [Derivation(grows=True), *given[3:]] if op.name == "scf.for" else given
                yield from _inside(op, carried, known, inner)
                if op.name == "scf.yield":
                    known.update(zip(outer.results, given, strict=False))


def _derived(op: Instruction, given: list[Derivation]) -> Derivation:
    if op.name in ("tt.get_program_id", "tt.load"):
        return Derivation(grows=True)
    if op.name in BOUNDING:
        return Derivation()
    grows = any(each.grows for each in given)
    products = {id(product): product for each in given for product in each.products}
    parameter = next((each.parameter for each in given if each.parameter is not None), None)
    return Derivation(parameter, grows, (*products.values(), *[op] * (grows and op.name == "arith.muli")))
