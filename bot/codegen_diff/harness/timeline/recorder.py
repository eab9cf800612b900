"""Join the schedules of a case's graphs, and the eager work between them, into one timeline."""

import gc
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from codegen_diff.harness.places import Places
from codegen_diff.harness.subject import Program
from codegen_diff.harness.timeline import eager, memory, operators
from codegen_diff.harness.timeline.memory import Block, Ledger
from codegen_diff.records.origins import Location, Origin
from codegen_diff.records.timeline import MAX_STEPS, GraphCall, Operand, Step, Timeline

_DEEPEST_STACK = 12
_SWEPT_PER_STEP = 2000
"""Where more storages are held, releases are looked for every few operators, so that a long loop stays linear."""
_OWN = ("<site>/torch/", "<site>/codegen_diff/", "<frozen", "<eval_with_key>")


@dataclass(frozen=True)
class ScheduledBuffer:
    """Generated code allocates this buffer, or else it is the graph's input at position `input`."""

    bytes: int
    device: str
    first: int
    last: int
    outputs: tuple[int, ...] = ()
    """The positions of the graph's outputs that lie in it."""
    input: int | None = None


@dataclass(frozen=True, eq=False)
class Schedule:
    """A schedule holds what one call of a graph does. Its buffers count steps from the call's start."""

    graph: str
    steps: list[Step]
    buffers: list[ScheduledBuffer] = field(default_factory=list)
    constants: list[Operand] = field(default_factory=list)
    operators: int = 0
    symbols: int = 0
    cuda_graphs: int | None = None
    reason: str = ""
    """This and the three fields before it mean the same as in `GraphCall`."""


class TimelineRecorder:
    """It records within `calling`. For an existing test it is not `whole`, and records only graphs and launches."""

    def __init__(self, places: Places, whole: bool = True) -> None:
        self._places = places
        self._whole = whole
        self._steps: dict[str, tuple[int, Step]] = {}
        self._order: list[int] = []
        self._calls: list[GraphCall] = []
        self._constants: dict[str, list[Operand]] = {}
        self._placed: dict[tuple[Schedule, tuple[bool, bool]], list[int]] = {}
        self._ledger = Ledger()
        self._writers: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._forward_stacks: dict[int, list[Location]] = {}
        self._files: dict[str, str] = {}
        self._workload: list[list[int]] = []
        self._recording = False
        self._paused: set[int] = set()
        """The threads that are compiling a graph, or running one."""
        self._launches: dict[int, list[Step]] = {}
        """For each thread that is running a graph, the hand-written kernels that the graph has launched."""
        self._lock = threading.RLock()
        """Any thread may call a graph. This is never held while the case's own code runs."""

    def note_workload(self, program: Program) -> None:
        for args in program.calls:
            leaves = pytree.tree_leaves((args, program.kwargs))
            data = (
                each for each in leaves if isinstance(each, torch.Tensor) and not isinstance(each, torch.nn.Parameter)
            )
            self._workload.append([each.numel() for each in data])

    @contextmanager
    def calling(self) -> Iterator[None]:
        self._recording = True
        try:
            with eager.watching(self) if self._whole else nullcontext():
                yield
        finally:
            self._recording = False
        self._sweep()

    @contextmanager
    def paused(self) -> Iterator[None]:
        own = {threading.get_ident()} - self._paused
        self._paused |= own
        try:
            with eager.unobserved():
                yield
        finally:
            self._paused -= own

    def call_graph(
        self, inputs: list[Any], run: Callable[[], Any], schedule: Callable[[], Schedule], first: bool
    ) -> Any:
        """Run a graph, and record its schedule. That is asked for afterwards, when all its sizes are known.

        `first`: it is the first call of a graph that Dynamo has just compiled.
        """
        if not self._is_recording:
            return run()
        with self._lock:
            collect = _collect if first and self._ledger.holds_results else lambda: None
        with self.paused():
            collect()
            given = {at: each for at, value in enumerate(inputs) for each in self._storages([value])}
            with self._lock:
                self._sweep()
                self._ledger.follow(given.values(), None)
                blocks = {at: self._ledger.block(storage) for at, storage in given.items()}
            launches = self._launches[threading.get_ident()] = []
            try:
                outputs = run()
            finally:
                del self._launches[threading.get_ident()]
            collect()
            with self._lock:
                ran = _with_launches(schedule(), launches)
                self.add_graph(ran, blocks, outputs if isinstance(outputs, (list, tuple)) else [outputs])
        return outputs

    def add_graph(self, schedule: Schedule, inputs: dict[int, Block | None], outputs: Sequence[Any]) -> None:
        start, modes = len(self._order), operators.tf32_modes()
        if (schedule, modes) not in self._placed:
            self._placed[schedule, modes] = [self._place(operators.with_modes(step, modes)) for step in schedule.steps]
        self._order += self._placed[schedule, modes]
        facts = schedule.operators, schedule.symbols, schedule.cuda_graphs, schedule.reason
        self._calls.append(GraphCall(schedule.graph, start, len(self._order), *facts))
        self._constants[schedule.graph] = schedule.constants
        last_uses: dict[Block, int] = {}
        for buffer in schedule.buffers:
            holders = self._storages([outputs[at] for at in buffer.outputs if at < len(outputs)])
            if buffer.input is None:
                last = None if buffer.outputs else start + buffer.last
                self._ledger.add(Block(buffer.bytes, buffer.device, start + buffer.first, last), holders)
            elif block := inputs.get(buffer.input):
                self._ledger.share(block, holders)
                last_uses[block] = max(last_uses.get(block, 0), start + buffer.last)
        # Generated code drops each input after its last use. That frees those which no one else holds.
        for block in self._ledger.sweep(len(self._order) - 1):
            block.last = last_uses.get(block, block.last)
        self._writers.update(dict.fromkeys(self._storages(outputs), "graph"))

    def operator(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self._is_recording or (getattr(operator, "is_view", False) and not _uploads(operator, args)):
            return operator(*args, **kwargs)
        given = self._storages(pytree.tree_leaves((args, kwargs)))
        with self._lock:
            if len(self._order) % (1 + len(self._ledger) // _SWEPT_PER_STEP) == 0:
                self._sweep()
            self._ledger.follow(given, len(self._order) if _uploads(operator, args) else None)
        positional, named = pytree.tree_map_only(torch.Tensor, operators.operand, (args, kwargs))
        first, follows = len(self._order), tuple(self._writers.get(storage, "") for storage in given)
        result = operator(*args, **kwargs)
        made = self._storages(pytree.tree_leaves(result))
        if _uploads(operator, args):
            upload = Step("transfer", "torch.tensor", args[0].device.type, outputs=(positional[0],))
            steps = [upload, Step("wait", upload.name, upload.device)]
        else:
            results = pytree.tree_map_only(torch.Tensor, operators.operand, result)
            steps = operators.steps(operator, positional, named, results)
        with self._lock:
            self._ledger.follow(made, first)
            for step in steps:
                if all(operand.device != "meta" for operand in step.outputs):
                    self._add(replace(operators.with_modes(step, operators.tf32_modes()), follows=follows))
                    self._writers.update(dict.fromkeys(made, step.name))
        return result

    @property
    def is_in_graph(self) -> bool:
        return threading.get_ident() in self._paused

    def launched(self, step: Step, written: Sequence[Any] = ()) -> None:
        if self._is_recording:
            self._sweep()
            self._add(step)
            self._writers.update(dict.fromkeys(self._storages(written), "a hand-written kernel"))
        elif (launches := self._launches.get(threading.get_ident())) is not None:
            launches.append(step)

    def waited(self) -> None:
        if self._is_recording:
            self._add(Step("wait", "torch.cuda.synchronize", "cuda"))

    def resize(self, storage: Any, resize: Callable[[], Any]) -> Any:
        """Resize a storage in place, as FSDP does to free a parameter and to gather it again."""
        if not self._is_recording:
            return resize()
        with self._lock:
            self._sweep()
            self._ledger.follow([storage], None)
            result = resize()
            self._ledger.release(storage, len(self._order) - 1)
            self._ledger.follow([storage], len(self._order))
        return result

    def timeline(self) -> Timeline | None:
        """Return what was recorded, or None if nothing ran."""
        if not self._order:
            return None
        steps = [step for _, step in self._steps.values()]
        device = next((step.device for step in steps if step.device != "cpu"), "cpu")
        card = torch.cuda.get_device_name() if device == "cuda" else None
        allocations = self._ledger.allocations(len(self._order)) if self._whole else []
        constants = [constant for each in self._constants.values() for constant in each]
        calls, workload = self._calls, self._workload
        return Timeline(device, card, steps, self._order, allocations, calls, constants, workload, self._whole)

    @property
    def _is_recording(self) -> bool:
        return self._recording and threading.get_ident() not in self._paused and len(self._order) < MAX_STEPS

    def _storages(self, values: Sequence[Any]) -> list[Any]:
        return memory.storages(values) if self._whole else []

    def _sweep(self) -> None:
        with self._lock:
            self._ledger.sweep(len(self._order) - 1)

    def _add(self, step: Step) -> None:
        node = torch._C._current_autograd_node()
        stack = self._stack(sys._getframe(1))
        if node is None:  # Autograd has already numbered the node that this step's backward will be.
            self._forward_stacks[torch._C._autograd._get_sequence_nr() - 1] = stack
        elif not (stack and isinstance(node, torch.autograd.function.BackwardCFunction)):  # That has its own lines.
            stack = self._forward_stacks.get(node._sequence_nr()) or stack
        origin = Origin([step.name], [stack] if stack else [])
        with self._lock:
            self._order.append(self._place(replace(step, backward=node is not None, origin=origin)))

    def _place(self, step: Step) -> int:
        return self._steps.setdefault(repr(step), (len(self._steps), step))[0]

    def _stack(self, frame: FrameType | None) -> list[Location]:
        """Return the frames of the project and of its libraries, without torch's."""
        stack: list[Location] = []
        while frame and len(stack) < _DEEPEST_STACK and frame.f_globals.get("__name__") != "codegen_diff.harness.calls":
            path = frame.f_code.co_filename
            if path not in self._files:
                self._files[path] = self._places.location(path, 0).file
            if not (file := self._files[path]).startswith(_OWN):
                stack.append(Location(file, frame.f_lineno or 0))
            frame = frame.f_back
        return stack


def _with_launches(schedule: Schedule, launches: list[Step]) -> Schedule:
    """Give a schedule's hand-written kernels the work that they were seen to do, and add those of custom operators."""
    if not launches:
        return schedule
    waiting, steps = list(launches), []
    for step in schedule.steps:
        own = next((each for each in waiting if (each.kind, each.name) == (step.kind, step.name)), None)
        steps.append(replace(step, work=own.work) if own else step)
        waiting = [each for each in waiting if each is not own]
    backward = any(step.backward for step in steps)
    return replace(schedule, steps=steps + [replace(each, graph=schedule.graph, backward=backward) for each in waiting])


def _collect() -> None:
    """Free the cycles in which a compile leaves the tensors that it saw. Freezing keeps the next collection short."""
    gc.collect()
    gc.freeze()


def _uploads(operator: Any, args: tuple[Any, ...]) -> bool:
    """Detect `torch.tensor(…, device="cuda")`, of which a mode sees only the finished tensor."""
    return operator is torch.ops.aten.lift_fresh.default and args[0].is_cuda
