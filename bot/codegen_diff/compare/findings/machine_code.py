"""Find what an edit did to the machine code of a hand-written kernel, under any backend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from codegen_diff.compare.cause.blame import Evidence
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.listing.model import Kernel
from codegen_diff.records.hand_written import HandWrittenKernel, KernelBuild, KernelOperation, Stack
from codegen_diff.report.schema import Effect
from codegen_diff.words import count, names

_ACCESSES = ("load", "store", "atomic", "atomic sum")
_SLOWER_PRODUCTS = {"float32": 1, "tf32x3": 1, "tf32": 2, "float16": 3, "bfloat16": 3}
"""These rank the types of a dot. Those of 8 bits or fewer are faster than all."""
_WIDER_SUMS = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class _Edit:
    """This is one kernel on both sides. A rule may be given it either way round."""

    kernels: tuple[Kernel, Kernel]
    old: HandWrittenKernel
    new: HandWrittenKernel

    @property
    def reversed(self) -> "_Edit":
        return _Edit(self.kernels[::-1], self.new, self.old)

    @cached_property
    def builds(self) -> tuple[KernelBuild, KernelBuild]:
        """Take the first config that both sides have, or else each side's listed one."""
        shared = ((old, new) for old in self.old.builds for new in self.new.builds if old.config == new.config)
        return next(shared, (self.old.builds[0], self.new.builds[0]))

    @property
    def same_config(self) -> bool:
        return self.builds[0].config == self.builds[1].config

    @property
    def same_choice(self) -> bool:
        """Say whether the builds stand for each other. Any two configs of an autotuner do not."""
        return self.same_config or not any(kernel.tuning for kernel in self.kernels)

    def operations(self, *kinds: str) -> tuple[list[KernelOperation], list[KernelOperation]]:
        old, new = ([each for each in build.operations if each.kind in kinds] for build in self.builds)
        return old, new

    @cached_property
    def renamed(self) -> dict[str, str]:
        """Give the new name of each parameter that has one. It is the one that stands in its place."""
        old, new = self.old.assumptions, self.new.assumptions
        in_place = zip(old, new, strict=True) if len(old) == len(new) else ()
        return {before: after for before, after in in_place if before not in new and after not in old}

    def accesses(self, *kinds: str) -> Iterator[tuple[list[KernelOperation], list[KernelOperation]]]:
        """Yield both sides' accesses of one kind through one parameter."""
        old, new = self.operations(*kinds)
        for key in dict.fromkeys((each.kind, each.parameter) for each in new):
            if before := [each for each in old if (each.kind, self.renamed.get(each.parameter, each.parameter)) == key]:
                yield before, [each for each in new if (each.kind, each.parameter) == key]


@dataclass(frozen=True)
class _Loss:
    """This is a change for the worse. The same change in reverse is a gain."""

    topics: tuple[str, str]
    """The sentences for the loss and for the gain."""
    stacks: tuple[Sequence[Stack], Sequence[Stack]]
    """The operations before and after the loss."""
    what: str = ""
    values: tuple[str, str] | None = None
    certain: bool = False


def tensor_cores(change: Change) -> Iterator[Claim]:
    def rate(dot: KernelOperation) -> int:
        return _SLOWER_PRODUCTS.get(dot.dtype, 4) * dot.tensor_cores

    def lost(edit: _Edit) -> Iterator[_Loss]:
        old, new = edit.operations("dot")
        if any(map(rate, old)) and not new:
            topics = "A kernel no longer uses the tensor cores", "A kernel now uses the tensor cores"
            yield _Loss(topics, (_stacks(old), []))
        for limit in range(4):
            slow, fast = [dot for dot in new if rate(dot) <= limit], [dot for dot in old if rate(dot) > limit]
            if len(slow) > len(old) - len(fast) and len(fast) > len(new) - len(slow):
                how = ("left", "moved to") if not limit else ("has a slower type on", "has a faster type on")
                topics = f"A `tl.dot` {how[0]} the tensor cores", f"A `tl.dot` {how[1]} the tensor cores"
                stacks = _stacks(fast), _stacks(slow)
                yield _Loss(topics, stacks, values=(fast[0].dtype, slow[0].dtype), certain=True)

    return _claims(change, "tensor-cores", lost, ["dot", "input_precision", "allow_tf32", "float32"])


def pipelining(change: Change) -> Iterator[Claim]:
    def lost(edit: _Edit) -> Iterator[_Loss]:
        for old, new in edit.accesses("load") if edit.same_choice else ():
            ahead, waited = [each for each in old if each.pipelined], [each for each in new if each.pipelined is False]
            if ahead and waited and not any(each.pipelined for each in new):
                topics = "A load in a loop is no longer pipelined", "A load in a loop is now pipelined"
                yield _Loss(topics, (_stacks(ahead), _stacks(waited)), _through(waited[0]), certain=edit.same_config)

    return _claims(change, "pipelining", lost, ["num_stages"])


def access_width(change: Change) -> Iterator[Claim]:
    """Report narrower accesses. That is certain to cost only if each thread has as many elements as it had."""

    def lost(edit: _Edit) -> Iterator[_Loss]:
        for accesses in edit.accesses("load", "store") if edit.same_choice else ():
            old, new = (max(side, key=lambda each: each.bits) for side in accesses)
            if old.bits > new.bits > 0:
                topics = f"Global {new.kind}s are narrower", f"Global {new.kind}s are wider"
                shares = old.elements / edit.builds[0].threads, new.elements / edit.builds[1].threads
                certain = old.dtype == new.dtype and shares[0] == shares[1]
                values = f"{old.bits} bits", f"{new.bits} bits"
                yield _Loss(topics, ([old.stack], [new.stack]), _through(new), values, certain)

    return _claims(change, "vectorization", lost)


def atomics(change: Change) -> Iterator[Claim]:
    def gained(edit: _Edit) -> Iterator[_Loss]:
        old, new = edit.operations("atomic", "atomic sum")
        if new and not old:
            verb = "adds to" if any(each.kind == "atomic sum" for each in new) else "updates"
            topics = f"A kernel now {verb} memory atomically", f"A kernel no longer {verb} memory atomically"
            yield _Loss(topics, ([], _stacks(new)))

    return _claims(change, "atomics", gained, ["atomic_add"])


def sums(change: Change) -> Iterator[Claim]:
    """Report additions in a narrower type. They are less exact and may be faster, so the finding has no direction."""

    def narrowed(edit: _Edit) -> Iterator[_Loss]:
        old, new = ([each for each in side if each.dtype in _WIDER_SUMS] for side in edit.operations("sum"))
        for dtype in _WIDER_SUMS if old else ():
            come = [each for each in new if each.dtype == dtype]
            wider = [each for each in old if _WIDER_SUMS.index(each.dtype) > _WIDER_SUMS.index(dtype)]
            gone = len(wider) > sum(each.dtype == wider[0].dtype for each in new) if wider else False
            if gone and len(come) > sum(each.dtype == dtype for each in old):
                topics = "A kernel adds in a narrower type", "A kernel adds in a wider type"
                yield _Loss(topics, (_stacks(wider), _stacks(come)), values=(wider[0].dtype, dtype))

    return (replace(claim, effect="neutral") for claim in _claims(change, "dtype", narrowed, _WIDER_SUMS))


def overflow(change: Change) -> Iterator[Claim]:
    """Report an offset that overflows at the case's sizes, or that has lost the 64 bits which kept it from that."""

    def exposed(edit: _Edit) -> Iterator[_Loss]:
        if edit.new.overflow is not None and edit.old.overflow is None:
            topics = "A 32-bit offset overflows at these sizes", "An offset no longer overflows"
            yield _Loss(topics, ([], [edit.new.overflow]), certain=True)
        for accesses in edit.accesses(*_ACCESSES):
            old, new = (max(side, key=lambda each: each.wide_products) for side in accesses)
            if new.wide_products < old.wide_products and len(new.narrow_products) > len(old.narrow_products):
                topics = "An offset is now 32 bits wide, and can overflow", "An offset is now 64 bits wide"
                # While a product keeps its 64 bits, the one that lost them may be a small one.
                yield _Loss(topics, ([old.stack], new.narrow_products), _through(new), certain=not new.wide_products)

    for claim in _claims(change, "index-width", exposed, ["int64", "int32"]):
        yield replace(claim, effect="worse" if claim.effect == "worse" else "neutral", priced=False)


def assumptions(change: Change) -> Iterator[Claim]:
    """Report what a kernel is compiled to rely on. It decides the width of accesses, and is not in the source."""
    for edit in _edits(change):
        before = {edit.renamed.get(name, name): known for name, known in edit.old.assumptions.items()}
        moved = [
            f"`{name}` from {before[name] or 'any value'} to {known or 'any value'}"
            for name, known in edit.new.assumptions.items()
            if before.get(name, known) != known
        ]
        if moved:
            topic = "A kernel is specialised for other arguments"
            figures = [*moved[:3], f"in `{edit.new.function}`"]
            yield Claim("specialization", "neutral", topic, figures, change.evidence([edit.kernels]))
            return


def replaced(change: Change) -> Iterator[Claim]:
    """Report the kernels that only one side launches."""
    kernels = [
        [each if isinstance(each, Kernel) and each.facts else None for each in pair[:2]] for pair in change.pairs
    ]

    def alone(side: int) -> list[Kernel]:
        paired = {own.facts.function for pair in kernels if all(pair) and (own := pair[side]) and own.facts}
        return [own for pair in kernels if (own := pair[side]) and own.facts and own.facts.function not in paired]

    gone, new = ({each.facts.function for each in alone(side) if each.facts} for side in (0, 1))
    if gone or new:
        figures = [f"{verb} {names(sorted(own))}" for verb, own in (("removed", gone), ("added", new)) if own]
        evidence = change.evidence([*((each, None) for each in alone(0)), *((None, each) for each in alone(1))])
        yield Claim("launch-config", "neutral", "Other kernels are launched", figures, evidence)


def _edits(change: Change) -> list[_Edit]:
    pairs = change.hand_written if change.edited else []
    return [_Edit((old, new), old.facts, new.facts) for old, new in pairs if old.facts and new.facts]


def _claims(
    change: Change, kind: str, rule: Callable[[_Edit], Iterator[_Loss]], words: Iterable[str] = ()
) -> Iterator[Claim]:
    """Report the losses that a rule finds or, if there are none, the gains. The most certain one speaks for all."""
    for worse in (True, False):
        found = [(edit, loss) for edit in _edits(change) for loss in rule(edit if worse else edit.reversed)]
        if not found:
            continue
        edit, loss = max(found, key=lambda each: each[1].certain)
        order = 1 if worse else -1
        base, head = loss.stacks[::order]
        values = " became ".join(loss.values[::order]) if loss.values and len(set(loss.values)) > 1 else ""
        functions = {each.new.function for each, _ in found}
        figures = [" ".join(filter(None, [values, loss.what, f"in `{edit.new.function}`"]))]
        figures.append(f"{count(len(functions), 'kernel')} in all" if len(functions) > 1 else "")
        whole = change.evidence([edit.kernels], words)
        evidence = Evidence(base=base, head=head, words=frozenset(words), otherwise=whole)
        place = next((stack[0] for stack in head if stack), None)
        effect: Effect = "worse" if worse else "better"
        weight = change.weight(each.kernels for each, _ in found)
        yield Claim(kind, effect, loss.topics[not worse], figures, evidence, place, weight, loss.certain)
        return


def _stacks(operations: list[KernelOperation]) -> list[Stack]:
    return [each.stack for each in operations]


def _through(access: KernelOperation) -> str:
    return f"for {names([access.parameter])}" if access.parameter else ""
