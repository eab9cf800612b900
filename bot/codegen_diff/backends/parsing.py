"""Hand each source to the parser of its format. What a parser cannot read stays as text."""

import re
from dataclasses import replace
from itertools import groupby

from codegen_diff import backends
from codegen_diff.cost.estimate import Estimate
from codegen_diff.listing import text
from codegen_diff.listing.hand_written import with_facts
from codegen_diff.listing.metrics import measure
from codegen_diff.listing.model import Format, Kernel, Listing, Unit
from codegen_diff.listing.tokens import ParseError, strip_paths
from codegen_diff.listing.training import link
from codegen_diff.records.captures import Capture, Source

_TEXT = Format(text.parse)


def parse(capture: Capture) -> Listing:
    units = []
    notes = []
    graphs = 0
    visible = text.visible_names([source for source in capture.sources if source.format == "text"])
    for _, group in groupby(capture.sources, key=lambda source: (source.format, _format(source).unit(source.name))):
        sources = list(group)
        known = _format(sources[0])
        graph = f"graph {graphs}" if known.graph else ""
        graphs += known.graph
        try:
            if known is _TEXT and sources[0].format != "text":
                raise ParseError(f"there is no parser for the format `{sources[0].format}`")
            unit = text.parse(sources, graph, visible) if known is _TEXT else known.parse(sources, graph)
            if known.graph:
                _check_kernels(unit, sources)
        except (ParseError, SyntaxError, ValueError, LookupError, RecursionError) as error:
            notes.append(f"`{sources[0].name}` could not be parsed ({error}), so it is diffed as text.")
            steady = [replace(each, text=strip_paths(re.sub(known.volatile, "", each.text))) for each in sources]
            unit = text.parse(steady, graph)
        digests = {name: digest for source in sources for name, digest in source.digests.items()}
        units.append(replace(unit, calls=tuple(sources[0].calls), digests=digests, listed=sources[0].listed))
    estimate = Estimate(capture.timeline) if capture.timeline else None
    listing = Listing(
        capture=capture, units=tuple(link(with_facts(units, capture.kernels))), notes=notes, estimate=estimate
    )
    return replace(listing, metrics=measure(listing))


def _format(source: Source) -> Format:
    return backends.module(source.format, "parse").FORMAT if backends.has(source.format, "parse") else _TEXT


def _check_kernels(unit: Unit, sources: list[Source]) -> None:
    found = [section.name for section in unit.sections if isinstance(section, Kernel)]
    defined = max(source.kernels or 0 for source in sources)
    if len(found) < defined:
        raise ParseError(f"the compiler defined {defined} kernels and {len(found)} were found")
    if len(set(found)) < len(found):
        raise ParseError("two kernels have one name")
