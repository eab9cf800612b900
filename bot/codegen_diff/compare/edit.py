"""Give each edit a signature that does not depend on names, on sizes, or on how often the edit was made."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from codegen_diff.listing.code import SEPARATOR, SLOT, Line, digest
from codegen_diff.listing.tokens import tokenize

_INTEGER = re.compile(r"\d+L{0,2}")
_SIZE = "<size>"


def signature(removed: Sequence[Line], added: Sequence[Line]) -> str:
    """Digest the tokens that were removed and added; failing those, the numbers; failing those, the moved lines."""
    old, new = Counter(line.shape for line in removed), Counter(line.shape for line in added)
    went, came = list((old - new).elements()), list((new - old).elements())
    if not went and not came:
        return _signature("rewired", {" ".join(_sizeless(line.shape)) for line in removed}, ())

    resized = Counter(map(_sizeless, went)) & Counter(map(_sizeless, came))
    other_went, other_came = (Counter(map(_sizeless, shapes)) - resized for shapes in (went, came))
    if other_went or other_came:
        # Counts such as `num_load` follow from the edit. A changed size is an edit of its own.
        sizes = any(not line.minor and line.shape not in new and _sizeless(line.shape) in resized for line in removed)
        tokens = _difference(other_went.elements(), other_came.elements())
        reordered = ({" ".join(line) for line in side} for side in (other_went, other_came))
        return _signature(f"tokens {sizes}", *(tokens if any(tokens) else reordered))
    settings = {" ".join(_sizeless(line.shape)) for line in removed if line.minor and line.shape not in new}
    major = any(not line.minor for line in removed)
    numbers = _difference(map(_tokens, went), map(_tokens, came))
    return _signature(f"numbers {'' if major else sorted(settings)}", *numbers)


def place_of(lines: Sequence[Line], starts: Iterable[int]) -> str:
    """Digest each start of an edit as the two lines that meet there, and how often such lines have met before."""
    seen: Counter[tuple[str, str]] = Counter()
    places = []
    for neighbours in pairwise(["", *(line.shape for line in lines), ""]):
        places.append((neighbours, seen[neighbours]))
        seen[neighbours] += 1
    return digest(repr([places[start] for start in starts]))


def _signature(kind: str, went: Iterable[str], came: Iterable[str]) -> str:
    return digest(kind, repr(sorted(went)), repr(sorted(came)))


def _difference(old: Iterable[Sequence[str]], new: Iterable[Sequence[str]]) -> tuple[set[str], set[str]]:
    before, after = (Counter(token for line in side for token in line) for side in (old, new))
    return set(before - after), set(after - before)


def _tokens(shape: str) -> tuple[str, ...]:
    tokens = shape.split(SEPARATOR) if SEPARATOR in shape or shape == SLOT else tokenize(shape)
    return tuple(token for token in tokens if token.strip(" "))


@lru_cache(maxsize=1 << 16)
def _sizeless(shape: str) -> tuple[str, ...]:
    return tuple(_SIZE if _INTEGER.fullmatch(token) else token for token in _tokens(shape))
