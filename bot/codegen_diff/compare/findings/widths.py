"""Find changes in the types of values and of indices."""

from collections import Counter
from collections.abc import Iterator
from math import inf
from typing import Any

from codegen_diff.compare.findings import nests
from codegen_diff.compare.findings.change import Change, Claim
from codegen_diff.compare.findings.profile import Profile, elements
from codegen_diff.listing.model import Buffer, Kernel
from codegen_diff.listing.tokens import tokenize
from codegen_diff.report.schema import Effect
from codegen_diff.words import count, names

_BITS = {"float8": 8, "float16": 16, "bfloat16": 16, "float32": 32, "float64": 64}
_DOUBLE = ("float64", "double")
_FLOAT_WORDS = (*_BITS, "float", "half", "double", "autocast", "dtype")
_INTEGER_WORDS = ("int32", "int64", "int", "long")


def dtype(change: Change) -> Iterator[Claim]:
    for side, worse in ((change, True), (change.reversed, False)):
        before, after = _in_double(side.base), _in_double(side.head)
        appears = not before and not _double_buffers(side.base)
        spreads = not appears and not side.grew and side.head.passes <= side.base.passes and _double_spreads(side)
        if ((after or _double_buffers(side.head)) and appears) or spreads:
            users = set(after)
            pairs = [pair for pair in change.edited if pair[worse] in users] or change.edited
            topic = f"float64 {'spreads' if spreads else 'appears'}" if worse else "Less is computed in float64"
            where = count(len(after), "kernel") if after else count(len(_double_buffers(side.head)), "tensor")
            figures = [f"{'in' if worse else 'base had it in'} {where}", change.memory_figures]
            evidence, weight = (
                change.evidence(pairs, _DOUBLE),
                inf if _double_buffers(side.head) else change.weight(pairs),
            )
            yield Claim("dtype", "worse" if worse else "better", topic, figures, evidence, weight=weight)
            return
    base, head = _float_types(change.base), _float_types(change.head)
    if base == head or not base or not head:
        yield from _retyped_inputs(change)
        return
    given = [{buffer.dtype for buffer in _floats(side.inputs)} for side in (change.base, change.head)]
    # Narrower is faster and less exact, and so is never called better.
    widened = max(map(_bits, head)) > max(map(_bits, base)) and not change.gained and given[0] <= given[1]
    come, gone = names(sorted(head - base)), names(sorted(base - head))
    one_sided = f"Tensors of {come} appear" if come else f"Tensors of {gone} are gone"
    topic = f"{gone} becomes {come}" if come and gone else one_sided
    evidence = change.evidence(change.edited, _FLOAT_WORDS)
    yield Claim("dtype", "worse" if widened else "neutral", topic, [change.memory_figures], evidence)


def _retyped_inputs(change: Change) -> Iterator[Claim]:
    """Report inputs that take another of the types that the case already has, as when a quantiser's scales widen."""
    base, head = (
        Counter((one.shape, one.dtype) for one in _floats(side.inputs)) for side in (change.base, change.head)
    )
    yield from _retyped(change, "Inputs", base, head, "neutral")


def constants(change: Change) -> Iterator[Claim]:
    """Report weights that are built into the program, and that take another type."""
    sides = change.base.timeline, change.head.timeline
    base, head = (Counter((one.shape, one.dtype) for one in side.constants) for side in sides)
    wider = sides[1].constant_bytes > sides[0].constant_bytes
    yield from _retyped(change, "The program's constants", base, head, "worse" if wider else "neutral")


def _retyped(change: Change, what: str, base: Counter[Any], head: Counter[Any], effect: Effect) -> Iterator[Claim]:
    """Report tensors, counted by their shape and type, that keep their shapes and change their types."""
    gone, come = base - head, head - base
    if gone and Counter(shape for shape, _ in gone.elements()) == Counter(shape for shape, _ in come.elements()):
        before, after = (names(sorted({dtype for _, dtype in inputs})) for inputs in (gone, come))
        topic, figure = f"{what} go from {before} to {after}", f"in {count(gone.total(), 'tensor')}"
        yield Claim("dtype", effect, topic, [figure], change.evidence(change.edited, _FLOAT_WORDS))


def double_arguments(change: Change) -> Iterator[Claim]:
    """Report a change in which float64 arguments a user's kernel casts to float32.

    Inductor passes a Python float as float64, which widens all that it meets until it is cast.
    The source does not show which of the kernel's branches are compiled, so only an estimate gives a direction.
    """
    for side, now in ((change, "now"), (change.reversed, "no longer")):
        moves = {
            (old, new): _narrowed(new) - _narrowed(old)
            for old, new in side.kernels
            if len(_narrowed(new)) > len(_narrowed(old)) and len(_double_scalars(new)) == len(_double_scalars(old))
        }
        if moves:
            arguments = names(name for moved in moves.values() for name in sorted(moved))
            evidence = change.evidence([pair if side is change else pair[::-1] for pair in moves], _FLOAT_WORDS)
            topic = f"A kernel's float64 arguments are {now} cast to float32"
            figures = [f"{arguments} in {count(len(moves), 'kernel')}"]
            yield Claim("dtype", "better" if side is change else "worse", topic, figures, evidence, certain=False)


def _double_scalars(kernel: Kernel) -> set[str]:
    own = kernel.parameters if kernel.hand_written else ()
    return {parameter.name for parameter in own if parameter.dtype == "float64" and not parameter.pointer}


def _narrowed(kernel: Kernel) -> set[str]:
    """Return the float64 scalars that the kernel casts to float32."""
    casts = {
        tokenize(cast): name
        for name in _double_scalars(kernel)
        for cast in (f"{name}.to(tl.float32", f"{name}.cast(tl.float32", f"tl.cast({name}, tl.float32")
    }
    tokens = kernel.tokens if casts else ()
    return {name for at in range(len(tokens)) for cast, name in casts.items() if tokens[at : at + len(cast)] == cast}


def index_width(change: Change) -> Iterator[Claim]:
    for side, worse in ((change, True), (change.reversed, False)):
        kernels = [(old, new) for old, new in side.kernels if not new.is_users and _widened(old, new)]
        tensors = _widened_tensors(side)
        if kernels or tensors:
            topic = "Indices go from int32 to int64" if worse else "Indices go from int64 to int32"
            figures = [f"in {count(len(kernels), 'kernel') if kernels else count(tensors, 'tensor')}"]
            pairs = [pair if worse else pair[::-1] for pair in kernels] or change.edited
            evidence = change.evidence(pairs, _INTEGER_WORDS)
            figures.append(change.memory_figures)
            weight = inf if tensors else change.weight(pairs)
            yield Claim("index-width", "worse" if worse else "better", topic, figures, evidence, weight=weight)
            return


def _double_buffers(side: Profile) -> list[Buffer]:
    return [buffer for buffer in side.inputs + side.allocations if buffer.dtype == "float64" and buffer.shape]


def _in_double(side: Profile) -> list[Kernel]:
    """Return the kernels that use float64, other than to narrow a varying Python float that Dynamo passes as one."""
    scalars = {w.graph for w in side.listing.wrappers if any(b.dtype == "float64" and not b.shape for b in w.inputs)}
    plain = bool(_double_buffers(side))
    return [
        kernel
        for kernel in side.listing.kernels
        if kernel.computes_in_float64 and (plain or kernel.graph not in scalars)
    ]


def _double_spreads(change: Change) -> bool:
    reached = any(new.computes_in_float64 and not old.computes_in_float64 for old, new in change.kernels)
    return reached and len(_in_double(change.head)) > len(_in_double(change.base))


def _bits(name: str) -> int:
    return _BITS.get(name.partition("_")[0], 0)


def _floats(buffers: list[Buffer]) -> list[Buffer]:
    return [buffer for buffer in buffers if _bits(buffer.dtype) and buffer.shape]


def _float_types(side: Profile) -> set[str]:
    """Return the float types of all but small buffers, since a reduction keeps float32 results whatever it reduces."""
    buffers = _floats(side.inputs + side.allocations)
    largest = max((elements(buffer) or 0 for buffer in _floats(side.allocations)), default=0)
    return {buffer.dtype for buffer in buffers if (elements(buffer) or largest) * 4 >= largest}


def _widened_tensors(change: Change) -> int:
    base, head = (
        Counter((buffer.dtype, elements(buffer)) for buffer in side.inputs + side.allocations)
        for side in (change.base, change.head)
    )
    gone, come = base - head, head - base
    return sum(min(number, come["int64", size]) for (name, size), number in gone.items() if name == "int32")


def _widened(old: Kernel, new: Kernel) -> bool:
    if new.has_int64_addresses and not old.has_int64_addresses:
        return True
    if not any("int32" in kind for kind in {*old.tokens, *(parameter.dtype for parameter in old.parameters)}):
        return False
    before, after = _integers(old), _integers(new)
    return after["int32"] < before["int32"] and after["int64"] > before["int64"]


def _integers(kernel: Kernel) -> Counter[str]:
    """Count the integer types of tensors and temporaries. C++ casts subscripts to int64, so loads are left out."""
    found = Counter(parameter.dtype for parameter in kernel.parameters if parameter.pointer)
    for value in nests.computed(kernel.statements):
        if not any("_ptr" in token for token in value):
            found.update(name for name in ("int32", "int64") if name in value or f"{name}_t" in value)
    return found
