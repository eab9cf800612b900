"""Choose the names under which a diff shows base's variables. Each is a name that one of the sides has."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from codegen_diff.listing.code import Code

_COUNTER = re.compile(r"\d+")


def shown_names(base: Code, head: Code, counterparts: Mapping[int, int]) -> list[str]:
    """Return a name for each of base's variables: its counterpart's on head, or else its own.

    If a renamed variable holds that name while both are in use, the two would read as one. It then takes a name of
    base's that the renaming set free. Here head has dropped the first line, so base's `tmp2` is head's `tmp1`:

        tmp1 = sin(tmp0)    is shown as    tmp2 = sin(tmp0)
        tmp2 = cos(tmp1)                   tmp1 = cos(tmp2)
    """
    names = _Naming(base)
    for number, counterpart in counterparts.items():
        names.give(number, head.variables[counterpart])
    displaced = []
    for number, own in enumerate(base.variables):
        if number in counterparts:
            continue
        if names.is_free(number, own):
            names.give(number, own)
        else:
            displaced.append(number)
    for number in displaced:
        names.give(number, names.substitute(number))
    return names.shown


class _Naming:
    """This tracks which of base's variables are shown under each name, and the lines over which each is in use."""

    def __init__(self, base: Code) -> None:
        self.shown = list(base.variables)
        self._own = base.variables
        self._holders: dict[str, list[int]] = defaultdict(list)
        uses = [(name, at) for at, line in enumerate(base.lines) for name in line.names]
        self._first, self._last = dict(reversed(uses)), dict(uses)
        self._families: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(base.variables):
            self._families[_COUNTER.sub("", name)].append(name)
        self._unused = {stem: self._still_unused(family) for stem, family in self._families.items()}

    def give(self, number: int, name: str) -> None:
        self.shown[number] = name
        self._holders[name].append(number)

    def is_free(self, number: int, name: str) -> bool:
        """Tell whether the variable can have `name`. Variables that base itself gives one name may share it."""
        return not any(
            self._overlap(number, other) and self._own[other] != self._own[number] for other in self._holders[name]
        )

    def substitute(self, number: int) -> str:
        """Return a free name of base's, if possible one that differs from the variable's own only in its counter."""
        stem = _COUNTER.sub("", self._own[number])
        candidates = chain(self._unused[stem], self._families[stem], self._own)
        return next((name for name in candidates if self.is_free(number, name)), self._own[number])

    def _still_unused(self, family: list[str]) -> Iterator[str]:
        return (name for name in family if not self._holders[name])

    def _overlap(self, one: int, other: int) -> bool:
        first, last = self._first, self._last
        return one in first and other in first and first[one] <= last[other] and first[other] <= last[one]
