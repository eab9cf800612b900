"""Add to compared code what its inputs are bound to, so that a name is ignored only where its tensor is the same."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from codegen_diff.compare.sequence import grouped
from codegen_diff.listing.code import SLOT, Code, Line
from codegen_diff.listing.model import Kernel, Listing, Section, Unit, Wrapper
from codegen_diff.records.captures import Binding, NamedTensor


def bound_code(base: Listing, head: Listing, found: Mapping[Section, Section]) -> dict[Section, Code]:
    """Return both sides' wrappers with a line for each input and result. Base's lines use head's names.

    `found` has base's section for each of head's.
    """
    paths = counterparts(base.capture.tensors, head.capture.tensors, _used(base), _used(head))
    old_results, new_results = ([result for result, _ in side.capture.results] for side in (base, head))
    paths |= counterparts(old_results, new_results, (), ())
    hosts = [(before, after) for after, before in found.items() if after.graph and not isinstance(after, Kernel)]
    same = [(before, after) for before, after in hosts if before.code.digest == after.code.digest]
    old = _Names(
        paths,
        {tensor.path for tensor in (*head.capture.tensors, *new_results)},
        {before.graph: after.graph for before, after in hosts},
        {before.graph: before for before, _ in same},
    )
    return _bound(base, old) | _bound(head, _Names({}, (), {}, {after.graph: after for _, after in same}))


def counterparts(
    base: Sequence[NamedTensor], head: Sequence[NamedTensor], base_used: Collection[str], head_used: Collection[str]
) -> dict[str, str]:
    """Say which of head's paths each of base's has become.

    A tensor keeps its name, and its rank among the positions that hold its type. So arguments of different shapes may
    be reordered, and a `Sequential` may gain a layer with no weights. One that moved to another module keeps the end of
    its path. Those that are left were renamed, and keep the order in which they are declared.

        base: self.a, self.b    head: self.b, self.a        ->  a is a, and b is b
        base: self.a, self.b    head: self.m.b, self.m.a    ->  a is m.a, and b is m.b
        base: self.a, self.b    head: self.y, self.x        ->  a is y, and b is x
    """
    old, new = list(dict.fromkeys(base)), list(dict.fromkeys(head))
    paths: dict[str, str] = {}

    def match(key: Callable[[NamedTensor], Hashable], *, whole: bool) -> None:
        """Pair the remaining tensors that have equal keys; with `whole`, only where both sides have as many."""
        taken = set(paths.values())
        unmatched = [one for one in old if one.path not in paths], [one for one in new if one.path not in taken]
        for before, after in grouped(*unmatched, key).values():
            if len(before) == len(after) or not whole:
                paths.update((was.path, now.path) for was, now in zip(before, after, strict=False))

    match(lambda tensor: (tensor.pattern, tensor.type), whole=True)
    match(lambda tensor: (tensor.path, tensor.type), whole=False)
    match(lambda tensor: tensor.path, whole=False)
    for length in range(max((tensor.pattern.count(".") for tensor in old), default=0), 0, -1):
        match(partial(_ending, length), whole=True)
    match(lambda tensor: tensor.type, whole=True)
    # Some were added or removed as well, so the order of those that no code uses says nothing.
    old, new = [one for one in old if one.path in base_used], [one for one in new if one.path in head_used]
    match(lambda tensor: tensor.type, whole=False)
    return paths


def _ending(length: int, tensor: NamedTensor) -> Hashable:
    return *tensor.pattern.split(".")[-length:], tensor.type


@dataclass(frozen=True)
class _Names:
    """This gives the names under which one side's bindings are compared."""

    paths: Mapping[str, str]
    taken: Collection[str]
    """Paths that mean something else on the other side, unless `paths` leads to them."""
    graphs: Mapping[str, str]
    unchanged: Mapping[str, Section]
    """The wrappers that are the same on both sides, by graph. The positions of another's outputs mean nothing."""

    def path(self, path: str) -> str:
        return self.paths.get(path, f"{path} of base" if path in self.taken else path)

    def describe(self, binding: Binding) -> str:
        if binding.kind != "output":
            return self.path(binding.name) if binding.kind == "tensor" else binding.name
        graph = self.graphs.get(binding.name, binding.name)
        wrapper = self.unchanged.get(binding.name)
        if wrapper is None:
            return f"an output of {graph}"
        order = wrapper.outputs if isinstance(wrapper, Wrapper) else ()
        return f"output {order.index(binding.position) if binding.position in order else binding.position} of {graph}"


def _used(listing: Listing) -> set[str]:
    return {binding.name for unit in listing.units for call in unit.calls for binding in call.values()}


def _bound(listing: Listing, names: _Names) -> dict[Section, Code]:
    codes = {}
    for unit in listing.units:
        if unit.calls or unit.digests:
            host = _host(unit)
            codes[host] = replace(host.code, lines=(*host.code.lines, *_input_lines(unit, host.code, names)))
    forwards = [unit for unit in listing.units if unit.sections and unit.listed and unit.role != "backward"]
    if forwards and listing.capture.results:
        host = _host(forwards[-1])
        code = codes.get(host, host.code)
        lines = {f"# {names.path(one.path)} is {names.describe(source)}" for one, source in listing.capture.results}
        codes[host] = replace(code, lines=(*code.lines, *(_line(text, ()) for text in sorted(lines))))
    return codes


def _host(unit: Unit) -> Section:
    """Return the section that takes the unit's inputs: a graph's wrapper, or else its first section."""
    return unit.wrapper or unit.sections[0]


def _input_lines(unit: Unit, code: Code, names: _Names) -> list[Line]:
    """Return a line for each input, in the order of first use, which is how the code's variables are numbered."""
    meanings = {}
    for name in {*unit.digests, *(name for call in unit.calls for name in call)}:
        bound = [names.describe(call[name]) for call in unit.calls if name in call]
        parts = [", then ".join(bound if len(set(bound)) > 1 else bound[:1])]
        parts += [f"a constant with the digest {unit.digests[name]}"] if name in unit.digests else []
        meanings[name] = ", ".join(filter(None, parts))
    numbers = {name: number for number, name in reversed(list(enumerate(code.variables))) if name in meanings}
    lines = [_line(f"is {meanings[name]}", (numbers[name],)) for name in sorted(numbers, key=numbers.__getitem__)]
    # What a wrapper does not mention may be renamed. Other code has its names compared as they stand.
    anonymous = isinstance(_host(unit), Wrapper)
    rest = [f"# {'an input' if anonymous else name} is {meanings[name]}" for name in meanings.keys() - numbers.keys()]
    return lines + [_line(text, ()) for text in sorted(rest)]


def _line(text: str, variables: tuple[int, ...]) -> Line:
    text = "".join(f"# {SLOT} " for _ in variables) + " ".join(text.splitlines())
    return Line(text, variables, text, minor=True)
