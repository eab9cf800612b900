"""Say what Triton made of each operation of a kernel, by joining its stages at the places in the source."""

import linecache
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from statistics import mean
from typing import Any, Literal

from codegen_diff.devices import gpu
from codegen_diff.devices.assembly import Dialect, Emitted, InstructionClass
from codegen_diff.devices.budget import CannotEmulateError
from codegen_diff.devices.interpreter import dataflow, frontend, ir
from codegen_diff.devices.interpreter.ir import MASKS, Instruction, KernelIR
from codegen_diff.harness.places import Places
from codegen_diff.listing.sizes import dtype_named
from codegen_diff.records.captures import Resources
from codegen_diff.records.hand_written import CompiledLine, KernelBuild, KernelOperation, Stack

OperationKind = Literal["load", "store", "atomic", "atomic sum", "dot", "sum"]
_KINDS: dict[str, OperationKind] = {
    "tt.load": "load",
    "tt.store": "store",
    "tt.atomic_rmw": "atomic",
    "tt.atomic_cas": "atomic",
    "tt.dot": "dot",
    "tt.dot_scaled": "dot",
    "arith.addf": "sum",
}
_BY_CLASS: dict[str, OperationKind] = {
    "global load": "load",
    "global store": "store",
    "atomic": "atomic",
    "tensor core": "dot",
}
_ADDITIONS = ("4", "5")
_PRECISIONS = {"0": "tf32", "1": "tf32x3"}
"""This and the line before are values of Triton's `InputPrecision` and `RMWOp`."""
_ACCESS = re.compile(r"(?m)^.*\b(?:tt|ttg|ttng|amdg\w*)\.(\w*(?:load|store|atomic|copy)\w*) (.*) loc\((#loc\d*)\)$")
_FROM_MEMORY = re.compile(r"(buffer_|descriptor_)?load.*|.*global_to_local")


@dataclass(frozen=True, eq=False)
class CompiledConfig:
    """This is a kernel as compiled with one config."""

    kernel: Any
    label: str
    parameters: list[str]
    """The names of its IR's parameters."""
    places: Places

    @cached_property
    def resources(self) -> Resources:
        used: Resources = gpu.toolchain().resources(self.kernel, self.label)
        return used

    @property
    def threads(self) -> int:
        return int(self.kernel.metadata.num_warps * self.kernel.metadata.target.warp_size)

    @cached_property
    def assembly(self) -> str:
        dialect = gpu.toolchain().ASSEMBLY
        return str(dialect.debugging.sub("", self.kernel.asm[dialect.stage]))

    @cached_property
    def instructions(self) -> list[Emitted]:
        dialect: Dialect = gpu.toolchain().ASSEMBLY
        return dialect.instructions(self.kernel.asm[dialect.stage])

    @cached_property
    def ir(self) -> KernelIR | None:
        """Return the IR from before the layouts are chosen. A kernel in Gluon has none."""
        try:
            text = self.kernel.asm.get("ttir")
            return frontend.simplified(frontend.read(text, self.kernel.metadata.target)) if text else None
        except CannotEmulateError:
            return None

    @cached_property
    def traced(self) -> list[dataflow.TracedInstruction]:
        return list(dataflow.uses(self.ir)) if self.ir else []

    @cached_property
    def operations(self) -> dict[int, KernelOperation]:
        """Describe the accesses, dots and sums, each under the `id` of its instruction."""
        uses = [use for use in self.traced if use.instruction.name in _KINDS]
        loads = Counter(self._site(use.instruction) for use in uses if use.instruction.name == "tt.load")
        return {id(use.instruction): self._operation(use, loads) for use in uses}

    def build(self) -> KernelBuild:
        if not self.ir:
            return KernelBuild(self.label, self.threads, tuple(dict.fromkeys(self._from_assembly())))
        # An unrolled loop repeats an operation, at one place in the source.
        own = (use.instruction for use in self.traced if id(use.instruction) in self.operations)
        distinct = dict.fromkeys((self._site(op), self.operations[id(op)]) for op in own)
        return KernelBuild(self.label, self.threads, (*(each for _, each in distinct), *self._accumulators()))

    def lines(self) -> list[CompiledLine]:
        """Count each source line's opcodes. Those of Triton's own library count for the line that calls it."""
        counted: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        sites = self.kernel.sites
        for each in self.instructions:
            counted[next((sites[column] for column in each.columns if column in sites), sites.get(1, ("", 0)))][
                each.opcode
            ] += 1
        return [
            CompiledLine(self.places.location(*at), linecache.getline(*at).strip()[:200], dict(sorted(opcodes.items())))
            for at, opcodes in sorted(counted.items())
        ]

    def may_write(self, parameter: str) -> bool:
        writes = (each for each in self.operations.values() if each.kind in ("store", "atomic", "atomic sum"))
        return not self.ir or any(each.parameter in (parameter, "") for each in writes)

    def runs(self, times: Mapping[int, float]) -> dict[InstructionClass, float]:
        """Count what a thread runs, given how often each instruction of the IR and each loop's body does, by `id`.

        An instruction of the assembly runs as often as the IR that has its place in the source. If it stands in fewer
        loops than that IR, it was hoisted or unrolled, and the turns of the inner loops do not count.
        """
        by_place = defaultdict(list)
        for use in self.traced:
            turns = [1.0, *(times.get(id(loop.regions), 0) for loop in use.loops)]
            share = times.get(id(use.instruction), 0) / (turns[-1] or 1)
            by_place[self._own(self._columns(use.instruction))].append([share * each for each in turns])
        counts = Counter(
            (self._own(each.columns), each.depth, each.kind) for each in self.instructions if not each.rare
        )
        total: dict[InstructionClass, float] = defaultdict(float)
        for (place, depth, kind), count in counts.items():
            total[kind] += count * mean(each[: depth + 1][-1] for each in by_place.get(place, [[1.0]]))
        return total

    def stack(self, op: Instruction) -> Stack:
        return self._stack(self._columns(op))

    def order(self, op: Instruction) -> tuple[int, ...]:
        """Return the dimensions of an access's tile, from the one along which neighbouring threads lie."""
        rank = len(op.operand_types[0].shape)
        chosen = self._laid_out[1].get(self._site(op), ())
        return chosen if len(chosen) == rank else tuple(reversed(range(rank)))

    def _operation(self, use: dataflow.TracedInstruction, loads: Counter[int]) -> KernelOperation:
        op, pointer = use.instruction, use.first
        kind, operand, site = _KINDS[op.name], op.operand_types[0], self._site(op)
        own = [each for each in self._at[site] if _BY_CLASS.get(each.kind) == kind]
        dtype, stack, elements = dtype_named(operand.pointee or operand.element), self.stack(op), prod(operand.shape)
        if op.name not in MASKS:
            if kind == "dot" and own and dtype == "float32":
                dtype = _PRECISIONS.get(op.attributes.get("inputPrecision", ""), dtype)  # Some cards take float32.
            return KernelOperation(kind, dtype, stack, elements, tensor_cores=bool(own))
        # A pipelined load stands again before its loop, unless warps of their own issue it.
        ahead = self._laid_out[0][site] > loads[site] or (not own and "warp_specialize(" in self.kernel.asm["ttgir"])
        return KernelOperation(
            "atomic sum" if op.attributes.get("atomic_rmw_op") in _ADDITIONS else kind,
            dtype,
            stack,
            elements,
            "".join(self.parameters[pointer.parameter : pointer.parameter + 1])
            if pointer.parameter is not None
            else "",
            max((each.bits for each in own), default=0),
            ahead if kind == "load" and use.loops else None,
            narrow_products=tuple(self.stack(each) for each in pointer.products if each.types[0].element == "i32"),
            wide_products=sum(each.types[0].element == "i64" for each in pointer.products),
        )

    def _accumulators(self) -> list[KernelOperation]:
        dots = (use.instruction for use in self.traced if _KINDS.get(use.instruction.name) == "dot")
        return [KernelOperation("sum", dtype_named(op.types[0].element), self.stack(op)) for op in dots]

    def _from_assembly(self) -> list[KernelOperation]:
        return [
            KernelOperation(kind, "", self._stack(each.columns), bits=each.bits, tensor_cores=kind == "dot")
            for each in self.instructions
            if (kind := _BY_CLASS.get(each.kind))
        ]

    @cached_property
    def _at(self) -> dict[int, list[Emitted]]:
        found = defaultdict(list)
        for each in self.instructions:
            found[each.columns[0] if each.columns else 0].append(each)
        return found

    @cached_property
    def _laid_out(self) -> tuple[Counter[int], dict[int, tuple[int, ...]]]:
        """Read from the TTGIR how many loads each place has become, and the order of its accesses' layout."""
        text = self.kernel.asm["ttgir"]
        aliases, loads, orders = ir.aliases(text), Counter[int](), {}
        for name, operands, location in _ACCESS.findall(text):
            site = next((column for *_, column in ir.places(location, aliases)), 0)
            loads[site] += bool(_FROM_MEMORY.fullmatch(name))
            layout = None if name.startswith("local_") else re.search(r"#blocked\d*", operands)
            if layout and (order := re.search(r"\border = \[(.*?)\]", aliases.get(layout[0], ""))):
                orders[site] = tuple(map(int, order[1].split(",")))
        return loads, orders

    def _columns(self, op: Instruction) -> list[int]:
        return [column for *_, column in ir.places(op.location, self.ir.locations if self.ir else {})]

    def _site(self, op: Instruction) -> int:
        return next(iter(self._columns(op)), 0)

    def _stack(self, columns: Iterable[int]) -> Stack:
        return tuple(self.places.location(*self.kernel.sites[each]) for each in self._own(columns))

    def _own(self, columns: Iterable[int]) -> tuple[int, ...]:
        """Leave out the places in Triton's library."""
        return tuple(each for each in columns if each in self.kernel.sites)
