"""Any other generator's output: one section a source, in which comments and layout count too."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from codegen_diff.listing.code import Code, resolve, verbatim
from codegen_diff.listing.model import Section, Unit
from codegen_diff.listing.tokens import tokenize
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
_TEMPORARY = re.compile(r"\b(?:_?tmp|buf|(?:in_out|in|out)_ptr|arg\d+_)\d+\b")
_BY_SUFFIX = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}


def _language(name: str) -> str:
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower(), "text")


def parse(sources: list[Source], graph: str) -> Unit:
    return Unit(graph=graph, role=sources[0].title, sections=tuple(_section(source, graph) for source in sources))


def _section(source: Source, graph: str) -> Section:
    lines = tuple(source.text.removesuffix("\n").split("\n")) if source.text else ()
    name = " ".join(source.name.splitlines())
    language = _language(name)
    return Section(name=name, graph=graph, language=language, lines=lines, code=_code(lines, source.text, language))


def _code(lines: tuple[str, ...], text: str, language: str) -> Code:
    """Temporaries that the text declares are aligned. Any other name may be one that callers rely on."""
    syntax = {"c": "cpp", "cpp": "cpp", "cuda": "cpp", "python": "python"}.get(language)
    if not syntax or not _TEMPORARY.search(text):
        return verbatim(lines)
    fixed = {token for line in lines for token in tokenize(line) if not _TEMPORARY.fullmatch(token)}
    code = resolve(lines, syntax, fixed=fixed)
    return replace(code, lines=tuple(line._replace(shape=line.template) for line in code.lines))
