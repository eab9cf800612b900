"""One parser for each `Source.format`. A new format is a module here and a row in `FORMATS`."""

from collections.abc import Callable
from dataclasses import dataclass

from codegen_diff.listing.formats import aoti, fusers, inductor, nvfuser, operators, text, triton
from codegen_diff.listing.model import Unit
from codegen_diff.records import Source


@dataclass(frozen=True)
class Format:
    parse: Callable[[list[Source], str], Unit]
    """Takes the sources of one unit and the graph's name. Raises `ParseError` for code that it does not know."""
    graph: bool = False
    """Its units are graphs."""
    unit: Callable[[str], str] = str
    """Neighbouring sources whose names give the same value are one unit."""


FORMATS = {
    "inductor": Format(inductor.parse, graph=True),
    "aoti": Format(aoti.parse, graph=True, unit=aoti.unit),
    "triton": Format(triton.parse, unit=triton.unit),
    "torchscript": Format(fusers.parse, unit=fusers.unit),
    "nvfuser": Format(nvfuser.parse),
    "operators": Format(operators.parse),
    "text": Format(text.parse),
}
