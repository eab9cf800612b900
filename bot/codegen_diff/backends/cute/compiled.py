"""Cut one kernel out of a compiled function's PTX, and say what its instructions do and which lines they are for."""

import linecache
import re
from collections import Counter, defaultdict
from functools import cached_property
from itertools import count
from typing import Literal

from codegen_diff.backends.cute.hooks.errors import is_library
from codegen_diff.backends.cute.hooks.runtime import CompiledEntry
from codegen_diff.devices import gpu
from codegen_diff.devices.assembly import Emitted
from codegen_diff.harness.places import Places
from codegen_diff.records.captures import Resources
from codegen_diff.records.hand_written import CompiledLine, KernelBuild, KernelOperation

_KINDS: dict[str, Literal["load", "store", "atomic", "dot"]] = {
    "global load": "load",
    "global store": "store",
    "atomic": "atomic",
    "tensor core": "dot",
}
_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*)"', re.MULTILINE)
_PLACE = re.compile(r"(\.loc\s+|inlined_at )(\d+) (\d+) \d+")
_END = re.compile(r"^\s*\.(?:file|section)\s", re.MULTILINE)
_HEADER = re.compile(r"^\.(?:version|target|address_size) .*\n", re.MULTILINE)
_START = re.compile(r"^(?=\.(?:visible|extern|weak|entry|func|global|const|shared)\b)", re.MULTILINE)
_DECLARED = re.compile(r"(?:\s*(?:\.\w+|\d+|\([^)]*\)))*\s*([\w$]+)")
_WORD = re.compile(r"[\w$]+")


class CutKernel:
    def __init__(self, entry: CompiledEntry, places: Places) -> None:
        self.entry, self._places = entry, places
        self._resources: dict[tuple[tuple[int, ...], int], Resources] = {}
        self._sites: dict[int, tuple[str, int]] = {}

    @cached_property
    def text(self) -> str:
        """Return its PTX without line information, under its function's name. Its symbol spells out its arguments."""
        bare = gpu.toolchain().ASSEMBLY.debugging.sub("", self._own)
        bare = bare.replace(self.entry.symbol, self.entry.source.function.replace(".", "_"))
        return "".join(f"{line}\n" for line in re.sub(r"//.*", "", bare).splitlines() if line.strip())

    def resources(self, block: tuple[int, ...], shared_memory: int) -> Resources:
        if (block, shared_memory) not in self._resources:
            entry, threads = self.entry, block[0] * block[1] * block[2]
            self._resources[block, shared_memory] = gpu.toolchain().entry_resources(
                entry.cubin, entry.symbol, self.text, f"threads={threads}", threads, shared_memory
            )
        return self._resources[block, shared_memory]

    @cached_property
    def instructions(self) -> list[Emitted]:
        """Each place is given a number as its column, which is how the reader of assembly reports places."""
        files, numbers = dict(_FILE.findall(self.entry.ptx)), defaultdict[tuple[str, int], int](count(1).__next__)
        text = _PLACE.sub(lambda at: f"{at[1]}1 1 {numbers[files.get(at[2], ''), int(at[3])]}", self._own)
        self._sites = {number: at for at, number in numbers.items() if _is_statement(*at)}
        return list(gpu.toolchain().ASSEMBLY.instructions(re.sub(r"//.*", "", text)))

    def build(self, config: str, threads: int) -> KernelBuild:
        operations = (
            KernelOperation(
                "atomic sum" if kind == "atomic" and ".add" in each.opcode else kind,
                "",
                tuple(self._places.location(*at) for at in self._stack(each)),
                bits=each.bits,
                tensor_cores=kind == "dot",
            )
            for each in self.instructions
            if (kind := _KINDS.get(each.kind))
        )
        return KernelBuild(config, threads, tuple(dict.fromkeys(operations)))

    def lines(self) -> list[CompiledLine]:
        counted: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        for each in self.instructions:
            counted[next(iter(self._stack(each)), self.entry.source.defined)][each.opcode] += 1
        return [
            CompiledLine(self._places.location(*at), linecache.getline(*at).strip()[:200], dict(sorted(found.items())))
            for at, found in sorted(counted.items())
        ]

    def _stack(self, instruction: Emitted) -> list[tuple[str, int]]:
        return [self._sites[column] for column in instruction.columns if column in self._sites]

    @cached_property
    def _own(self) -> str:
        """Return the kernel, with the variables and functions that it refers to."""
        header, *parts = _START.split(_END.split(self.entry.ptx)[0])
        declared = [(found[1], part) for part in parts if (found := _DECLARED.match(part))]
        wanted: set[str] = set()
        used = {self.entry.symbol}
        while more := {name for name, _ in declared if name in used} - wanted:
            wanted |= more
            used = {word for name, part in declared if name in more for word in _WORD.findall(re.sub("//.*", "", part))}
        if not wanted:
            raise LookupError(f"CuTe DSL wrote no PTX for {self.entry.source.function}.")
        return "".join([*_HEADER.findall(header), *(part for name, part in declared if name in wanted)])


def _is_statement(file: str, line: int) -> bool:
    """An instruction whose line the compiler has lost is placed at the decorator of the host's function."""
    return bool(file and line) and not is_library(file) and not linecache.getline(file, line).lstrip().startswith("@")
