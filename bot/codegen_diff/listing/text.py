"""Read output that has no parser of its own. Each source is one section, in which comments and layout count too."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from codegen_diff.listing import visibility
from codegen_diff.listing.code import Code, resolve, verbatim
from codegen_diff.listing.model import Section, Unit
from codegen_diff.listing.tokens import tokenize
from codegen_diff.records.captures import Source, Syntax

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
_SYNTAX: dict[str, Syntax] = {"c": "cpp", "cpp": "cpp", "cuda": "cpp", "python": "python"}
_BY_SUFFIX = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}


def _language(name: str) -> str:
    return _BY_SUFFIX.get(PurePosixPath(name).suffix.lower(), "text")


def parse(sources: list[Source], graph: str, visible: Mapping[str, Collection[str]] | None = None) -> Unit:
    """Make a section of each source. `visible` is what `visible_names` returns for the capture."""
    sections = (_section(source, graph, (visible or {}).get(source.name, ())) for source in sources)
    return Unit(graph=graph, role=sources[0].title, sections=tuple(sections))


def visible_names(sources: list[Source]) -> dict[str, set[str]]:
    """Give the temporaries of each source that are not private to a function, and so must keep their names."""
    words = {source.name: set(_TEMPORARY.findall(source.text)) for source in sources}
    if not any(words.values()):
        return {}
    holders = Counter(word for found in words.values() for word in found)
    visible, referred = {}, set[str]()
    for source in sources:
        syntax = _SYNTAX.get(_language(source.name))
        if syntax == "cpp" and "##" in source.text:  # A macro can put any name together.
            return words
        try:
            referred |= visibility.referred_to(source.text, syntax) if syntax else words[source.name]
            outside, whole = visibility.outside_functions(source.text, syntax) if syntax else (set(), False)
        except (SyntaxError, ValueError, RecursionError):
            outside, whole = words[source.name], True
        visible[source.name] = {word for word in words[source.name] & outside if whole or holders[word] > 1}
    return {name: found | referred for name, found in visible.items()}


def _section(source: Source, graph: str, visible: Collection[str]) -> Section:
    lines = tuple(source.text.removesuffix("\n").split("\n")) if source.text else ()
    name = " ".join(source.name.splitlines())
    language = _language(name)
    code = _code(lines, source.text, language, visible)
    return Section(name=name, graph=graph, language=language, lines=lines, code=code)


def _code(lines: tuple[str, ...], text: str, language: str, visible: Collection[str]) -> Code:
    """Number only the temporaries that the text declares. Any other name may be one that callers rely on."""
    syntax = _SYNTAX.get(language)
    if not syntax or not _TEMPORARY.search(text):
        return verbatim(lines)
    fixed = {token for line in lines for token in tokenize(line) if not _TEMPORARY.fullmatch(token)}
    code = resolve(lines, syntax, fixed={*fixed, *visible})
    return replace(code, lines=tuple(line._replace(shape=line.template) for line in code.lines))
