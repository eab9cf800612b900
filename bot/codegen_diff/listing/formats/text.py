"""Any other generator's output: one section a source, in which every character counts."""

from pathlib import PurePosixPath

from codegen_diff.listing.code import verbatim
from codegen_diff.listing.model import Section, Unit
from codegen_diff.records import Source

_LANGUAGES = {
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hpp .hip .metal",
    "cuda": ".cu .cuh",
    "json": ".json",
    "llvm": ".ll .llir",
    "ptx": ".ptx",
    "python": ".py .pyi",
    "rust": ".rs",
    "yaml": ".yaml .yml",
}
_BY_SUFFIX = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}


def language_of(name: str) -> str:
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower(), "text")


def parse(sources: list[Source], graph: str) -> Unit:
    return Unit(graph=graph, role=sources[0].title, sections=tuple(_section(source, graph) for source in sources))


def _section(source: Source, graph: str) -> Section:
    lines = tuple(source.text.removesuffix("\n").split("\n")) if source.text else ()
    name = " ".join(source.name.splitlines())
    return Section(name=name, graph=graph, language=language_of(name), lines=lines, code=verbatim(lines))
