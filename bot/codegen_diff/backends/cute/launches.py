"""Record the launches of a case's CuTe DSL kernels. No tensor is kept alive."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod

import torch

from codegen_diff.backends.cute.arguments import StorageFinder
from codegen_diff.backends.cute.compiled import CutKernel
from codegen_diff.backends.cute.hooks.runtime import CompiledEntry, EntryLaunch
from codegen_diff.backends.cute.refusals import require_launchable
from codegen_diff.devices import gpu, stream
from codegen_diff.harness.inputs import UNKNOWN, InputTracker, scalar
from codegen_diff.harness.places import Places
from codegen_diff.harness.timeline import eager, operators
from codegen_diff.harness.timeline.recorder import TimelineRecorder
from codegen_diff.records.captures import Binding, Capture, Resources, Source
from codegen_diff.records.hand_written import HandWrittenKernel
from codegen_diff.records.origins import Origin
from codegen_diff.records.timeline import Step

_MOST_VALUES = 8
# The compiler numbers these by the kernel's position among those of its function.
_POSITIONS = re.compile(r"(?<=\$L__BB)\d+|(?<=__local_depot)\d+|(?<=__dynamic_shmem__)\d+")


@dataclass
class _Variant:
    """This gathers the launches of one compiled kernel."""

    name: str
    kernel: CutKernel
    launches: Counter[str] = field(default_factory=Counter)
    resources: dict[int, Resources] = field(default_factory=dict)
    """For each number of threads, those of the launch with the most shared memory."""
    values: dict[str, dict[str, None]] = field(default_factory=dict)
    calls: dict[tuple[tuple[str, Binding], ...], None] = field(default_factory=dict)


class CuteRecorder:
    def __init__(self, places: Places, inputs: InputTracker, timeline: TimelineRecorder, on_card: bool) -> None:
        """`on_card`: the case's device is the card, so a CPU tensor is a mistake."""
        self._places, self._inputs, self._timeline, self._on_card = places, inputs, timeline, on_card
        self._by_entry: dict[CompiledEntry, _Variant] = {}
        self._variants: dict[str, _Variant] = {}
        self._storages = StorageFinder()

    def launched(self, launch: EntryLaunch) -> None:
        variant, threads = self._variant(launch.entry), prod(launch.block)
        with eager.unobserved(), torch._C.DisableTorchFunction():
            tensors, bindings, scalars = self._arguments(launch)
            on_cpu = [name for name, each in tensors.items() if self._on_card and each.is_cpu and not each.is_pinned()]
        used = variant.kernel.resources(launch.block, launch.shared_memory)
        require_launchable(launch, used, on_cpu if gpu.is_virtual() else [])
        variant.resources[threads] = max(used, variant.resources.get(threads, used), key=lambda of: of.shared_memory)
        given = {"grid": launch.grid, "block": launch.block, **launch.attributes}
        settings = {name: str(sizes if sizes[1:] else sizes[0]) for name, sizes in given.items()}
        variant.launches[", ".join(f"{name} {value}" for name, value in settings.items())] += 1
        for name, value in {"cluster": "(1, 1, 1)", **settings, **scalars}.items():
            variant.values.setdefault(name, {})[value] = None
        variant.calls[tuple(bindings.items())] = None
        function = launch.entry.source.function
        if gpu.is_virtual():
            stream.taint(list(tensors.values()), f"the CuTe DSL kernel {function}")
        operands = {str(at): operators.operand(tensor) for at, tensor in enumerate(tensors.values())}
        self._timeline.launched(Step("hand-written", function, "cuda", inputs=operands, kernel=variant.name))

    def added_to(self, capture: Capture) -> Capture:
        variants = self._variants.values()
        sources = [source for variant in variants for source in self._sources(variant)]
        kernels = list(map(_described, variants))
        return replace(capture, sources=[*sources, *capture.sources], kernels=[*kernels, *capture.kernels])

    def _variant(self, entry: CompiledEntry) -> _Variant:
        if entry not in self._by_entry:
            kernel, own = CutKernel(entry, self._places), entry.source.function
            taken = {each.name for each in self._variants.values()}
            name = next(name for n in count(1) if (name := own if n == 1 else f"{own}_{n}") not in taken)
            self._by_entry[entry] = self._variants.setdefault(_POSITIONS.sub("", kernel.text), _Variant(name, kernel))
        return self._by_entry[entry]

    def _arguments(self, launch: EntryLaunch) -> tuple[dict[str, torch.Tensor], dict[str, Binding], dict[str, str]]:
        """Return the tensors, all bindings, and the scalars. Each is named by its position in the PTX."""
        tensors, bindings, scalars = {}, {}, {}
        for position, members in enumerate(launch.arguments):
            argument, numbers = f"argument {position}", []
            for at, member in enumerate(members):
                name = f"member {at} of {argument}" if at else argument
                tensor = self._storages.tensor_at(int(member.value)) if member.may_be_address else None
                if tensor is not None:
                    tensors[name], bindings[name] = tensor, self._inputs.find_memory(tensor)
                    if tensor.storage_offset():
                        bindings[f"the offset in bytes of {name}"] = scalar(tensor.storage_offset())
                elif member.type == "ptr" and member.value:
                    bindings[name] = UNKNOWN
                else:
                    numbers.append(member.value)
            if len(numbers) == len(members) == 1:
                bindings[argument], scalars[argument] = scalar(numbers[0]), repr(numbers[0])
            elif numbers:
                bindings[f"the layout of {argument}"] = scalar(tuple(numbers))
        return tensors, bindings, scalars

    def _sources(self, variant: _Variant) -> list[Source]:
        name, source = variant.name, variant.kernel.entry.source
        origin = Origin([], [[self._places.location(*at)] for at in (source.defined, source.launched)])
        text = "".join(f"launches: {times} with {settings}\n" for settings, times in sorted(variant.launches.items()))
        resources = [used for _, used in sorted(variant.resources.items())]
        calls = list(map(dict, variant.calls))
        return [
            Source(f"{name}.launches", "cute", text, name, 1, {name: origin}, {name: resources}, calls),
            Source(f"{name}.ptx", "cute", variant.kernel.text, name, 0),
        ]


def _described(variant: _Variant) -> HandWrittenKernel:
    kernel = variant.kernel
    return HandWrittenKernel(
        variant.name,
        kernel.entry.source.function,
        [kernel.build(used.config, threads) for threads, used in sorted(variant.resources.items())],
        {name: ", ".join(sorted(values)[:_MOST_VALUES]) for name, values in variant.values.items()},
        mix=dict(Counter[str](each.kind for each in kernel.instructions)),
        lines=kernel.lines(),
    )
