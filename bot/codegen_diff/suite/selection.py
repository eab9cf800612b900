"""Read `-k` and `--shard`."""

import re
from collections.abc import Callable, Iterable

from codegen_diff.errors import UsageError
from codegen_diff.settings.options import Selection

Test = Callable[[str], bool]
_MAX_NESTING = 100


def named(selection: Selection, ids: list[str]) -> list[str]:
    """Return those of `ids` that `-k` picks. They make up the comparison; the other flags choose this run's share."""
    keyword = selection.keyword
    if selection.ids:
        return [case_id for case_id in ids if case_id in selection.ids]
    if not keyword or not keyword.strip():
        return ids
    if keyword in ids:
        return [keyword]
    test = expression(keyword)
    return [case_id for case_id in ids if test(case_id.lower())]


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"--shard cannot be {text!r}.", "Give I/N with I from 1 to N, as in --shard 2/4.")
    return int(found[1]), int(found[2])


def expression(text: str) -> Test:
    """Parse an expression like pytest's `-k`: parts of an id, joined by `and`, `or`, `not` and parentheses."""
    words = re.findall(r"[()]|[^\s()]+", text.lower())[::-1]
    error = UsageError(f"-k cannot be {text[:200]!r}.", "Join parts of case ids with and, or, not and parentheses.")

    def accept(word: str) -> bool:
        return words[-1:] == [word] and bool(words.pop())

    def joined(word: str, operand: Callable[[], Test], combine: Callable[[Iterable[bool]], bool]) -> Test:
        tests = [operand()]
        while accept(word):
            tests.append(operand())
        return lambda name: combine(test(name) for test in tests)

    def either() -> Test:
        return joined("or", lambda: joined("and", single, all), any)

    def single() -> Test:
        if accept("not"):
            negated = single()
            return lambda name: not negated(name)
        if accept("("):
            inner = either()
            if not accept(")"):
                raise error
            return inner
        if not words or words[-1] in ("and", "or", ")"):
            raise error
        word = words.pop()
        return lambda name: word in name

    if words.count("(") + words.count("not") > _MAX_NESTING:
        raise error
    test = either()
    if words:
        raise error
    return test
