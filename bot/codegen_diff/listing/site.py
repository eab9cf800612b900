"""What the parsers of one graph's kernels and wrapper share."""

import re
from dataclasses import dataclass, field, replace

from codegen_diff.listing.code import Code, Line, resolve
from codegen_diff.listing.model import Kernel
from codegen_diff.records import Origin, Resources, Source


@dataclass(frozen=True)
class Site:
    """A graph being parsed: what the worker recorded of it, and the preamble found so far."""

    graph: str
    origins: dict[str, Origin]
    resources: dict[str, list[Resources]]
    preamble: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: str, sources: list[Source]) -> "Site":
        origins = {name: origin for source in sources for name, origin in source.origins.items()}
        return cls(graph, origins, {name: used for source in sources for name, used in source.resources.items()})

    def add_preamble(self, lines: list[str]) -> None:
        self.preamble.update(dict.fromkeys(map(str.strip, lines)))

    def without_preamble(self, lines: list[str], *starts: str) -> list[str]:
        self.add_preamble([line for line in lines if line.startswith(starts)])
        return [line for line in lines if not line.startswith(starts)]

    def kernel(self, parsed: Kernel, *, with_configs: bool = True) -> Kernel:
        """Adds the worker's records. Resources are compared too, as they can change while the text does not."""
        resources = tuple(self.resources.get(parsed.name, ()))
        figures = [
            f"resources({f'{used.config!r}, ' * with_configs}registers={used.registers}, spills={used.spills}, "
            f"shared_memory={used.shared_memory})"
            for used in resources
        ]
        code = extended(parsed.code, resolve(figures, "python", minor=figures)) if figures else parsed.code
        return replace(parsed, graph=self.graph, code=code, origin=self.origins.get(parsed.name), resources=resources)


def extended(code: Code, more: Code) -> Code:
    """`more` after `code`, in a scope of its own."""
    first = len(code.variables)
    lines = [
        Line(shape, tuple(first + name if isinstance(name, int) else name for name in names), template, minor)
        for shape, names, template, minor in more.lines
    ]
    return Code((*code.lines, *lines), code.variables + more.variables)


def anonymous(text: str, name: str) -> str:
    """A kernel's code with `kernel` for its name, which also stands inside the names of its helpers."""
    first, *rest = text.split(name)
    return first + "".join((name if re.match(r"[^\W_]", piece) else "kernel") + piece for piece in rest)
