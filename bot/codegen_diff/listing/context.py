"""The parsers of one graph's kernels and wrapper share this state and these helpers."""

import re
from dataclasses import dataclass, field, replace

from codegen_diff.listing.code import Code, Line, resolve
from codegen_diff.listing.model import Kernel
from codegen_diff.records.captures import Resources, Source
from codegen_diff.records.origins import Origin

_CONSTEXPR = re.compile(r"\b(?!num_(?:warps|stages|ctas)=|maxnreg=)\w+=")


@dataclass(frozen=True)
class GraphContext:
    """This holds what the worker recorded of the graph that is being parsed, and the preamble found so far."""

    graph: str
    origins: dict[str, Origin]
    resources: dict[str, list[Resources]]
    preamble: dict[str, None] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: str, sources: list[Source]) -> "GraphContext":
        origins = {name: origin for source in sources for name, origin in source.origins.items()}
        return cls(graph, origins, {name: used for source in sources for name, used in source.resources.items()})

    def add_preamble(self, lines: list[str]) -> None:
        self.preamble.update(dict.fromkeys(map(str.strip, lines)))

    def without_preamble(self, lines: list[str], *starts: str) -> list[str]:
        self.add_preamble([line for line in lines if line.startswith(starts)])
        return [line for line in lines if not line.startswith(starts)]

    def kernel(self, parsed: Kernel, *, with_configs: bool = True) -> Kernel:
        """Add the worker's records. Resources are compared too, as they can change while the text does not."""
        resources = tuple(self.resources.get(parsed.name, ()))
        figures = [_figures(used, used.config * with_configs) for used in resources]
        lines = resolve(figures, "python", minor=figures).lines
        if parsed.is_users:
            shapes = [_figures(used, without_names(used.config) * with_configs) for used in resources]
            lines = tuple(sorted(line._replace(shape=shape) for line, shape in zip(lines, shapes, strict=True)))
        code = extended(parsed.code, Code(lines)) if figures else parsed.code
        return replace(parsed, graph=self.graph, code=code, origin=self.origins.get(parsed.name), resources=resources)


def without_names(config: str) -> str:
    """Write a hand-written kernel's config without the names of its constexprs. Its code says which value is which.

    `COLS=64 ROWS=128 num_warps=4` becomes `128 64 num_warps=4`.
    """
    return " ".join(sorted(_CONSTEXPR.sub("", config).split()))


def _figures(used: Resources, config: str) -> str:
    return (
        f"resources({f'{config!r}, ' * bool(config)}registers={used.registers}, spills={used.spills}, "
        f"shared_memory={used.shared_memory})"
    )


def extended(code: Code, more: Code) -> Code:
    """Append `more` to `code`, in a scope of its own."""
    first = len(code.variables)
    lines = [
        Line(shape, tuple(first + name if isinstance(name, int) else name for name in names), template, minor)
        for shape, names, template, minor in more.lines
    ]
    return Code((*code.lines, *lines), code.variables + more.variables)


def anonymous(text: str, name: str) -> str:
    """Replace a kernel's name by `kernel` in its code, also inside the names of its helpers."""
    first, *rest = text.split(name)
    return first + "".join((name if re.match(r"[^\W_]", piece) else "kernel") + piece for piece in rest)
