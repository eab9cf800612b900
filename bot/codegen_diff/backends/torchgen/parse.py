"""Parse torchgen's and ExecuTorch's C++ into a section for each operator, and one for what is left of each file."""

from itertools import groupby

from codegen_diff.listing.code import SEPARATOR, Code, Line
from codegen_diff.listing.model import Format, Section, Unit
from codegen_diff.listing.tokens import code_lines, tokenize
from codegen_diff.records.captures import Source

_PLACE = "//== "
"""The worker's heading for the file and the namespaces that a piece stands in."""


def parse(sources: list[Source], graph: str) -> Unit:
    (source,) = sources
    shown, bare = code_lines(source.text.replace(_PLACE, "-- "), "cpp")
    if not bare:
        return Unit(sections=())
    # There is one include for each overload, in the YAML's order.
    runs = groupby(bare, key=lambda line: line.startswith("#include <ATen/ops/"))
    bare = [line for includes, run in runs for line in (sorted(set(run)) if includes else run)]
    # Every name is one that other files rely on, so only comments and layout are left out of the comparison.
    code = Code(tuple(Line(SEPARATOR.join(tokenize(line)), (), line, _is_minor(line)) for line in bare))
    return Unit(sections=(Section(name=source.title, language="cpp", lines=tuple(shown), code=code),))


def _is_minor(line: str) -> bool:
    return not line.strip(" \t{}(),;")


FORMAT = Format(parse)
