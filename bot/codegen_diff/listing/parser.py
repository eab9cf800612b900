"""Hands each source to the parser of its format. What a parser cannot read stays as text."""

import re
from dataclasses import replace
from itertools import groupby

from codegen_diff.listing.formats import FORMATS, text
from codegen_diff.listing.metrics import measure
from codegen_diff.listing.model import Kernel, Listing, Unit
from codegen_diff.listing.tokens import ParseError, strip_paths
from codegen_diff.listing.training import link
from codegen_diff.records import Capture, Source

# What differs between two runs of one compiler on one program, or names the user's variables.
_VOLATILE = re.compile(
    r"^[ \t]*(?:#|//) (?:AOT ID|kernel path|Original path|Source node to|Graph fragment|  |(?:\w+ )*Source Nodes).*\n"
    r"|(?<=\)) [0-9a-f]{8,}$",
    re.MULTILINE,
)


def parse(capture: Capture) -> Listing:
    units = []
    notes = []
    graphs = 0
    visible = text.visible_names([source for source in capture.sources if source.format == "text"])
    for _, group in groupby(capture.sources, key=_unit):
        sources = list(group)
        known = FORMATS.get(sources[0].format)
        graph = f"graph {graphs}" if known and known.graph else ""
        graphs += bool(graph)
        try:
            if not known:
                raise ParseError(f"there is no parser for the format `{sources[0].format}`")
            unit = text.parse(sources, graph, visible) if known.parse is text.parse else known.parse(sources, graph)
            if known.graph:
                _check_kernels(unit, sources)
        except (ParseError, SyntaxError, ValueError, LookupError, RecursionError) as error:
            notes.append(f"`{sources[0].name}` could not be parsed ({error}), so it is diffed as text.")
            steady = [replace(source, text=strip_paths(_VOLATILE.sub("", source.text))) for source in sources]
            unit = text.parse(steady, graph)
        digests = {name: digest for source in sources for name, digest in source.digests.items()}
        units.append(replace(unit, calls=tuple(sources[0].calls), digests=digests))
    return Listing(
        capture=capture, units=tuple(link(units)), metrics=measure(capture, units, complete=not notes), notes=notes
    )


def _unit(source: Source) -> tuple[str, str]:
    known = FORMATS.get(source.format)
    return source.format, known.unit(source.name) if known else source.name


def _check_kernels(unit: Unit, sources: list[Source]) -> None:
    found = [section.name for section in unit.sections if isinstance(section, Kernel)]
    defined = max(source.kernels or 0 for source in sources)
    if len(found) < defined:
        raise ParseError(f"the compiler defined {defined} kernels and {len(found)} were found")
    if len(set(found)) < len(found):
        raise ParseError("two kernels have one name")
